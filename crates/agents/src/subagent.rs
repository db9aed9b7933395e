//! What an agent says about the subagents that it launches.

/// One piece of news about one subagent. Later frames add to earlier ones: `None` means that this
/// frame does not say. Values are as the program gave them, empty, zero or negative ones too.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SubagentFrame {
    /// The tool call that launched it, which is its identity within the job.
    pub tool_call_id: String,
    /// The tool call of the subagent that launched it, if it is nested.
    pub parent_tool_call_id: Option<String>,
    /// The program's name for this sort of subagent.
    pub subagent_type: Option<String>,
    /// The title that its launcher gave it.
    pub description: Option<String>,
    /// The program's id for it.
    pub agent_id: Option<String>,
    /// The session that it runs in, if it has its own.
    pub child_session_id: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// Whether its launcher went on without waiting for it.
    pub is_async: Option<bool>,
    /// `running` until the subagent has ended, then `completed`, `failed` or `cancelled`.
    pub tool_status: Option<String>,
    /// Its state in the program's own words.
    pub agent_status: Option<String>,
    /// The size of its last request. That is not what it consumed, so never add it to a usage.
    pub total_tokens: Option<i64>,
    /// How many tools it has called.
    pub tool_use_count: Option<i64>,
    /// How long it has run.
    pub duration_ms: Option<i64>,
}

impl SubagentFrame {
    pub(crate) fn about(tool_call_id: &str) -> Self {
        Self { tool_call_id: tool_call_id.to_owned(), ..Self::default() }
    }

    pub(crate) fn with_status(tool_call_id: &str, status: &str) -> Self {
        Self { tool_status: Some(status.to_owned()), ..Self::about(tool_call_id) }
    }
}

/// The values of [`SubagentFrame::tool_status`].
pub(crate) mod status {
    pub const RUNNING: &str = "running";
    pub const COMPLETED: &str = "completed";
    pub const FAILED: &str = "failed";
    pub const CANCELLED: &str = "cancelled";
}
