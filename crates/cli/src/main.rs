//! The `retake` program: the command line, and the wiring of services.
//!
//! Commands read and change runs only through the public API.

mod api;
mod args;
mod commands;
mod context;
mod crash;
mod data_dir;
mod exit;
mod follow;
mod forge;
mod full_disk;
mod help;
mod in_job;
mod lines;
mod mission;
mod output;
mod plan;
mod programs;
mod repository;
mod serve;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use clap::FromArgMatches;

use crate::args::{Cli, Command, Globals};
use crate::commands::ClientCommand;
use crate::context::Context;
use crate::exit::Exit;

fn main() -> ExitCode {
    let Cli { globals, command } =
        Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    if globals.new_session {
        // It fails only for the leader of a process group, whom a shell has already set apart.
        let _ = rustix::process::setsid();
    }
    let result = match command {
        // These run inside jobs, where there is no data directory and no need for a runtime.
        Command::Supervise { task_dir } => {
            crash::arm_supervisor(&task_dir);
            return retake_supervisor::supervise(&task_dir);
        }
        Command::EndLeftovers { task_dir } => {
            return retake_home::watchdog::end_leftovers(&task_dir);
        }
        Command::ReadDiff { caches } => return retake_supervisor::read_diff(&caches),
        Command::Confine => return retake_sandbox::confine(),
        Command::Mcp => return retake_supervisor::serve_mcp(),
        Command::Report(args) => return retake_supervisor::report(args),
        Command::Completions { shell } => help::completions(shell),
        Command::Serve(args) => server(&globals, *args),
        Command::Client(command) => client(globals, *command),
    };
    result.unwrap_or_else(|error| explain(&error)).into()
}

fn client(globals: Globals, command: ClientCommand) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(command.run(&Context::new(globals)))
}

fn server(globals: &Globals, args: serve::ServeArgs) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(serve::serve(globals, args));
    // Some threads wait for supervisors, which are meant to outlive this process.
    runtime.shutdown_background();
    served
}

fn explain(error: &anyhow::Error) -> Exit {
    let exit = Exit::of(error);
    if exit != Exit::OutputClosed {
        output::error(error);
    }
    exit
}
