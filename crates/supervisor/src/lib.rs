//! Runs one Retake job from start to end.
//!
//! A supervisor is a process of its own, which outlives the executor that started it: see
//! [`supervise`]. Its agent talks back through [`report`](report()) and [`serve_mcp`].
//!
//! Everything here blocks. Nothing here talks to a service or a database, or decides what happens
//! to a task. Where files lie is for `retake-home` to say.

mod child;
mod job;
mod log;
mod mask;
mod report;
mod scrutiny;
mod watch;

pub use job::{copy_files, read_diff, supervise};
pub use report::{ReportArgs, report, serve_mcp};
use retake_home::{TaskDir, environment, files, git_credentials, processes, sealed, watchdog};
