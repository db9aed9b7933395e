//! A durable orchestrator for coding agents.

fn main() {}
