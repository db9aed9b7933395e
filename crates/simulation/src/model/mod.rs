//! Everything around the services.

mod agent;
mod changes;
mod checks;
mod git;
mod machine;
mod network;
mod people;
mod plans;
mod processes;
mod requests;
mod store;
mod supervisor;
mod tally;

pub(crate) use git::Git;
pub(crate) use machine::Machine;
pub(crate) use processes::{Part, Process};
pub(crate) use store::Store;
