//! What a person may do to a task as it stands. Decisions refuse by these rules, and the API shows
//! them, so that no client offers what would be refused.

use super::{Ask, Phase, Run, RunState, Stage, Task};
use crate::TaskId;
use crate::event::Disposition;
use crate::outcome::FailureCause;

/// The most words of guidance that one task takes, since each goes into its prompts.
const MAX_GUIDANCE: usize = 100;

/// What a person can do to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskAction {
    /// Answer its question.
    Answer,
    /// Approve what it waits with, or its change to protected paths.
    Approve,
    /// Land it in spite of its checks and review.
    Override,
    /// Send it back.
    Reject,
    /// Give it guidance.
    Tell,
    /// Reopen what has stopped in it, or above it.
    Retry,
    /// Stop it.
    Cancel,
    /// Go on without it.
    Skip,
    /// Give it more subtasks.
    Add,
    /// Change its prompt, settings or budget.
    Amend,
    /// Do its work by hand.
    HandBack,
    /// Move the run onto a new base.
    Update,
}

impl Run {
    /// All that a person may now do to a current attempt.
    pub fn actions(&self, task: TaskId) -> impl Iterator<Item = TaskAction> {
        use TaskAction::*;
        let is_open = self.objection_to_all().is_none();
        [Answer, Approve, Override, Reject, Tell, Retry, Cancel, Skip, Add, Amend, HandBack, Update]
            .into_iter()
            .filter(move |&action| is_open && self.objection(task, action).is_none())
    }

