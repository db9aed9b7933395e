//! Telling an agent that was allowed to do nothing from one that was refused now and then.

use std::collections::{BTreeSet, HashSet};

use crate::Failure;
use crate::progress::MAX_TRACKED;

const MAX_NAMED: usize = 8;

/// What a tool can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It only looks. Whether it is allowed says nothing about the work.
    Reads,
    /// It delegates or describes work. Being denied is a bad sign, but being allowed is no work.
    Accompanies,
    Changes,
}

impl Effect {
    /// The effect of an MCP tool, from a name or title that holds the tool's own name.
    pub(crate) fn of_mcp_tool(name: &str) -> Self {
        if name.contains("report_summary") { Self::Accompanies } else { Self::Changes }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Denials {
    /// Calls that could change something and are not known to have been denied.
    allowed: HashSet<String>,
    denied_tools: BTreeSet<String>,
}

impl Denials {
    pub(crate) fn called(&mut self, call_id: &str, effect: Effect) {
        if effect == Effect::Changes && self.allowed.len() < MAX_TRACKED {
            self.allowed.insert(call_id.to_owned());
        }
    }

    pub(crate) fn denied(&mut self, call_id: &str, tool: &str, effect: Effect) {
        self.allowed.remove(call_id);
        if effect != Effect::Reads && self.denied_tools.len() < MAX_NAMED {
            self.denied_tools.insert(tool.to_owned());
        }
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.denied_tools.is_empty() || !self.allowed.is_empty() {
            return Ok(());
        }
        let tools: Vec<_> = self.denied_tools.iter().map(String::as_str).collect();
        Err(Failure::tools_denied(&tools.join(", ")))
    }
}
