//! The removal of executors that are gone, and of rate limits that have ended.

use diesel::Connection;
use diesel::connection::SimpleConnection;
use diesel_async::AsyncPgConnection;
use diesel_async::async_connection_wrapper::AsyncConnectionWrapper;
use retake_proto::v1::*;
use retake_store::{Database, Error};

use crate::support::*;

suite! {
    a_rate_limit_is_removed_a_week_after_its_end,
    an_executor_is_removed_once_it_is_long_gone_and_has_no_jobs,
    a_jump_of_the_wall_clock_removes_no_executor,
    an_executor_that_returns_never_gets_a_connection_number_again,
}

const HOUR: i64 = 3600;
const WEEK: i64 = 7 * 24 * HOUR;

/// With a run that is ready, so that the service clock runs.
fn busy(place: &Place) -> Database {
    let mut db = place.open();
    let run = Some(RunRow { has_ready_jobs: true, ..row("run", 1) });
    db.apply(CommitRequest { run, ..step("run", 1) });
    db.sweep_at(0);
    db
}

/// Adds `step` seconds to the service clock, at a later wall `time`.
fn work(db: &mut Database, step: i64, time: i64) {
    db.sweep(&SweepRequest { max_step: seconds(step) }, at(time)).unwrap();
}

fn listed(db: &mut Database) -> Vec<String> {
    db.executors().into_iter().map(|executor| executor.id).collect()
}

fn assign(run_id: &str, executor_id: &str, connection: u64) -> CommitRequest {
    CommitRequest { started_jobs: vec![job(1, executor_id, connection)], ..step(run_id, 1) }
}

fn a_rate_limit_is_removed_a_week_after_its_end(place: &Place) {
    let mut db = busy(place);
    let pause = |key: &str, end| Pause { key: key.into(), end_time: Some(at(end)) };
    let pauses = vec![pause("old", 10), pause("recent", WEEK), pause("in force", 2 * WEEK)];
    db.apply(CommitRequest { pauses, ..step("other", 1) });
    work(&mut db, HOUR, WEEK + HOUR);
    assert_eq!((place.count("pauses"), place.count("pauses WHERE key = 'old'")), (2, 0));
}

fn an_executor_is_removed_once_it_is_long_gone_and_has_no_jobs(place: &Place) {
    let mut db = busy(place);
    db.connect("gone");
    db.connect("with a job");
    db.apply(assign("other", "with a job", 1));
    db.connect_executor(&hello("recent", "host"), at(WEEK)).unwrap();
    work(&mut db, 2 * HOUR, WEEK + HOUR);
    assert_eq!(listed(&mut db), ["recent", "with a job"]);

    db.apply(CommitRequest { ended_job_ids: vec![1], ..step("other", 2) });
    work(&mut db, HOUR, WEEK + 2 * HOUR);
    assert_eq!(listed(&mut db), ["recent"]);
}

fn a_jump_of_the_wall_clock_removes_no_executor(place: &Place) {
    let mut db = busy(place);
    work(&mut db, 2 * HOUR, 2 * HOUR);
    db.connect("a");
    work(&mut db, HOUR / 2, 52 * WEEK);
    assert_eq!(listed(&mut db), ["a"]);
}

fn an_executor_that_returns_never_gets_a_connection_number_again(place: &Place) {
    let mut db = busy(place);
    db.connect("a");
    db.connect("restless");
    place.run("UPDATE executors SET connection = 5000 WHERE id = 'restless'");
    work(&mut db, 2 * HOUR, 2 * WEEK);
    assert_eq!(listed(&mut db), ["restless"]);
    work(&mut db, HOUR, 3 * WEEK);
    assert_eq!(place.count("executors"), 0);

    for (id, old) in [("a", 1), ("restless", 5000)] {
        assert_eq!(db.outcome(assign(id, id, old)), CommitOutcome::Fenced);
        let new = db.connect(id);
        assert!(new > old, "{new}");
        assert_eq!(db.outcome(assign(id, id, old)), CommitOutcome::Fenced);
        let renewal =
            RenewLeaseRequest { executor_id: id.into(), connection: old, run_ids: vec![] };
        assert!(matches!(db.renew_lease(&renewal, at(0)), Err(Error::StaleConnection(_))));
        db.apply(assign(id, id, new));
    }
}

/// A job whose executor has no row would never be found orphaned.
#[test]
fn an_executor_stays_if_another_store_gives_it_a_job_during_the_sweep() {
    let Some(place @ Place::Postgres(_, url)) = &Place::postgres() else { return };
    let mut db = busy(place);
    db.connect("a");
    let mut other = AsyncConnectionWrapper::<AsyncPgConnection>::establish(url).unwrap();
    let assignment = "BEGIN;
        SELECT connection FROM executors WHERE id = 'a' FOR KEY SHARE;
        INSERT INTO jobs VALUES ('run', 1, 'a', 1, FALSE, 0)";
    other.batch_execute(assignment).unwrap();
    std::thread::scope(|scope| {
        let sweep = scope.spawn(|| work(&mut db, 2 * HOUR, 2 * WEEK));
        let waiting =
            "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        while place.count(waiting) == 0 {
            assert!(!sweep.is_finished(), "the sweep did not try to remove the executor");
        }
        other.batch_execute("COMMIT").unwrap();
    });
    assert_eq!(listed(&mut db), ["a"]);
}
