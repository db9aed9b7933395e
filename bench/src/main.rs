//! Retake's benchmarks. They drive the `retake` program that lies beside this one, through its real
//! sockets and with every commit synced, and print one line of JSON for each measurement.

mod backlog;
mod dashboard;
mod engine;
mod feel;
mod figures;
mod forge;
mod git;
mod growth;
mod import;
mod jobs;
mod lab;
mod landing;
mod limits;
mod load;
mod mission;
mod restart;
mod sandbox;
mod stand_in;
mod stats;
mod trial;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(about = "Retake's benchmarks")]
enum Benchmark {
    /// A repository's commits, replayed as tasks with its own setup and check
    Backlog(backlog::Backlog),
    /// Many siblings that land at once, with and without conflicts
    Landing {
        /// Default: all
        parts: Vec<landing::Part>,
        #[command(flatten)]
        programs: trial::Programs,
    },
    /// Stories through the engine alone, with an executor that answers at once
    Engine {
        /// Default: all
        parts: Vec<engine::Part>,
    },
    /// A story with real supervisors and git, against a shell script
    Jobs,
    /// What a sandbox adds to a job
    Sandbox,
    /// Large trees, full stores, large fleets and long runs
    Growth {
        /// Default: all
        parts: Vec<growth::Part>,
    },
    /// What a person at a terminal waits for
    Feel,
    /// Opening what is large in a browser, and searching many runs
    Dashboard {
        /// Default: all
        parts: Vec<dashboard::Part>,
        /// How many runs are searched
        #[arg(long, default_value_t = 100_000)]
        runs: usize,
    },
    /// Picking up 100 jobs after all four services were killed
    Restart,
    /// `retake stats` over a store full of stories
    Stats {
        /// How many
        #[arg(long, default_value_t = 100_000)]
        runs: usize,
    },
    /// Reading a mission's log of 100,000 events
    Mission,
    /// Refusing plans that are far past a limit
    Limits,
    /// Importing long task lists
    Import,
    /// What 100 quiet pull requests take of GitHub's hourly limit
    Forge,
    #[command(hide = true)]
    StandIn(stand_in::StandIn),
    #[command(hide = true)]
    Builder(backlog::Builder),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Benchmark::parse() {
        Benchmark::Backlog(backlog) => backlog.measure().await?,
        Benchmark::Landing { parts, programs } => {
            for part in or_all(parts) {
                landing::measure(part, &programs).await?;
            }
        }
        Benchmark::Builder(builder) => builder.run()?,
        Benchmark::Engine { parts } => {
            for part in or_all(parts) {
                engine::measure(part).await?;
            }
        }
        Benchmark::Growth { parts } => {
            for part in or_all(parts) {
                growth::measure(part).await?;
            }
        }
        Benchmark::Jobs => jobs::measure().await?,
        Benchmark::Sandbox => sandbox::measure().await?,
        Benchmark::Feel => feel::measure().await?,
        Benchmark::Dashboard { parts, runs } => {
            for part in or_all(parts) {
                dashboard::measure(part, runs).await?;
            }
        }
        Benchmark::Restart => restart::measure().await?,
        Benchmark::Stats { runs } => stats::measure(runs).await?,
        Benchmark::Mission => mission::measure().await?,
        Benchmark::Limits => limits::measure().await?,
        Benchmark::Import => import::measure()?,
        Benchmark::Forge => forge::measure().await?,
        Benchmark::StandIn(stand_in) => stand_in.run().await?,
    }
    Ok(())
}

fn or_all<T: clap::ValueEnum>(parts: Vec<T>) -> Vec<T> {
    if parts.is_empty() { T::value_variants().to_vec() } else { parts }
}
