//! The run that this one is queued after has ended.

use super::{Decided, Decider};
use crate::Commit;
use crate::event::EventKind;

impl Decider {
    pub(super) fn start_after(&mut self, head: Commit) -> Decided {
        match self.run.awaited_run().filter(|_| !self.run.state.has_ended()) {
            Some(_) => self.emit(self.run.root()?.id, EventKind::PredecessorCompleted(head)),
            None => Ok(()),
        }
    }

    /// It fails, so that somebody is told. A retry has it wait again.
    pub(super) fn lose_predecessor(&mut self, how: &str) -> Decided {
        let Some(other) = self.run.awaited_run().filter(|_| !self.run.state.has_ended()) else {
            return Ok(());
        };
        let message = format!("it was to start from the result of run {other}, which {how}");
        self.fail(self.run.root()?.id, None, &message)
    }
}
