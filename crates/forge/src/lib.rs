//! The forge service: opens runs' pull requests, tends them, and starts runs for labelled issues.
//!
//! It is a client of the public API, and keeps nothing that matters. Each [`pass`] decides from the run
//! and from what the forge has, so any step can be repeated, by any replica. It only ever polls, and
//! it never merges.
//!
//! Calls to a forge and to git block. So each repository has a thread of its own, which also keeps its
//! requests one after another, as GitHub asks.

mod address;
mod api;
mod connection;
mod error;
mod forges;
mod http;
mod issue;
mod pass;
mod service;
mod text;
mod tokens;
mod watch;
mod worker;

use std::path::PathBuf;
use std::time::Duration;

pub use address::Address;
pub use connection::check_access;
pub use error::Error;
pub use issue::{IssueTask, read_issue};
pub use service::{Activity, Service};
pub use tokens::Tokens;
pub use watch::Watched;

/// What the service has of the world, beside the API.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where it keeps its git caches.
    pub directory: PathBuf,
    /// Where it finds tokens.
    pub tokens: Tokens,
    /// How often it asks a forge for news.
    pub poll: Duration,
    /// The repositories whose labelled issues it takes.
    pub watched: Vec<Watched>,
    /// That label.
    pub label: String,
    /// Whether the runs of those issues are sandboxed, whatever their repository says.
    pub sandboxes_issues: bool,
}
