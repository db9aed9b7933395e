//! A person moves a completed run onto a new base.
//!
//! A new attempt of the root pins that base, and one job merges and checks. That takes no agent, and
//! no review. Only a conflict or a failed check gives a fix attempt, as it does in the landing line.

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::{EventKind, Word};
use crate::outcome::{FailedCheck, FailureCause};
use crate::plan::validate_revision;
use crate::run::{Phase, TaskAction};

impl Decider {
    pub(super) fn update(&mut self, root: TaskId, word: Word, onto: Option<String>) -> Decided {
        self.allow(root, TaskAction::Update)?;
        let revision = onto.unwrap_or_else(|| self.run.followed_branch().to_owned());
        validate_revision(&revision).map_err(|error| error.under("onto"))?;
        self.record(root, Word { subject: revision.clone(), ..word })?;
        let round = self.begin_attempt(root)?;
        self.emit(round, EventKind::UpdateBegun(revision))?;
        self.enter(round, Phase::Prepare)
    }

    /// A prepare job has pinned the run's first base, or a new one.
    pub(super) fn prepared(&mut self, root: TaskId) -> Decided {
        let Some(new_base) = self.run.new_base() else { return self.start(root) };
        let is_new = Some(new_base) != self.run.base.as_ref()
            || self.run[root].draft.commit != self.run.head;
        if is_new || !self.run[root].subtasks.is_empty() {
            return self.check(root);
        }
        // The branch that it has is up to date.
        self.emit(root, EventKind::TaskLanded(self.run.head.clone()))?;
        self.complete(root)
    }

    /// No agent is paid to mend a new base, unless a person asks for that with a retry.
    pub(super) fn refuse_new_base(&mut self, root: TaskId, failed: &FailedCheck) -> Decided {
        let message = format!(
            "`{}` fails on the new base too. Update again once that is mended, or `retry` to have \
             an agent mend it.",
            failed.command
        );
        self.fail(root, Some(FailureCause::Base), &message)
    }
}
