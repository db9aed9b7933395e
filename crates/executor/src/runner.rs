//! How jobs are started, found, stopped and read. Another way to run them implements these traits,
//! and gets all of the executor's dealings with the scheduler and with recovery.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{
    DiffAnswer, DiffQuery, Failure, FailureKind, Isolation, Job, JobKey, JobResult,
};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// Runs jobs that outlive the executor, and keeps each until it is told to remove it.
pub trait Runner: Send + Sync + 'static {
    /// A job that it keeps.
    type Held: Held;

    /// The newest format of job that it can run.
    fn format(&self) -> u32;

    /// How much of a sandbox it can enforce, and what it lacks to enforce more.
    fn isolation(&self) -> (Isolation, String);

    /// Takes jobs from this store from now on. It refuses while it keeps another store's.
    fn join_store(&self, store_id: String) -> impl Future<Output = Result<(), Error>> + Send;

    /// Starts a job. Once this has returned, [`find`](Self::find) finds it, also after a crash.
    fn start(
        &self,
        job: Job,
    ) -> impl Future<Output = Result<Self::Held, Unstartable<Self::Held>>> + Send;

    /// The jobs that it keeps, but for those that are `known`.
    fn find(
        &self,
        known: BTreeSet<JobKey>,
    ) -> impl Future<Output = io::Result<Vec<(JobKey, Found, Self::Held)>>> + Send;

    /// Some of the runs that it keeps files of, so that the next heartbeat asks whether they still
    /// exist. `from_start` is set for a stream's first heartbeat.
    fn runs_to_ask_about(&self, from_start: bool) -> Vec<String>;

    /// Has the files of these runs removed, once their jobs have stopped.
    fn delete_runs(&self, run_ids: Vec<String>);

    /// Reads part of a run's change. The answer need not have the query's id.
    fn read_diff(&self, _: DiffQuery) -> impl Future<Output = io::Result<DiffAnswer>> + Send {
        std::future::ready(Err(ErrorKind::Unsupported.into()))
    }
}

/// One job that a [`Runner`] keeps.
pub trait Held: Send + Sync + 'static {
    /// Waits until it, and all that it started, are gone. It is stopped once `stop` is cancelled.
    fn end(&self, stop: &CancellationToken) -> impl Future<Output = End> + Send;

    /// Sends its output to the scheduler. Returns when it has `ended` and all of that is stored.
    fn ship(&self, ended: &CancellationToken) -> impl Future<Output = ()> + Send;

    /// Notes that its result is stored, and need not be reported again.
    fn acknowledge(&self) -> impl Future<Output = io::Result<()>> + Send;

    /// Lets go of all that is kept of it.
    fn remove(&self) -> impl Future<Output = io::Result<()>> + Send;
}

/// How a job stands when an executor first sees it.
#[derive(Debug)]
pub enum Found {
    /// It has not ended, or it cannot be told yet whether it has.
    Running {
        /// Whether it had been asked to stop.
        stopping: bool,
    },
    /// Its end has not been acknowledged.
    Ended(End),
    /// Only its output may still have to be sent.
    Acknowledged,
}

/// How a job ended.
#[derive(Debug)]
pub enum End {
    /// With this result. One that left none has failed as lost.
    Result(Box<JobResult>),
    /// In a format that this version does not know.
    Newer,
}

/// A job that could not be started.
#[derive(Debug)]
pub struct Unstartable<H> {
    /// The failure to report.
    pub result: Box<JobResult>,
    /// What is kept of it all the same.
    pub held: Option<H>,
}

impl<H> Unstartable<H> {
    /// One of which nothing is kept.
    pub fn new(key: &JobKey, cause: &io::Error) -> Self {
        let kind = match cause.kind() {
            ErrorKind::Unsupported => FailureKind::Permanent,
            _ => FailureKind::NeverStarted,
        };
        let message = format!("the executor could not start the job: {cause}");
        let failure = Failure { kind: kind.into(), message, ..Failure::default() };
        let result = JobResult {
            run_id: key.run_id.clone(),
            job_id: key.job_id,
            outcome: Some(Outcome::Failure(failure)),
            ..JobResult::default()
        };
        Self { result: Box::new(result), held: None }
    }
}
