//! Changing the terms of a position, and of those below it.

use std::sync::Arc;

use super::Run;
use crate::TaskId;
use crate::plan::{Overrides, TaskSpec};

impl Run {
    /// The anchors of the subtasks of every attempt at a position.
    pub(crate) fn subtasks_of_position(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let attempts = self.current(task).into_iter().flat_map(|it| self.attempts(it.id));
        attempts.flat_map(|attempt| attempt.subtasks.iter().copied())
    }

    pub(super) fn amend(&mut self, id: TaskId, changes: &TaskSpec) {
        let before = self.clone();
        let spec = Arc::make_mut(&mut self.position_mut(id).spec);
        spec.overrides = changes.overrides.clone().or(std::mem::take(&mut spec.overrides));
        if !changes.prompt.is_empty() {
            spec.prompt.clone_from(&changes.prompt);
            let task = self.task_mut(id);
            (task.has_new_prompt, task.turn) = (true, task.turn + 1);
        }
        self.pass_down(id, &changes.overrides);
        self.note_cold_checks(id, &before);
    }

    /// A subtask's own check may no longer be run above it, and must then pass cold on its own work.
    fn note_cold_checks(&mut self, task: TaskId, before: &Self) {
        for below in self.subtasks_of_position(task).collect::<Vec<_>>() {
            let Ok(id) = self.current(below).map(|current| current.id) else { continue };
            if self.needs_cold_check(id) && !before.needs_cold_check(id) {
                self.task_mut(id).has_new_gates = true;
            }
            self.note_cold_checks(id, before);
        }
    }

    fn pass_down(&mut self, task: TaskId, changes: &Overrides) {
        if *changes == Overrides::default() {
            return;
        }
        self.change_settings(task, changes);
        for below in self.subtasks_of_position(task).collect::<Vec<_>>() {
            self.pass_down(below, &changes.clone().except(&self.position(below).spec.overrides));
        }
    }

    /// Forgets what was found out under the settings that change.
    fn change_settings(&mut self, task: TaskId, changes: &Overrides) {
        let position = self.position_mut(task);
        let new = Arc::new(position.settings.with(changes));
        let old = std::mem::replace(&mut position.settings, new.clone());
        let (same_checks, same_reviews) = (new.checks_as(&old), new.reviews_as(&old));
        if !(same_checks && same_reviews) {
            position.setbacks.clear();
        }
        if changes.agent.is_some() {
            position.rejections = 0;
        }
        let current = self.current(task).ok().filter(|it| !it.stage.is_done());
        let Some((id, anchor)) = current.map(|it| (it.id, it.anchor)) else { return };
        let task = self.task_mut(id);
        task.has_new_gates |= !(same_checks && same_reviews);
        if new.agent != old.agent {
            task.session = None;
        }
        if !same_reviews {
            task.forget_verdicts();
        }
        if !same_checks {
            (task.failed_check, task.mender, task.is_catching_up) = (None, None, false);
            self.menders.remove(&anchor);
            self.held_by_base.remove(&id);
        }
        self.requeue(id);
    }
}
