//! The checks of one repository on one executor take turns: many at once, or one alone.
//!
//! Each holds a lock on the *room* while it runs, shared or not. To get that it must first hold the
//! *door*, so that newcomers queue behind a check that is waiting to be alone.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use retake_core::outcome::{Failure, FailureKind};
use retake_proto::v1::Checking;

use crate::files;
use crate::job::{Step, Supervisor, crashed, limit, name_for};

/// Where a job's checks queue, and for how much longer they may.
pub(super) struct Turns {
    locks: PathBuf,
    wait_left: Duration,
}

impl Supervisor<'_> {
    pub(super) fn turns(&self, checking: &Checking) -> Step<Turns> {
        let locks = match &self.job.repository {
            Some(repository) => self.dir.home().locks().join(name_for(&[&repository.url])),
            None => self.checkouts()?.join("checks"),
        };
        locks.parent().map_or(Ok(()), files::create_dir).map_err(crashed)?;
        Ok(Turns { locks, wait_left: limit(checking.wait_limit.as_ref()).unwrap_or(self.timeout) })
    }

    /// Waits until a check may run. Its turn lasts until the file is dropped.
    pub(super) fn take_turn_to_check(&self, turns: &mut Turns, alone: bool) -> Step<File> {
        let _door = self.queue_for(&turns.locks.with_extension("door"), true, turns)?;
        self.queue_for(&turns.locks.with_extension("room"), alone, turns)
    }

    /// Locks a file, within what is left of the job's time for waiting.
    pub(super) fn queue_for(&self, path: &Path, alone: bool, turns: &mut Turns) -> Step<File> {
        let file = files::open_lock(path).map_err(crashed)?;
        let deadline = Instant::now() + turns.wait_left;
        let late = Failure::new(
            FailureKind::TimedOut,
            "other checks of the repository kept this job waiting for too long. Raise \
             `check_timeout` if that is expected, or give the executor fewer slots.",
        );
        self.wait_for_lock(
            || if alone { file.try_lock() } else { file.try_lock_shared() },
            deadline,
            &late,
        )?;
        turns.wait_left = deadline.saturating_duration_since(Instant::now());
        Ok(file)
    }
}
