//! Fatal errors after which a program still ends its turn with `end_turn`.
//!
//! Each is known by a mark that the program itself leaves, never by what an answer is about.

use serde_json::Value;

use crate::adapters::codex::{self, NetworkWaits, Sandbox};
use crate::json::Lenient;
use crate::{Ending, Failure};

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
const COPILOT_LOG_IN: &str = "Set Copilot's key, or run `copilot login`, then retry the task.";
const CODEX_WITHOUT_SANDBOX: &str = "`env: { INITIAL_AGENT_MODE: agent-full-access }`";

/// What is watched for, by program.
#[derive(Default)]
pub(super) enum HiddenFailures {
    #[default]
    NoneKnown,
    Gemini(Gemini),
    Copilot(Copilot),
    Codex(Codex),
}

impl HiddenFailures {
    /// `program` is the name by which it introduces itself.
    pub(super) fn of(program: &str) -> Self {
        match program {
            "gemini-cli" => Self::Gemini(Gemini::default()),
            "Copilot" => Self::Copilot(Copilot::default()),
            _ if program.ends_with("codex-acp") => Self::Codex(Codex::default()),
            _ => Self::NoneKnown,
        }
    }

    pub(super) fn update(&mut self, update: &Value) {
        let (kind, text) = (update["sessionUpdate"].text(), update["content"]["text"].text());
        match self {
            Self::NoneKnown => {}
            Self::Gemini(gemini) => gemini.update(kind, text),
            Self::Copilot(copilot) => copilot.update(kind, text),
            Self::Codex(codex) => codex.update(kind, text, update),
        }
    }

    /// The failure of a program that would otherwise wait for ever.
    pub(super) fn hopeless(&self) -> Option<Failure> {
        let Self::Codex(codex) = self else { return None };
        codex.network_waits.are_too_many().then(|| Failure::outage(codex::NO_NETWORK))
    }

    /// Judges a turn that has ended.
    pub(super) fn check(&self, ending: &Ending<'_>) -> Result<(), Failure> {
        match self {
            Self::NoneKnown => Ok(()),
            Self::Gemini(gemini) => gemini.check(),
            Self::Copilot(copilot) => copilot.failure(ending).map_or(Ok(()), Err),
            Self::Codex(codex) => match &codex.error {
                Some(error) => Err(codex::failure(error, ending)),
                None => codex.sandbox.check(CODEX_WITHOUT_SANDBOX),
            },
        }
    }
}

/// Gemini CLI announces each retry of an unusable answer, but not that the last one failed too.
#[derive(Default)]
pub(super) struct Gemini {
    /// Why it is on its last try.
    last_try_for: Option<&'static str>,
    /// Whether this try has any text.
    has_spoken: bool,
    /// Whether a try with text was unusable, so that text is no sign of recovery.
    has_spoken_in_vain: bool,
}

impl Gemini {
    fn update(&mut self, kind: &str, text: &str) {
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

    fn check(&self) -> Result<(), Failure> {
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

/// Copilot gives its error as the turn's last piece of text, whole and after `Error: `. The model's
/// own text comes a few words at a time.
#[derive(Default)]
pub(super) struct Copilot {
    error: Option<String>,
}

impl Copilot {
    fn update(&mut self, kind: &str, text: &str) {
        if matches!(kind, "agent_message_chunk" | "tool_call") {
            self.error = text.strip_prefix("Error: ").map(str::to_owned);
        }
    }

    fn failure(&self, ending: &Ending<'_>) -> Option<Failure> {
        let error = self.error.as_deref()?;
        let starts = |phrases: &[&str]| phrases.iter().any(|phrase| error.starts_with(phrase));
        let is_after_retries = starts(&["Failed to get response from the AI model"]);
        let last = error.split_once("Last error: ").filter(|_| is_after_retries);
        let status = last.map_or(error, |(_, last)| last).split_once(' ');
        let status = status.and_then(|(word, _)| word.parse::<u16>().ok());
        Some(match status {
            Some(429) => Failure::rate_limited(error, None, ending.now),
            Some(401 | 402) => Failure::bad_credentials(error, COPILOT_LOG_IN),
            Some(500..600) => Failure::outage(error),
            Some(400..500) => Failure::other(error),
            _ if starts(&["Authentication failed", "Authorization error"]) => {
                Failure::bad_credentials(error, COPILOT_LOG_IN)
            }
            _ if starts(&["You've hit", "You've reached"]) && error.contains("rate limit") => {
                Failure::rate_limited(error, None, ending.now)
            }
            _ if starts(&["You've run out", "You've reached your additional usage"]) => {
                Failure::bad_credentials(error, "Add credit to the account, then retry the task.")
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

/// Codex's adapter sets its thread's status to `systemError`, and gives the error as text.
#[derive(Default)]
pub(super) struct Codex {
    error: Option<String>,
    network_waits: NetworkWaits,
    sandbox: Sandbox,
}

impl Codex {
    fn update(&mut self, kind: &str, text: &str, update: &Value) {
        let meta = &update["_meta"];
        if kind != "session_info_update" || meta["codex"]["error"].is_object() {
            self.network_waits.heard(meta["codex"]["error"]["message"].text());
        }
        match (meta["codex"]["threadStatus"]["type"].text(), &mut self.error) {
            ("systemError", None) => self.error = Some(String::new()),
            ("active", _) => self.error = None,
            (_, Some(error)) if kind == "agent_message_chunk" => text.clone_into(error),
            _ => {}
        }
        if let Some(code) = meta["terminal_exit"]["exit_code"].as_i64() {
            self.sandbox.command_ended(code != 0, meta["terminal_output_delta"]["data"].text());
        }
    }
}
