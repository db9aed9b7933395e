//! opencode.

use serde_json::Value;

use super::{Program, UNKNOWN, Watch};
use crate::adapters::acp::refusal;
use crate::json::Lenient;
use crate::{Ending, Failure};

pub(super) const PROGRAM: Program = Program {
    name: "OpenCode",
    command: "opencode",
    package: "opencode-ai",
    args: |_| Ok(vec!["--print-logs".into(), "--log-level=ERROR".into()]),
    log_in_advice: "Set the provider's API key, or run `opencode auth login`, then retry the task.",
    counts_only_last_request: true,
    watch: || Box::new(ErrorLog),
    ..UNKNOWN
};

/// Its errors have the provider's words and no status. But it logs each request that fails, and tries
/// one again only if the fault is one that passes.
struct ErrorLog;

impl Watch for ErrorLog {
    fn explain(&self, error: &Value, ending: &Ending<'_>) -> Option<Failure> {
        let name = error["data"]["errorName"].text();
        // The small model only writes the session's title.
        let is_failed_request = |line: &&str| {
            line.contains(r#"message="stream error""#) && line.contains(" small=false ")
        };
        let words = error["message"].text().trim_start_matches("Internal error: ");
        let start: String = words.chars().take_while(|&c| c != '"' && !c.is_control()).collect();
        let tries = ending.stderr_tail.lines().filter(is_failed_request);
        match name {
            "ContextOverflowError" => Some(Failure::context_overflow(&refusal::text(error))),
            "APIError" if tries.filter(|line| line.contains(&start)).count() > 1 => {
                Some(Failure::outage(&refusal::text(error)))
            }
            _ => None,
        }
    }
}
