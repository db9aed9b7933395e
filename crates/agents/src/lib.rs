//! Retake's adapters for agent programs: how to start each one, and how to read it.
//!
//! [`start`] turns an [`Invocation`] into a process to launch and a [`Conversation`]. The caller
//! feeds that each line of the process's standard output, carries out the [`Action`]s it gets back,
//! and asks for the [`Conclusion`] when the process has ended. A [`Renderer`] makes the same lines
//! readable.
//!
//! The caller owns the process, its pipes, the clock and every file. This crate reads nothing but
//! the system's time zones, and takes nothing from Retake's other crates but the kinds of agent.

mod adapters;
mod conclusion;
mod conversation;
mod denials;
mod invocation;
mod json;
mod progress;
mod render;
mod reset_time;
mod subagent;
mod usage;

pub use conclusion::{Cause, Conclusion, Ending, Failure};
pub use conversation::{Action, Conversation, Start, start};
pub use invocation::{InvalidInvocation, Invocation, Launch, McpServer, Resume};
pub use render::Renderer;
pub use retake_core::plan::AgentKind as Kind;
pub use subagent::SubagentFrame;
pub use usage::Usage;
