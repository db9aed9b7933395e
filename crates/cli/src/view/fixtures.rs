//! Replies for the tests of rendering.

use retake_proto::v1::{Progress, Run, RunState, Task, TaskState};

use super::line::Line;

/// The first attempt at a position.
pub fn task(id: u32, parent_id: u32, path: &str, state: TaskState) -> Task {
    let (path, state) = (path.into(), state.into());
    Task { id, anchor_id: id, parent_id, current: true, path, attempt: 1, state, ..Task::default() }
}

/// A rejected task and its running successor.
pub fn fix_attempt(task: Task, id: u32) -> [Task; 2] {
    let (attempt, state) = (task.attempt + 1, TaskState::Running.into());
    let fix = Task { id, supersedes_id: task.id, attempt, state, rejection: None, ..task.clone() };
    [Task { current: false, state: TaskState::Rejected.into(), ..task }, fix]
}

/// A running run.
pub fn run(tasks: impl IntoIterator<Item = Task>) -> Run {
    let tasks: Vec<_> = tasks.into_iter().collect();
    let current = || tasks.iter().filter(|task| task.current);
    let completed = current().filter(|task| task.state() == TaskState::Completed);
    let progress = Progress {
        positions: current().count() as u32,
        completed_positions: completed.count() as u32,
        ..Progress::default()
    };
    let (id, state) = ("3f9a1c07be".into(), RunState::Running.into());
    Run { id, state, progress: Some(progress), tasks, ..Run::default() }
}

/// Lines as a pipe gets them.
pub fn text(lines: &[Line]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}
