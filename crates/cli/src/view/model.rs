//! A run as a client knows it, kept up to date from the API's replies.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use retake_core::TaskId;
use retake_proto::v1::{Phase, Run, RunState, Task, TaskState};

/// A run and its tasks. An update costs what it changes, whatever the size of the tree.
#[derive(Debug, Default)]
pub struct RunView {
    /// Without its tasks.
    run: Run,
    tasks: BTreeMap<u32, Task>,
    /// Each position's current attempt, by anchor.
    current: HashMap<u32, u32>,
    /// The anchors, those that a person most wants to see first.
    by_interest: BTreeSet<(u8, u32)>,
}

impl RunView {
    /// The view of a run that has all its tasks.
    pub fn new(run: Run) -> Self {
        let mut view = Self::default();
        view.update(run);
        view
    }

    /// Takes in a run with some of its tasks, unless the view is newer.
    pub fn update(&mut self, mut run: Run) {
        if run.version >= self.run.version {
            std::mem::take(&mut run.tasks).into_iter().for_each(|task| self.insert(task));
            self.run = run;
        }
    }

    fn insert(&mut self, task: Task) {
        let anchor = task.anchor_id;
        let displaced = self.at(anchor).filter(|old| task.current || old.id == task.id);
        if let Some(old) = displaced.map(interest) {
            self.by_interest.remove(&(old, anchor));
            self.current.remove(&anchor);
        }
        if task.current {
            self.by_interest.insert((interest(&task), anchor));
            self.current.insert(anchor, task.id);
        }
        self.tasks.insert(task.id, task);
    }

    /// The run, without its tasks.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The run, with its tasks.
    pub fn into_run(self) -> Run {
        Run { tasks: self.tasks.into_values().collect(), ..self.run }
    }

    /// Every attempt at every position, oldest first.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.tasks.values()
    }

    /// One attempt.
    pub fn task(&self, id: u32) -> Option<&Task> {
        self.tasks.get(&id)
    }

    /// The current attempt at a position.
    pub fn at(&self, anchor: u32) -> Option<&Task> {
        self.task(*self.current.get(&anchor)?)
    }

    /// The anchor of the position above a task's.
    pub fn parent(&self, task: &Task) -> Option<u32> {
        self.task(task.parent_id).map(|parent| parent.anchor_id)
    }

    /// The current attempts above a task, nearest first.
    pub fn above(&self, task: &Task) -> impl Iterator<Item = &Task> + use<'_> {
        let parent = |task: &Task| self.at(self.parent(task)?);
        std::iter::successors(parent(task), move |task| parent(task))
    }

    /// Whether the run is still here because its refs could not be removed.
    pub fn has_failed_deletion(&self) -> bool {
        let last_job = self.at(TaskId::ROOT.0).and_then(|root| root.jobs.last());
        last_job.is_some_and(|job| job.phase() == Phase::Cleanup)
    }

    /// How many positions there are.
    pub fn positions(&self) -> usize {
        self.current.len()
    }

    /// The current attempts, those that a person most wants to see first.
    pub fn by_interest(&self) -> impl Iterator<Item = &Task> {
        self.by_interest.iter().filter_map(|&(_, anchor)| self.at(anchor))
    }

    /// The tasks that wait for a person.
    pub fn waiting(&self) -> impl Iterator<Item = &Task> {
        self.by_interest().take_while(|task| task.state() == TaskState::Waiting)
    }
}

/// Whether only a person can make anything more happen to a run.
pub fn has_ended(run: &Run) -> bool {
    !matches!(run.state(), RunState::Running | RunState::Waiting)
}

/// When it ended, if it has. An older server tells only when it last changed.
pub fn end_time(run: &Run) -> Option<retake_proto::Timestamp> {
    run.end_time.or(run.update_time).filter(|_| has_ended(run))
}

/// Whether a task has failed or was cancelled, so that `retry` would reopen it.
pub fn has_stopped(task: &Task) -> bool {
    matches!(task.state(), TaskState::Failed | TaskState::Cancelled) && !task.skipped
}

fn interest(task: &Task) -> u8 {
    match task.state() {
        TaskState::Waiting => 0,
        TaskState::Running => 1,
        TaskState::Failed => 2,
        TaskState::Ready => 3,
        TaskState::Blocked => 4,
        TaskState::Pending | TaskState::Unspecified => 5,
        TaskState::Completed | TaskState::Rejected | TaskState::Cancelled => 6,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::fixtures::{fix_attempt, run, task};

    #[test]
    fn a_fix_attempt_takes_its_position() {
        let first = task(2, 1, "a", TaskState::Waiting);
        let mut view = RunView::new(run([task(1, 0, ".", TaskState::Blocked), first.clone()]));
        view.update(run(fix_attempt(first, 3)));
        assert_eq!(view.by_interest().map(|task| task.id).collect::<Vec<_>>(), [3, 1]);
        assert_eq!(view.waiting().count(), 0);
    }

    #[test]
    fn an_older_reply_changes_nothing() {
        let mut view =
            RunView::new(Run { version: 9, ..run([task(1, 0, ".", TaskState::Failed)]) });
        view.update(Run { version: 8, ..run([task(1, 0, ".", TaskState::Running)]) });
        assert_eq!(view.at(1).unwrap().state(), TaskState::Failed);
    }
}
