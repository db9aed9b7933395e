//! Retake from end to end, through the real `retake` program. Only the agents are scripted.
#![cfg(test)]

mod harness;

mod agent_io;
mod api;
mod bad_plans;
mod blame;
mod boundaries;
mod bounds;
mod caches;
mod chaos;
mod check;
mod commands;
mod dashboard;
mod demo;
mod disks;
mod environment;
mod export;
mod failover;
mod formats;
mod landing;
mod leases;
mod line;
mod local_server;
mod machines;
mod mission;
mod money;
mod people;
mod real_agents;
mod real_claude;
mod replicas;
mod report;
mod repositories;
mod restarts;
mod review;
mod services;
mod skip;
mod stored;
mod streams;
mod subagents;
mod subtasks;
mod telemetry;
mod tidy;
mod trust;
mod upgrade;
mod watchdog;
