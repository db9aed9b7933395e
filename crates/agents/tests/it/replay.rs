//! Feeding an adapter lines that no process is printing.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use retake_agents::{
    Action, Cause, Conclusion, Conversation, Ending, Invocation, Kind, Resume, SubagentFrame,
    Usage, start,
};
use serde_json::Value;

pub fn unix_time(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

/// An exit with this code, or by this signal if it is negative, at 2030-01-01T00:00:00Z.
pub fn exit(code: i32) -> Ending<'static> {
    let status = ExitStatus::from_raw(if code < 0 { -code } else { code << 8 });
    Ending { status, stderr_tail: "", after_grace: false, now: unix_time(1_893_456_000) }
}

pub fn invocation(kind: Kind) -> Invocation {
    Invocation { program: Some("agent".into()), ..Invocation::new(kind, "/work", "Do it.") }
}

pub fn resuming(kind: Kind, session_id: &str, earlier_usage: Usage) -> Invocation {
    let resume = Some(Resume { session_id: session_id.into(), earlier_usage });
    Invocation { resume, ..invocation(kind) }
}

pub fn cause(conclusion: &Conclusion) -> Cause {
    conclusion.outcome.as_ref().unwrap_err().cause
}

/// Cost, then input, output and cache-read tokens.
pub fn figures(usage: Usage) -> [Option<u64>; 4] {
    [usage.cost_micro_usd, usage.input_tokens, usage.output_tokens, usage.cache_read_tokens]
}

pub struct Replay {
    conversation: Conversation,
    /// Every action so far.
    pub actions: Vec<Action>,
}

impl Replay {
    pub fn new(invocation: &Invocation) -> Self {
        let started = start(invocation).unwrap();
        Self { conversation: started.conversation, actions: started.actions }
    }

    pub fn of(kind: Kind, lines: impl IntoIterator<Item = Value>) -> Self {
        let mut replay = Self::new(&invocation(kind));
        replay.feed(lines);
        replay
    }

    /// The actions that this line caused.
    pub fn line(&mut self, line: impl AsRef<[u8]>) -> Vec<Action> {
        let actions = self.conversation.read_line(line.as_ref());
        self.actions.extend_from_slice(&actions);
        actions
    }

    /// The actions that these lines caused.
    pub fn feed(&mut self, lines: impl IntoIterator<Item = Value>) -> Vec<Action> {
        lines.into_iter().flat_map(|line| self.line(line.to_string())).collect()
    }

    /// The last JSON message that was written to the agent.
    pub fn last_sent(&self) -> Value {
        let mut written = self.actions.iter().rev().filter_map(|action| match action {
            Action::Write(bytes) => Some(serde_json::from_slice(bytes).unwrap()),
            _ => None,
        });
        written.next().unwrap()
    }

    pub fn is_finished(&self) -> bool {
        let state = self.actions.iter().rfind(|a| matches!(a, Action::Finished | Action::Working));
        state == Some(&Action::Finished)
    }

    pub fn end(self, ending: Ending<'_>) -> Conclusion {
        self.conversation.conclude(&ending)
    }

    pub fn end_with_subagents(self, ending: Ending<'_>) -> (Conclusion, Vec<SubagentFrame>) {
        let conclusion = self.conversation.conclude(&ending);
        let rows = subagents(&self.actions, &conclusion);
        (conclusion, rows)
    }
}

/// One frame for each subagent, in order of launch. As in the store, the latest of each value
/// stays, but a status that settles is final.
pub fn subagents(actions: &[Action], conclusion: &Conclusion) -> Vec<SubagentFrame> {
    let live = actions.iter().filter_map(|action| match action {
        Action::Subagent(frame) => Some(&**frame),
        _ => None,
    });
    let mut rows: Vec<SubagentFrame> = Vec::new();
    for new in live.chain(&conclusion.subagents).cloned() {
        match rows.iter_mut().find(|row| row.tool_call_id == new.tool_call_id) {
            Some(row) => *row = merge(row.clone(), new),
            None => rows.push(new),
        }
    }
    rows
}

fn merge(old: SubagentFrame, new: SubagentFrame) -> SubagentFrame {
    let settled = old.tool_status.clone().filter(|status| status != "running");
    SubagentFrame {
        tool_call_id: old.tool_call_id,
        parent_tool_call_id: new.parent_tool_call_id.or(old.parent_tool_call_id),
        subagent_type: new.subagent_type.or(old.subagent_type),
        description: new.description.or(old.description),
        agent_id: new.agent_id.or(old.agent_id),
        child_session_id: new.child_session_id.or(old.child_session_id),
        model: new.model.or(old.model),
        is_async: new.is_async.max(old.is_async),
        tool_status: settled.or(new.tool_status).or(old.tool_status),
        agent_status: new.agent_status.or(old.agent_status),
        total_tokens: new.total_tokens.or(old.total_tokens),
        tool_use_count: new.tool_use_count.or(old.tool_use_count),
        duration_ms: new.duration_ms.or(old.duration_ms),
    }
}
