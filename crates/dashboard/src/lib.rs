//! Retake's dashboard: the pages in `web/`, and the server that lets them call the public API.
//!
//! It is a client like any other. It may not touch a service, a database or a repository, and it
//! keeps nothing between requests.

mod access;
mod api;
mod assets;
mod error;
mod guard;
mod serve;

pub use access::Access;
pub use api::start::{Draft, Workplace};
pub use guard::{BadOrigin, Origin};
pub use serve::{Config, Dashboard, StartError};
