//! The part of the `retake` binary that a job needs. This crate's tests run it.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Retake {
    Supervise { task_dir: PathBuf },
    EndLeftovers { task_dir: PathBuf },
    Mcp,
    Report(retake_supervisor::ReportArgs),
}

fn main() -> ExitCode {
    match Retake::parse() {
        Retake::Supervise { task_dir } => retake_supervisor::supervise(&task_dir),
        // As if the watchdog had been killed too, so that the tests reach what stands behind it.
        Retake::EndLeftovers { task_dir: _task_dir } => ExitCode::SUCCESS,
        Retake::Mcp => retake_supervisor::serve_mcp(),
        Retake::Report(args) => retake_supervisor::report(args),
    }
}
