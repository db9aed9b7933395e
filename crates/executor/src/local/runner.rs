//! The [`Runner`] whose jobs are supervisors on this machine.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::process::Child;
use std::sync::{Arc, Mutex, PoisonError};

use retake_home::TaskDir;
use retake_proto::v1::{DiffAnswer, DiffQuery, Isolation, Job, JobKey};
use retake_sandbox::Machine;
use tokio_util::sync::CancellationToken;

use super::diffs::Diffs;
use super::directory::Directory;
use super::disk::Disk;
use super::output::Shipper;
use super::runs::Runs;
use super::{blocking, identity, supervisor};
use crate::Error;
use crate::runner::{End, Found, Held, Runner, Unstartable};

pub(super) struct Supervisors {
    pub directory: Arc<Directory>,
    pub diffs: Diffs,
    pub machine: Machine,
    pub disk: Disk,
    pub shipper: Shipper,
    pub runs: Mutex<Runs>,
}

/// A task directory, whose supervisor may be alive.
pub(super) struct Supervised {
    dir: TaskDir,
    /// Until it is waited for, the supervisor, if this process started it.
    child: Mutex<Option<Child>>,
    /// How many bytes of subagent frames it had before this process saw it.
    backfill: u64,
    shipper: Shipper,
}

impl Supervisors {
    fn hold(&self, dir: TaskDir, child: Option<Child>, backfill: u64) -> Supervised {
        Supervised { dir, child: child.into(), backfill, shipper: self.shipper.clone() }
    }

    fn runs(&self) -> std::sync::MutexGuard<'_, Runs> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runner for Supervisors {
    type Held = Supervised;

    fn format(&self) -> u32 {
        retake_proto::JOB_FORMAT
    }

    fn isolation(&self) -> (Isolation, String) {
        (self.machine.isolation().into(), self.machine.lacks().to_owned())
    }

    async fn join_store(&self, store_id: String) -> Result<(), Error> {
        let home = self.directory.home.clone();
        let path = home.path().to_owned();
        match blocking(move || identity::join_store(&home, &store_id)).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::OtherStore(path)),
            Err(error) => Err(Error::Directory(path, error)),
        }
    }

    async fn start(&self, job: Job) -> Result<Supervised, Unstartable<Supervised>> {
        let (directory, key) = (self.directory.clone(), job.key());
        let started = blocking(move || Ok(supervisor::start(&directory, &job))).await;
        match started.unwrap_or_else(|error| Err(Unstartable::new(&key, &error))) {
            Ok((dir, child)) => Ok(self.hold(dir, child, 0)),
            Err(Unstartable { result, held }) => {
                // If the disk is the cause, the slots are withdrawn before the job is assigned again.
                self.disk.probe().await;
                Err(Unstartable { result, held: held.map(|dir| self.hold(dir, None, 0)) })
            }
        }
    }

    async fn find(&self, known: BTreeSet<JobKey>) -> io::Result<Vec<(JobKey, Found, Supervised)>> {
        let home = self.directory.home.clone();
        let found = blocking(move || {
            let new = home.task_dirs()?.into_iter().filter(|dir| !known.contains(dir.key()));
            let frames = |dir: &TaskDir| dir.frames().metadata().map_or(0, |file| file.len());
            Ok(Vec::from_iter(new.map(|dir| (look_at(&dir), frames(&dir), dir))))
        });
        let hold = |(found, frames, dir): (_, _, TaskDir)| {
            (dir.key().clone(), found, self.hold(dir, None, frames))
        };
        Ok(found.await?.into_iter().map(hold).collect())
    }

    fn runs_to_ask_about(&self, from_start: bool) -> Vec<String> {
        let mut runs = self.runs();
        if from_start {
            runs.start_over();
        }
        runs.next_page()
    }

    fn delete_runs(&self, run_ids: Vec<String>) {
        self.runs().delete(run_ids);
    }

    async fn read_diff(&self, query: DiffQuery) -> io::Result<DiffAnswer> {
        self.diffs.read(query).await
    }
}

impl Held for Supervised {
    async fn end(&self, stop: &CancellationToken) -> End {
        let child = self.child.lock().unwrap_or_else(PoisonError::into_inner).take();
        supervisor::end(&self.dir, child, stop).await
    }

    async fn ship(&self, ended: &CancellationToken) {
        self.shipper.ship(&self.dir, self.backfill, ended).await;
    }

    async fn acknowledge(&self) -> io::Result<()> {
        let dir = self.dir.clone();
        blocking(move || dir.acknowledge()).await
    }

    async fn remove(&self) -> io::Result<()> {
        let dir = self.dir.clone();
        blocking(move || dir.remove()).await
    }
}

/// This blocks.
fn look_at(dir: &TaskDir) -> Found {
    if dir.job().is_err_and(|error| error.kind() == ErrorKind::Unsupported) {
        return Found::Ended(End::Newer);
    }
    if dir.is_acknowledged() {
        return Found::Acknowledged;
    }
    match supervisor::examine(dir) {
        Ok(Some(end)) => Found::Ended(end),
        // One that cannot be read now is waited for, like one that runs.
        Ok(None) | Err(_) => Found::Running { stopping: dir.stop_requested() },
    }
}
