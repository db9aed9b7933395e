//! What an agent says, does and uses in its turn.

use std::time::SystemTime;

use serde_json::Value;

use super::child_sessions::ChildSessions;
use super::programs::{Program, Watch};
use super::tokens;
use super::tool_calls::ToolCalls;
use crate::adapters::claude::rejected_until;
use crate::json::Lenient;
use crate::progress::Progress;
use crate::usage::micro_usd;
use crate::{Ending, Failure, Usage};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(super) struct Turn {
    pub(super) program: &'static Program,
    pub(super) watch: Box<dyn Watch>,
    pub(super) limit_resets_at: Option<SystemTime>,
    /// What the agent has said since its last tool call.
    message: String,
    message_id: Option<String>,
    tool_calls: ToolCalls,
    child_sessions: ChildSessions,
    /// Whether the program tells the tokens of each request as it goes.
    counts_requests: bool,
}

impl Turn {
    pub(super) fn new(program: &'static Program) -> Self {
        Self {
            program,
            watch: (program.watch)(),
            limit_resets_at: None,
            message: String::new(),
            message_id: None,
            tool_calls: ToolCalls::default(),
            child_sessions: ChildSessions::default(),
            counts_requests: false,
        }
    }

    pub(super) fn update(&mut self, update: &Value, progress: &mut Progress) {
        let (kind, meta) = (update["sessionUpdate"].text(), &update["_meta"]);
        self.watch.update(kind, update["content"]["text"].text(), update);
        // The marks of Claude's adapter, and of Qwen Code.
        let of_main_agent =
            meta["claudeCode"]["parentToolUseId"].is_null() && meta["parentToolCallId"].is_null();
        if kind == "agent_message_chunk" && meta["usage"].is_object() {
            self.counts_requests = true;
            progress.request_usage(tokens::counted(&meta["usage"]));
        }
        match kind {
            "agent_message_chunk" if of_main_agent => self.hear(update),
            "tool_call" if of_main_agent => {
                self.message.clear();
                self.tool_calls.update(update, progress);
            }
            "tool_call" | "tool_call_update" => self.tool_calls.update(update, progress),
            "subagent_update" => self.child_sessions.update(update, progress),
            "session_message" => self.child_sessions.message(update, progress),
            "usage_update" => {
                let cost = &update["cost"];
                let dollars = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD");
                let cost_micro_usd = dollars.and_then(micro_usd);
                progress.total_usage(Usage { cost_micro_usd, ..Usage::default() });
                if let Some(limit) = meta.get("_claude/rateLimit") {
                    self.limit_resets_at = rejected_until(limit);
                }
            }
            _ => {}
        }
    }

    fn hear(&mut self, chunk: &Value) {
        let text = chunk["content"]["text"].text();
        if self.program.is_notice(text) {
            return;
        }
        let id = chunk["messageId"].string();
        let is_new = std::mem::replace(&mut self.message_id, id) != self.message_id;
        // Gemini CLI takes back the text of a try that failed.
        if is_new || chunk["_meta"]["reset"] == true {
            self.message.clear();
        }
        if self.message.len() < MAX_MESSAGE_BYTES {
            self.message.push_str(text);
        }
    }

    /// Takes the answer to the prompt. A turn with a tool call has made more than one request.
    pub(super) fn ended(&self, result: &Value, progress: &mut Progress) {
        let is_incomplete = self.program.counts_only_last_request && self.tool_calls.has_any();
        progress.total_usage(Usage { is_incomplete, ..tokens::of_turn(result) });
    }

    /// An error has no room for the tokens of the requests before it.
    pub(super) fn broke_off(&self, progress: &mut Progress) {
        let is_incomplete = self.tool_calls.has_any() && !self.counts_requests;
        progress.total_usage(Usage { is_incomplete, ..Usage::default() });
    }

    /// The final message of a turn that has ended with `end_turn`, unless that hides a failure.
    pub(super) fn message(&self, ending: &Ending<'_>) -> Result<String, Failure> {
        self.watch.check(ending).map(|()| self.message.clone())
    }
}
