//! An executor's directory, and the processes that its files stand for.
//!
//! It is all that an executor and a supervisor share. The executor makes a [`TaskDir`] in its
//! [`Home`], starts a supervisor on it, and from then on only reads files.
//!
//! Everything here blocks. Nothing here talks to a service, or knows how a job is done.

mod diff_reader;
pub mod environment;
pub mod files;
pub mod git_credentials;
mod layout;
mod pool;
pub mod processes;
mod program;
pub mod sealed;
pub mod secret;
mod space;
mod task_dir;
pub mod watchdog;

pub use layout::Home;
pub use pool::{DEFAULT_POOL_LIMIT, Offer, Pool, PoolSize, SetUp};
pub use program::Program;
pub use space::FullDisk;
pub use task_dir::{Created, SAVE_LIMIT, Spent, State, TaskDir, Unstarted};
