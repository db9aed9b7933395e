//! A person approves or rejects.

use super::{Decided, Decider};
use crate::event::{Disposition, Draft, Rejected, Rejection, RejectionCause, Word};
use crate::outcome::Finding;
use crate::plan::validate_subtasks;
use crate::run::{Ask, Phase, Stage};
use crate::{Commit, TaskId};

impl Decider {
    pub(super) fn approve(
        &mut self,
        task: TaskId,
        word: Word,
        seen: &str,
        override_rejection: bool,
    ) -> Decided {
        let word = self.about_commit(task, word);
        if !word.subject.starts_with(seen) {
            return Err(
                self.not_now(task, "its commit is not the one that you saw; look at it again")
            );
        }
        match self.run[task].stage {
            Stage::Waiting(Ask::SubtaskApproval) => {
                let built = self.run[task].built.clone().unwrap_or_default();
                // The run may have filled up while they waited.
                validate_subtasks(&built.subtasks, &self.run.subtask_limits(task))?;
                self.record(task, word)?;
                return self.create_subtasks(task, &built.subtasks);
            }
            Stage::Waiting(Ask::Approval) => {}
            Stage::Failed(_) if !self.has_whole_candidate(task) => {
                return Err(self.not_now(task, "it has no candidate that could land; `retry` it"));
            }
            Stage::Failed(_) if !self.parent_is_open(task) => {
                return Err(self.not_now(task, "its parent was cancelled; `retry` it"));
            }
            Stage::Failed(_) if override_rejection => {}
            Stage::Failed(_) => {
                return Err(
                    self.not_now(task, "`--override` lands it in spite of its checks and review")
                );
            }
            _ => return Err(self.not_now(task, "there is nothing to approve")),
        }
        self.record(task, word)?;
        self.enter(task, Phase::Land)
    }

    /// Whether a failed task got as far as a candidate. Conflict markers never land, whoever says so.
    fn has_whole_candidate(&self, task: TaskId) -> bool {
        let task = &self.run[task];
        let last_result = task.jobs.last().and_then(|&job| self.run[job].disposition());
        let finished = match task.phase() {
            Some(Phase::Check | Phase::Evaluate | Phase::Arbitrate) => true,
            Some(Phase::Build) => last_result == Some(Disposition::Accepted),
            _ => false,
        };
        finished && task.built.as_ref().is_none_or(|built| built.unresolved_files.is_empty())
    }

    /// A person's rejection always gains a fix attempt, and counts against no bound.
    pub(super) fn turn_down(&mut self, task: TaskId, word: Word) -> Decided {
        let restart = match self.run[task].stage {
            Stage::Waiting(Ask::SubtaskApproval) => {
                self.record(task, word)?;
                return self.enter(task, Phase::Build);
            }
            Stage::Waiting(Ask::Approval) => self.run[task].draft.clone(),
            // Nothing is reverted: the fix goes on top of all that has landed.
            Stage::Completed if self.parent_is_open(task) => {
                Draft::on(self.run.parent_head(task).cloned())
            }
            Stage::Completed
                if self
                    .run
                    .position(task)
                    .parent
                    .is_some_and(|id| self.run[id].stage == Stage::Cancelled) =>
            {
                return Err(self.not_now(task, "its parent was cancelled; `retry` that first"));
            }
            Stage::Completed => {
                return Err(
                    self.not_now(task, "its parent has moved on, so give the feedback to that")
                );
            }
            _ => {
                return Err(
                    self.not_now(task, "there is nothing to reject; `tell` gives it guidance")
                );
            }
        };
        let source = word.person.clone();
        let rejection = Rejection {
            cause: RejectionCause::Person,
            reason: format!("rejected by {source}"),
            findings: vec![Finding { text: word.text.clone(), source, ..Finding::default() }],
        };
        self.record(task, self.about_commit(task, word))?;
        self.reject_from(task, Rejected { rejection, restart })
    }

    fn about_commit(&self, task: TaskId, word: Word) -> Word {
        let commit = self.run[task].draft.commit.as_ref();
        Word { subject: commit.map(Commit::to_string).unwrap_or_default(), ..word }
    }
}
