//! Plans and their validation, the state of a run, and every decision about it.
//!
//! Nothing here does I/O, reads a clock, or knows of tokio or prost.

mod ids;
pub mod outcome;
pub mod plan;
pub mod text;
mod time;
mod usage;

pub use ids::{Commit, ExecutorId, JobId, RunId, TaskId};
pub use time::Time;
pub use usage::{Money, Tokens, Usage};
