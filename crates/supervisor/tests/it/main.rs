//! Supervisors as an executor uses them, with real processes and real git.
#![cfg(test)]

mod agent_settings;
mod build;
mod mcp;
mod phases;
mod processes;
mod real_programs;
mod reports;
mod secrets;
mod streams;
mod task_dirs;
mod world;
