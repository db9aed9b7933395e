//! The two gates: a task starts when what it needs has landed, and a roll-up goes on when its
//! subtasks have.

use super::{Decided, Decider, Remark};
use crate::TaskId;
use crate::event::EventKind;
use crate::run::{Phase, Stage};

impl Decider {
    /// Starts a pending task, if its parent has started and what it needs has landed.
    pub(super) fn try_start(&mut self, task: TaskId) -> Decided {
        let needs = self.run.position(task).needs.clone();
        let parent_is_open = self.run.parent_is_open(task);
        // From the end, where the unfinished one of a long list usually is.
        let needs = needs.iter().rev().copied();
        if self.run[task].stage != Stage::Pending || !parent_is_open || !self.all_done(needs) {
            return Ok(());
        }
        if self.run.has_repo() && self.run.base.is_none() {
            return self.enter(task, Phase::Prepare);
        }
        self.start(task)
    }

    /// Starts a task from its parent's head, which has the code of all that it needs.
    pub(super) fn start(&mut self, task: TaskId) -> Decided {
        if let Some(head) = self.run.parent_head(task) {
            self.emit(task, EventKind::TaskStarted(head.clone()))?;
        }
        let part = self.run.plan().part.as_ref().filter(|_| task == TaskId::ROOT);
        if let Some(commit) = part.map(|part| part.commit.clone()) {
            self.emit(task, EventKind::CommitAdopted(commit))?;
            return self.check(task);
        }
        match self.run[task].subtasks.is_empty() {
            true if self.run.is_check_only() => self.check(task),
            true => self.enter(task, Phase::Build),
            false => self.block(task),
        }
    }

    /// Has a task wait for its subtasks, and starts those that can.
    pub(super) fn block(&mut self, task: TaskId) -> Decided {
        if self.run[task].stage != Stage::Blocked {
            self.move_to(task, Stage::Blocked)?;
        }
        self.run[task]
            .subtasks
            .clone()
            .into_iter()
            .try_for_each(|subtask| self.try_start(subtask))?;
        // They may all have been skipped before it started.
        self.try_roll_up(task)
    }

    /// Completes a task that has landed, and opens the gates that waited for it.
    pub(super) fn complete(&mut self, task: TaskId) -> Decided {
        self.move_to(task, Stage::Completed)?;
        self.open_gates_after(task)
    }

    /// Opens the gates that waited for a task which is now done.
    pub(super) fn open_gates_after(&mut self, task: TaskId) -> Decided {
        let position = self.run.position(task);
        let parent = position.parent.filter(|&parent| self.run[parent].open_subtasks == 0);
        position.needed_by.clone().iter().try_for_each(|&dependent| self.try_start(dependent))?;
        parent.map_or(Ok(()), |parent| self.try_roll_up(parent))
    }

    /// Lets a blocked task go on, if the current attempt of every subtask is done.
    pub(super) fn try_roll_up(&mut self, task: TaskId) -> Decided {
        let subtasks = self.run[task].subtasks.clone();
        if self.run[task].stage != Stage::Blocked || !self.all_done(subtasks.into_iter().rev()) {
            return Ok(());
        }
        if self.is_owed_a_turn(task) { self.enter(task, Phase::Build) } else { self.check(task) }
    }

    /// Whether a roll-up's builder has work to do once its subtasks have landed. It has none if a
    /// person added them to what it had finished.
    fn is_owed_a_turn(&self, id: TaskId) -> bool {
        let task = &self.run[id];
        task.has_new_prompt
            || match &task.built {
                Some(built) => !built.subtasks.is_empty(),
                None => task.attempt == 1 && !self.run.position(id).spec.prompt.trim().is_empty(),
            }
    }

    /// Tries every gate. A consistent log leaves none open, so this repairs rather than drives.
    pub(super) fn revisit(&mut self) -> Decided {
        (1..self.run.next_task_id().0).map(TaskId).try_for_each(|task| {
            self.try_start(task)?;
            self.try_roll_up(task)
        })
    }

    /// A superseded task counts for nothing, even a completed one.
    fn all_done(&mut self, mut anchors: impl Iterator<Item = TaskId>) -> bool {
        anchors.all(|anchor| match self.run.current(anchor) {
            Ok(current) => current.stage.is_done(),
            Err(error) => {
                self.remarks.push(Remark::GateShut(error));
                false
            }
        })
    }
}
