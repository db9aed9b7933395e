//! Everything around the production code. Each part follows the protocol of the real one.

mod agent;
mod checks;
mod executor;
mod fleet;
mod git;
mod network;
mod people;
mod plans;
mod processes;
mod recovery;
mod scheduler;
mod store;
mod supervisor;
mod tally;

pub(crate) use executor::Executor;
pub(crate) use git::Git;
pub(crate) use network::Stream;
pub(crate) use processes::{Part, Process};
pub(crate) use scheduler::Scheduler;
pub(crate) use store::replay;
