//! The crate against real git.
#![cfg(test)]

mod cache;
mod case;
mod checkout;
mod disarm;
mod exchange;
mod export;
mod lfs;
mod lfs_server;
mod merge;
mod reuse;
mod snapshot;
mod submodules;
mod unusual;
mod world;
