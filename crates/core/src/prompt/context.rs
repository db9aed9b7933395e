//! The parts that builders and reviewers both get.

use std::collections::VecDeque;
use std::sync::Arc;

use super::page::Page;
use crate::event::{RejectionCause, Word, WordKind};
use crate::outcome::Finding;
use crate::run::{Run, Stage, Task};
use crate::warning::Warning;
use crate::{TaskId, text};

/// Background is cut to these sizes. The task's own prompt and its latest findings never are.
const MAX_GOAL: usize = 16 * 1024;
const MAX_SUMMARY: usize = 2_000;
const MAX_SUMMARIES: usize = 100;
const MAX_ROUNDS: usize = 10;
const MAX_OLD_FINDINGS: usize = 30;
const MAX_OLD_FINDING: usize = 1_500;

/// The goals above the task, the work that it builds on, the task itself, and what people said.
pub(super) fn assignment(page: &mut Page, run: &Run, task: TaskId) {
    goals(page, run, task);
    let position = run.position(task);
    summaries(page, run, "Finished work that this task builds on", position.needs.iter().copied());
    subtasks(page, run, task);

    page.heading("The task");
    page.paragraph(&position.spec.title);
    page.paragraph(&position.spec.prompt);
    if position.spec.prompt.trim().is_empty() {
        page.paragraph("The subtasks above must work together as one finished whole.");
    }
    let workdir = run.settings(task).directory();
    if !workdir.is_empty() {
        page.quote("You, and the checks, start in this directory of the repository:", &workdir);
    }
    words(page, run, task);
}

fn goals(page: &mut Page, run: &Run, task: TaskId) {
    let mut above: Vec<_> = run.lineage(task).skip(1).map(|position| &position.spec).collect();
    above.retain(|spec| !spec.title.is_empty() || !spec.prompt.is_empty());
    if above.is_empty() {
        return;
    }
    page.heading("Background");
    page.paragraph(
        "The task is one part of these goals, the widest first. Others do the other parts.",
    );
    for spec in above.into_iter().rev() {
        let goal = format!("{}\n{}", spec.title, text::head(&spec.prompt, MAX_GOAL));
        page.quote("-", goal.trim());
    }
}

/// The subtasks of every attempt at the position: a roll-up's fix attempt keeps them in view.
pub(super) fn subtasks(page: &mut Page, run: &Run, task: TaskId) {
    let anchors = run.attempts(task).flat_map(|attempt| &attempt.subtasks);
    summaries(page, run, "Subtasks that are finished", anchors.copied());
    skipped(page, run, task);
}

/// The current attempts below a task, nearest first, but for those below one that was skipped.
fn descendants(run: &Run, task: TaskId) -> impl Iterator<Item = &Task> {
    let below = |id| run.attempts(id).flat_map(|attempt| attempt.subtasks.iter().copied());
    let mut unvisited: VecDeque<_> = below(task).collect();
    std::iter::from_fn(move || {
        let next = run.current(unvisited.pop_front()?).ok()?;
        if next.stage != Stage::Skipped {
            unvisited.extend(below(next.id));
        }
        Some(next)
    })
}

/// What a person has dropped, below the task or among those that it needs.
fn skipped(page: &mut Page, run: &Run, task: TaskId) {
    if run.skipped_count() == 0 {
        return;
    }
    let needed = run.position(task).needs.iter().filter_map(|&anchor| run.current(anchor).ok());
    let all = needed.chain(descendants(run, task)).filter(|it| it.stage == Stage::Skipped);
    for (index, task) in all.take(MAX_SUMMARIES).enumerate() {
        if index == 0 {
            page.heading("Tasks that were skipped");
            page.paragraph(include_str!("text/skipped.md"));
        }
        let position = run.position(task.id);
        let why = match task.words.last().filter(|word| word.kind == WordKind::Skip) {
            Some(word) => format!("{} skipped it. {}", word.person, word.text),
            None => "It needs a task that was skipped.".to_owned(),
        };
        page.quote(&format!("- `{}` ({}):", position.path, position.spec.headline()), &why);
    }
}

