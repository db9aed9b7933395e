//! The crate against real git.
#![cfg(test)]

mod cache;
mod checkout;
mod exchange;
mod export;
mod lfs;
mod lfs_server;
mod merge;
mod snapshot;
mod spares;
mod submodules;
mod unusual;
mod world;
