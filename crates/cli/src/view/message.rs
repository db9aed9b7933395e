//! The message of a squashed commit.

use std::collections::HashSet;

use retake_proto::v1::Task;

use super::landed::{self, summary};
use super::line::{Tone, block};
use super::model::RunView;
use super::warnings;
use super::words::{self, code, task_name};

/// How many entries one list has.
const MAX_LISTED: usize = 100;

/// Tells what the attempts in `exported` did, and what the commit lacks.
pub fn squash_message(view: &RunView, exported: &[&Task]) -> String {
    let latest = landed::latest(exported.iter().copied());
    // The root's admissions are in its summary, which is the message's own text.
    let undone = latest.iter().filter(|task| task.parent_id != 0 && !task.undone.is_empty());
    let findings = latest.iter().flat_map(|&task| {
        let findings = task.open_findings.iter();
        findings.map(move |it| about(task, &format!("{}{}", words::place(it), it.text)))
    });
    let waived = exported.iter().flat_map(|&task| {
        task.waived_checks.iter().map(move |command| about(task, &code(command)))
    });
    // Only the kind and the paths: the text may name places on an executor.
    let noticed = warnings::of(exported.iter().copied())
        .into_iter()
        .filter(|(_, it)| !it.paths.is_empty())
        .map(|(task, warning)| {
            about(
                task,
                &format!("{}: {}", words::warning(warning.kind()), warning.paths.join(", ")),
            )
        });
    let skipped = landed::skipped(view).map(|task| about(task, &landed::why_skipped(view, task)));
    let mut parts = rounds(view, exported);
    parts.extend([
        titled("Left undone", undone.map(|task| about(task, &task.undone))),
        titled("Open findings", findings),
        titled("Warnings", noticed),
        titled("Waived checks", waived),
        titled("Skipped", skipped),
        titled(
            "Not included",
            missing(view, &latest).into_iter().map(|task| about(task, &task.title)),
        ),
    ]);
    parts.retain(|part| !part.is_empty());
    // `git log` would pass an agent's escape sequences on to the terminal.
    block("", Tone::Plain, &parts.join("\n\n")).iter().map(|line| format!("{line}\n")).collect()
}

/// The summary of each round. A first round that has none is told by the run's title and the
/// summaries of its tasks.
fn rounds(view: &RunView, exported: &[&Task]) -> Vec<String> {
    let (roots, tasks): (Vec<&Task>, _) = exported.iter().partition(|task| task.parent_id == 0);
    let mut rounds: Vec<_> = roots.iter().map(|root| summary(view, root).to_owned()).collect();
    rounds.dedup();
    if rounds.first().is_none_or(String::is_empty) {
        let mut said: Vec<_> = tasks.iter().map(|it| (it.anchor_id, summary(view, it))).collect();
        said.dedup();
        let said = said.into_iter().filter(|(_, text)| !text.is_empty());
        let run = view.run();
        let title =
            if run.title.is_empty() { format!("Run {}", run.id) } else { run.title.clone() };
        rounds.splice(..0, [title, list(said.map(|(_, text)| text.to_owned()))]);
    } else {
        // A root with no turn after its subtasks says nothing of them: a person added those.
        let is_untold = |task: &&&Task| {
            view.task(task.parent_id).is_some_and(|it| it.parent_id == 0 && it.summary.is_empty())
        };
        let added = tasks.iter().filter(is_untold).map(|task| summary(view, task).to_owned());
        rounds.push(list(added.filter(|text| !text.is_empty())));
    }
    rounds
}

/// The tasks that are neither exported nor skipped. A roll-up is told by its subtasks, unless all
/// of those are there.
fn missing<'a>(view: &'a RunView, exported: &[&Task]) -> Vec<&'a Task> {
    let anchors: HashSet<_> = exported.iter().map(|task| task.anchor_id).collect();
    let subtasks = view.tasks().filter(|task| task.current && task.parent_id != 0 && !task.skipped);
    let mut missing: Vec<_> = subtasks.filter(|task| !anchors.contains(&task.anchor_id)).collect();
    let told: HashSet<_> = missing.iter().filter_map(|task| view.parent(task)).collect();
    missing.retain(|task| !told.contains(&task.anchor_id));
    missing
}

fn about(task: &Task, text: &str) -> String {
    format!("{}: {text}", task_name(&task.path))
}

fn titled(title: &str, entries: impl Iterator<Item = String>) -> String {
    match list(entries) {
        list if list.is_empty() => list,
        list => format!("{title}:\n{list}"),
    }
}

/// An entry's further lines are indented, so that they cannot pass for another entry or a title.
fn list(mut entries: impl Iterator<Item = String>) -> String {
    let entry = |text: String| format!("- {}", text.trim().replace('\n', "\n  "));
    let mut lines: Vec<_> = entries.by_ref().take(MAX_LISTED).map(entry).collect();
    if let rest @ 1.. = entries.count() {
        lines.push(format!("- and {rest} more"));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::TaskState;

    use super::*;
    use crate::view::fixtures::{run, task};

    #[test]
    fn a_long_list_counts_what_it_leaves_out() {
        let done = |id| Task { summary: "Done".into(), ..task(id, 1, "t", TaskState::Completed) };
        let root = task(1, 0, ".", TaskState::Completed);
        let view = RunView::new(run([root].into_iter().chain((2..=104).map(done))));
        let message = squash_message(&view, &view.tasks().collect::<Vec<_>>());
        assert!(message.starts_with("Run 3f9a1c07be\n\n- Done\n"), "{message}");
        assert!(message.ends_with("- Done\n- and 3 more\n"), "{message}");
    }
}
