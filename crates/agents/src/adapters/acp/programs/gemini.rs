//! Gemini CLI.

use serde_json::Value;

use super::{LogIn, Program, UNKNOWN, Watch};
use crate::{Ending, Failure};

pub(super) const PROGRAM: Program = Program {
    name: "gemini-cli",
    command: "gemini",
    package: "@google/gemini-cli",
    // In a directory that nobody has vouched for, it starts no MCP server.
    env: &[("GEMINI_CLI_TRUST_WORKSPACE", "true")],
    // With `--acp` it overlooks this variable, and looks for a key of the Gemini API. After any other
    // refusal, a change of method would make it delete the user's login.
    log_ins: &[LogIn {
        method: "vertex-ai",
        variable: "GOOGLE_GENAI_USE_VERTEXAI",
        refusal: "Gemini API key is missing",
    }],
    log_in_advice: "Set GEMINI_API_KEY, or log in by running `gemini`, then retry the task.",
    max_tokens_is_overflow: true,
    watch: || Box::new(Retries::default()),
    ..UNKNOWN
};

/// Gemini CLI's names for an answer of the model's that it cannot use.
const UNUSABLE_ANSWERS: [&str; 9] = [
    "MALFORMED_FUNCTION_CALL",
    "MAX_TOKENS_EXCEEDED",
    "NO_FINISH_REASON",
    "NO_RESPONSE_TEXT",
    "OTHER_BLOCKED",
    "RECITATION_BLOCKED",
    "SAFETY_BLOCKED",
    "THINKING_ONLY_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
];

/// Gemini CLI announces each retry of an unusable answer, but not that the last one failed too.
#[derive(Default)]
struct Retries {
    /// Why it is on its last try.
    last_try_for: Option<&'static str>,
    /// Whether this try has any text.
    has_spoken: bool,
    /// Whether a try with text was unusable, so that text is no sign of recovery.
    has_spoken_in_vain: bool,
}

impl Watch for Retries {
    fn update(&mut self, kind: &str, text: &str, _: &Value) {
        match (kind, retry(text)) {
            ("tool_call" | "tool_call_update", _) => *self = Self::default(),
            ("agent_message_chunk", _) => self.has_spoken |= !text.trim().is_empty(),
            ("agent_thought_chunk", Some((reason, is_last))) => {
                self.has_spoken_in_vain |= std::mem::take(&mut self.has_spoken);
                self.last_try_for = is_last.then_some(reason);
            }
            _ => {}
        }
    }

    fn check(&self, _: &Ending<'_>) -> Result<(), Failure> {
        match self.last_try_for {
            Some(reason) if !self.has_spoken || self.has_spoken_in_vain => {
                Err(Failure::other(&format!("no answer of its model could be used ({reason})")))
            }
            _ => Ok(()),
        }
    }
}

/// Reads `[Retry 3/4] SAFETY_BLOCKED. Retrying in 4s...`: the reason, and whether one try is left.
fn retry(text: &str) -> Option<(&'static str, bool)> {
    let (count, rest) = text.strip_prefix("[Retry ")?.split_once("] ")?;
    let (failed, allowed) = count.split_once('/')?;
    let left = allowed.parse::<u32>().ok()?.saturating_sub(failed.parse().ok()?);
    Some((UNUSABLE_ANSWERS.into_iter().find(|reason| rest.starts_with(reason))?, left <= 1))
}
