//! The arguments that every command takes.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use retake_rpc::{Address, Token};

use crate::commands::ClientCommand;
use crate::data_dir::DataDir;
use crate::exit::bad_input;

/// The most of a token's file that is read, in bytes.
const MAX_TOKEN_FILE: u64 = 16 << 10;

const AFTER_HELP: &str = "\
Start with `retake demo`, which needs no key, then `retake run -p \"what to do\"` in a repository.
A RUN is a run's id, the start of one, or `last`.
A PATH is a task's keys joined by `/`; the root is `.`.

Exit codes: 0 done, 1 failed or cancelled, 2 bad input, 3 needs a person, 4 no server.";

/// Runs coding agents on a tree of tasks, and turns their reviewed work into one git branch
#[derive(Debug, Parser)]
#[command(name = "retake", version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    Client(Box<ClientCommand>),
    /// Run the services: all in this process, or those named
    Serve(Box<crate::serve::ServeArgs>),
    /// For agents: report a verdict, a summary, a question or subtasks
    Report(retake_supervisor::ReportArgs),
    /// For agents: offer the same reports as MCP tools, on standard input and output
    Mcp,
    /// Run one job. Executors start this
    #[command(hide = true)]
    Supervise { task_dir: PathBuf },
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Where runs are kept [default: `retake` in the platform's state directory]
    #[arg(long, global = true, value_name = "DIR", env = "RETAKE_DATA_DIR", value_parser = path)]
    pub data_dir: Option<PathBuf>,
    /// Use this server, as http://HOST:PORT or unix:PATH, and start none
    #[arg(long, global = true, value_name = "URL", env = "RETAKE_SERVER")]
    pub server: Option<String>,
    /// A file with the server's token [default: the value of RETAKE_TOKEN]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Print the API's reply as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Leave the terminal's session, as a background server does
    #[arg(long, global = true, hide = true)]
    pub new_session: bool,
}

/// Unlike the default parser, this takes an empty value, which counts as none.
fn path(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    Ok(text.into())
}

impl Globals {
    /// The data directory that was asked for, if any.
    pub fn given_data_dir(&self) -> Option<&std::path::Path> {
        self.data_dir.as_deref().filter(|path| !path.as_os_str().is_empty())
    }

    /// The data directory, which is created if need be.
    pub fn data_dir(&self) -> Result<DataDir> {
        DataDir::open(self.given_data_dir())
    }

    /// The server that was asked for, if any.
    pub fn server(&self) -> Result<Option<Address>> {
        let server = self.server.as_deref().filter(|server| !server.is_empty());
        server.map(|server| server.parse().map_err(bad_input)).transpose()
    }

    /// The token from `--token-file`, or else from `RETAKE_TOKEN`.
    pub fn token(&self) -> Result<Option<Token>> {
        let (source, text) = match (&self.token_file, std::env::var_os("RETAKE_TOKEN")) {
            (Some(file), _) => {
                let text = std::fs::File::open(file)
                    .and_then(|file| std::io::read_to_string(file.take(MAX_TOKEN_FILE)))
                    .map_err(|error| {
                        bad_input(format!("cannot read {}: {error}", file.display()))
                    })?;
                (file.display().to_string(), text)
            }
            (None, Some(text)) if !text.is_empty() => {
                ("RETAKE_TOKEN".to_owned(), text.to_string_lossy().into_owned())
            }
            (None, _) => return Ok(None),
        };
        text.parse().map(Some).map_err(|error| bad_input(format!("{source}: {error}")))
    }
}

/// Reads `KEY=VALUE`.
pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write a label as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Reads an amount of US dollars, with or without its sign.
pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.strip_prefix('$').unwrap_or(text).parse::<f64>().ok();
    amount
        .filter(|usd| usd.is_finite() && *usd > 0.0)
        .ok_or("give US dollars above zero, as in 2.50")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn parse(line: &str) -> Result<Cli, clap::Error> {
        Cli::try_parse_from(["retake"].into_iter().chain(line.split(' ')))
    }

    #[test]
    fn the_definitions_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn the_documented_forms_are_accepted() {
        for line in [
            "run plan.yaml --json",
            "--data-dir d run -p text --agent a --check x --check y --review light --budget 2 --split",
            "submit plan.yaml --label team=search",
            "logs last a/b --follow --raw --attempt 2 --phase build",
            "answer last . -1",
            "reject last --feedback --force",
            "tell last a text --interrupt",
            "retry last a --feedback text --budget $5 --agent codex",
            "export last --branch name --squash --sign",
            "gc --older-than 12h --dry-run",
            "executors drain name",
            "report verdict reject --finding text",
        ] {
            parse(line).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    #[test]
    fn bad_arguments_exit_with_2() {
        for line in [
            "run",
            "run plan.yaml -p text",
            "run -p text --review thorough",
            "run -p text --budget nan",
            "run -p text --label team",
            "reject last",
            "gc --older-than soon",
        ] {
            assert_eq!(parse(line).unwrap_err().exit_code(), 2, "{line}");
        }
    }

    #[test]
    fn a_token_file_that_cannot_be_used_is_named() {
        let empty = tempfile::NamedTempFile::new().unwrap();
        let cli = parse(&format!("list --token-file {}", empty.path().display())).unwrap();
        let error = cli.globals.token().unwrap_err().to_string();
        assert!(error.contains(empty.path().to_str().unwrap()), "{error}");
    }
}
