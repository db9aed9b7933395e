//! Pending results, and the service clock with its deadlines and leases.

use retake_proto::v1::*;
use retake_store::Database;

use crate::support::*;

suite! {
    a_jobs_own_result_displaces_a_presumed_one_and_otherwise_the_first_stays,
    removing_a_presumed_result_spares_the_one_that_displaced_it,
    results_are_paged_by_run_and_job,
    a_job_is_overdue_at_its_deadline_until_it_has_a_result,
    a_lease_runs_out_unless_it_is_renewed,
    an_outage_counts_for_one_step_however_many_stores_sweep_after_it,
    the_clock_goes_on_after_the_wall_clock_jumps_back,
    a_new_store_counts_from_the_last_sweep_by_anyone,
    skew_between_stores_does_not_speed_up_the_clock,
    an_idle_store_writes_only_a_few_heartbeats_in_each_lease,
    an_endless_deadline_does_not_overflow,
}

fn results(db: &mut Database, after: Option<JobKey>) -> Vec<PendingResult> {
    db.query_results(&QueryResultsRequest { after }).unwrap().results
}

/// Job 1 has 100 seconds, on an executor whose lease has 30. The clock is at zero.
fn with_one_job(place: &Place) -> Database {
    let mut db = place.open();
    db.connect("a");
    db.apply(CommitRequest { started_jobs: vec![job(1, "a", 1)], ..step("run", 1) });
    db
}

fn renew(db: &mut Database, time: i64) {
    let request = RenewLeaseRequest { executor_id: "a".into(), connection: 1, run_ids: vec![] };
    db.renew_lease(&request, at(time)).unwrap();
}

fn clock_shows(place: &Place, seconds: i64) -> bool {
    place.count(&format!("service_clock WHERE elapsed = {}", seconds * 1_000_000)) == 1
}

fn a_jobs_own_result_displaces_a_presumed_one_and_otherwise_the_first_stays(place: &Place) {
    let mut db = place.open();
    let cases = [(true, true), (true, false), (false, true), (false, false)];
    for (job_id, (first, second)) in (1..).zip(cases) {
        let results =
            vec![pending("run", job_id, first, "1st"), pending("run", job_id, second, "2nd")];
        db.queue_results(&QueueResultsRequest { results }).unwrap();
    }
    let kept = [(1, true, "1st"), (2, false, "2nd"), (3, false, "1st"), (4, false, "1st")];
    let kept = kept.map(|(job_id, presumed, result)| pending("run", job_id, presumed, result));
    assert_eq!(results(&mut db, None), kept);
}

fn removing_a_presumed_result_spares_the_one_that_displaced_it(place: &Place) {
    let mut db = place.open();
    db.queue(pending("run", 1, true, "presumed"));
    db.queue(pending("run", 1, false, "own"));
    let removal = |presumed| RemoveResultRequest { job: Some(JobKey::new("run", 1)), presumed };
    db.remove_result(&removal(true)).unwrap();
    assert_eq!(results(&mut db, None), [pending("run", 1, false, "own")]);
    db.remove_result(&removal(false)).unwrap();
    assert_eq!(results(&mut db, None), []);
}

fn results_are_paged_by_run_and_job(place: &Place) {
    let mut db = place.open();
    let large = "x".repeat(1_200_000);
    let queued = [("B", 1), ("a", 2), ("a", 10)].map(|(run, job)| pending(run, job, false, &large));
    queued.iter().rev().for_each(|result| db.queue(result.clone()));
    assert!(results(&mut db, None) == queued[..2]);
    assert!(results(&mut db, queued[1].job.clone()) == queued[2..]);
    assert_eq!(results(&mut db, queued[2].job.clone()), []);
}

fn a_job_is_overdue_at_its_deadline_until_it_has_a_result(place: &Place) {
    let mut db = with_one_job(place);
    for time in [0, 20, 40, 60, 80, 99] {
        assert_eq!(db.sweep_at(time).overdue_jobs, []);
    }
    db.apply(CommitRequest { started_jobs: vec![job(2, "a", 1)], ..step("run", 2) });
    assert_eq!(job_ids(&db.sweep_at(100).overdue_jobs), [1]);
    db.queue(pending("run", 1, true, ""));
    let sweep = db.sweep_at(101);
    assert_eq!((job_ids(&sweep.overdue_jobs), job_ids(&sweep.orphaned_jobs)), (vec![], vec![2]));
}

fn a_lease_runs_out_unless_it_is_renewed(place: &Place) {
    let mut db = with_one_job(place);
    db.sweep_at(0);
    db.sweep_at(20);
    renew(&mut db, 20);
    for time in [40, 49] {
        assert_eq!(db.sweep_at(time).orphaned_jobs, []);
    }
    assert!(db.executors()[0].live);

    assert_eq!(job_ids(&db.sweep_at(50).orphaned_jobs), [1]);
    assert!(!db.executors()[0].live);
    let backlog = db.read_backlog(&ReadBacklogRequest {}, at(50)).unwrap();
    assert!(backlog.available_executor_ids.is_empty());
    renew(&mut db, 50);
    assert!(db.executors()[0].live);
}

fn an_outage_counts_for_one_step_however_many_stores_sweep_after_it(place: &Place) {
    let mut stores = [with_one_job(place), place.open()];
    for time in [0, 86_400] {
        for db in &mut stores {
            assert_eq!(db.sweep_at(time), SweepResponse::default());
        }
    }
    assert!(clock_shows(place, 20));
}

fn the_clock_goes_on_after_the_wall_clock_jumps_back(place: &Place) {
    let mut db = with_one_job(place);
    for time in [1000, 1005, 10, 13] {
        db.sweep_at(time);
    }
    assert!(clock_shows(place, 8));
}

fn a_new_store_counts_from_the_last_sweep_by_anyone(place: &Place) {
    with_one_job(place).sweep_at(100);
    place.open().sweep_at(107);
    assert!(clock_shows(place, 7));
}

fn skew_between_stores_does_not_speed_up_the_clock(place: &Place) {
    let (mut behind, mut ahead) = (with_one_job(place), place.open());
    for time in 0..=10 {
        behind.sweep_at(time);
        ahead.sweep_at(time + 3600);
    }
    // Only the first sweep of the store that is ahead can mistake the skew for time.
    assert!(clock_shows(place, 20 + 10));
}

fn an_idle_store_writes_only_a_few_heartbeats_in_each_lease(place: &Place) {
    let mut db = with_one_job(place);
    db.sweep_at(0);
    db.apply(CommitRequest { ended_job_ids: vec![1], ..step("run", 2) });
    for (time, stored) in [(5, 0), (10, 0), (15, 15), (25, 15), (40, 40)] {
        db.sweep_at(time);
        renew(&mut db, time);
        assert_eq!(db.executors()[0].heartbeat_time, Some(at(stored)));
    }
    assert_eq!(place.count("service_clock WHERE elapsed = 0 AND sweep_time = 0"), 1);

    let run = Some(RunRow { has_ready_jobs: true, ..row("run", 3) });
    db.apply(CommitRequest { run, ..step("run", 3) });
    db.sweep_at(41);
    assert!(clock_shows(place, 1));
}

fn an_endless_deadline_does_not_overflow(place: &Place) {
    let mut db = with_one_job(place);
    db.sweep_at(i64::MIN);
    db.sweep_at(i64::MAX);
    let endless = StartedJob { deadline: seconds(i64::MAX), ..job(2, "a", 1) };
    db.apply(CommitRequest { started_jobs: vec![endless], ..step("run", 2) });
    assert_eq!(db.sweep_at(0).overdue_jobs, []);
}
