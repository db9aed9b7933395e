//! Subagents that an ACP agent shows as sessions of their own, in place of tool calls.

use std::collections::HashMap;

use serde_json::Value;

use crate::SubagentFrame;
use crate::json::Lenient;
use crate::progress::{MAX_TRACKED, Progress};
use crate::subagent::status;

/// What is known of each subagent, by its session. Its tool call id is empty until the first
/// message to it, which has the id of the call that launched it.
#[derive(Default)]
pub(super) struct ChildSessions(HashMap<String, SubagentFrame>);

impl ChildSessions {
    /// Takes a `subagent_update`.
    pub(super) fn update(&mut self, update: &Value, progress: &mut Progress) {
        let (session, state) = (update["sessionId"].text(), &update["state"]);
        if !self.0.contains_key(session) && self.0.len() < MAX_TRACKED {
            let frame = SubagentFrame {
                description: update["title"].string(),
                child_session_id: Some(session.to_owned()),
                ..SubagentFrame::default()
            };
            self.0.insert(session.to_owned(), frame);
        }
        let Some(frame) = self.0.get_mut(session) else { return };
        let tool_status = match state["stopReason"].as_str() {
            None => status::RUNNING,
            Some("end_turn") => status::COMPLETED,
            Some("cancelled") => status::CANCELLED,
            Some(_) => status::FAILED,
        };
        frame.tool_status = Some(tool_status.to_owned());
        frame.agent_status = state["state"].string();
        if !frame.tool_call_id.is_empty() {
            progress.subagent(frame.clone());
        }
    }

    /// Takes a `session_message`.
    pub(super) fn message(&mut self, message: &Value, progress: &mut Progress) {
        let sender = self.0.get(message["senderSessionId"].text());
        let parent = sender.map(|sender| sender.tool_call_id.clone());
        let recipient = self.0.get_mut(message["recipientSessionId"].text());
        if let Some(frame) = recipient.filter(|frame| frame.tool_call_id.is_empty()) {
            frame.tool_call_id = message["messageId"].text().to_owned();
            frame.parent_tool_call_id = parent;
            progress.subagent(frame.clone());
        }
    }
}
