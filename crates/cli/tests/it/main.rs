//! Retake from end to end, through the real `retake` program. Only the agents are scripted.
#![cfg(test)]

mod harness;

mod environment;
mod export;
mod money;
mod people;
mod real_agents;
mod services;
mod streams;
mod subagents;
mod subtasks;
