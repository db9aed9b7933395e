//! What Retake has noticed about the changes of a run.

use std::cmp::Reverse;
use std::collections::HashSet;

use retake_proto::v1::{Task, Warning};

use super::landed::landed;
use super::line::{Line, Tone};
use super::model::RunView;
use super::section::{Detail, excerpt, first_few, name, titled};
use super::words::count;

/// The warnings about what has landed or still may, each with the first task that it is about.
pub fn standing(view: &RunView) -> Vec<(&Task, &Warning)> {
    let open = view.tasks().filter(|task| task.current && !task.skipped);
    of(landed(view).into_iter().map(|it| it.task).chain(open))
}

/// The warnings of these tasks, deepest first, since a roll-up's builder repeats those below it.
pub fn of<'a>(tasks: impl Iterator<Item = &'a Task>) -> Vec<(&'a Task, &'a Warning)> {
    let mut tasks: Vec<_> = tasks.filter(|task| !task.warnings.is_empty()).collect();
    tasks.sort_by_key(|task| {
        (task.parent_id == 0, Reverse(task.path.matches('/').count()), task.anchor_id, task.id)
    });
    let mut seen = HashSet::new();
    let all = tasks.into_iter().flat_map(|task| task.warnings.iter().map(move |it| (task, it)));
    all.filter(|(_, it)| seen.insert((&it.text, &it.paths))).collect()
}

/// The report's section.
pub fn section(view: &RunView, detail: Detail) -> Vec<Line> {
    let entry = |(task, warning)| [vec![name(task)], lines(warning, detail)].concat();
    titled("Warnings", first_few("  ", standing(view).into_iter(), "more warning", detail, entry))
}

/// One warning, below its task's name.
pub fn lines(warning: &Warning, detail: Detail) -> Vec<Line> {
    let path =
        |path: &String| vec![Line::of(Tone::Attention, format!("      {}", path.escape_debug()))];
    let mut lines = excerpt("    ", &warning.text, detail);
    lines.extend(first_few("      ", warning.paths.iter(), "more path", detail, path));
    if warning.more_paths > 0 {
        lines.push(Line::of(
            Tone::Faint,
            format!("      and {}", count(warning.more_paths, "other")),
        ));
    }
    lines
}
