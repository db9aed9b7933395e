//! Approved candidates join their parent's head, one at a time.

use super::pipeline::{failed_check, on_each};
use super::{Decided, Decider};
use crate::event::{Draft, EventKind, Rejected, Rejection, RejectionCause};
use crate::outcome::Merged;
use crate::run::{Phase, Stage};
use crate::{Commit, TaskId};

impl Decider {
    /// Lands the first in the line that `task` has entered or left, if there is nothing to merge.
    /// Otherwise that takes a job.
    pub(super) fn land_next_beside(&mut self, task: TaskId) -> Decided {
        let first = match self.run.position(task).parent {
            Some(parent) => self.run[parent].landing.front().copied(),
            None => Some(task).filter(|&root| self.run[root].stage == Stage::Ready(Phase::Land)),
        };
        let Some(first) = first else { return Ok(()) };
        let (task, head) = (&self.run[first], self.run.parent_head(first));
        if self.run.position(first).parent.is_none() || task.draft.base.as_ref() == head {
            self.land(first, task.draft.commit.clone())
        } else if task.changes_nothing() {
            self.land(first, head.cloned())
        } else {
            Ok(())
        }
    }

    /// A land job has merged. If that went badly, the fix attempt starts from the merge.
    pub(super) fn merged(&mut self, task: TaskId, merged: &Merged) -> Decided {
        let rejection = match (&*merged.conflicted_files, &merged.failed) {
            ([], None) => return self.land(task, Some(merged.commit.clone())),
            ([], Some(failed)) => failed_check(RejectionCause::MergedCheck, failed),
            (files, _) => Rejection {
                cause: RejectionCause::Conflict,
                findings: on_each(files, "merge", "Resolve the conflict in this file."),
                reason: "it conflicts with work that landed meanwhile".into(),
            },
        };
        let base = self.run.parent_head(task).cloned();
        let restart = Draft { base, commit: Some(merged.commit.clone()), amend: true };
        self.reject_from(task, Rejected { rejection, restart })
    }

    fn land(&mut self, task: TaskId, head: Option<Commit>) -> Decided {
        self.emit(task, EventKind::TaskLanded(head))?;
        if self.run[task].anchor == TaskId::ROOT && self.run.has_repo() {
            return self.enter(task, Phase::Publish);
        }
        self.complete(task)
    }
}
