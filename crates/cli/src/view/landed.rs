//! Which of a run's work has landed and how far up, and which was skipped.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use retake_proto::v1::{Phase, Task, TaskState};

use super::model::RunView;

/// An attempt that has landed, and that no skip has dropped since.
#[derive(Clone, Copy, Debug)]
pub struct Landed<'a> {
    pub task: &'a Task,
    /// The anchor of the nearest roll-up above it that has not landed with it. `None` if even the
    /// root has.
    pub held_in: Option<u32>,
}

/// All such attempts, in the order of their positions.
pub fn landed(view: &RunView) -> Vec<Landed<'_>> {
    // The root lands first, and completes only when its branch is published.
    let has_landed =
        |task: &&Task| task.state() == TaskState::Completed || task.phase() == Phase::Publish;
    let tasks = view.tasks().filter(has_landed).filter(|task| !task.skipped);
    let tasks: BTreeMap<_, _> = tasks.map(|task| ((task.anchor_id, task.id), task)).collect();
    let held_in = |task| {
        // A fix attempt keeps the work that landed in the attempts before it.
        let mut above = successors(view.task(task), |task| view.task(task.parent_id));
        let later = |task: &Task| (task.anchor_id, task.id)..=(task.anchor_id, u32::MAX);
        above.find(|task| tasks.range(later(task)).next().is_none()).map(|task| task.anchor_id)
    };
    tasks.values().map(|&task| Landed { task, held_in: held_in(task.parent_id) }).collect()
}

/// The last of `attempts` at each position, in the order of the positions.
pub fn latest<'a>(attempts: impl IntoIterator<Item = &'a Task>) -> Vec<&'a Task> {
    let by_anchor: BTreeMap<_, _> = attempts.into_iter().map(|it| (it.anchor_id, it)).collect();
    by_anchor.into_values().collect()
}

/// The current attempts of the roll-ups below the root that hold landed work, parents first.
pub fn nested_roll_ups<'a>(view: &'a RunView, landed: &[Landed]) -> Vec<&'a Task> {
    let anchors: BTreeSet<_> = landed.iter().filter_map(|it| it.held_in).collect();
    let roll_ups = anchors.into_iter().filter_map(|anchor| view.at(anchor));
    roll_ups.filter(|task| task.parent_id != 0 && !task.landed_commit.is_empty()).collect()
}

/// What a task's builder says that it did. An attempt that said nothing, or that only mended a
/// merge, stands by what the one before said.
pub fn summary<'a>(view: &'a RunView, task: &'a Task) -> &'a str {
    let attempts = successors(Some(task), |task| view.task(task.supersedes_id));
    let mut said = attempts.filter(|task| !task.resolution).map(|task| task.summary.trim());
    said.find(|text| !text.is_empty()).unwrap_or_default()
}

/// The skipped tasks, without their subtasks.
pub fn skipped(view: &RunView) -> impl Iterator<Item = &Task> {
    let is_below_one = |task: &Task| view.above(task).next().is_some_and(|parent| parent.skipped);
    view.tasks().filter(move |task| task.current && task.skipped && !is_below_one(task))
}

/// Who skipped one of those, and why.
pub fn why_skipped(view: &RunView, task: &Task) -> String {
    let mut earlier = successors(view.task(task.supersedes_id), |it| view.task(it.supersedes_id));
    let stays = earlier.find(|it| it.state() == TaskState::Completed);
    let stays = stays.map(|it| format!(" (what attempt {} landed stays)", it.attempt));
    let stays = stays.unwrap_or_default();
    match task.words.iter().rfind(|word| word.skip) {
        Some(word) if word.text.trim().is_empty() => format!("skipped by {}{stays}", word.person),
        Some(word) => format!("skipped by {}{stays}: {}", word.person, word.text.trim()),
        None => format!("skipped with a task that it needs{stays}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::fixtures::{fix_attempt, run, task};

    #[test]
    fn work_is_held_in_the_nearest_roll_up_that_has_not_landed_with_it() {
        let [rejected, mut fix] = fix_attempt(task(2, 1, "a", TaskState::Blocked), 7);
        fix.set_state(TaskState::Completed);
        let view = RunView::new(run([
            task(1, 0, ".", TaskState::Blocked),
            rejected,
            task(3, 2, "a/x", TaskState::Completed),
            task(4, 1, "b", TaskState::Blocked),
            task(5, 4, "b/y", TaskState::Completed),
            Task { skipped: true, ..task(6, 4, "b/z", TaskState::Completed) },
            fix,
        ]));
        let held: Vec<_> = landed(&view).iter().map(|it| (it.task.id, it.held_in)).collect();
        assert_eq!(held, [(7, Some(1)), (3, Some(1)), (5, Some(4))]);
    }
}
