//! `mission`: Spec Kitty mission directories.

mod read;
mod run;
mod scribe;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use retake_mission::Mission;

use crate::context::Context;
use crate::exit::{Exit, bad_input, stop};
use crate::plan::Flags;

#[derive(Debug, Subcommand)]
pub enum MissionCommand {
    /// Show each work package's lane, verdict and feedback
    Status(Directory),
    /// Print a work package's latest review feedback
    Feedback {
        #[command(flatten)]
        mission: Directory,
        /// The work package, such as WP01
        #[arg(value_name = "WP")]
        package: String,
    },
    /// Fail if a work package is approved or done against its review's verdict
    Gate(Directory),
    /// Run the open work packages, record their progress in the log, and end with the gate
    Run {
        #[command(flatten)]
        mission: Directory,
        #[command(flatten)]
        flags: Box<Flags>,
    },
    /// Add to the log what it lacks of a run
    Sync {
        #[command(flatten)]
        mission: Directory,
        /// A run's id, the start of one, or `last`
        run: String,
        /// Go on to the run's end, as `mission run` does
        #[arg(long, short)]
        follow: bool,
    },
}

#[derive(Debug, Args)]
pub struct Directory {
    /// The mission, such as kitty-specs/my-mission
    dir: PathBuf,
}

impl MissionCommand {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Status(mission) => read::status(context, &mission.dir),
            Self::Feedback { mission, package } => read::feedback(context, &mission.dir, &package),
            Self::Gate(mission) => read::gate(context, &mission.dir),
            Self::Run { mission, flags } => run::run(context, &mission.dir, &flags).await,
            Self::Sync { mission, run, follow } => {
                run::sync(context, &mission.dir, &run, follow).await
            }
        }
    }
}

/// A mission that exists. A mistyped one would read as an empty log, and pass every gate.
fn open(dir: &Path) -> Result<Mission> {
    let mission = Mission::open(dir).map_err(from_mission)?;
    if !mission.status_dir().is_dir() {
        return Err(bad_input(no_mission(dir)));
    }
    Ok(mission)
}

fn no_mission(dir: &Path) -> String {
    format!("there is no mission at {}; give a directory in kitty-specs", dir.display())
}

fn from_mission(error: retake_mission::Error) -> anyhow::Error {
    stop(if error.is_permanent() { Exit::BadInput } else { Exit::Failure }, error)
}
