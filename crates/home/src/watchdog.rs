//! Ends a job's processes if its supervisor is killed, even when no executor is there to do so.
//!
//! The watchdog is a shell that waits on the supervisor's standard output. A line dismisses it. If
//! the pipe closes without one, it runs `retake end-leftovers`.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use crate::environment::Variables;
use crate::{TaskDir, files};

const SHELL: &str = "/bin/sh";
/// The paths are in variables, so that whoever kills Retake's processes by name misses this one.
const SCRIPT: &str = r#"trap '' HUP; read -r line || exec "$PROGRAM" end-leftovers "$JOB""#;
const REAPER_STACK: usize = 64 << 10;

/// Starts a job's watchdog, and gives the pipe that only its supervisor may hold.
pub(crate) fn start(
    program: &Path,
    dir: &TaskDir,
    variables: &Variables,
) -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new(SHELL)
        .args(["-c", SCRIPT])
        .current_dir("/")
        .env_clear()
        .envs(variables.iter().map(|(name, value)| (name, value)))
        .env("PROGRAM", program)
        .env("JOB", dir.path())
        .process_group(0)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(files::on("start", Path::new(SHELL)))?;
    let reaper = thread::Builder::new().name("watchdog-reaper".into()).stack_size(REAPER_STACK);
    reaper.spawn(move || shell.wait())?;
    Ok(writer)
}

/// Tells this supervisor's watchdog that no process of the job is left.
pub fn dismiss() {
    writeln!(io::stdout()).ok();
}

/// `retake end-leftovers <task dir>`: waits until the supervisor is gone, and ends what it left.
pub fn end_leftovers(task_dir: &Path) -> ExitCode {
    match TaskDir::open(task_dir).and_then(|dir| dir.wait().and_then(|()| dir.end_leftovers())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            writeln!(io::stderr(), "{error}").ok();
            ExitCode::FAILURE
        }
    }
}
