//! Work that no agent need do. It goes through a build job all the same, so that it becomes one commit
//! and meets every rule that an agent's does.

use std::sync::Arc;

use super::{Decided, Decider, Refusal};
use crate::TaskId;
use crate::event::{EventKind, GivenWork, Rejected, Rejection, Word};
use crate::outcome::{Built, FailureCause};
use crate::plan::is_commit_id;
use crate::run::{Phase, Stage, TaskAction};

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
        self.take_given_work(task, work).map(drop)
    }

    /// Begins the attempt that takes it. With no summary, it has that of the work which it replaces.
    pub(super) fn take_given_work(
        &mut self,
        task: TaskId,
        mut work: GivenWork,
    ) -> Result<TaskId, Refusal> {
        if work.summary.is_empty() {
            let replaced = self.run.attempts(task).take_while(|it| it.stage != Stage::Completed);
            let said = replaced.map(|it| &it.summary).find(|summary| !summary.is_empty());
            work.summary = said.map(ToString::to_string).unwrap_or_default();
        }
        let attempt = self.begin_attempt(task)?;
        self.emit(attempt, EventKind::WorkGiven(Arc::new(work)))?;
        self.enter(attempt, Phase::Build).map(|()| attempt)
    }

    /// Who made what a task has just built, if a person did.
    pub(super) fn person_behind_build(&self, id: TaskId) -> Option<String> {
        let task = &self.run[id];
        task.jobs.last().filter(|&&job| self.run[job].call.is_none())?;
        task.given.as_ref()?.person.clone()
    }

    /// A person may change protected paths. One that an agent had changed before may have come along
    /// unnoticed, so that takes their approval.
    pub(super) fn protected_by_hand(
        &mut self,
        task: TaskId,
        person: String,
        built: &Built,
        rejection: Rejection,
    ) -> Decided {
        let paths = self.run.protected_changes(task);
        let earlier = self.run.attempts(task).skip(1).take_while(|it| it.stage != Stage::Completed);
        let by_agents: Vec<_> = earlier.flat_map(|it| self.run.protected_changes(it.id)).collect();
        let Some(path) = by_agents.iter().find(|path| paths.contains(path)) else {
            self.emit(task, EventKind::PathsAllowed { person, paths })?;
            return self.take_up(task, built);
        };
        let rejected = Rejected { rejection, restart: self.run[task].draft.clone() };
        self.emit(task, EventKind::TaskRejected(Arc::new(rejected)))?;
        let message =
            format!("the work by hand changes `{path}`, as an agent did, and that is protected");
        self.fail(task, Some(FailureCause::Protected), &message)
    }
}
