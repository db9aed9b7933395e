//! A shell command, which succeeds by exiting 0. Its output means nothing to Retake.

use serde_json::Value;

use super::{Adapter, Opened, Reader, send_prompt};
use crate::progress::Progress;
use crate::usage::Cumulative;
use crate::{Ending, Failure, InvalidInvocation, Invocation, Kind, Launch};

pub(super) const ADAPTER: Adapter =
    Adapter { cumulative: Cumulative::CostAndTokens, launch, open, render: |_| None };

fn launch(invocation: &Invocation) -> Result<Launch, InvalidInvocation> {
    let missing = InvalidInvocation::NothingToRun { kind: Kind::Command, field: "command" };
    let command = invocation.program.as_deref().ok_or(missing)?;
    // The word after the command is `$0`, which makes the user's arguments `$1` and so on.
    let mut args = ["-c", "--", command, "sh"].map(String::from).to_vec();
    args.extend_from_slice(&invocation.args);
    Ok(Launch { program: "sh".into(), args, env: Vec::new() })
}

fn open(invocation: &Invocation, progress: &mut Progress) -> Opened {
    send_prompt(invocation, progress);
    Ok(Box::new(Command))
}

struct Command;

impl Reader for Command {
    fn read(&mut self, _: &Value, _: &mut Progress) {}

    fn outcome(&self, ending: &Ending<'_>) -> Result<String, Failure> {
        if ending.status.success() || ending.after_grace {
            return Ok(String::new());
        }
        Err(ending.failure(""))
    }
}
