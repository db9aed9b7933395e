//! The queries, a file for each table. One that changes something runs in its caller's transaction.

pub(crate) mod answers;
pub(crate) mod clock;
pub(crate) mod events;
pub(crate) mod executors;
pub(crate) mod jobs;
pub(crate) mod logs;
pub(crate) mod pauses;
pub(crate) mod results;
pub(crate) mod run_search;
pub(crate) mod run_texts;
pub(crate) mod runs;
pub(crate) mod stats;
pub(crate) mod subagents;
