//! The server that starts by itself.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use crate::data_dir::DataDir;
use crate::exit::{Exit, stop};
use crate::in_job;

const POLL: Duration = Duration::from_millis(4);
/// How long a server that is alive may take to answer.
const START_LIMIT: Duration = Duration::from_secs(60);
/// A new server also exits when another is arriving or leaving. It gets a try after each of these
/// pauses, in milliseconds, before its exit counts as a failure.
const PAUSES: [u64; 6] = [0, 50, 150, 400, 800, 1_600];
/// The most of the log that an error quotes, in bytes.
const MAX_EXCERPT: u64 = 2_000;
/// Settings that are meant for a server of several processes, or for another server altogether.
const FOREIGN_VARIABLES: &[&str] = &[
    "RETAKE_HEALTH_LISTEN",
    "RETAKE_LISTEN",
    "RETAKE_METRICS_LISTEN",
    "RETAKE_NAMESPACE",
    "RETAKE_RECOVERY",
    "RETAKE_RESTART",
    "RETAKE_SCHEDULER",
    "RETAKE_SERVER",
    "RETAKE_STORE",
    "RETAKE_TLS_CA",
    "RETAKE_TLS_CERT",
    "RETAKE_TLS_CLIENT_CA",
    "RETAKE_TLS_KEY",
    "RETAKE_TOKEN",
    "RETAKE_TOKEN_FILE",
    "RETAKE_TOKENS",
    "RETAKE_WATCH",
];

/// Returns once a server `answers` in this directory, having started one if need be.
pub async fn ensure(data_dir: &DataDir, answers: impl AsyncFn() -> bool) -> Result<()> {
    let log = data_dir.server_log();
    let failed = |why: String| {
        let place = data_dir.path().display();
        stop(Exit::Unreachable, format!("cannot start a server in {place}: {why}"))
    };
    let mut last_words = String::new();
    for pause in PAUSES.map(Duration::from_millis) {
        sleep(pause).await;
        if answers().await {
            return Ok(());
        }
        in_job::refuse_server(data_dir)?;
        let (mut server, log_start) = spawn(data_dir).map_err(|error| failed(error.to_string()))?;
        let deadline = Instant::now() + START_LIMIT;
        let status = loop {
            sleep(POLL).await;
            if answers().await {
                return Ok(());
            }
            if let Some(status) = server.try_wait()? {
                break status;
            }
            if Instant::now() > deadline {
                return Err(failed(format!("it does not answer; see {}", log.display())));
            }
        };
        let said = said_since(data_dir, log_start).unwrap_or_default();
        last_words = format!("it ended ({status}); {} says:\n{said}", log.display());
    }
    Err(failed(last_words))
}

/// Starts a server, and tells where its part of the log begins.
fn spawn(data_dir: &DataDir) -> io::Result<(Child, u64)> {
    let log =
        OpenOptions::new().create(true).append(true).mode(0o600).open(data_dir.server_log())?;
    let log_start = log.metadata()?.len();
    let mut command = Command::new(own_program()?);
    command.args(["serve", "--exit-when-idle", "--new-session", "--data-dir"]).arg(data_dir.path());
    for variable in FOREIGN_VARIABLES {
        command.env_remove(variable);
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Ok((command.spawn()?, log_start))
}

/// This program's file, or the one that an upgrade has put in its place.
fn own_program() -> io::Result<std::path::PathBuf> {
    let path = std::env::current_exe()?;
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.filter(|_| !path.exists()).map_or(path.clone(), Into::into))
}

fn said_since(data_dir: &DataDir, start: u64) -> io::Result<String> {
    let mut log = File::open(data_dir.server_log())?;
    log.seek(SeekFrom::Start(start.max(log.metadata()?.len().saturating_sub(MAX_EXCERPT))))?;
    let mut said = Vec::new();
    log.take(MAX_EXCERPT).read_to_end(&mut said)?;
    Ok(String::from_utf8_lossy(&said).into_owned())
}
