//! An executor from start to end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use retake_proto::v1;
use retake_rpc::Channel;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::connection::Connection;
use crate::directory::Directory;
use crate::disk::Disk;
use crate::jobs::Jobs;
use crate::output::Shipper;
use crate::status::{Link, Status};
use crate::{Error, drain, growth, job, runs};

const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(10);
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(3600);

/// How an executor is set up.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where it keeps its identity, task directories and checkouts.
    pub directory: PathBuf,
    /// Where secrets are, if not in `directory`.
    pub secrets: Option<PathBuf>,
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
    status: watch::Sender<Status>,
}

/// A way to watch and to drain a running executor.
#[derive(Clone, Debug)]
pub struct Handle(watch::Sender<Status>);

impl Handle {
    /// Whether no task directory is left to run, report or ship.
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

impl Executor {
    /// Locks the directory, finds or makes the identity, and pins the running binary.
    pub fn open(config: Config) -> Result<Self, Error> {
        let directory = Directory::open(&config.directory, config.secrets.as_deref())?;
        let unscanned = !directory.home.task_dirs().is_ok_and(|dirs| dirs.is_empty());
        let status = watch::Sender::new(Status { unscanned, ..Status::default() });
        Ok(Self { config, directory: Arc::new(directory), status })
    }

    /// A handle, which may outlive it.
    pub fn handle(&self) -> Handle {
        Handle(self.status.clone())
    }

    /// Works until a drain has finished or a server refuses it. Servers that cannot be reached are
    /// waited for. Dropping the future leaves the supervisors running, for the next executor.
    pub async fn run(self, scheduler: Channel, recovery: Channel) -> Result<(), Error> {
        let Self { config, directory, status } = self;
        let heartbeat = config.heartbeat.clamp(SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT);
        let stop_all = CancellationToken::new();
        let disk = Disk::new(Arc::clone(&directory), status.clone());
        let (runs, keeper) = runs::keeper(directory.home.clone());
        let (growth, lookout) = growth::lookout();
        let context = job::Context {
            directory: Arc::clone(&directory),
            disk: disk.clone(),
            shipper: Shipper::new(scheduler.work(), status.subscribe(), growth),
            status: status.clone(),
        };
        let connection = Connection {
            executor: v1::Executor {
                id: directory.id.clone(),
                name: config.name.unwrap_or_else(host_name),
                labels: config.labels,
                slots: config.slots,
                ..v1::Executor::default()
            },
            home: directory.home.clone(),
            heartbeat,
            scheduler: scheduler.work(),
            recovery: recovery.recovery(),
            jobs: Jobs::new(context, stop_all.clone()),
            runs,
            status: status.clone(),
        };
        // The first heartbeat needs both.
        tokio::join!(disk.probe(), keeper.look());
        tokio::select! {
            error = connection.keep() => Err(error),
            () = drain::finished(status.subscribe(), config.drain_grace, stop_all) => Ok(()),
            never = disk.watch(heartbeat) => match never {},
            never = lookout.watch() => match never {},
            never = keeper.keep(heartbeat) => match never {},
        }
    }
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
