//! `codex-acp`, which puts Codex behind the protocol.

use serde_json::Value;

use super::{LogIn, Program, UNKNOWN, Watch};
use crate::adapters::codex::{self, NetworkWaits, Sandbox};
use crate::json::Lenient;
use crate::{Ending, Failure};

pub(super) const PROGRAM: Program = Program {
    name: "codex-acp",
    command: "codex-acp",
    package: "@agentclientprotocol/codex-acp",
    // A login shell may reset PATH, and `retake` with it.
    env: &[("CODEX_CONFIG", r#"{"allow_login_shell":false}"#)],
    needs_adding: codex::needs_adding,
    log_ins: &[
        LogIn { method: "api-key", variable: "CODEX_API_KEY", refusal: "" },
        LogIn { method: "api-key", variable: "OPENAI_API_KEY", refusal: "" },
    ],
    log_in_advice: codex::LOG_IN,
    watch: || Box::new(Thread::default()),
    ..UNKNOWN
};

const WITHOUT_SANDBOX: &str = "`env: { INITIAL_AGENT_MODE: agent-full-access }`";

/// Codex's adapter sets its thread's status to `systemError`, and gives the error as text.
#[derive(Default)]
struct Thread {
    error: Option<String>,
    network_waits: NetworkWaits,
    sandbox: Sandbox,
}

impl Watch for Thread {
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

    fn hopeless(&self) -> Option<Failure> {
        self.network_waits.are_too_many().then(|| Failure::outage(codex::NO_NETWORK))
    }

    fn check(&self, ending: &Ending<'_>) -> Result<(), Failure> {
        match &self.error {
            Some(error) => Err(codex::failure(error, ending)),
            None => self.sandbox.check(WITHOUT_SANDBOX),
        }
    }
}
