//! Retake's executor service: it takes jobs from a scheduler, starts a supervisor for each, and
//! reports what their task directories say.
//!
//! It runs no job itself, holds no database credentials, and decides nothing about a task. All that
//! matters is on its disk, so it may be killed at any moment.

mod connection;
mod directory;
mod disk;
mod drain;
mod executor;
mod frames;
mod growth;
mod identity;
mod job;
mod jobs;
mod output;
mod runs;
mod status;
mod stream;
mod supervisor;

use std::io;
use std::path::PathBuf;

pub use executor::{Config, Executor, Handle};

/// Why an executor cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another executor has the directory.
    #[error("another executor is using {0}; stop it, or give this one another --data-dir")]
    InUse(PathBuf),
    /// The directory cannot be used.
    #[error("cannot use {0} as an executor's directory: {1}")]
    Directory(PathBuf, io::Error),
    /// It holds jobs that another database gave it.
    #[error(
        "{0} holds jobs from another database: start on that one until they have ended, \
         or use another --data-dir. If that database is gone for good, remove {0}/jobs"
    )]
    OtherStore(PathBuf),
    /// A server refused it, and would again.
    #[error("{peer} refused this executor: {reason}")]
    Refused {
        /// The server.
        peer: &'static str,
        /// What it said.
        reason: String,
    },
}

/// Does file work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
