//! A check fails as it does without the change, so the change is not to blame.
//!
//! Mending that check may be what one of the tasks is for, and nothing says which. So the first to
//! meet it keeps its attempts, and the others wait. Once their parent's head passes the check, they
//! are merged with that head and checked again.

use super::pipeline::failed_check;
use super::{Decided, Decider};
use crate::TaskId;
use crate::event::{EventKind, RejectionCause};
use crate::outcome::{FailedCheck, FailureCause};
use crate::plan::Check;
use crate::run::{Phase, Stage};

impl Decider {
    /// A task's candidate has failed a check as its base does.
    pub(super) fn blame_base(&mut self, task: TaskId, failed: &FailedCheck) -> Decided {
        if self.run.is_base_mended(task) {
            return self.catch_up(task);
        }
        let mender = self.mender_for(task).filter(|_| !lacks_its_program(failed));
        self.emit(task, EventKind::BaseBlamed { mender: mender.unwrap_or(task) })?;
        let rejection = failed_check(RejectionCause::Check, failed);
        match mender {
            Some(_) => self.give_up_place(task),
            None if lacks_its_program(failed) => {
                let advice = self.run.base_advice(task).unwrap_or_default();
                self.fail(
                    task,
                    Some(FailureCause::Base),
                    &format!("{}: {advice}", rejection.reason),
                )
            }
            None => self.reject(task, rejection),
        }
    }

    /// The position that `task` can wait for. Nobody who is waited for may wait in turn, except
    /// that a mender's own subtasks may wait for each other.
    fn mender_for(&self, task: TaskId) -> Option<TaskId> {
        let run = &self.run;
        let is_awaited = run.lineage(task).any(|position| run.is_mender(position.anchor));
        let is_sibling = |other| run.position(other).parent == run.position(task).parent;
        let mut menders = run.menders_for(task).filter(|_| !run.is_mender(task));
        menders.find(|&mender| !is_awaited || is_sibling(mender))
    }

    /// Lets those go on whose base has been mended, or whose mender has left it as it was.
    pub(super) fn reconsider_bases(&mut self) -> Decided {
        for task in self.run.held_by_base().collect::<Vec<_>>() {
            if !self.run.parent_is_open(task) {
                continue;
            }
            let is_abandoned = self.run[task].mender.is_some_and(|it| !self.run.is_mender(it));
            match self.run.base_failure(task).cloned() {
                Some(_) if self.run.is_base_mended(task) => self.catch_up(task)?,
                Some(failed) if is_abandoned => self.blame_base(task, &failed)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn catch_up(&mut self, task: TaskId) -> Decided {
        self.emit(task, EventKind::CatchUpDue)?;
        self.move_to(task, Stage::Ready(Phase::Check))
    }
}

/// Whether the check itself calls a program that the executor lacks. No change to the repository
/// puts that on `PATH`.
fn lacks_its_program(failed: &FailedCheck) -> bool {
    let missing = failed.on_base.as_ref().and_then(|base| base.missing_program.as_ref());
    missing.is_some_and(|name| !name.contains('/') && Check::from(&*failed.command).mentions(name))
}
