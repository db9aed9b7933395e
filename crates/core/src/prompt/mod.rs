//! What agents are told.
//!
//! A prompt holds the text of all that it refers to, so it works on any executor and after any
//! restart. Only a supervisor adds what depends on its machine. It goes from the wide to the narrow: the goals above the task,
//! the task, what has happened to it, and what to do now.

mod base_settings;
mod build;
mod context;
mod page;
mod review;

pub use base_settings::base_settings;
pub use build::{
    build, check_output_at, commit_message, merge_message, moved_to, resume, setup_failed,
};
pub use review::{RESUME_REVIEW, arbitrate, evaluate};

/// What a supervisor adds for an agent that it runs in a sandbox.
pub const SANDBOX: &str = include_str!("text/sandbox.md");
