//! An executor's hold on its directory.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use retake_home::{Home, Program};
use tracing::debug;

use super::{Config, identity};
use crate::Error;

/// An executor that was killed a moment ago may not have let go of the lock yet.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// A locked directory. Whatever may still start a job holds this, so that the next executor's scan
/// misses nothing.
#[derive(Debug)]
pub(super) struct Directory {
    pub home: Home,
    pub id: String,
    /// What each supervisor is told of sandboxes.
    pub sandbox_terms: String,
    program: Mutex<Option<Program>>,
    _lock: File,
}

impl Directory {
    pub fn open(config: &Config) -> Result<Self, Error> {
        let path = config.directory.as_path();
        let failed = |error| Error::Directory(path.to_owned(), error);
        let sandbox_terms = config.sandbox.to_variable().map_err(failed)?;
        let mut home = Home::new(path).map_err(failed)?;
        if let Some(secrets) = &config.secrets {
            home = home.with_secrets(secrets).map_err(failed)?;
        }
        let lock = lock(home.path()).map_err(failed)?.ok_or_else(|| Error::InUse(path.into()))?;
        let id = identity::establish(&home).map_err(failed)?;
        let directory = Self { home, id, sandbox_terms, program: Mutex::default(), _lock: lock };
        // Results can be reported from a disk that is full. The probe tries again, and complains.
        if let Err(error) = directory.home.tidy().and_then(|()| directory.program()) {
            debug!(%error, "the directory is not ready for new jobs");
        }
        Ok(directory)
    }

    /// The binary that supervisors run from, pinned again if it is not there.
    pub fn program(&self) -> io::Result<Program> {
        let mut pinned = self.program.lock().unwrap_or_else(PoisonError::into_inner);
        match &*pinned {
            Some(program) if program.path().exists() => Ok(program.clone()),
            _ => Ok(pinned.insert(self.home.pin_running_program()?).clone()),
        }
    }
}

/// `None` if another process has the lock.
fn lock(directory: &Path) -> io::Result<Option<File>> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let path = directory.join("executor.lock");
    let file = File::create(&path).or_else(|error| File::open(&path).map_err(|_| error))?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}
