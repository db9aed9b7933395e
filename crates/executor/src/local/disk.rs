//! Whether the disk can take new jobs.

use std::convert::Infallible;
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tracing::{debug, error, info, warn};

use super::blocking;
use super::directory::Directory;
use crate::status::Status;

/// About what a small task directory takes.
static SAMPLE: [u8; 32 << 10] = [b'.'; 32 << 10];

/// Keeps [`Status::unwritable`] true to the disk.
#[derive(Clone)]
pub(super) struct Disk {
    directory: Arc<Directory>,
    status: watch::Sender<Status>,
}

impl Disk {
    pub fn new(directory: Arc<Directory>, status: watch::Sender<Status>) -> Self {
        Self { directory, status }
    }

    pub async fn watch(&self, interval: Duration) -> Infallible {
        loop {
            tokio::time::sleep(interval).await;
            self.probe().await;
        }
    }

    pub async fn probe(&self) {
        let directory = Arc::clone(&self.directory);
        let outcome = blocking(move || try_writing(&directory)).await;
        let failed = outcome.is_err();
        if !self.status.send_if_modified(|it| mem::replace(&mut it.unwritable, failed) != failed) {
            return;
        }
        let path = self.directory.home.path().display();
        match outcome {
            Ok(()) => info!("{path} can be written to again: taking jobs"),
            Err(cause) => error!(
                "cannot write to {path}: {cause}. This executor takes no jobs until it can: \
                 free some space, or check the permissions"
            ),
        }
        if failed {
            // Measuring the checkouts must not hold up the next probe.
            let home = self.directory.home.clone();
            tokio::task::spawn_blocking(move || {
                // Warm checkouts give way to all else. If they cannot, the next lines say so.
                home.pool().trim().ok();
                home.full_disk().inspect(|full| warn!("{full}"))
            });
        }
    }
}

fn try_writing(directory: &Directory) -> io::Result<()> {
    let root = directory.home.path();
    tempfile::tempfile_in(root)?.write_all(&SAMPLE)?;
    for place in directory.home.work_places() {
        match tempfile::tempfile_in(place) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    directory.program()?;
    if let Err(error) = directory.home.keep_reserve() {
        debug!(%error, "cannot set space aside for when the disk is full");
    }
    Ok(())
}
