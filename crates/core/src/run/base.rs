//! Where a run's base comes from: its plan, the run that it is queued after, or an update.

use std::sync::Arc;

use super::Run;
use crate::event::Draft;
use crate::plan::is_commit_id;
use crate::{Commit, RunId, TaskId};

/// A move onto a new base. The run keeps its old one until the root has landed.
#[derive(Clone, Debug)]
pub(super) struct Update {
    revision: Arc<str>,
    /// The run's head when it began.
    from: Option<Commit>,
    /// The commit that the revision names, once a job has said.
    onto: Option<Commit>,
}

impl Run {
    /// The run that it is queued after.
    pub fn predecessor(&self) -> Option<&RunId> {
        self.submission.after.as_ref()
    }

    /// The same, until that one has completed.
    pub fn awaited_run(&self) -> Option<&RunId> {
        self.predecessor().filter(|_| self.inherited_base.is_none())
    }

    /// What a prepare job is to resolve. `None` is the repository's HEAD.
    pub fn revision_to_pin(&self) -> Option<&str> {
        let update = self.update.as_ref().map(|update| &*update.revision);
        update.or(self.inherited_base.as_ref().map(Commit::as_str)).or(self.plan().base.as_deref())
    }

    /// What an update goes onto if it names nothing.
    pub(crate) fn followed_branch(&self) -> &str {
        self.base_branch.as_deref().unwrap_or_else(|| self.plan().followed_branch())
    }

    /// The base that the root is to land on, while an update is under way.
    pub fn new_base(&self) -> Option<&Commit> {
        self.update.as_ref()?.onto.as_ref()
    }

    /// Whether a task is the root, and its work is yet to be merged with a new base.
    pub fn lacks_new_base(&self, task: TaskId) -> bool {
        let task = &self[task];
        task.anchor == TaskId::ROOT
            && self.update.as_ref().is_some_and(|update| update.onto != task.draft.base)
    }

    /// Whether an update is under way, and no subtask has landed since it began.
    pub(super) fn has_bare_update(&self) -> bool {
        self.update.as_ref().is_some_and(|update| update.from == self.head)
    }

    pub(super) fn begin_update(&mut self, root: TaskId, revision: &str) {
        self.update =
            Some(Update { revision: revision.into(), from: self.head.clone(), onto: None });
        let draft = Draft { base: self.base.clone(), commit: self.head.clone(), amend: false };
        let root = self.task_mut(root);
        (root.draft, root.resolution, root.only_updates) = (draft, None, true);
    }

    pub(super) fn note_pinned(&mut self, commit: &Commit) {
        match &mut self.update {
            Some(update) => update.onto = Some(commit.clone()),
            None => (self.base, self.head) = (Some(commit.clone()), Some(commit.clone())),
        }
    }

    /// The root has landed.
    pub(super) fn finish_update(&mut self) {
        let Some(Update { revision, onto, .. }) = self.update.take() else { return };
        if !is_commit_id(&revision) {
            self.base_branch = Some(revision);
        }
        if onto != self.base {
            self.earlier_bases.extend(std::mem::replace(&mut self.base, onto));
        }
    }
}
