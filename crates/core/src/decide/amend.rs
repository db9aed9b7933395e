//! A person changes a task's prompt, settings or budget.
//!
//! | What changes | A task that it reaches |
//! |---|---|
//! | Its prompt | Goes back to its builder |
//! | The checks or the review that its candidate is before | Is judged again |
//! | What rejected its last build, or the `protect` or `format` of its candidate | Has that build judged again, in a new attempt with no agent |
//! | Anything else | Has it from its next job on, and goes on if it had failed |
//!
//! A cancelled task stays so, and catches up with all this when it is retried.

use std::sync::Arc;

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::{EventKind, GivenWork, RejectionCause, Word};
use crate::outcome::FailureCause;
use crate::plan::{Budget, Check, Overrides, Settings, TaskSpec};
use crate::run::{Phase, Run, Stage, TaskAction};

impl Decider {
    pub(super) fn amend(&mut self, target: TaskId, word: Word, mut changes: TaskSpec) -> Decided {
        self.allow(target, TaskAction::Amend)?;
        if changes.prompt.trim().is_empty() {
            changes.prompt.clear();
        }
        self.run.plan().validate_changes(&changes)?;
        if !changes.prompt.is_empty() && self.run.has_landed(target) {
            return Err(self.not_now(target, "its prompt is done with; `reject` asks for more"));
        }
        let (before, subject) = (self.run.clone(), names_in(&changes));
        let budget = std::mem::take(&mut changes.budget);
        self.record(target, Word { subject, budget, ..word })?;
        self.emit(target, EventKind::TaskAmended(Arc::new(changes)))?;
        self.bases_changed = true;

        let mut reached = vec![target];
        for index in 0.. {
            let Some(&task) = reached.get(index) else { break };
            for below in self.run.subtasks_of_position(task).collect::<Vec<_>>() {
                let below = self.run.current(below)?.id;
                self.carry_checks_over(below, before.settings(task), task)?;
                reached.push(below);
            }
        }
        reached.into_iter().try_for_each(|task| self.adapt(task, &before, budget))
    }

    /// A subtask that lists its parent's old checks and then more, as those that agents make do, gets
    /// the new ones and keeps the rest.
    fn carry_checks_over(&mut self, task: TaskId, old: &Settings, parent: TaskId) -> Decided {
        let new = &self.run.settings(parent).checks;
        let own = self.run.position(task).spec.overrides.checks.as_deref();
        let rest = own.and_then(|own| own.strip_prefix(&*old.checks));
        let Some(rest) = rest.filter(|_| !old.checks.is_empty() && *new != old.checks) else {
            return Ok(());
        };
        let is_extra = |check: &&Check| new.iter().all(|it| it.command != check.command);
        let checks = Some(new.iter().chain(rest.iter().filter(is_extra)).cloned().collect());
        let overrides = Overrides { checks, ..Overrides::default() };
        let changes = TaskSpec { overrides, ..TaskSpec::default() };
        self.emit(task, EventKind::TaskAmended(Arc::new(changes)))
    }

    fn adapt(&mut self, id: TaskId, before: &Run, budget: Budget) -> Decided {
        let (task, new, old) = (&self.run[id], self.run.settings(id), before.settings(id));
        let has_failed = matches!(task.stage, Stage::Failed(_));
        let is_held = task.stage == Stage::Cancelled || !self.run.parent_is_open(id);
        if !has_failed && !task.last_stage().can_take_a_turn() {
            return Ok(());
        }
        if !task.has_new_prompt && must_judge_again(before, id, new) {
            let work = GivenWork { commit: task.draft.commit.clone(), ..GivenWork::default() };
            let attempt = self.take_given_work(id, work)?;
            return if is_held { self.move_to(attempt, Stage::Cancelled) } else { Ok(()) };
        }
        if is_held {
            return Ok(());
        }
        if self.run.position(id).spec.prompt != before.position(id).spec.prompt {
            return self.return_to_builder(id);
        }
        if !has_failed {
            return if task.has_new_gates && task.has_candidate() {
                self.check(id)
            } else {
                Ok(())
            };
        }
        let (checks, review) = (old.checks.clone(), old.review.clone());
        let others = Settings { checks, review, ..new.clone() };
        let was_at_a_gate = task.has_new_gates && task.has_candidate() && task.rejected.is_none();
        if was_at_a_gate || others != *old || !budget.is_unlimited() {
            return self.reopen(id, false);
        }
        Ok(())
    }

    fn return_to_builder(&mut self, task: TaskId) -> Decided {
        match self.run[task].stage {
            Stage::Failed(_) => self.reopen(task, true),
            _ => self.enter(task, Phase::Build),
        }
    }
}

/// Whether a task's last build goes through a new attempt with no agent under the `new` settings: they
/// change what rejected it, or what would be made of it.
fn must_judge_again(run: &Run, id: TaskId, new: &Settings) -> bool {
    let (task, old) = (&run[id], run.settings(id));
    let has_new_rules = (&new.protect, &new.format) != (&old.protect, &old.format);
    if task.stage.failed_for(FailureCause::Base) {
        return !task.only_updates && !new.checks_as(old);
    }
    let is_mending = !task.has_candidate() && task.subtasks.is_empty() && task.given.is_none();
    let earlier = task.supersedes.filter(|_| is_mending).map(|earlier| &run[earlier]);
    let rejected =
        [task].into_iter().chain(earlier).find_map(|it| Some((it, it.rejected.as_ref()?)));
    let Some((attempt, rejected)) = rejected else {
        return has_new_rules && task.has_candidate() && task.built.is_some();
    };
    // A fix that is being built is not thrown away for what only may have helped.
    let may_help = attempt.id == id
        && (has_new_rules
            || (new.time_for_checks(), new.setup_timeout)
                != (old.time_for_checks(), old.setup_timeout));
    match (rejected.rejection.cause, &attempt.failed_check) {
        (RejectionCause::Review, _) => !new.reviews_as(old),
        (RejectionCause::Check | RejectionCause::MergedCheck, Some((_, failed))) => {
            may_help || !new.gets_to_check_as(old, &failed.command)
        }
        _ => new.protect != old.protect && run.is_stopped_by_protect(attempt.id),
    }
}

fn names_in(changes: &TaskSpec) -> String {
    let prompt = (!changes.prompt.is_empty()).then_some("prompt");
    let budget = (!changes.budget.is_unlimited()).then_some("budget");
    prompt.into_iter().chain(changes.overrides.names()).chain(budget).collect::<Vec<_>>().join(", ")
}
