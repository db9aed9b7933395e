//! Runs one Retake job from start to end, and owns the files that it leaves.
//!
//! An executor makes a [`TaskDir`] in its [`Home`], starts a supervisor on it, and from then on only
//! reads files. The supervisor is a process of its own, which outlives the executor: see
//! [`supervise`]. Its agent talks back through [`report`](report()) and [`serve_mcp`].
//!
//! Everything here blocks. Nothing here talks to a service or a database, or decides what happens
//! to a task.

mod child;
mod environment;
mod files;
mod git_credentials;
mod home;
mod job;
mod log;
mod mask;
mod processes;
mod program;
mod report;
mod sealed;
mod space;
mod task_dir;
mod watch;
mod watchdog;

pub use environment::{CRASH_AT, TASK_DIR, credentials_id};
pub use home::Home;
pub use job::{SAVE_LIMIT, supervise};
pub use program::Program;
pub use report::{ReportArgs, report, serve_mcp};
pub use space::FullDisk;
pub use task_dir::{Created, State, TaskDir, Unstarted};
pub use watchdog::end_leftovers;
