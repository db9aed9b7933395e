//! Plans and their validation, the state of a run, and every decision about it.
//!
//! Nothing here does I/O, reads a clock, or knows of tokio or prost.

pub mod agent_files;
pub mod attempt;
pub mod audit;
pub mod decide;
pub mod event;
pub mod format;
mod ids;
pub mod outcome;
pub mod plan;
pub mod prompt;
pub mod reconcile;
pub mod run;
pub mod text;
mod time;
mod usage;
pub mod warning;

pub use ids::{Commit, ExecutorId, JobId, RunId, TaskId, check_namespace};
pub use time::Time;
pub use usage::{Money, Price, Tokens, Usage};
