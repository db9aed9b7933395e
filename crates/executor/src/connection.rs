//! The one repair for every kind of break.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use fail::fail_point;
use retake_proto::time::to_duration;
use retake_proto::v1::{self, ReconcileRequest, RegisterRequest, RegisterResponse};
use retake_rpc::{Backoff, RecoveryClient, WorkClient, describe, is_transient};
use retake_supervisor::Home;
use tokio::sync::watch;
use tokio::time::Instant;
use tonic::Code;
use tracing::{debug, info, warn};

use crate::jobs::Jobs;
use crate::runs::Runs;
use crate::status::{Link, Status};
use crate::stream::Stream;
use crate::{Error, blocking, identity};

/// A stream that lasted this long was sound, and its end is a new outage.
const SOUND: Duration = Duration::from_secs(1);

/// An executor's dealings with the scheduler and with recovery.
pub(crate) struct Connection {
    pub executor: v1::Executor,
    pub home: Home,
    pub heartbeat: Duration,
    pub scheduler: WorkClient,
    pub recovery: RecoveryClient,
    pub jobs: Jobs,
    pub runs: Runs,
    pub status: watch::Sender<Status>,
}

/// Why there is no stream.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Break {
    #[error("the call to {} failed: {}", .0, describe(.1))]
    Call(&'static str, tonic::Status),
    #[error("the scheduler ended the stream")]
    Closed,
    #[error("the scheduler does not answer")]
    Silent,
    #[error("a job's result cannot be read")]
    Unreadable,
    #[error("the jobs here are another database's")]
    OtherStore(PathBuf),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl Break {
    pub fn scheduler(status: tonic::Status) -> Self {
        Self::Call("the scheduler", status)
    }

    fn recovery(status: tonic::Status) -> Self {
        Self::Call("the recovery service", status)
    }

    /// What it says, if that is more than that a server is away.
    fn complaint(&self) -> Option<String> {
        match self {
            Self::Call(_, status) if is_transient(status) => None,
            Self::Closed | Self::Silent | Self::OtherStore(_) => None,
            Self::Call(..) | Self::Unreadable | Self::Disk(_) => Some(self.to_string()),
        }
    }

    /// The error, if trying again cannot help.
    fn fatal(&self) -> Option<Error> {
        let (peer, status) = match self {
            Self::Call(peer, status) => (peer, status),
            Self::OtherStore(directory) => return Some(Error::OtherStore(directory.clone())),
            _ => return None,
        };
        let reason = match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => describe(status),
            Code::Unimplemented => "another service is at that address; check it".to_owned(),
            _ => return None,
        };
        Some(Error::Refused { peer, reason })
    }
}

/// What lasts from one try to the next.
#[derive(Default)]
struct Tries {
    registered: bool,
    opened: Option<Instant>,
    backoff: Backoff,
    complaint: Option<String>,
}

impl Tries {
    /// Logs an outage once, and each complaint within it once.
    fn log(&mut self, cause: &Break) {
        if self.opened.take().is_some_and(|opened| opened.elapsed() >= SOUND) {
            (self.backoff, self.complaint) = Default::default();
        }
        let new = cause.complaint().filter(|it| self.complaint.as_ref() != Some(it));
        if self.backoff.is_fresh() || new.is_some() {
            warn!("{cause}. Jobs go on, and this executor tries until it is connected");
            self.complaint = new;
        } else {
            debug!("{cause}");
        }
    }
}

impl Connection {
    /// Keeps a stream open, until a server refuses this executor.
    pub async fn keep(mut self) -> Error {
        // Jobs can be watched and stopped with no server. A scan that fails is repeated below.
        self.jobs.scan().await.ok();
        let mut tries = Tries::default();
        loop {
            let Err(cause) = self.connect(&mut tries).await;
            self.status.send_modify(|status| status.link = Link::Away);
            if let Some(error) = cause.fatal() {
                return error;
            }
            tries.log(&cause);
            tries.backoff.pause().await;
        }
    }

    async fn connect(&mut self, tries: &mut Tries) -> Result<Infallible, Break> {
        self.jobs.finish_starts().await;
        let number = self.register(!tries.registered).await?;
        tries.registered = true;
        self.jobs.scan().await?;
        self.reconcile(number).await?;
        let stream = Stream::open(self, number).await?;
        tries.opened = Some(Instant::now());
        stream.handle().await
    }

    async fn register(&mut self, restarted: bool) -> Result<u64, Break> {
        fail_point!("executor.before-register");
        let request = RegisterRequest { executor: Some(self.executor.clone()), restarted };
        let response = self.recovery.register(request).await.map_err(Break::recovery)?;
        fail_point!("executor.after-register");
        let RegisterResponse { connection, store_id, lease } = response.into_inner();
        // Recovery may have been given a lease that this executor's heartbeat would not keep up with.
        let slowest = lease.map(|lease| to_duration(&lease) / 3).filter(|it| !it.is_zero());
        self.heartbeat = slowest.map_or(self.heartbeat, |slowest| slowest.min(self.heartbeat));
        let home = self.home.clone();
        match blocking(move || identity::join_store(&home, &store_id)).await? {
            true => Ok(connection),
            false => Err(Break::OtherStore(self.home.path().to_owned())),
        }
    }

    async fn reconcile(&mut self, connection: u64) -> Result<(), Break> {
        let (executor_id, evidence) = (self.executor.id.clone(), self.jobs.evidence());
        let results = evidence.iter().filter(|it| it.result.is_some()).count();
        fail_point!("executor.before-reconcile");
        let request = ReconcileRequest { executor_id, connection, evidence };
        let response = self.recovery.reconcile(request).await.map_err(Break::recovery)?;
        fail_point!("executor.after-reconcile");
        if results > 0 {
            info!(results, "handed pending results to recovery");
        }
        self.jobs.acknowledge_all();
        self.jobs.stop(&response.into_inner().unwanted_jobs);
        Ok(())
    }
}
