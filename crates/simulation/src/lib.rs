//! A deterministic simulation of Retake under faults.
//!
//! The scheduler, recovery and the executor are the production code, as are their gRPC calls and the
//! store's SQL. What surrounds them is modelled: clocks, processes, the network, disks, supervisors,
//! agents, git and people. Faults come first and then calm, in which every run must end, and a
//! checker for each promise watches throughout.
//!
//! All of it follows from one seed. Nothing here waits for real time, starts a thread or touches a
//! disk. To keep it so, the services use `biased` in each `select!`, and ordered maps wherever the
//! order shows.

mod checkers;
mod dice;
mod model;
mod records;
mod totals;
mod watch;
mod world;

use std::fmt;

pub use dice::Fault;
pub use totals::Totals;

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
    watch::install();
    // The services draw their own jitter from this.
    fastrand::seed(seed);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let report = runtime.map_err(|error| error.to_string()).and_then(|runtime| {
        runtime.block_on(world::run(seed, traced)).map_err(|error| error.to_string())
    });
    report.unwrap_or_else(|message| Report {
        totals: Totals::default(),
        trace: Vec::new(),
        violation: Some(Violation { seed, checker: "start", message }),
    })
}
