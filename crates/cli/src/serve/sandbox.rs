//! How an executor sandboxes its jobs, from its flags and its machine.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use retake_core::plan::Isolation;
use retake_sandbox::{Floor, Machine, Terms};

use super::args::{ServeArgs, Service};
use crate::args::{Globals, given};
use crate::data_dir::DataDir;
use crate::exit::bad_input;

/// Where the chart and the systemd unit keep tokens, keys and secrets.
const SERVER_SETTINGS: &str = "/etc/retake";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Executor")]
pub(super) struct SandboxArgs {
    /// Run every job in a sandbox, to which no plan can add a path or a variable
    #[arg(long, env = "RETAKE_REQUIRE_SANDBOX", value_parser = BoolishValueParser::new())]
    require_sandbox: bool,
    /// A path that every job may read in that sandbox. May be repeated
    #[arg(long, value_name = "PATH", value_parser = absolute, requires = "require_sandbox")]
    sandbox_read: Vec<String>,
    /// A path that every job may write in it. May be repeated
    #[arg(long, value_name = "PATH", value_parser = absolute, requires = "require_sandbox")]
    sandbox_write: Vec<String>,
    /// A variable that every job gets, though it seems to hold a credential. May be repeated
    #[arg(long, value_name = "NAME", requires = "require_sandbox")]
    sandbox_env: Vec<String>,
}

fn absolute(path: &str) -> std::io::Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}

pub(super) fn terms(globals: &Globals, args: &ServeArgs, data_dir: &DataDir) -> Result<Terms> {
    let SandboxArgs { require_sandbox, sandbox_read, sandbox_write, sandbox_env } = &args.sandbox;
    let others = [Service::Store, Service::Scheduler, Service::Recovery];
    let machine = Machine::examine(others.into_iter().any(|service| args.hosts(service)));
    if *require_sandbox && machine.isolation() == Isolation::None {
        return Err(bad_input(format!("--require-sandbox cannot be met: {}", machine.lacks())));
    }
    tracing::info!("sandbox: {machine}");

    let database = args.database_url.as_ref().and_then(|url| url.strip_prefix("sqlite:"));
    let database = database
        .into_iter()
        .flat_map(|file| ["", "-wal", "-shm"].map(|end| format!("{file}{end}")));
    let closed = [data_dir.path().to_owned(), SERVER_SETTINGS.into()]
        .into_iter()
        .chain([&args.secrets_dir, &args.tokens].into_iter().filter_map(given))
        .chain(globals.credential_files())
        .chain(database.map(PathBuf::from));
    let floor = require_sandbox.then(|| Floor {
        read: sandbox_read.clone(),
        write: sandbox_write.clone(),
        env: sandbox_env.clone(),
    });
    Ok(Terms { machine, closed: closed.map(std::path::absolute).collect::<Result<_, _>>()?, floor })
}
