//! A SQLite file gives back the space of the runs that are deleted.

use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use retake_proto::v1::store_service_server::StoreService;
use retake_proto::v1::*;
use retake_store::Store;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tonic::Request;

use crate::support::*;

const MIB: u64 = 1 << 20;
/// Only a failing test waits for it.
const PATIENCE: Duration = Duration::from_secs(120);

struct Served<'a> {
    directory: &'a TempDir,
    store: Store,
    runtime: Runtime,
}

impl<'a> Served<'a> {
    fn new(place: &'a Place) -> Self {
        let Place::Sqlite(directory) = place else { panic!("it has no file") };
        let runtime = Runtime::new().unwrap();
        Self { directory, store: runtime.block_on(Store::open(place.location())).unwrap(), runtime }
    }

    fn apply(&self, request: CommitRequest) {
        let response = self.runtime.block_on(self.store.commit(Request::new(request))).unwrap();
        assert_eq!(response.into_inner().outcome(), CommitOutcome::Committed);
    }

    fn sweep(&self) {
        let request = Request::new(SweepRequest { max_step: seconds(1) });
        self.runtime.block_on(self.store.sweep(request)).unwrap();
    }

    #[track_caller]
    fn sweep_until(&self, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_done() {
            assert!(start.elapsed() < PATIENCE, "it still has {} bytes", self.size("retake.db"));
            self.sweep();
        }
    }

    fn size(&self, file: &str) -> u64 {
        self.directory.path().join(file).metadata().unwrap().len()
    }

    #[track_caller]
    fn shrinks_below(&self, mib: u64) {
        self.sweep_until(|| self.size("retake.db") + self.size("retake.db-wal") < mib * MIB);
    }
}

/// A run with so many MiB of events.
fn large(run_id: &str, mib: u64) -> CommitRequest {
    CommitRequest { events: vec![7; (mib * MIB) as usize], ..step(run_id, 1) }
}

fn deletion(run_id: &str) -> CommitRequest {
    CommitRequest { delete: true, ..step(run_id, 2) }
}

/// An empty database in a file such as Retake 0.1.0 made.
fn without_auto_vacuum() -> Place {
    let place = Place::sqlite();
    place.run("PRAGMA journal_mode = WAL");
    place.open();
    assert!(!shrinks_in_steps(&place));
    place
}

fn shrinks_in_steps(place: &Place) -> bool {
    place.count("pragma_auto_vacuum WHERE auto_vacuum = 2") == 1
}

#[track_caller]
fn assert_kept(place: &Place, mib: u64) {
    assert_eq!(place.rows("PRAGMA integrity_check"), ["ok"]);
    let request = ReadEventsRequest { run_id: "kept".into(), after_version: 0 };
    let read = place.open().read_events(&request).unwrap();
    assert!(read.batches[0].events == large("kept", mib).events);
}

#[test]
fn the_space_of_a_deleted_run_comes_back() {
    let place = Place::sqlite();
    place.open().apply(large("doomed", 6));
    assert!(shrinks_in_steps(&place));
    let served = Served::new(&place);
    served.apply(large("kept", 1));
    served.apply(deletion("doomed"));
    served.shrinks_below(2);
    assert_kept(&place, 1);
}

#[test]
fn a_long_reader_delays_the_space_but_no_write() {
    let place = Place::sqlite();
    place.open().apply(large("doomed", 6));
    let served = Served::new(&place);
    let mut backup = connect(served.directory);
    backup.batch_execute("BEGIN; SELECT count(*) FROM runs").unwrap();
    served.apply(deletion("doomed"));
    served.sweep_until(|| place.count("pragma_page_count WHERE page_count < 256") == 1);
    served.apply(step("new", 1));
    assert!(served.size("retake.db") > 6 * MIB);

    backup.batch_execute("COMMIT").unwrap();
    served.shrinks_below(1);
}

#[test]
fn a_small_file_of_the_first_release_is_rewritten_though_there_is_work() {
    let place = without_auto_vacuum();
    let mut db = place.open();
    db.apply(large("doomed", 6));
    let run = Some(RunRow { has_ready_jobs: true, ..row("kept", 1) });
    db.apply(CommitRequest { run, ..large("kept", 1) });
    db.apply(deletion("doomed"));
    Served::new(&place).shrinks_below(2);
    assert!(shrinks_in_steps(&place));
    assert_kept(&place, 1);
}

#[test]
fn a_large_file_of_the_first_release_is_rewritten_only_once_there_is_no_work() {
    let place = without_auto_vacuum();
    let mut db = place.open();
    db.connect("a");
    db.apply(large("doomed", 12));
    db.apply(CommitRequest { started_jobs: vec![job(1, "a", 1)], ..large("kept", 33) });
    db.apply(deletion("doomed"));
    let served = Served::new(&place);
    // The writer looks at the file between these two.
    served.sweep();
    served.sweep();
    assert!(!shrinks_in_steps(&place));

    served.apply(CommitRequest { ended_job_ids: vec![1], ..step("kept", 2) });
    served.shrinks_below(34);
    assert!(shrinks_in_steps(&place));
    assert_kept(&place, 33);
}
