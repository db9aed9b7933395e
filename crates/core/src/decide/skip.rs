//! A person drops a task, and the run goes on without it.

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::Word;
use crate::run::{Stage, TaskAction};

impl Decider {
    pub(super) fn skip(&mut self, task: TaskId, word: Word, keep_dependents: bool) -> Decided {
        self.allow(task, TaskAction::Skip)?;
        self.record(task, word)?;
        let mut unvisited = vec![task];
        while let Some(next) = unvisited.pop() {
            if self.run[next].stage.is_done() {
                continue;
            }
            self.end_subtree(next, &Stage::Skipped)?;
            // One that has started did so on an earlier attempt that landed, and has what it needs.
            let dependents = self.run.position(next).needed_by.iter().copied();
            unvisited.extend(
                dependents.filter(|&it| !keep_dependents && self.run[it].start_time.is_none()),
            );
        }
        self.open_gates_after(task)
    }
}
