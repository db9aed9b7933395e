//! A person adds subtasks to a task.
//!
//! | The task | Its new subtasks start |
//! |---|---|
//! | Has not started, or waits for subtasks | As if the plan had had them |
//! | Is being built | When that build is done, from what it leaves |
//! | Has a candidate | At once, from that candidate |
//! | Has landed | At once, in a new attempt on top of all that has landed |
//!
//! When they have landed, the task is checked and reviewed with them. It is not built again.

use super::{Decided, Decider};
use crate::event::{EventKind, Word};
use crate::plan::{MAX_TASKS, SubtaskLimits, TaskSpec};
use crate::run::{Stage, TaskAction};
use crate::{TaskId, text};

impl Decider {
    pub(super) fn add(&mut self, mut task: TaskId, word: Word, specs: Vec<TaskSpec>) -> Decided {
        self.allow(task, TaskAction::Add)?;
        let tasks_left = MAX_TASKS.saturating_sub(self.run.position_count());
        let limits = SubtaskLimits { tasks_left, ..self.run.subtask_limits(task) };
        self.run.plan().validate_added(&specs, &limits)?;

        let keys: Vec<_> = specs.iter().map(|spec| spec.key.as_str()).collect();
        self.record(task, Word { subject: text::head(&keys.join(", "), 1_000), ..word })?;
        let has_landed = self.run[task].stage == Stage::Completed;
        if has_landed {
            task = self.begin_attempt(task)?;
        }
        self.emit(task, EventKind::SubtasksCreated(specs.into()))?;
        self.reopen_above(task)?;
        let parent = &self.run[task];
        if has_landed || parent.has_candidate() || *parent.last_stage() == Stage::Blocked {
            return self.block(task);
        }
        self.reopen(task, false)?;
        self.try_start(task)
    }
}