/// What people told the tasks below a roll-up, which explains why their work is as it is.
pub(super) fn words_to_subtasks(page: &mut Page, run: &Run, task: TaskId) {
    let is_guidance = |word: &&Arc<Word>| word.kind != WordKind::Skip && !word.text.is_empty();
    let told = descendants(run, task).filter(|it| it.stage != Stage::Skipped).flat_map(|current| {
        let attempts: Vec<_> = run.attempts(current.id).collect();
        let words = attempts.into_iter().rev().flat_map(|attempt| &attempt.words);
        words.filter(is_guidance).map(|word| (&run.position(current.id).path, word))
    });
    for (index, (path, word)) in told.take(MAX_SUMMARIES).enumerate() {
        if index == 0 {
            page.heading("What people told the subtasks");
            page.paragraph("Where this differs from the task, this counts.");
        }
        if word.kind == WordKind::Answer {
            page.quote(&format!("`{path}` asked:"), &text::head(&word.subject, MAX_SUMMARY));
        }
        page.quote(
            &format!("{} told `{path}`:", word.person),
            &text::head(&word.text, MAX_SUMMARY),
        );
    }
}

/// The siblings whose work an attempt's merge holds, beside that of `before`.
pub(super) fn landed_meanwhile(page: &mut Page, run: &Run, before: TaskId, task: TaskId) {
    let (from, to) = (run[before].draft.base.as_ref(), run[task].draft.base.as_ref());
    summaries(page, run, "What landed meanwhile, latest first", run.landed_between(task, from, to));
}

fn summaries(page: &mut Page, run: &Run, title: &str, tasks: impl Iterator<Item = TaskId>) {
    let is_finished = |&id: &TaskId| run.current(id).is_ok_and(|it| it.stage != Stage::Skipped);
    let mut anchors = tasks.filter(is_finished).map(|id| run[id].anchor);
    for (index, anchor) in anchors.by_ref().take(MAX_SUMMARIES).enumerate() {
        if index == 0 {
            page.heading(title);
        }
        let position = run.position(anchor);
        let label = format!("- `{}` ({}):", position.path, position.spec.headline());
        page.quote(&label, &text::head(&account(run, anchor), MAX_SUMMARY));
    }
    if let more @ 1.. = anchors.count() {
        page.paragraph(&format!("There are {more} more."));
    }
}

/// A position's summary. A roll-up that has none is told by the first lines of those below it.
fn account(run: &Run, anchor: TaskId) -> String {
    let (mut lines, mut unvisited) = (Vec::new(), VecDeque::from([anchor]));
    for _ in 0..MAX_SUMMARIES {
        let Some(Ok(task)) = unvisited.pop_front().map(|id| run.current(id)) else { break };
        match run.summary(task.id) {
            _ if task.stage == Stage::Skipped => {}
            "" => {
                let below = run.attempts(task.id).flat_map(|attempt| &attempt.subtasks);
                unvisited.extend(below.take(MAX_SUMMARIES));
            }
            summary if task.anchor == anchor => return summary.into(),
            summary => {
                let path = &run.position(task.id).path;
                lines.push(format!("{path}: {}", text::first_line(summary, 200)));
            }
        }
    }
    lines.join("\n")
}

/// What people said to any attempt at the position, and their guidance for those above it.
pub(super) fn words(page: &mut Page, run: &Run, task: TaskId) {
    let mut said = Vec::new();
    for position in run.lineage(task) {
        let own = position.anchor == run[task].anchor;
        for attempt in run.current(position.anchor).into_iter().flat_map(|t| run.attempts(t.id)) {
            let findings = attempt.rejected.iter().flat_map(|it| &it.rejection.findings);
            let reaches = |word: &Word| match word.kind {
                WordKind::Tell | WordKind::Retry => true,
                WordKind::Answer => own,
                // Of a candidate, it is a finding. Only that of a list of subtasks is not.
                WordKind::Reject => own && findings.clone().all(|it| it.text != word.text),
                _ => false,
            };
            said.extend(attempt.words.iter().rev().filter(|w| reaches(w) && !w.text.is_empty()));
        }
    }
    if !said.is_empty() {
        page.heading("From the people who run this task");
        page.paragraph("Where this differs from the task, this counts.");
    }
    for word in said.into_iter().rev() {
        let verb = match word.kind {
            WordKind::Answer => {
                page.quote("The builder asked:", &word.subject);
                "answered"
            }
            WordKind::Reject => "turned down the proposed subtasks",
            _ => "said",
        };
        page.quote(&format!("{} {verb}:", word.person), &word.text);
    }
}

