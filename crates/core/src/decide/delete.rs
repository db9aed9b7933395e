//! A person deletes the run. An executor removes its refs first, since afterwards nobody would know
//! where they are.

use super::{Decided, Decider, Refusal};
use crate::TaskId;
use crate::event::Word;
use crate::outcome::{Failure, FailureKind};
use crate::run::RunState;

impl Decider {
    pub(super) fn delete(&mut self, word: Word, keep_refs: bool) -> Decided {
        let under_way = self.run.state == RunState::Deleting;
        if !under_way && !self.run.state.has_ended() {
            return Err(Refusal::NotNow("the run has not ended: cancel it first".into()));
        }
        if !under_way && !keep_refs && self.run.jobs_in_flight().len() > 0 {
            return Err(Refusal::NotNow(
                "its jobs are still stopping: try again in a moment".into(),
            ));
        }
        self.deleted = keep_refs || !self.may_have_pushed();
        if under_way && !self.deleted {
            return Ok(());
        }
        self.record(self.run.root()?.id, word)?;
        self.set_state(RunState::Deleting, String::new())
    }

    /// The job that pins the base pushes it, even if its result is then lost or dropped. One that
    /// failed by itself did not, and whatever stopped it would stop a cleanup too.
    fn may_have_pushed(&self) -> bool {
        use FailureKind::{Crashed, NeverStarted, Permanent};
        let is_own = |failure: &Failure| matches!(failure.kind, Crashed | NeverStarted | Permanent);
        let mut jobs = self.run[TaskId::ROOT].jobs.iter().map(|&job| &self.run[job]);
        self.run.has_repo() && jobs.any(|job| !job.failure().is_some_and(is_own))
    }

    /// The run stays as it was, and says why.
    pub(super) fn abandon_deletion(&mut self, cause: &str) -> Decided {
        let reason = format!("it was not deleted, because its refs could not be removed: {cause}");
        self.set_state(self.state_of_tasks()?, reason)
    }
}
