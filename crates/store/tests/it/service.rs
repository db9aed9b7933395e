//! `Store`: group commit, and reads beside it.

use std::task::Poll;

use diesel::Connection;
use diesel::connection::SimpleConnection;
use diesel_async::AsyncPgConnection;
use diesel_async::async_connection_wrapper::AsyncConnectionWrapper;
use futures::future::join_all;
use futures::poll;
use retake_proto::v1::store_service_server::StoreService;
use retake_proto::v1::*;
use retake_store::Store;
use tokio::runtime::Runtime;
use tonic::{Code, Request};

use crate::support::*;

suite! {
    waiting_commits_share_a_transaction,
    a_write_that_is_refused_or_fails_spares_its_group,
    the_writes_of_a_group_take_effect_in_order,
    a_write_is_made_though_its_caller_has_gone,
    reads_do_not_wait_for_writes,
    a_commit_overtakes_a_flood_of_log_data,
}

/// Runs `test` on a store with the run `old`. No other run can be created until it drops the lock.
fn with_blocked_writer(place: &Place, test: impl AsyncFnOnce(Store, Lock)) {
    place.open().apply(step("old", 1));
    let runtime = Runtime::new().unwrap();
    let store = runtime.block_on(Store::open(place.location())).unwrap();
    let (mut other, lock): (Box<dyn SimpleConnection + Send>, _) = match place {
        Place::Sqlite(directory) => (Box::new(connect(directory)), "BEGIN IMMEDIATE"),
        Place::Postgres(_, url) => {
            let other = AsyncConnectionWrapper::<AsyncPgConnection>::establish(url).unwrap();
            (Box::new(other), "BEGIN; LOCK TABLE run_ids IN EXCLUSIVE MODE")
        }
    };
    other.batch_execute(lock).unwrap();
    let (lock, released) = std::sync::mpsc::channel();
    std::thread::spawn(move || released.recv().or_else(|_| other.batch_execute("ROLLBACK")));
    runtime.block_on(test(store, lock));
}

type Lock = std::sync::mpsc::Sender<()>;

/// Queues the calls, then lets the writer go on.
async fn queued<F: Future>(calls: impl IntoIterator<Item = F>, lock: Lock) -> Vec<F::Output> {
    let mut calls = Box::pin(tokio::task::unconstrained(join_all(calls)));
    assert!(poll!(&mut calls).is_pending());
    drop(lock);
    calls.await
}

async fn commit(store: &Store, request: CommitRequest) -> Result<CommitOutcome, Code> {
    let reply = store.commit(Request::new(request)).await;
    reply.map(|reply| reply.into_inner().outcome()).map_err(|status| status.code())
}

fn waiting_commits_share_a_transaction(place: &Place) {
    with_blocked_writer(place, async |store, lock| {
        let commits = (0..200).map(|run| commit(&store, step(&run.to_string(), 1)));
        assert_eq!(queued(commits, lock).await, [Ok(CommitOutcome::Committed); 200]);
        match place {
            // Each transaction adds several pages of 4 KiB.
            Place::Sqlite(directory) => {
                let log = directory.path().join("retake.db-wal");
                assert!(log.metadata().unwrap().len() < 200 * 4096);
            }
            // That of `old`, one that was blocked, and one for all the rest.
            Place::Postgres(..) => {
                assert!(place.count("(SELECT DISTINCT xmin::text FROM runs) AS writers") <= 3);
            }
        }
    });
}

