//! An empty database for each test, and short ways to write requests.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Barrier;

use diesel::connection::{InstrumentationEvent, SimpleConnection, set_default_instrumentation};
use diesel::{Connection, RunQueryDsl, SqliteConnection};
use retake_proto::v1::*;
use retake_proto::{Duration, Timestamp};
use retake_store::{Database, Location};
use retake_testkit::Postgres;
use tempfile::TempDir;

pub enum Place {
    Sqlite(TempDir),
    Postgres(&'static Postgres, String),
}

impl Place {
    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub fn postgres() -> Option<Self> {
        Postgres::shared().map(|server| Self::Postgres(server, server.create_database()))
    }

    pub fn location(&self) -> Location {
        match self {
            Self::Sqlite(directory) => file(directory).into(),
            Self::Postgres(_, url) => url.parse().unwrap(),
        }
    }

    /// A new connection, as another store process would have.
    pub fn open(&self) -> Database {
        Database::open(self.location()).unwrap()
    }

    /// Runs SQL behind the store's back.
    pub fn run(&self, script: &str) {
        match self {
            Self::Sqlite(directory) => connect(directory).batch_execute(script).unwrap(),
            Self::Postgres(server, url) => drop(server.sql(url, script)),
        }
    }

    /// How many rows `SELECT … FROM {source}` has.
    pub fn count(&self, source: &str) -> i64 {
        self.rows(&format!("SELECT CAST(count(*) AS TEXT) FROM {source}"))[0].parse().unwrap()
    }

