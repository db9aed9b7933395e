//! The arguments that every command takes.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use retake_rpc::{Address, ClientTls, Credentials, Identity, Token};

use crate::commands::ClientCommand;
use crate::data_dir::DataDir;
use crate::exit::bad_input;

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
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// For agents: report a verdict, a summary, a question or subtasks
    Report(retake_supervisor::ReportArgs),
    /// For agents: offer the same reports as MCP tools, on standard input and output
    Mcp,
    /// Run one job. Executors start this
    #[command(hide = true)]
    Supervise { task_dir: PathBuf },
    /// Become a command inside its sandbox. Supervisors start this
    #[command(hide = true)]
    Confine,
    /// End what a killed supervisor left running. A job's watchdog starts this
    #[command(hide = true)]
    EndLeftovers { task_dir: PathBuf },
    /// Read part of a run's change. An executor starts this
    #[command(hide = true)]
    ReadDiff { caches: PathBuf },
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Where runs are kept [default: `retake` in the platform's state directory]
    #[arg(long, global = true, value_name = "DIR", env = "RETAKE_DATA_DIR", value_parser = path)]
    pub data_dir: Option<PathBuf>,
    /// Use this server, as https://HOST:PORT, http://HOST:PORT or unix:PATH, and start none
    #[arg(long, global = true, value_name = "URL", env = "RETAKE_SERVER")]
    pub server: Option<String>,
    /// A file with the server's token [default: the value of RETAKE_TOKEN]
    #[arg(long, global = true, value_name = "FILE", env = "RETAKE_TOKEN_FILE", value_parser = path)]
    token_file: Option<PathBuf>,
    /// Submit to this namespace, and see only it
    #[arg(long, global = true, value_name = "NAME", env = "RETAKE_NAMESPACE")]
    namespace: Option<String>,
    /// The authorities that vouch for https:// servers, as PEM [default: the system's]
    #[arg(long, global = true, value_name = "FILE", env = "RETAKE_TLS_CA", value_parser = path)]
    tls_ca: Option<PathBuf>,
    /// This process's own certificate, as PEM: for mutual TLS, and for `serve --listen`
    #[arg(long, global = true, value_name = "FILE", env = "RETAKE_TLS_CERT", value_parser = path)]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, global = true, value_name = "FILE", env = "RETAKE_TLS_KEY", value_parser = path)]
    tls_key: Option<PathBuf>,
    /// Print the API's reply as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Leave the terminal's session, as a background server does
    #[arg(long, global = true, hide = true)]
    pub new_session: bool,
}

/// Unlike the default parser, this takes an empty value, which counts as none.
pub fn path(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    Ok(text.into())
}

/// The path that was given, if any.
pub fn given(path: &Option<PathBuf>) -> Option<PathBuf> {
    path.clone().filter(|path| !path.as_os_str().is_empty())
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
        if let Some(file) = given(&self.token_file) {
            return Token::load(file).map(Some).map_err(bad_input);
        }
        let text = std::env::var_os("RETAKE_TOKEN").filter(|text| !text.is_empty());
        let token = text.map(|text| text.to_string_lossy().parse()).transpose();
        token.map_err(|error| bad_input(format!("RETAKE_TOKEN: {error}")))
    }

    /// The namespace that was asked for, if any.
    pub fn namespace(&self) -> Result<Option<retake_rpc::Namespace>> {
        let name = self.namespace.as_deref().filter(|name| !name.is_empty());
        name.map(str::parse).transpose().map_err(|rule| bad_input(format!("--namespace: {rule}")))
    }

    /// This process's certificate and key, if it has them.
    pub fn identity(&self) -> Result<Option<Identity>> {
        match (given(&self.tls_cert), given(&self.tls_key)) {
            (Some(certificate), Some(key)) => Ok(Some(Identity { certificate, key })),
            (None, None) => Ok(None),
            _ => Err(bad_input("--tls-cert and --tls-key go together: give both")),
        }
    }

    /// The files of this process's own token and key.
    pub fn credential_files(&self) -> impl Iterator<Item = PathBuf> {
        [&self.token_file, &self.tls_key].into_iter().filter_map(given)
    }

    /// What this process shows to a server.
    pub fn credentials(&self) -> Result<Credentials> {
        let tls = ClientTls::load(given(&self.tls_ca), self.identity()?).map_err(bad_input)?;
        Ok(Credentials { token: self.token()?, namespace: self.namespace()?, tls })
    }

    /// The flags that a later command needs in order to reach the same runs.
    pub fn to_repeat(&self) -> impl Iterator<Item = (&'static str, String)> {
        let text = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let file = |path| Some(std::path::absolute(given(path)?).ok()?.display().to_string());
        let flags = [
            ("--data-dir", file(&self.data_dir)),
            ("--server", text(&self.server)),
            ("--token-file", file(&self.token_file)),
            ("--namespace", text(&self.namespace)),
            ("--tls-ca", file(&self.tls_ca)),
            ("--tls-cert", file(&self.tls_cert)),
            ("--tls-key", file(&self.tls_key)),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some((flag, value?)))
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