/// The rejections of `latest` and of the attempts before it, oldest first.
pub(super) fn earlier_rounds(page: &mut Page, run: &Run, latest: Option<TaskId>) {
    let attempts = latest.into_iter().flat_map(|latest| run.attempts(latest));
    let rounds: Vec<&Task> = attempts.filter(|it| it.rejected.is_some()).take(MAX_ROUNDS).collect();
    if !rounds.is_empty() {
        page.heading("Earlier rounds");
    }
    for attempt in rounds.into_iter().rev() {
        let Some(rejected) = &attempt.rejected else { continue };
        let rejection = &rejected.rejection;
        page.quote(
            &format!("## Attempt {}:", attempt.attempt),
            &text::head(&rejection.reason, MAX_SUMMARY),
        );
        for finding in rejection.findings.iter().take(MAX_OLD_FINDINGS) {
            // The end of a check's output says the most, and the start of anything else.
            let is_output =
                matches!(rejection.cause, RejectionCause::Check | RejectionCause::MergedCheck);
            let cut = if is_output { text::tail } else { text::head };
            page.finding(
                "-",
                &Finding { text: cut(&finding.text, MAX_OLD_FINDING), ..finding.clone() },
            );
        }
        dismissed(page, run, attempt);
    }
}

fn dismissed(page: &mut Page, run: &Run, attempt: &Task) {
    let Some(arbitration) = &attempt.arbitration else { return };
    let ruled = run.numbered_findings(attempt.id).filter_map(|(number, finding)| {
        Some((finding, arbitration.ruling_on(number).filter(|ruling| !ruling.upheld)?))
    });
    for (finding, ruling) in ruled.take(MAX_OLD_FINDINGS) {
        let text = text::head(&finding.text, MAX_OLD_FINDING);
        page.finding("- Dismissed:", &Finding { text, ..finding });
        page.quote("  The arbiter's reason:", &ruling.reason);
    }
}

/// Warnings under a title, if there are any.
pub(super) fn warnings(page: &mut Page, title: &str, advice: &str, warnings: &[(&str, Warning)]) {
    if !warnings.is_empty() {
        page.heading(title);
        page.paragraph(advice);
    }
    for (path, warning) in warnings {
        let label = if path.is_empty() { "-".to_owned() } else { format!("- In `{path}`:") };
        page.quote(&label, &warning.to_string());
    }
}

/// The warnings about a task's candidate, and then about the subtasks that are in it.
pub(super) fn warnings_below(run: &Run, task: TaskId) -> Vec<(&str, Warning)> {
    let below = descendants(run, task).filter(|it| it.stage != Stage::Skipped);
    let landed = below.flat_map(|it| run.attempts(it.id)).filter(|it| it.stage == Stage::Completed);
    let theirs = landed.flat_map(|it| {
        run.warnings(it.id).into_iter().map(|warning| (&*run.position(it.id).path, warning))
    });
    let own = run.warnings(task).into_iter().map(|warning| ("", warning));
    own.chain(theirs).take(MAX_SUMMARIES).collect()
}

/// The plan's checks, after a sentence about them.
pub(super) fn checks(page: &mut Page, run: &Run, task: TaskId, introduction: &str) {
    if run.checks_of(task).next().is_some() {
        page.paragraph(introduction);
        run.checks_of(task).for_each(|check| page.quote("- $", &check.command));
    }
}
