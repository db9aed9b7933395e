//! The executor whose jobs run on its own machine: each under a supervisor, in a task directory.

mod diffs;
mod directory;
mod disk;
mod frames;
mod growth;
mod identity;
mod output;
mod runner;
mod runs;
mod supervisor;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use retake_proto::v1;
use retake_rpc::Channel;
use retake_sandbox::Terms;

use self::diffs::Diffs;
use self::directory::Directory;
use self::disk::Disk;
use self::output::Shipper;
use self::runner::Supervisors;
pub(crate) use self::supervisor::STOP_LIMIT;
use crate::pace::Pace;
use crate::{Error, Handle, Service};

/// How an executor is set up.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where it keeps its identity, task directories and checkouts.
    pub directory: PathBuf,
    /// Where secrets are, if not in `directory`.
    pub secrets: Option<PathBuf>,
    /// How its jobs are sandboxed.
    pub sandbox: Terms,
    /// How many bytes the checkouts that wait for a job may take.
    pub warm_limit: u64,
    /// Its name for people. Default: its host's.
    pub name: Option<String>,
    /// How many jobs it runs at once.
    pub slots: u32,
    /// What `runs_on` can ask for.
    pub labels: Vec<String>,
    /// The time between heartbeats.
    pub heartbeat: Duration,
    /// How long jobs may go on once a drain has begun.
    pub drain_grace: Duration,
}

/// An executor that has its directory, and is ready to run.
#[derive(Debug)]
pub struct Executor {
    config: Config,
    directory: Arc<Directory>,
    handle: Handle,
}

impl Executor {
    /// Locks the directory, finds or makes the identity, and pins the running binary.
    pub fn open(config: Config) -> Result<Self, Error> {
        let directory = Directory::open(&config)?;
        if let Err(error) = directory.home.pool().set_limit(config.warm_limit) {
            tracing::warn!(%error, "the limit on warm checkouts is not in force");
        }
        let handle = Handle::default();
        if directory.home.task_dirs().is_ok_and(|dirs| dirs.is_empty()) {
            handle.0.send_modify(|status| status.unscanned = false);
        }
        Ok(Self { config, directory: Arc::new(directory), handle })
    }

    /// A handle, which may outlive it.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// See [`Service::run`].
    pub async fn run(self, scheduler: Channel, recovery: Channel) -> Result<(), Error> {
        let Self { config, directory, handle } = self;
        let Config {
            sandbox: Terms { machine, .. },
            name,
            slots,
            labels,
            heartbeat,
            drain_grace,
            ..
        } = config;
        let (id, name) = (directory.id.clone(), name.unwrap_or_else(host_name));
        let offer = v1::Executor { id, name, labels, slots, ..v1::Executor::default() };
        let disk = Disk::new(Arc::clone(&directory), handle.0.clone());
        let (runs, keeper) = runs::keeper(directory.home.clone());
        let (growth, lookout) = growth::lookout();
        let shipper = Shipper::new(scheduler.work(), handle.0.subscribe(), growth);
        let diffs = Diffs::new(Arc::clone(&directory));
        let runner = Supervisors {
            directory,
            diffs,
            machine,
            disk: disk.clone(),
            shipper,
            runs: runs.into(),
        };
        let service = Service { runner, offer, heartbeat, drain_grace, handle };

        // The first heartbeat needs both.
        tokio::join!(disk.probe(), keeper.look());
        let interval = Pace::new(heartbeat).heartbeat();
        tokio::select! {
            ended = service.run(scheduler, recovery) => ended,
            never = disk.watch(interval) => match never {},
            never = lookout.watch() => match never {},
            never = keeper.keep(interval) => match never {},
        }
    }
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Does file work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
