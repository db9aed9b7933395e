//! Approved candidates join their parent's head. `run/line.rs` has the rules of the line.

use super::pipeline::{failed_check, on_each};
use super::{Decided, Decider};
use crate::event::{Draft, EventKind, Rejected, Rejection, RejectionCause};
use crate::outcome::Merged;
use crate::run::Phase;
use crate::{Commit, JobId, TaskId};

impl Decider {
    /// Lands the task whose turn it is in the line of `beside`, if there is nothing to merge.
    /// Otherwise that takes a job.
    pub(super) fn land_next_beside(&mut self, beside: TaskId) -> Decided {
        let run = &self.run;
        let Some(first) = run.turn_beside(beside).filter(|_| run.landing_job(beside).is_none())
        else {
            return Ok(());
        };
        let (task, head) = (&run[first], run.parent_head(first));
        // Only a job can tell whether it touches the files of a sibling that has kept its place.
        let may_pass = run.has_place(first) || run.places_beside(first).next().is_none();
        if run.position(first).parent.is_none() || (task.draft.base.as_ref() == head && may_pass) {
            self.land(first, task.draft.commit.clone())
        } else if task.changes_nothing() {
            self.land(first, head.cloned())
        } else {
            Ok(())
        }
    }

    /// A land job has merged what it could of its batch.
    pub(super) fn merged(&mut self, job: JobId, merged: &Merged) -> Decided {
        let tasks = self.run[job].merged_tasks(merged);
        match (&*tasks, merge_rejection(merged)) {
            (_, None) => {
                tasks.into_iter().try_for_each(|task| self.land(task, Some(merged.commit.clone())))
            }
            (&[task], Some(rejection)) => self.send_back(task, job, merged, rejection),
            // The next job tries half of them.
            (_, Some(_)) => Ok(()),
        }
    }

    /// Gives a task a fix attempt that starts from its merge, and keeps its place meanwhile.
    fn send_back(
        &mut self,
        task: TaskId,
        job: JobId,
        merged: &Merged,
        rejection: Rejection,
    ) -> Decided {
        if rejection.cause == RejectionCause::MergedCheck && self.run.base_failure(task).is_some() {
            // The head itself fails the check, and one fix attempt at a time is enough for that.
            let run = &self.run;
            let is_at_work = |&it: &TaskId| run.places_beside(task).any(|by| run[by].anchor == it);
            let mender = run.menders_for(task).find(is_at_work).filter(|_| !run.has_place(task));
            self.emit(task, EventKind::BaseBlamed { mender: mender.unwrap_or(task) })?;
            if mender.is_some() {
                return Ok(());
            }
        }
        self.emit(task, EventKind::PlaceKept)?;
        self.reject_merge(task, job, merged, rejection)
    }

    /// A task that its base had held up was merged with its parent's head, or the root with a new
    /// base, and checked on that.
    pub(super) fn caught_up(&mut self, job: JobId, merged: &Merged) -> Decided {
        let (task, commit) = (self.run[job].step.task, merged.commit.clone());
        let (is_update, failed) = (self.run[task].only_updates, merged.checked.failed.as_ref());
        let base_failure = failed.filter(|failed| is_update && failed.on_base.is_some());
        let is_the_merges = |it: &Rejection| {
            it.cause == RejectionCause::Conflict || (is_update && base_failure.is_none())
        };
        if let Some(rejection) = merge_rejection(merged).filter(is_the_merges) {
            return self.reject_merge(task, job, merged, rejection);
        }
        if let Some(base) = self.run[job].onto.clone() {
            self.emit(task, EventKind::CaughtUp { base, commit })?;
        }
        match base_failure {
            Some(failed) => self.refuse_new_base(task, failed),
            None => self.checked(task, failed),
        }
    }

    fn reject_merge(
        &mut self,
        task: TaskId,
        job: JobId,
        merged: &Merged,
        rejection: Rejection,
    ) -> Decided {
        let (base, commit) = (self.run[job].onto.clone(), Some(merged.commit.clone()));
        self.reject_from(task, Rejected { rejection, restart: Draft { base, commit, amend: true } })
    }

    /// Lets those that wait behind a task's position go ahead, if it has kept its place.
    pub(super) fn give_up_place(&mut self, task: TaskId) -> Decided {
        if !self.run.has_place(task) {
            return Ok(());
        }
        self.landings.push(task);
        self.emit(task, EventKind::PlaceGivenUp)
    }

    fn land(&mut self, task: TaskId, head: Option<Commit>) -> Decided {
        self.emit(task, EventKind::TaskLanded(head))?;
        if self.run[task].anchor == TaskId::ROOT && self.run.has_repo() && !self.run.is_check_only()
        {
            return self.enter(task, Phase::Publish);
        }
        self.complete(task)
    }
}

/// Why a merge cannot land, if it cannot.
fn merge_rejection(merged: &Merged) -> Option<Rejection> {
    if merged.conflicted_files.is_empty() {
        return Some(failed_check(RejectionCause::MergedCheck, merged.checked.failed.as_ref()?));
    }
    Some(Rejection {
        cause: RejectionCause::Conflict,
        findings: on_each(&merged.conflicted_files, "merge", "Resolve the conflict in this file."),
        reason: "it conflicts with work that landed meanwhile".into(),
    })
}
