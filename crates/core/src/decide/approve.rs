//! A person approves or rejects.

use super::{Decided, Decider, Feedback, Refusal};
use crate::event::{Draft, EventKind, Rejected, Rejection, RejectionCause, Word};
use crate::outcome::{FailureCause, Finding};
use crate::plan::validate_subtasks;
use crate::run::{Ask, Phase, Stage, TaskAction};
use crate::{Commit, TaskId};

impl Decider {
    pub(super) fn approve(
        &mut self,
        task: TaskId,
        word: Word,
        seen: &str,
        override_rejection: bool,
    ) -> Decided {
        let word = self.about_commit(task, word, seen)?;
        let overrides = override_rejection && matches!(self.run[task].stage, Stage::Failed(_));
        self.allow(task, if overrides { TaskAction::Override } else { TaskAction::Approve })?;
        if self.run[task].stage == Stage::Waiting(Ask::SubtaskApproval) {
            let built = self.run[task].built.clone().unwrap_or_default();
            // The run may have filled up while they waited.
            validate_subtasks(&built.subtasks, &self.run.subtask_limits(task))?;
            self.record(task, word)?;
            return self.create_subtasks(task, &built.subtasks);
        }
        let (person, paths) = (word.person.clone(), self.run.protected_changes(task));
        if !paths.is_empty() {
            self.emit(task, EventKind::PathsAllowed { person, paths })?;
        }
        if !overrides && self.run[task].stage.failed_for(FailureCause::Protected) {
            // That is all that was approved: the checks and the review are still to come.
            return self.take_up(task, &self.run[task].built.clone().unwrap_or_default());
        }
        self.record(task, Word { overrode: overrides, ..word })?;
        if overrides {
            self.waive_checks(task)?;
        }
        self.enter(task, Phase::Land)
    }

    /// The checks that the candidate has not passed are not run on its merge either. The others are.
    fn waive_checks(&mut self, task: TaskId) -> Decided {
        let unproven = self.run.unproven_checks(task).map(|check| check.command.clone());
        let waived: Vec<_> = self.run[task].waived.iter().cloned().chain(unproven).collect();
        if !self.run.has_repo() || waived.len() == self.run[task].waived.len() {
            return Ok(());
        }
        self.emit(task, EventKind::ChecksWaived(waived.into()))
    }

    /// A person's rejection always gains a fix attempt, and counts against no bound. That of a
    /// completed task starts `from` a commit, if one is given.
    pub(super) fn turn_down(
        &mut self,
        task: TaskId,
        word: Word,
        feedback: Feedback,
        from: Option<Commit>,
    ) -> Decided {
        self.allow(task, TaskAction::Reject)?;
        let about_commit = self.about_commit(task, word.clone(), &feedback.commit)?;
        let restart = match self.run[task].stage {
            Stage::Waiting(Ask::SubtaskApproval) if !feedback.comments.is_empty() => {
                return Err(
                    self.not_now(task, "a list of subtasks takes feedback, but no comments")
                );
            }
            Stage::Waiting(Ask::SubtaskApproval) => {
                self.record(task, word)?;
                return self.enter(task, Phase::Build);
            }
            // Nothing is reverted: the fix goes on top of all that has landed.
            Stage::Completed => Draft::on(from.or_else(|| self.run.parent_head(task).cloned())),
            _ => self.run[task].draft.clone(),
        };
        let Word { person, text, .. } = word;
        let general = (!text.is_empty()).then(|| Finding { text, ..Finding::default() });
        let findings = general.into_iter().chain(feedback.comments);
        let rejection = Rejection {
            cause: RejectionCause::Person,
            reason: format!("rejected by {person}"),
            findings: findings.map(|it| Finding { source: person.clone(), ..it }).collect(),
        };
        self.record(task, about_commit)?;
        self.reject_from(task, Rejected { rejection, restart })
    }

    /// A word about a task's commit, unless that is not the one that was `seen`.
    fn about_commit(&self, task: TaskId, word: Word, seen: &str) -> Result<Word, Refusal> {
        let commit = self.run[task].draft.commit.as_ref();
        let subject = commit.map(Commit::to_string).unwrap_or_default();
        if !subject.starts_with(seen) {
            return Err(
                self.not_now(task, "its commit is not the one that you saw; look at it again")
            );
        }
        Ok(Word { subject, ..word })
    }
}