    /// The rows of a query, as text. On SQLite that is only their first column.
    pub fn rows(&self, query: &str) -> Vec<String> {
        match self {
            Self::Sqlite(directory) => diesel::dsl::sql::<diesel::sql_types::Text>(query)
                .load(&mut connect(directory))
                .unwrap(),
            Self::Postgres(server, url) => server.sql(url, query).lines().map(Into::into).collect(),
        }
    }
}

/// What the connections of one thread asked of their databases.
#[derive(Default)]
pub struct Statements {
    /// Each time that one ran: its text, followed by its values.
    pub run: Vec<String>,
    /// The texts of those that were prepared to be kept.
    pub kept: Vec<String>,
}

thread_local!(static STATEMENTS: RefCell<Option<Statements>> = const { RefCell::new(None) });

/// Lets [`statements_of`] see the connections that are opened from now on.
pub fn watch_statements() {
    fn record(event: InstrumentationEvent<'_>) {
        STATEMENTS.with_borrow_mut(|seen| match (seen, event) {
            (Some(seen), InstrumentationEvent::StartQuery { query, .. }) => {
                seen.run.push(query.to_string());
            }
            (Some(seen), InstrumentationEvent::CacheQuery { sql, .. }) => {
                seen.kept.push(sql.into());
            }
            _ => {}
        });
    }
    set_default_instrumentation(|| Some(Box::new(record))).unwrap();
}

pub fn statements_of(work: impl FnOnce()) -> Statements {
    STATEMENTS.set(Some(Statements::default()));
    work();
    STATEMENTS.take().unwrap()
}

fn file(directory: &TempDir) -> PathBuf {
    directory.path().join("retake.db")
}

pub fn connect(directory: &TempDir) -> SqliteConnection {
    let mut connection = SqliteConnection::establish(file(directory).to_str().unwrap()).unwrap();
    connection.set_busy_timeout(std::time::Duration::from_secs(60));
    connection
}

/// Runs `work` on so many threads at once, each with its number and a connection of its own.
pub fn race<T: Send>(
    place: &Place,
    threads: u32,
    work: impl Fn(u32, &mut Database) -> T + Sync,
) -> Vec<T> {
    let databases: Vec<_> = (0..threads).map(|_| place.open()).collect();
    let (start, work) = (&Barrier::new(databases.len()), &work);
    std::thread::scope(|scope| {
        let spawn = |(number, mut db)| {
            scope.spawn(move || {
                start.wait();
                work(number, &mut db)
            })
        };
        let running: Vec<_> = (0..threads).zip(databases).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn at(seconds: i64) -> Timestamp {
    Timestamp { seconds, nanos: 0 }
}

pub fn seconds(seconds: i64) -> Option<Duration> {
    Some(Duration { seconds, nanos: 0 })
}

pub fn row(run_id: &str, version: u64) -> RunRow {
    RunRow {
        run_id: run_id.into(),
        version,
        format: 1,
        namespace: "default".into(),
        state: RunState::Running.into(),
        create_time: Some(at(0)),
        update_time: Some(at(0)),
        summary: b"summary".into(),
        ..RunRow::default()
    }
}

/// A commit of one event, which takes a run to `version`.
pub fn step(run_id: &str, version: u64) -> CommitRequest {
    CommitRequest {
        run: Some(row(run_id, version)),
        expected_version: version - 1,
        events: format!("event {version}").into(),
        ..CommitRequest::default()
    }
}

/// A job with 100 seconds to run.
pub fn job(job_id: u32, executor_id: &str, connection: u64) -> StartedJob {
    let executor_id = executor_id.into();
    StartedJob { job_id, executor_id, connection, deadline: seconds(100), ..StartedJob::default() }
}

pub fn answer(request_id: &str, run: &str) -> Answer {
    Answer { request_id: request_id.into(), run: run.into(), purpose: "test".into() }
}

pub fn pending(run_id: &str, job_id: u32, presumed: bool, result: &str) -> PendingResult {
    PendingResult { job: Some(JobKey::new(run_id, job_id)), presumed, result: result.into() }
}

/// With a lease of 30 seconds.
pub fn hello(id: &str, name: &str) -> ConnectExecutorRequest {
    let executor = Executor { id: id.into(), name: name.into(), ..Executor::default() };
    ConnectExecutorRequest { executor: Some(executor), lease: seconds(30), restarted: false }
}

pub fn output(run_id: &str, offset: u64, data: impl Into<Vec<u8>>) -> AppendLogRequest {
    let (job, stream) = (Some(JobKey::new(run_id, 1)), LogStream::Output.into());
    AppendLogRequest { job, stream, offset, data: data.into() }
}

pub fn job_ids(jobs: &[JobRow]) -> Vec<u32> {
    jobs.iter().map(|row| row.job.as_ref().unwrap().job_id).collect()
}

/// Calls that a test expects to succeed.
pub trait Shorthand {
    fn outcome(&mut self, request: CommitRequest) -> CommitOutcome;
    fn apply(&mut self, request: CommitRequest);
    fn connect(&mut self, executor_id: &str) -> u64;
    fn version(&mut self, run_id: &str) -> u64;
    fn jobs_of(&mut self, run_id: &str) -> Vec<JobRow>;
    fn queue(&mut self, result: PendingResult);
    fn executors(&mut self) -> Vec<Executor>;
    /// With a `max_step` of 20 seconds.
    fn sweep_at(&mut self, time: i64) -> SweepResponse;
}

impl Shorthand for Database {
    fn outcome(&mut self, request: CommitRequest) -> CommitOutcome {
        self.commit(&request).unwrap().outcome()
    }

    #[track_caller]
    fn apply(&mut self, request: CommitRequest) {
        assert_eq!(self.outcome(request), CommitOutcome::Committed);
    }

    fn connect(&mut self, executor_id: &str) -> u64 {
        self.connect_executor(&hello(executor_id, "host"), at(0)).unwrap().connection
    }

    fn version(&mut self, run_id: &str) -> u64 {
        let request = ReadEventsRequest { run_id: run_id.into(), after_version: u64::MAX };
        self.read_events(&request).unwrap().version
    }

    fn jobs_of(&mut self, run_id: &str) -> Vec<JobRow> {
        let owner = Some(query_jobs_request::Owner::RunId(run_id.into()));
        self.query_jobs(&QueryJobsRequest { owner }).unwrap().jobs
    }

    fn queue(&mut self, result: PendingResult) {
        self.queue_results(&QueueResultsRequest { results: vec![result] }).unwrap();
    }

    fn executors(&mut self) -> Vec<Executor> {
        let page = self.query_executors(&QueryExecutorsRequest::default(), at(0)).unwrap().page;
        page.unwrap().executors
    }

    fn sweep_at(&mut self, time: i64) -> SweepResponse {
        self.sweep(&SweepRequest { max_step: seconds(20) }, at(time)).unwrap()
    }
}
