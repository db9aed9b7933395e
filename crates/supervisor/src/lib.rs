//! Runs one Retake job from start to end, and owns the files that it leaves.
//!
//! An executor makes a [`TaskDir`] in its [`Home`], starts a supervisor on it, and from then on only
//! reads files. The supervisor is a process of its own, which outlives the executor.
//!
//! Everything here blocks. Nothing here talks to a service or a database, or decides what happens
//! to a task.

mod environment;
mod files;
mod home;
mod processes;
mod program;
mod sealed;
mod task_dir;

pub use home::Home;
pub use program::Program;
pub use task_dir::{Created, State, TaskDir, Unstarted};
