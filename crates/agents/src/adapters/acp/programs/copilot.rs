//! GitHub Copilot CLI.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Program, UNKNOWN, Watch};
use crate::invocation::unicode;
use crate::{Ending, Failure, InvalidInvocation, Invocation, McpServer};

pub(super) const PROGRAM: Program = Program {
    name: "Copilot",
    command: "copilot",
    package: "@github/copilot",
    args,
    model_flag: Some("--model"),
    log_in_advice: LOG_IN,
    notice_prefix: Some("Info: "),
    watch: || Box::new(LastWords::default()),
    ..UNKNOWN
};

const LOG_IN: &str = "Set Copilot's key, or run `copilot login`, then retry the task.";

/// It ignores a session's MCP servers if they are on standard input and output.
fn args(invocation: &Invocation) -> Result<Vec<String>, InvalidInvocation> {
    let Some(McpServer { program, args, env }) = &invocation.mcp_server else {
        return Ok(Vec::new());
    };
    let (command, env) = (unicode(program)?, env.iter().cloned().collect::<BTreeMap<_, _>>());
    let server =
        json!({"type": "local", "command": command, "args": args, "env": env, "tools": ["*"]});
    let config = json!({"mcpServers": {McpServer::NAME: server}});
    Ok(vec![format!("--additional-mcp-config={config}")])
}

/// Copilot gives its error as the turn's last piece of text, whole and after `Error: `. The model's
/// own text comes a few words at a time.
#[derive(Default)]
struct LastWords {
    error: Option<String>,
}

impl Watch for LastWords {
    fn update(&mut self, kind: &str, text: &str, _: &Value) {
        if matches!(kind, "agent_message_chunk" | "tool_call") {
            self.error = text.strip_prefix("Error: ").map(str::to_owned);
        }
    }

    fn check(&self, ending: &Ending<'_>) -> Result<(), Failure> {
        self.failure(ending).map_or(Ok(()), Err)
    }
}

impl LastWords {
    fn failure(&self, ending: &Ending<'_>) -> Option<Failure> {
        let error = self.error.as_deref()?;
        let starts = |phrases: &[&str]| phrases.iter().any(|phrase| error.starts_with(phrase));
        let is_after_retries = starts(&["Failed to get response from the AI model"]);
        let last = error.split_once("Last error: ").filter(|_| is_after_retries);
        let status = last.map_or(error, |(_, last)| last).split_once(' ');
        let status = status.and_then(|(word, _)| word.parse::<u16>().ok());
        Some(match status {
            Some(429) => Failure::rate_limited(error, None, ending.now),
            Some(401 | 402) => Failure::bad_credentials(error, LOG_IN),
            Some(500..600) => Failure::outage(error),
            Some(400..500) => Failure::other(error),
            _ if starts(&["Authentication failed", "Authorization error"]) => {
                Failure::bad_credentials(error, LOG_IN)
            }
            _ if starts(&["You've hit", "You've reached"]) && error.contains("rate limit") => {
                Failure::rate_limited(error, None, ending.now)
            }
            _ if starts(&["You've run out", "You've reached your additional usage"]) => {
                Failure::no_credit(error)
            }
            _ if starts(&["You've reached the spending limit", "Session limits exhausted"]) => {
                Failure::cap_reached(error)
            }
            _ if starts(&["The context window is full"]) => Failure::context_overflow(error),
            _ if is_after_retries || starts(&["Could not connect to"]) => Failure::outage(error),
            _ if starts(&["Session token expired"]) => Failure::other(error),
            _ => return None,
        })
    }
}
