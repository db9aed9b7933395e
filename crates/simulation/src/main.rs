//! Runs the simulation over a range of seeds.

use std::io::{self, Write};
use std::num::{NonZeroUsize, ParseIntError};
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use clap::Parser;
use retake_simulation::{Report, Totals, Violation, simulate};

/// Simulates Retake under faults, and checks its promises
#[derive(Parser)]
struct Args {
    /// One seed, or a range without its end, such as 0..100000
    #[arg(value_parser = parse_seeds, default_value = "0..1000")]
    seeds: Range<u64>,
    /// How many seeds to simulate at once
    #[arg(long, default_value = "1")]
    threads: NonZeroUsize,
    /// Print what happens, instead of the totals
    #[arg(long)]
    trace: bool,
    /// Go on after a seed has failed
    #[arg(long)]
    keep_going: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str| text.parse().map_err(|error: ParseIntError| error.to_string());
    let seeds: Range<u64> = match text.split_once("..") {
        Some((start, end)) => number(start)?..number(end)?,
        None => number(text).map(|seed| seed..seed.saturating_add(1))?,
    };
    if seeds.is_empty() { Err("the range holds no seed".into()) } else { Ok(seeds) }
}

/// The seeds that threads take turns at.
struct Search {
    args: Args,
    taken: AtomicU64,
    stop: AtomicBool,
}

impl Search {
    fn next_seed(&self) -> Option<u64> {
        let seed = self.args.seeds.start.checked_add(self.taken.fetch_add(1, Ordering::Relaxed))?;
        (seed < self.args.seeds.end && !self.stop.load(Ordering::Relaxed)).then_some(seed)
    }

    fn work(&self) -> io::Result<(Totals, Vec<Violation>)> {
        let (mut all, mut violations) = (Totals::default(), Vec::new());
        while let Some(seed) = self.next_seed() {
            let Report { totals, trace, violation } = simulate(seed, self.args.trace);
            let mut out = io::stdout().lock();
            trace.iter().try_for_each(|line| writeln!(out, "{line}"))?;
            all += totals;
            self.stop.fetch_or(violation.is_some() && !self.args.keep_going, Ordering::Relaxed);
            violations.extend(violation);
        }
        Ok((all, violations))
    }
}

fn main() -> io::Result<ExitCode> {
    let search = Search { args: Args::parse(), taken: 0.into(), stop: false.into() };
    let (mut all, mut violations) = (Totals::default(), Vec::new());
    thread::scope(|scope| {
        let workers = (0..search.args.threads.get()).map(|_| scope.spawn(|| search.work()));
        for worker in workers.collect::<Vec<_>>() {
            let (totals, found) =
                worker.join().map_err(|_| io::Error::other("a thread panicked"))??;
            all += totals;
            violations.extend(found);
        }
        io::Result::Ok(())
    })?;

    if !search.args.trace {
        write!(io::stdout(), "{all}")?;
    }
    violations.sort_by_key(|violation| violation.seed);
    violations.iter().for_each(|violation| eprintln!("{violation}"));
    Ok(if violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
