//! Telling a shell command.

use std::process::Stdio;

use retake_core::decide::SEND_LIMIT;
use retake_home::environment::Variables;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::{Body, Error};

/// Runs it in the user's home, with the notice on standard input and in variables. Its errors go to
/// the server's log.
pub(crate) async fn run(text: &str, variables: Variables, body: &Body) -> Result<(), Error> {
    let home = variables.iter().find(|(name, _)| name == "HOME").map(|(_, dir)| dir.clone());
    let mut child = Command::new("sh")
        .args(["-c", "--", text])
        .current_dir(home.unwrap_or_else(|| "/".into()))
        .env_clear()
        .envs(variables)
        .env("RETAKE_RUN", &body.run)
        .env("RETAKE_NOTICE_ID", &body.id)
        .env("RETAKE_NOTICE", body.occasion.name())
        .env("RETAKE_NOTICE_TEXT", &body.text)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let ending = async {
        if let Some(mut input) = child.stdin.take() {
            // It need not read it.
            let _ = input.write_all(format!("{}\n", body.json).as_bytes()).await;
        }
        child.wait().await
    };
    match tokio::time::timeout(SEND_LIMIT, ending).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(status) => Err(Error::Command(format!("failed ({})", status?))),
        Err(_) => {
            // It has not been reaped, so the id is still its own.
            group.map(|group| kill_process_group(group, Signal::KILL));
            Err(Error::Command(format!("was ended after {SEND_LIMIT:?}")))
        }
    }
}
