//! A candidate is turned down: the rejection, its findings and its fix attempt are one decision.

use std::sync::Arc;

use super::pipeline::UNFIXED;
use super::{Decided, Decider, Refusal};
use crate::attempt::MAX_LINKS;
use crate::event::{EventKind, Rejected, Rejection, RejectionCause};
use crate::outcome::FailureCause;
use crate::run::{Phase, Setback, Stage};
use crate::warning::Warning;
use crate::{TaskId, text};

impl Decider {
    /// Rejects a task. Its fix attempt starts from the rejected commit.
    pub(super) fn reject(&mut self, task: TaskId, rejection: Rejection) -> Decided {
        self.reject_from(task, Rejected { rejection, restart: self.run[task].draft.clone() })
    }

    /// Rejects a fix attempt that has changed nothing, for the findings that it was to mend.
    pub(super) fn reject_again(&mut self, task: TaskId) -> Decided {
        let earlier = self.run[task].supersedes.and_then(|it| self.run[it].rejected.as_ref());
        let findings = earlier.map(|it| it.rejection.findings.clone()).unwrap_or_default();
        let reason = format!("rejected again, as {UNFIXED}");
        self.reject(task, Rejection { cause: RejectionCause::Review, findings, reason })
    }

    pub(super) fn reject_from(&mut self, task: TaskId, rejected: Rejected) -> Decided {
        let rejected = Arc::new(rejected);
        self.emit(task, EventKind::TaskRejected(rejected.clone()))?;
        let Rejection { cause, reason, .. } = &rejected.rejection;
        let Some((halt, bound)) = self.spent_bound(task, *cause) else {
            return self.supersede(task);
        };
        let halt = match cause {
            RejectionCause::Check if self.run.base_failure(task).is_some() => FailureCause::Base,
            RejectionCause::Check if self.run.is_stopped_by_protect(task) => {
                FailureCause::Protected
            }
            _ => halt,
        };
        let message = format!("{bound}; last time, {}", text::head(reason, 500));
        self.fail(task, Some(halt), &message)
    }

    /// The bound that the rejection which was just recorded has spent, if any.
    fn spent_bound(&self, task: TaskId, cause: RejectionCause) -> Option<(FailureCause, String)> {
        use FailureCause::{MaxAttempts, Unchanged};
        let position = self.run.position(task);
        if cause != RejectionCause::Person && self.run[task].attempt >= MAX_LINKS {
            return Some((MaxAttempts, format!("the limit on attempts ({MAX_LINKS}) is spent")));
        }
        let bound = bound_of(position.setbacks.last()?)?;
        let is_stuck = cause == RejectionCause::Check && self.repeats_its_rejection(task);
        if is_stuck && !self.run.can_escalate(task) {
            return Some((Unchanged, UNFIXED.into()));
        }
        let (name, max) = match bound {
            MaxAttempts => ("max_attempts", position.settings.max_attempts),
            _ => ("max_conflicts", position.settings.max_conflicts),
        };
        let count = position.setbacks.iter().filter(|it| bound_of(it) == Some(bound)).count();
        (count >= max as usize).then(|| (bound, format!("{name} ({max}) is spent")))
    }

    /// Whether a fix attempt has changed nothing, and is rejected for what the attempt before was. One
    /// that only had to drop a file, or to be allowed one, meets its checks for the first time.
    fn repeats_its_rejection(&self, task: TaskId) -> bool {
        let has_objection = |id| self.run.warnings(id).iter().any(Warning::is_objection);
        let is_first_check = self.run[task].failed_check.is_some()
            && self.run[task].supersedes.is_some_and(has_objection);
        self.unfixed(task).is_some() && !is_first_check
    }

    /// Gives a rejected task its fix attempt.
    pub(super) fn supersede(&mut self, task: TaskId) -> Decided {
        let fix = self.begin_attempt(task)?;
        self.enter(fix, Phase::Build)
    }

    /// Puts a new attempt, which is pending, in a task's place. A completed one stays completed.
    pub(super) fn begin_attempt(&mut self, task: TaskId) -> Result<TaskId, Refusal> {
        if self.run[task].attempt >= MAX_LINKS {
            let path = &self.run.position(task).path;
            let advice = "submit a new run from its commit";
            return Err(Refusal::NotNow(format!(
                "`{path}` has had {MAX_LINKS} attempts: {advice}"
            )));
        }
        if self.run[task].stage != Stage::Completed {
            self.move_to(task, Stage::Rejected)?;
        }
        let fix = self.run.next_task_id();
        self.emit(task, EventKind::FixAttemptCreated(fix)).map(|()| fix)
    }
}

/// The bound that a rejection counts against. A person's counts against none, and nor does one that
/// only repeats what the base was blamed for.
fn bound_of(setback: &Setback) -> Option<FailureCause> {
    match setback.cause {
        _ if setback.was_rechecked => None,
        RejectionCause::Person => None,
        cause if cause.is_conflict() => Some(FailureCause::MaxConflicts),
        _ => Some(FailureCause::MaxAttempts),
    }
}