fn a_write_that_is_refused_or_fails_spares_its_group(place: &Place) {
    place.open().connect("a");
    with_blocked_writer(place, async |store, lock| {
        let twice = vec![job(1, "a", 1), job(1, "a", 1)];
        let cases = [
            (step("first", 1), Ok(CommitOutcome::Committed)),
            (step("first", 1), Ok(CommitOutcome::VersionConflict)),
            (step("", 1), Err(Code::InvalidArgument)),
            (step("first", 2), Ok(CommitOutcome::Committed)),
            (CommitRequest { started_jobs: twice, ..step("failing", 1) }, Err(Code::Internal)),
            (step("last", 1), Ok(CommitOutcome::Committed)),
        ];
        let commits = cases.iter().map(|(request, _)| commit(&store, request.clone()));
        assert_eq!(queued(commits, lock).await, cases.clone().map(|(_, outcome)| outcome));
    });
    assert_eq!((place.count("runs"), place.count("event_batches"), place.count("jobs")), (3, 4, 0));
}

fn the_writes_of_a_group_take_effect_in_order(place: &Place) {
    place.open().connect("a");
    with_blocked_writer(place, async |store, lock| {
        let start = |run: &str, version, ids: std::ops::Range<u32>| CommitRequest {
            started_jobs: ids.map(|id| job(id, "a", 1)).collect(),
            ..step(run, version)
        };
        let before = [
            step("blocked", 1),
            start("run", 1, 1..101),
            CommitRequest { ended_job_ids: (2..100).collect(), ..step("run", 2) },
            start("deleted", 1, 1..3),
            CommitRequest { delete: true, ..step("deleted", 2) },
            CommitRequest { stopping_job_ids: vec![101], ..start("run", 3, 101..102) },
        ];
        let mut before = Box::pin(join_all(before.map(|request| commit(&store, request))));
        let mut connect = store.connect_executor(Request::new(hello("a", "a")));
        assert!(poll!(&mut before).is_pending() && poll!(&mut connect).is_pending());

        let after = queued([commit(&store, start("run", 4, 102..103))], lock).await;
        assert_eq!(before.await, [Ok(CommitOutcome::Committed); 6]);
        assert_eq!(after, [Ok(CommitOutcome::Fenced)]);
    });
    let jobs = place.open().jobs_of("run");
    assert_eq!(job_ids(&jobs), [1, 100, 101]);
    assert_eq!(jobs.iter().map(|job| job.stopping).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(place.count("jobs"), 3);
}

fn a_write_is_made_though_its_caller_has_gone(place: &Place) {
    with_blocked_writer(place, async |store, lock| {
        assert_eq!(poll!(Box::pin(commit(&store, step("run", 1)))), Poll::Pending);
        assert_eq!(
            queued([commit(&store, step("run", 2))], lock).await,
            [Ok(CommitOutcome::Committed)]
        );
    });
}

fn reads_do_not_wait_for_writes(place: &Place) {
    with_blocked_writer(place, async |store, lock| {
        let mut blocked = Box::pin(commit(&store, step("run", 1)));
        assert!(poll!(&mut blocked).is_pending());
        let read = |run_id: &str| {
            store.read_events(Request::new(ReadEventsRequest {
                run_id: run_id.into(),
                after_version: 0,
            }))
        };
        assert_eq!(read("old").await.unwrap().into_inner().version, 1);
        assert_eq!(read("run").await.unwrap_err().code(), Code::NotFound);
        assert!(store.is_healthy().await);
        drop(lock);
        assert_eq!(blocked.await, Ok(CommitOutcome::Committed));
    });
}

fn a_commit_overtakes_a_flood_of_log_data(place: &Place) {
    with_blocked_writer(place, async |store, lock| {
        assert!(poll!(Box::pin(commit(&store, step("blocked", 1)))).is_pending());
        let chunk = |n: u64| Request::new(output("old", n * 500_000, vec![0; 500_000]));
        let mut flood = Box::pin(join_all((0..20).map(|n| store.append_log(chunk(n)))));
        assert!(poll!(&mut flood).is_pending());

        assert_eq!(
            queued([commit(&store, step("old", 2))], lock).await,
            [Ok(CommitOutcome::Committed)]
        );
        assert!(place.count("log_chunks") <= 4);
        assert!(flood.await.iter().all(Result::is_ok));
    });
}
