//! A deterministic simulation of Retake under faults.
//!
//! The decisions, the assignments, the encoding of events, reconciliation and the store's SQL are the
//! production code. What surrounds them is modelled: the processes of schedulers, recovery and
//! executors, the network, supervisors, agents, git and people. Faults come first and then calm, in
//! which every run must end, and a checker for each promise watches throughout.
//!
//! All of it follows from one seed. Nothing here reads a clock, starts a thread or touches a disk.

mod checkers;
mod dice;
mod model;
mod records;
mod totals;
mod world;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use dice::Fault;
pub use totals::Totals;
use world::World;

/// What came of one seed.
#[derive(Debug)]
pub struct Report {
    /// How often each thing happened.
    pub totals: Totals,
    /// What happened, line by line, if that was asked for.
    pub trace: Vec<String>,
    /// The first broken promise, at which the simulation stopped.
    pub violation: Option<Violation>,
}

/// A broken promise.
#[derive(Debug)]
pub struct Violation {
    /// The seed that leads to it.
    pub seed: u64,
    /// The checker that saw it.
    pub checker: &'static str,
    /// What it saw.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, checker, message } = self;
        writeln!(f, "seed {seed} fails the checker `{checker}`: {message}")?;
        write!(f, "replay it: cargo run -p retake-simulation -- --trace {seed}")
    }
}

/// Simulates one seed.
pub fn simulate(seed: u64, traced: bool) -> Report {
    let mut world = match World::new(seed, traced) {
        Ok(world) => world,
        Err(error) => {
            let violation = Some(Violation { seed, checker: "store", message: error.to_string() });
            return Report { totals: Totals::default(), trace: Vec::new(), violation };
        }
    };
    if catch_unwind(AssertUnwindSafe(|| world.run())).is_err() {
        world.judge(Err(checkers::Breach::new("no-panic", "the code panicked")));
    }
    world.report()
}
