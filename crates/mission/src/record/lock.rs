//! The lock that Spec Kitty takes to change a mission: `flock` on a file beside git's own.

use std::fs::{self, File, TryLockError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, cannot};
use crate::resolve::Mission;

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(20);

/// Held until it is dropped. The file stays, or two processes could each lock one of their own.
pub struct Lock(File);

impl Lock {
    pub fn take(mission: &Mission) -> Result<Self> {
        let shared = mission.repository.as_ref().map(|repository| repository.common_dir.clone());
        let dir =
            shared.unwrap_or_else(|| mission.project().join(".kittify")).join("spec-kitty-locks");
        let path = dir.join(format!("{}.status.lock", mission.meta.lock_name(&mission.slug)));
        fs::create_dir_all(&dir).map_err(cannot("create", &dir))?;
        let file = File::options().append(true).create(true).open(&path);
        let file = file.map_err(cannot("open", &path))?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(PAUSE)
                }
                Err(TryLockError::WouldBlock) => return Err(Error::Locked(path)),
            }
        }
    }
}

impl Drop for Lock {
    /// Closing would not release it while a child that is being started shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
