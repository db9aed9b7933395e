//! An executor from start to end, whatever runs its jobs.

use std::sync::Arc;
use std::time::Duration;

use retake_proto::v1;
use retake_rpc::Channel;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::connection::Connection;
use crate::jobs::Jobs;
use crate::pace::Pace;
use crate::status::{Link, Status};
use crate::{Error, Runner, drain};

/// An executor that is ready to work.
pub struct Service<R> {
    /// What runs its jobs.
    pub runner: R,
    /// Its id, name, labels and slots.
    pub offer: v1::Executor,
    /// The time between heartbeats, unless its lease needs them more often.
    pub heartbeat: Duration,
    /// How long jobs may go on once a drain has begun.
    pub drain_grace: Duration,
    /// How others watch and drain it.
    pub handle: Handle,
}

impl<R: Runner> Service<R> {
    /// Works until a drain has finished or a server refuses it. Servers that cannot be reached are
    /// waited for. Dropping the future leaves the jobs running, for the next executor.
    pub async fn run(self, scheduler: Channel, recovery: Channel) -> Result<(), Error> {
        let Self { runner, offer, heartbeat, drain_grace, handle: Handle(status) } = self;
        let (runner, stop_all) = (Arc::new(runner), CancellationToken::new());
        let connection = Connection {
            offer,
            pace: Pace::new(heartbeat),
            scheduler,
            recovery,
            jobs: Jobs::new(runner.clone(), status.clone(), stop_all.clone()),
            runner,
            status: status.clone(),
        };
        tokio::select! {
            biased;
            () = drain::finished(status.subscribe(), drain_grace, stop_all) => Ok(()),
            error = connection.keep() => Err(error),
        }
    }
}

/// A way to watch and to drain a running executor.
#[derive(Clone, Debug)]
pub struct Handle(pub(crate) watch::Sender<Status>);

impl Default for Handle {
    fn default() -> Self {
        Self(watch::Sender::new(Status { unscanned: true, ..Status::default() }))
    }
}

impl Handle {
    /// Whether no job is left to run, report or ship.
    pub fn is_idle(&self) -> bool {
        self.0.borrow().is_idle()
    }

    /// Whether it has a stream to a scheduler.
    pub fn is_connected(&self) -> bool {
        self.0.borrow().link != Link::Away
    }

    /// Has the executor take no new jobs, and return once it is done with those that it has.
    pub fn drain(&self) {
        self.0.send_modify(|status| status.draining = true);
    }
}
