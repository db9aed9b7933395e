//! A person cancels a subtree.

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::Word;
use crate::run::{RunState, Stage};

impl Decider {
    pub(super) fn cancel(&mut self, task: TaskId, word: Word) -> Decided {
        match self.run[task].stage {
            Stage::Cancelled => Ok(()),
            _ if self.run[task].stage.has_ended() => {
                Err(self.not_now(task, "there is nothing to cancel"))
            }
            _ if self.run.state == RunState::Failed => {
                Err(self.not_now(task, "the run has failed, so there is nothing to cancel"))
            }
            _ => {
                self.record(task, word)?;
                self.cancel_subtree(task)
            }
        }
    }

    fn cancel_subtree(&mut self, task: TaskId) -> Decided {
        self.move_to(task, Stage::Cancelled)?;
        for anchor in self.run[task].subtasks.clone() {
            let subtask = self.run.current(anchor)?;
            if !subtask.stage.has_ended() {
                self.cancel_subtree(subtask.id)?;
            }
        }
        Ok(())
    }
}
