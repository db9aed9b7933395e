//! A person cancels a subtree.

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::Word;
use crate::run::{Stage, TaskAction};

impl Decider {
    pub(super) fn cancel(&mut self, task: TaskId, word: Word) -> Decided {
        if self.run[task].stage == Stage::Cancelled {
            return Ok(());
        }
        self.allow(task, TaskAction::Cancel)?;
        self.record(task, word)?;
        self.end_subtree(task, &Stage::Cancelled)
    }

    /// Moves a task to `end`, with all below it that can still go there.
    pub(super) fn end_subtree(&mut self, task: TaskId, end: &Stage) -> Decided {
        self.move_to(task, end.clone())?;
        for anchor in self.run[task].subtasks.clone() {
            let subtask = self.run.current(anchor)?;
            if subtask.stage.may_become(end) {
                self.end_subtree(subtask.id, end)?;
            }
        }
        Ok(())
    }
}
