//! Work that no agent need do. It goes through a build job all the same, so that it becomes one commit
//! and meets every rule that an agent's does.

use std::sync::Arc;

use super::{Decided, Decider, Refusal};
use crate::TaskId;
use crate::event::{EventKind, GivenWork, Word};
use crate::plan::is_commit_id;
use crate::run::{Phase, TaskAction};

impl Decider {
    /// A person has done a task's work, which is in `commit`.
    pub(super) fn hand_back(
        &mut self,
        task: TaskId,
        word: Word,
        commit: &str,
        summary: &str,
    ) -> Decided {
        self.allow(task, TaskAction::HandBack)?;
        if !is_commit_id(commit) {
            return Err(Refusal::Invalid("`commit` is the full id of a commit".into()));
        }
        let (commit, person) = (commit.to_ascii_lowercase(), Some(word.person.clone()));
        let work = GivenWork { commit: Some((*commit).into()), person, summary: summary.into() };
        self.record(task, Word { subject: commit, ..word })?;
        self.reopen_above(task)?;
        self.take_given_work(task, work)
    }

    pub(super) fn take_given_work(&mut self, task: TaskId, work: GivenWork) -> Decided {
        let attempt = self.begin_attempt(task)?;
        self.emit(attempt, EventKind::WorkGiven(Arc::new(work)))?;
        self.enter(attempt, Phase::Build)
    }
}
