//! The parts of a report that a tree of ticks does not tell: checks that cannot be relied on, and
//! work that is missing.

use std::collections::BTreeMap;

use retake_proto::v1::{FailedCheck, Task, TaskState};

use super::landed::{self, landed};
use super::line::{Line, Tone, block};
use super::model::RunView;
use super::section::{Detail, excerpt, findings, first_few, name, section, titled};
use super::words::{self, code};

/// The checks that fail on the base too, each with the unfinished tasks that have met it.
pub struct BaseFailures<'a>(BTreeMap<&'a str, Vec<&'a Task>>);

impl<'a> BaseFailures<'a> {
    pub fn of(view: &'a RunView) -> Self {
        let is_open = |it: &&Task| it.current && !it.skipped && it.state() != TaskState::Completed;
        let tasks = landed::latest(view.tasks().filter(is_open)).into_iter();
        Self(by_check(tasks.filter_map(|task| Some((&*task.base_failure.as_ref()?.command, task)))))
    }

    /// The check that a task failed, if it is one of these.
    pub fn met_by<'t>(&self, task: &'t Task) -> Option<&'t FailedCheck> {
        task.base_failure.as_ref().filter(|failed| self.0.contains_key(&*failed.command))
    }

    /// Each check once, with its output on the base and what to do about it.
    pub fn section(&self, detail: Detail) -> Vec<Line> {
        let entries = first_few("  ", self.0.iter(), "more check", detail, |(command, tasks)| {
            let failed = tasks[0].base_failure.as_ref();
            let base = failed.and_then(|it| it.on_base.clone()).unwrap_or_default();
            let (commit, paths) = (words::short(&base.commit), words::paths(tasks, detail.items));
            let title = check(command).plain(format!(" fails on {commit}, and holds up {paths}:"));
            let advice = block("  ", Tone::Attention, &tasks[0].base_advice);
            [vec![title], excerpt("    ", &base.output, detail), advice.into()].concat()
        });
        titled("Fails on the base too", entries)
    }
}

/// The sections on flaky and waived checks, skipped tasks, work left undone and open findings.
pub fn caveats(view: &RunView, detail: Detail) -> [Vec<Line>; 5] {
    let attempts = || landed(view).into_iter().map(|it| it.task);
    let latest = landed::latest(attempts());
    let undone = latest.iter().copied().filter(|task| !task.undone.is_empty());
    let faulted = latest.iter().copied().filter(|task| !task.open_findings.is_empty());
    let flaky = view.tasks().flat_map(|it| it.flaky_checks.iter().map(move |cmd| (&**cmd, it)));
    let waived = attempts().flat_map(|it| it.waived_checks.iter().map(move |cmd| (&**cmd, it)));
    [
        checks("Flaky checks", flaky, "failed and then passed, for", detail),
        checks("Waived checks", waived, "was overridden for", detail),
        section("Skipped", landed::skipped(view), detail, |task| {
            [vec![name(task)], excerpt("    ", &landed::why_skipped(view, task), detail)].concat()
        }),
        section("Left undone", undone, detail, |task| {
            [vec![name(task)], excerpt("    ", &task.undone, detail)].concat()
        }),
        section("Open findings", faulted, detail, |task| {
            [vec![name(task)], findings(&task.open_findings, detail)].concat()
        }),
    ]
}

fn checks<'a>(
    title: &str,
    cases: impl Iterator<Item = (&'a str, &'a Task)>,
    what: &str,
    detail: Detail,
) -> Vec<Line> {
    let describe = |(command, tasks): (&str, Vec<&Task>)| {
        let paths = words::paths(&landed::latest(tasks), detail.items);
        vec![check(command).plain(format!(" {what} {paths}"))]
    };
    titled(title, first_few("  ", by_check(cases).into_iter(), "more check", detail, describe))
}

fn by_check<'a>(
    cases: impl Iterator<Item = (&'a str, &'a Task)>,
) -> BTreeMap<&'a str, Vec<&'a Task>> {
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    cases.for_each(|(command, task)| tasks.entry(command).or_default().push(task));
    tasks
}

fn check(command: &str) -> Line {
    Line::of(Tone::Strong, format!("  {}", code(command)))
}
