//! What agents are told.
//!
//! A prompt holds the text of all that it refers to, never a pointer to it, so it works on any
//! executor and after any restart. It goes from the wide to the narrow: the goals above the task,
//! the task, what has happened to it, and what to do now.

mod build;
mod context;
mod page;
mod review;

pub use build::{build, commit_message, merge_message, resume};
pub use review::{arbitrate, evaluate};
