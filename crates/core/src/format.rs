//! Which version of Retake a log or a job needs.
//!
//! | Format | Adds |
//! |---|---|
//! | 1 | |
//! | 2 | Batches and kept places in the landing line, confirmed and exclusive checks, the base's own failures, shares of a budget, skipped tasks, warm checkouts, the settings `format`, `protect`, `workdir`, `sandbox`, `escalate` and `fallback`, prices, the agents `opencode`, `copilot` and `qwen`, changes to a run as it goes, queued runs, notices, pull requests |
//!
//! A run has the lowest format that its events need, so that an older Retake refuses only what it
//! would misread. What that one can safely overlook, such as a failure's cause, raises nothing.

use crate::event::{Event, EventKind, WordKind};
use crate::outcome::{FailureCause, Outcome};
use crate::plan::{Agent, Arbiter, Review, Settings, TaskSpec};
use crate::run::Stage;

/// The format of the first release.
pub const FIRST: u32 = 1;
/// The format that brought batches, and all else in the table above.
pub const BATCHES: u32 = 2;
/// The newest format that this version knows: of logs, of jobs and of task directories.
pub const NEWEST: u32 = BATCHES;

impl Event {
    /// The lowest format whose readers understand it.
    pub fn format(&self) -> u32 {
        let is_new = match &self.kind {
            EventKind::RunSubmitted(run) => {
                let tells = !run.plan.notify.is_empty();
                let uses_forge = run.plan.pull_request.is_some() || run.plan.issue.is_some();
                let has_price = run.plan.agents.values().any(|agent| agent.price.is_some());
                let is_new_agent = |name: &str| {
                    Agent::is_newly_built_in(name) && !run.plan.agents.contains_key(name)
                };
                run.check_only
                    || run.after.is_some()
                    || tells
                    || uses_forge
                    || has_price
                    || has_new_setting(&run.plan.root, &is_new_agent)
            }
            EventKind::SubtasksCreated(specs) => specs.iter().any(is_new_subtask),
            EventKind::TaskMoved(stage) => *stage == Stage::Skipped,
            EventKind::WordGiven(word) => {
                use WordKind::{Add, Amend, HandBack, Skip, Update};
                matches!(word.kind, Skip | Add | Amend | HandBack | Update)
                    || word.agent.as_deref().is_some_and(Agent::is_newly_built_in)
            }
            EventKind::JobAssigned(job) => job.share.is_some() || !job.companions.is_empty(),
            EventKind::JobEnded { result, .. } => match &result.outcome {
                Outcome::Failure(it) => it.cause == Some(FailureCause::ContextOverflow),
                Outcome::Built(built) => built.subtasks.iter().any(is_new_subtask),
                Outcome::Merged(merged) => !merged.left_out.is_empty() || merged.checked.warm,
                Outcome::Checked(checked) => checked.warm,
                _ => false,
            },
            EventKind::PlaceKept
            | EventKind::PlaceGivenUp
            | EventKind::ReviewNarrowed
            | EventKind::ChecksWaived(_)
            | EventKind::BaseBlamed { .. }
            | EventKind::CatchUpDue
            | EventKind::PathsAllowed { .. }
            | EventKind::CaughtUp { .. }
            | EventKind::TaskAmended(_)
            | EventKind::WorkGiven(_)
            | EventKind::UpdateBegun(_)
            | EventKind::PredecessorCompleted(_)
            | EventKind::ForgeRecorded(_)
            | EventKind::CommitAdopted(_)
            | EventKind::NoticeRaised(_)
            | EventKind::NoticeDeferred { .. }
            | EventKind::NoticeSettled { .. } => true,
            EventKind::RunStateChanged { .. }
            | EventKind::TaskStarted(_)
            | EventKind::JobStopRequested(_)
            | EventKind::LateUsageCounted(..)
            | EventKind::TaskRejected(_)
            | EventKind::FixAttemptCreated(_)
            | EventKind::TaskLanded(_) => false,
        };
        if is_new { BATCHES } else { FIRST }
    }
}

fn is_new_subtask(spec: &TaskSpec) -> bool {
    has_new_setting(spec, &Agent::is_newly_built_in)
}

fn has_new_setting(spec: &TaskSpec, is_new_agent: &dyn Fn(&str) -> bool) -> bool {
    let set = &spec.overrides;
    let is_new = |review: &Review| {
        review.conflict_default.is_some()
            || review.agents().flatten().any(is_new_agent)
            || matches!(review.arbiter, Arbiter::Agent { only_for_findings: true, .. })
    };
    set.check_timeout.is_some_and(|limit| !limit.is_zero())
        || set.checks.iter().flat_map(|checks| checks.iter()).any(|check| check.exclusive)
        || set.confirm_checks == Some(false)
        || set.conflict_review.is_some()
        || !set.format_commands().is_empty()
        || !set.protect_patterns().is_empty()
        || set.has_workdir()
        || set.sandbox.is_some()
        || set.review.as_deref().is_some_and(is_new)
        || set.agent.as_deref().is_some_and(is_new_agent)
        || [&set.escalate, &set.fallback].into_iter().flatten().any(|names| !names.is_empty())
        || spec.tasks.iter().any(|task| has_new_setting(task, is_new_agent))
}

impl Settings {
    /// The lowest format of a job that works in the directory and the sandbox that these settings name.
    pub(crate) fn format_for_checkouts(&self) -> u32 {
        if self.workdir.is_empty() && !self.sandbox.is_on { FIRST } else { BATCHES }
    }

    /// The lowest format of a job that runs the checks as these settings ask.
    pub(crate) fn format_for_checks(&self) -> u32 {
        let asks_more = self.checks.iter().any(|it| it.exclusive || !self.check_timeout.is_zero());
        if asks_more { BATCHES } else { FIRST }
    }

    /// The lowest format of a job that builds as these settings ask.
    pub(crate) fn format_for_builds(&self) -> u32 {
        if self.format.is_empty() && self.protect.is_empty() { FIRST } else { BATCHES }
    }
}