    /// Why the run can only be deleted, if so.
    pub(crate) fn objection_to_all(&self) -> Option<&'static str> {
        if self.state == RunState::Deleting {
            return Some("the run is being deleted");
        }
        // A cleanup that failed, or was given up, may have removed any of the refs.
        let last = self.root().ok()?.jobs.last()?;
        (self[*last].step.phase() == Phase::Cleanup).then_some(
            "a failed `delete` may have removed commits that the run needs: delete it again, \
             and submit a new one",
        )
    }

    /// Why an action does not fit a task, in words that follow where the task stands.
    pub(crate) fn objection(&self, id: TaskId, action: TaskAction) -> Option<&'static str> {
        use TaskAction::*;
        let (task, parent) = (&self[id], self.position(id).parent);
        let is_parent_cancelled = parent.is_some_and(|it| self[it].stage == Stage::Cancelled);
        Some(match (action, &task.stage) {
            (Retry, _) if self.has_something_to_reopen(task) => return None,
            (Retry, _) => "nothing in it has failed or was cancelled",

            (Cancel, stage) if stage.has_ended() => "there is nothing to cancel",
            (Cancel, _) if self.state == RunState::Failed => {
                "the run has failed, so there is nothing to cancel"
            }
            (Cancel, _) => return None,
            _ if self.is_check_only() => "the run only checks the base, and has no agent",

            (Answer, Stage::Waiting(Ask::Answer)) => return None,
            (Answer, _) => "it has no open question; `tell` gives it guidance",

            (Approve | Reject, Stage::Waiting(Ask::Approval | Ask::SubtaskApproval)) => {
                return None;
            }
            (Approve | Override, Stage::Failed(_)) if !self.has_whole_candidate(task) => {
                "it has no candidate that could land; `retry` it"
            }
            (Approve | Override, Stage::Failed(_)) if !self.parent_is_open(id) => {
                "its parent was cancelled; `retry` it"
            }
            (Override, Stage::Failed(_)) => return None,
            (Approve, stage) if stage.failed_for(FailureCause::Protected) => return None,
            (Approve, Stage::Failed(_)) => {
                "`--override` lands it in spite of its checks and review"
            }
            (Approve | Override, _) => "there is nothing to approve",

            (Reject, Stage::Completed) if self.parent_is_open(id) => return None,
            (Reject, Stage::Completed) if is_parent_cancelled => {
                "its parent was cancelled; `retry` that first"
            }
            (Reject, Stage::Completed) => "its parent has moved on, so give the feedback to that",
            (Reject, _) => "there is nothing to reject; `tell` gives it guidance",

            (Tell, Stage::Completed) => "`reject` gives it a fix attempt",
            (Tell, Stage::Skipped) => "no agent will work on it again",
            (Tell, _) if task.words.len() >= MAX_GUIDANCE => {
                "it has had 100 words, the most that it takes"
            }
            (Tell, _) => return None,

            (Skip, _) if parent.is_none() => {
                "only a subtask can be skipped; `cancel` stops the run"
            }
            (Skip, stage) if stage.is_done() => "there is nothing left to skip",
            (Skip, _) => return None,

            (Add | Amend | HandBack | Update, _) => return self.objection_to_change(task, action),
        })
    }

    fn objection_to_change(&self, task: &Task, action: TaskAction) -> Option<&'static str> {
        use TaskAction::{Add, Amend, HandBack, Update};
        let parent = self.position(task.id).parent.map(|parent| &self[parent]);
        Some(match (action, task.last_stage()) {
            (HandBack | Update, _) if !self.has_repo() => "the run has no repository",
            (Update, _) if parent.is_some() => "only a whole run can be updated",
            (Update, Stage::Completed) => return None,
            (Update, Stage::Ready(Phase::Publish)) => "its branch is yet to be published",
            (Update, _) if task.stage.is_halted() && self.has_bare_update() => return None,
            (Update, _) => "only a completed run can be updated",

            (_, Stage::Skipped) => "no agent will work on it again",
            // The root's settings hold for its later rounds.
            (Amend, Stage::Completed) if parent.is_some() => "what has landed cannot be amended",
            (Amend, _) => return None,

            (_, Stage::Ready(Phase::Publish)) => "its branch is yet to be published",
            (_, Stage::Completed)
                if parent.is_some_and(|it| *it.last_stage() != Stage::Blocked) =>
            {
                "its parent has moved on, so name that"
            }
            (Add, _) => return None,
            (_, Stage::Pending | Stage::Ready(Phase::Prepare)) => "it has not started",
            (_, Stage::Blocked) => "its subtasks have not all landed; name one, or `skip` them",
            _ => return None,
        })
    }

    /// A task starts, lands and is reopened only while its parent waits for it.
    pub(crate) fn parent_is_open(&self, task: TaskId) -> bool {
        self.position(task).parent.is_none_or(|id| self[id].stage == Stage::Blocked)
    }

    /// Whether `task` stands at the position of `subtree`, or below it.
    pub(crate) fn is_within(&self, task: TaskId, subtree: TaskId) -> bool {
        self.lineage(task).any(|position| position.anchor == self[subtree].anchor)
    }

    /// The tasks that a retry of `target` reopens: the halted ones at, below and above it.
    pub(crate) fn retried_with(&self, target: TaskId) -> impl Iterator<Item = &Task> {
        self.halted_tasks()
            .filter(move |it| self.is_within(it.id, target) || self.is_within(target, it.id))
    }

    fn has_something_to_reopen(&self, task: &Task) -> bool {
        let is_halted = |anchor| self.current(anchor).is_ok_and(|it| it.stage.is_halted());
        self.lineage(task.id).any(|position| is_halted(position.anchor))
            || (task.open_subtasks > 0
                && self.halted_tasks().any(|halted| self.is_within(halted.id, task.id)))
    }

    /// Whether a failed task got as far as a candidate. Conflict markers never land, whoever says so.
    fn has_whole_candidate(&self, task: &Task) -> bool {
        let last_result = task.jobs.last().and_then(|&job| self[job].disposition());
        let finished = match task.phase() {
            Some(Phase::Build) => last_result == Some(Disposition::Accepted),
            phase => phase.is_some_and(Phase::judges_candidate),
        };
        finished
            && task.open_subtasks == 0
            && !self.lacks_new_base(task.id)
            && task.built.as_ref().is_none_or(|built| built.unresolved_files.is_empty())
    }
}
