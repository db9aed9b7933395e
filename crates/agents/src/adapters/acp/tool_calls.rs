//! An ACP agent's tool calls. The protocol has no word for a subagent or a denial, so those are
//! known by the marks that Claude's adapter and Gemini CLI leave.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::SubagentFrame;
use crate::adapters::claude::agent_response;
use crate::denials::Effect;
use crate::json::Lenient;
use crate::progress::{MAX_TRACKED, Progress};
use crate::render::Entry;
use crate::subagent::status;

const GEMINI_SUBAGENT: &str = "invoke_agent";
const SUBAGENT_TOOLS: [&str; 3] = ["Agent", "Task", GEMINI_SUBAGENT];
const MAX_NAME_CHARS: usize = 100;

/// What is known of each call, by its id, since an update need not repeat it.
#[derive(Default)]
pub(super) struct ToolCalls(HashMap<String, Call>);

struct Call {
    tool: String,
    effect: Effect,
    /// It launched a subagent that outlives it.
    is_async: bool,
}

impl ToolCalls {
    pub(super) fn has_any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Takes a `tool_call` or a `tool_call_update`. A call that is refused may begin with either.
    pub(super) fn update(&mut self, update: &Value, progress: &mut Progress) {
        let (id, claude) = (update["toolCallId"].text(), &update["_meta"]["claudeCode"]);
        if !self.0.contains_key(id) && self.0.len() < MAX_TRACKED {
            let call = Call::new(id, update);
            progress.denials.called(id, &call.tool, call.effect);
            if call.is_subagent() {
                progress.subagent(SubagentFrame {
                    parent_tool_call_id: claude["parentToolUseId"].string(),
                    description: update["title"].string().filter(|_| call.tool == GEMINI_SUBAGENT),
                    ..SubagentFrame::with_status(id, status::RUNNING)
                });
            }
            self.0.insert(id.to_owned(), call);
        }
        let Some(call) = self.0.get_mut(id) else { return };
        progress.denials.described(id, &update["locations"][0]);
        progress.denials.described(id, &update["rawInput"]);
        if update["status"] == "failed" {
            progress.denials.failed(id);
        }
        let by_policy = update["status"] == "failed"
            && update["content"][0]["content"]["text"].text().ends_with("denied by policy.");
        if by_policy || claude["nonExecutionKind"].is_string() {
            progress.denials.denied(id, &call.tool, call.effect);
        }
        if call.is_subagent() {
            let frame = call.subagent_news(id, update);
            if frame != SubagentFrame::about(id) {
                progress.subagent(frame);
            }
        }
    }
}

impl Call {
    fn new(id: &str, update: &Value) -> Self {
        let claudes = update["_meta"]["claudeCode"]["toolName"].as_str();
        let geminis = id.split_once("__").map(|(tool, _)| tool);
        let tool = claudes
            .or(update["_meta"]["toolName"].as_str())
            .or(geminis)
            .unwrap_or(update["title"].text());
        let effect = match update["kind"].text() {
            _ if SUBAGENT_TOOLS.contains(&tool) => Effect::Accompanies,
            "edit" | "delete" | "move" | "execute" => Effect::Changes,
            "other" | "" => Effect::of_mcp_tool(tool),
            _ => Effect::Reads,
        };
        Self { tool: tool.chars().take(MAX_NAME_CHARS).collect(), effect, is_async: false }
    }

    fn is_subagent(&self) -> bool {
        SUBAGENT_TOOLS.contains(&self.tool.as_str())
    }

    fn subagent_news(&mut self, id: &str, update: &Value) -> SubagentFrame {
        let response = agent_response(id, &update["_meta"]["claudeCode"]["toolResponse"]);
        self.is_async |= response.is_async == Some(true);
        let ended = match update["status"].text() {
            "completed" if !self.is_async => Some(status::COMPLETED),
            "failed" => Some(status::FAILED),
            _ => None,
        };
        let input = &update["rawInput"];
        SubagentFrame {
            subagent_type: input["subagent_type"].string().or(response.subagent_type),
            description: input["description"].string(),
            tool_status: ended.map(str::to_owned),
            ..response
        }
    }
}

pub(super) fn render(update: &Value) -> Vec<Entry> {
    let call = update["title"].as_str().map(|title| Entry::call(title, &Value::Null));
    let texts = update["content"].items().iter().filter_map(|c| c["content"]["text"].as_str());
    let output = update["rawOutput"].string().unwrap_or(texts.collect::<Vec<_>>().join("\n"));
    let mut entries = match update["status"].text() {
        "completed" => vec![Entry::Result(output)],
        "failed" => vec![Entry::Result(output), Entry::Error("the tool call failed".into())],
        // A call whose input is still on its way has only a stand-in for a title.
        _ if update["rawInput"] == json!({}) => return vec![],
        _ => return call.into_iter().collect(),
    };
    if update["sessionUpdate"] == "tool_call" {
        entries.splice(..0, call);
    }
    entries
}
