//! How a job's agent ended, and the words for each way of failing.

use std::process::ExitStatus;
use std::time::SystemTime;

use crate::{SubagentFrame, Usage, reset_time};

/// How many characters of a program's own words a message quotes.
const MAX_QUOTED: usize = 2000;

/// What the caller saw of the process's end.
#[derive(Debug, Clone, Copy)]
pub struct Ending<'a> {
    /// How it exited.
    pub status: ExitStatus,
    /// The last of its standard error.
    pub stderr_tail: &'a str,
    /// Whether the caller ended it for outstaying the grace that
    /// [`Action::Finished`](crate::Action::Finished) began.
    pub after_grace: bool,
    /// The time, for programs that give a limit's reset as a time of day.
    pub now: SystemTime,
}

impl Ending<'_> {
    /// The failure of a process that ended as this one did, with `circumstance` after the status.
    pub(crate) fn failure(&self, circumstance: &str) -> Failure {
        let how = match self.status.code() {
            Some(code) => format!("exited with code {code}"),
            None => format!("was killed ({})", self.status),
        };
        let stderr = self.stderr_tail.trim();
        let cut = stderr.char_indices().rev().nth(MAX_QUOTED - 1).map_or(0, |(at, _)| at);
        let message = match &stderr[cut..] {
            "" => format!("the agent {how}{circumstance}. See its log."),
            stderr => format!("the agent {how}{circumstance}. Its last error output:\n{stderr}"),
        };
        Failure { cause: Cause::Other, message }
    }

    pub(crate) fn without_result(&self) -> Failure {
        self.failure(" before it gave a result")
    }

    /// A result counts only if the process then left in good order, or merely lingered: a program
    /// that is told to stop may print a result for work that it has not done.
    pub(crate) fn check_orderly(&self) -> Result<(), Failure> {
        if self.status.success() || self.after_grace {
            return Ok(());
        }
        Err(self.failure(" before it had finished"))
    }
}

/// What came of a job's agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conclusion {
    /// The agent's final message, which may be empty, or why it failed.
    pub outcome: Result<String, Failure>,
    /// What this job used, without the session's earlier jobs. If the process was killed, what its
    /// output had shown by then.
    pub usage: Usage,
    /// The session, if the program named one.
    pub session_id: Option<String>,
    /// A last frame for each subagent whose end the program never reported.
    pub subagents: Vec<SubagentFrame>,
    /// The calls that would have changed something, were denied, and were not made good later. Each
    /// is a tool and its target, as in `Write .npmrc`. They quote the agent, so they can hold anything.
    pub denied: Vec<String>,
}

/// Why an agent did not succeed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What decides whether, and when, to try again.
    pub cause: Cause,
    /// For the user: what happened and what to do. It quotes the program, so it can hold anything.
    pub message: String,
}

/// The kinds of [`Failure`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The model's provider wants a pause.
    RateLimited {
        /// When the limit lifts, if the program said.
        resets_at: Option<SystemTime>,
    },
    /// The model's provider is failing or overloaded, or the network to it is down.
    Outage,
    /// The conversation no longer fits the model. Resuming it would fail in the same way.
    ContextOverflow,
    /// The program stopped at [`Invocation::budget_micro_usd`](crate::Invocation::budget_micro_usd).
    /// With more money, its session can go on.
    SpendingCap,
    /// The key or login is missing or was refused. Trying again will not help.
    BadCredentials,
    /// The program stopped at a cap of its own on turns, tokens or spending, as from its `args`.
    CapReached,
    /// Every tool call that could have changed something was denied.
    ToolsDenied,
    /// The program's sandbox cannot start on this machine, so the agent can do nothing.
    NoSandbox,
    /// The session cannot be resumed. Nothing was done, so start a new one.
    UnknownSession,
    /// Anything else.
    Other,
}

impl Failure {
    fn new(cause: Cause, what: &str, detail: &str, fix: &str) -> Self {
        let detail: String = detail.trim().trim_end_matches('.').chars().take(MAX_QUOTED).collect();
        let colon = if detail.is_empty() { "" } else { ": " };
        Self { cause, message: format!("{what}{colon}{detail}. {fix}") }
    }

    /// Without `resets_at`, the time is looked for in the words of `detail`.
    pub(crate) fn rate_limited(
        detail: &str,
        resets_at: Option<SystemTime>,
        now: SystemTime,
    ) -> Self {
        let resets_at = resets_at.or_else(|| reset_time::find(detail, now));
        let fix = "Wait for the limit to reset, or use another agent or credential.";
        Self::new(Cause::RateLimited { resets_at }, "the agent hit a rate limit", detail, fix)
    }

    pub(crate) fn outage(detail: &str) -> Self {
        let what = "the model's provider is down or out of reach";
        let fix = "Check the network and the provider's status, or use another agent.";
        Self::new(Cause::Outage, what, detail, fix)
    }

    pub(crate) fn context_overflow(detail: &str) -> Self {
        let what = "the agent's conversation no longer fits its model";
        let fix = "Shorten the prompt, split the task, or use a model with a larger context.";
        Self::new(Cause::ContextOverflow, what, detail, fix)
    }

    pub(crate) fn spending_cap(detail: &str) -> Self {
        let what = "the agent stopped at a cap that the budget set";
        Self::new(Cause::SpendingCap, what, detail, "Raise the budget, or split the task.")
    }

    pub(crate) fn bad_credentials(detail: &str, fix: &str) -> Self {
        Self::new(Cause::BadCredentials, "the agent has no valid credentials", detail, fix)
    }

    pub(crate) fn no_credit(detail: &str) -> Self {
        Self::bad_credentials(detail, "Add credit to the account, then retry the task.")
    }

    pub(crate) fn cap_reached(detail: &str) -> Self {
        let fix = "Raise the cap in the agent's `args` or settings, or split the task.";
        Self::new(Cause::CapReached, "the agent stopped at a cap", detail, fix)
    }

    pub(crate) fn tools_denied(tools: &str) -> Self {
        let what = "the agent was denied every tool that could change something";
        let fix = "Remove the rule that denies them from the program's settings or the agent's \
                   `args`, or allow them there. No rule lets Claude Code write what it calls \
                   sensitive, such as `.claude/`: that takes a `PermissionRequest` hook.";
        Self::new(Cause::ToolsDenied, what, tools, fix)
    }

    pub(crate) fn no_sandbox(detail: &str, turn_off: &str) -> Self {
        let fix = format!(
            "The sandbox needs user namespaces. Allow them on the executor, or turn the sandbox \
             off by giving the agent {turn_off} in the plan."
        );
        Self::new(Cause::NoSandbox, "the agent could do nothing in its sandbox", detail, &fix)
    }

    pub(crate) fn unknown_session(detail: &str) -> Self {
        let what = "the agent cannot resume its session";
        Self::new(Cause::UnknownSession, what, detail, "Start a new one.")
    }

    pub(crate) fn other(detail: &str) -> Self {
        Self::new(Cause::Other, "the agent failed", detail, "See its log.")
    }
}
