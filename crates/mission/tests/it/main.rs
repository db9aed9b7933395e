//! Missions on disk, in real git repositories.
#![cfg(test)]

mod feedback;
mod log;
mod plan;
mod record;
mod reducer;
mod resolver;
mod world;
