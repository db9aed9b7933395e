//! The one repair for every kind of break.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use fail::fail_point;
use retake_proto::time::to_duration;
use retake_proto::v1::{self, ReconcileRequest, RegisterRequest, RegisterResponse};
use retake_rpc::{Backoff, Channel, describe, is_transient};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tonic::{Code, Response};
use tracing::{debug, info, warn};

use crate::jobs::Jobs;
use crate::pace::Pace;
use crate::status::{Link, Status};
use crate::stream::Stream;
use crate::{Error, Runner};

/// A stream that lasted this long was sound, and its end is a new outage.
const SOUND: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// An executor's dealings with the scheduler and with recovery.
pub(crate) struct Connection<R> {
    pub offer: v1::Executor,
    pub pace: Pace,
    pub scheduler: Channel,
    pub recovery: Channel,
    pub runner: Arc<R>,
    pub jobs: Jobs<R>,
    pub status: watch::Sender<Status>,
}

/// A service that an executor calls.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Peer {
    Scheduler,
    Recovery,
}

impl Peer {
    /// Waits for its answer to a call, for as long as the lease allows.
    pub async fn answer<T>(
        self,
        pace: Pace,
        call: impl Future<Output = Result<Response<T>, tonic::Status>>,
    ) -> Result<T, Break> {
        let answer = timeout(pace.patience(), call).await.map_err(|_| Break::Silent(self))?;
        answer.map(Response::into_inner).map_err(|status| Break::Call(self, status))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Scheduler => "the scheduler",
            Self::Recovery => "the recovery service",
        }
    }
}

/// Why there is no stream.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Break {
    #[error("the call to {} failed: {}", .0.name(), describe(.1))]
    Call(Peer, tonic::Status),
    #[error("the scheduler ended the stream")]
    Closed,
    #[error("{} does not answer", .0.name())]
    Silent(Peer),
    #[error("a job's result cannot be read")]
    Unreadable,
    #[error(transparent)]
    Runner(#[from] Error),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl Break {
    /// What it says, if that is more than that a server is away.
    fn complaint(&self) -> Option<String> {
        match self {
            Self::Call(_, status) if is_transient(status) => None,
            Self::Closed | Self::Silent(_) => None,
            Self::Call(..) | Self::Unreadable | Self::Runner(_) | Self::Disk(_) => {
                Some(self.to_string())
            }
        }
    }

    /// Itself, unless trying again cannot help.
    fn unless_fatal(self) -> Result<Self, Error> {
        let refused = |peer: Peer, reason| Err(Error::Refused { peer: peer.name(), reason });
        match self {
            Self::Runner(error @ Error::OtherStore(_)) => Err(error),
            Self::Call(peer, ref status) => match status.code() {
                Code::Unauthenticated | Code::PermissionDenied => refused(peer, describe(status)),
                Code::Unimplemented => {
                    refused(peer, "another service is at that address; check it".to_owned())
                }
                _ => Ok(self),
            },
            _ => Ok(self),
        }
    }
}

/// What lasts from one try to the next.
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
            self.backoff.reset();
            self.complaint = None;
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

impl<R: Runner> Connection<R> {
    /// Keeps a stream open, until a server refuses this executor.
    pub async fn keep(mut self) -> Error {
        // Jobs can be watched and stopped with no server. A scan that fails is repeated below.
        self.jobs.scan().await.ok();
        let backoff = Backoff::up_to(LONGEST_PAUSE);
        let mut tries = Tries { registered: false, opened: None, backoff, complaint: None };
        loop {
            let Err(cause) = self.connect(&mut tries).await;
            self.status.send_modify(|status| status.link = Link::Away);
            let cause = match cause.unless_fatal() {
                Ok(cause) => cause,
                Err(error) => return error,
            };
            if let Break::Silent(peer) = cause {
                self.pace.silences += 1;
                self.channel(peer).move_on();
            }
            tries.log(&cause);
            // Once a scheduler is back the lease runs, and a pause must not use much of it.
            timeout(self.pace.heartbeat(), tries.backoff.pause()).await.ok();
        }
    }

    fn channel(&self, peer: Peer) -> &Channel {
        match peer {
            Peer::Scheduler => &self.scheduler,
            Peer::Recovery => &self.recovery,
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
        let request = RegisterRequest { executor: Some(self.offer.clone()), restarted };
        let mut recovery = self.recovery.recovery();
        let RegisterResponse { connection, store_id, lease } =
            Peer::Recovery.answer(self.pace, recovery.register(request)).await?;
        fail_point!("executor.after-register");
        self.pace.lease = lease.as_ref().map(to_duration).filter(|lease| !lease.is_zero());
        self.runner.join_store(store_id).await?;
        Ok(connection)
    }

    async fn reconcile(&mut self, connection: u64) -> Result<(), Break> {
        let (executor_id, evidence) = (self.offer.id.clone(), self.jobs.evidence());
        let results = evidence.iter().filter(|it| it.result.is_some()).count();
        fail_point!("executor.before-reconcile");
        let request = ReconcileRequest { executor_id, connection, evidence };
        let mut recovery = self.recovery.recovery();
        let response = Peer::Recovery.answer(self.pace, recovery.reconcile(request)).await?;
        fail_point!("executor.after-reconcile");
        if results > 0 {
            info!(results, "handed pending results to recovery");
        }
        self.jobs.acknowledge_all();
        self.jobs.stop(&response.unwanted_jobs);
        Ok(())
    }
}
