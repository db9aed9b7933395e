//! Retake's executor service: it takes jobs from a scheduler, starts a supervisor for each, and
//! reports what their task directories say.
//!
//! It runs no job itself, holds no database credentials, and decides nothing about a task. All that
//! matters is kept by its [`Runner`], so it may be killed at any moment.

mod connection;
mod drain;
mod job;
mod jobs;
mod local;
mod pace;
mod runner;
mod service;
mod status;
mod stream;

use std::io;
use std::path::PathBuf;

pub use local::{Config, Executor};
pub use runner::{End, Found, Held, Runner, Unstartable};
pub use service::{Handle, Service};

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
