//! Prompts for builders, and the messages of their commits.

use super::context;
use super::page::Page;
use crate::event::{Rejected, RejectionCause};
use crate::outcome::FailureKind;
use crate::run::{Phase, Run};
use crate::{TaskId, text};

/// The whole prompt of a build, which needs no earlier conversation.
pub fn build(run: &Run, task: TaskId) -> String {
    let mut page = Page::default();
    context::assignment(&mut page, run, task);
    if let Some(earlier) = run[task].supersedes.map(|id| &run[id]) {
        context::earlier_rounds(&mut page, run, earlier.supersedes);
        earlier.rejected.iter().for_each(|rejected| fix(&mut page, run, earlier.attempt, rejected));
    }
    progress(&mut page, run, task);

    page.heading("How to work");
    page.paragraph(include_str!("text/build.md"));
    if run.has_repo() {
        page.paragraph(include_str!("text/build_git.md"));
    }
    context::checks(&mut page, run, task, "These checks must pass. Run them before you finish.");
    if run.position(task).spec.split && run.attempts(task).all(|it| it.subtasks.is_empty()) {
        page.heading("Split it first");
        page.paragraph(include_str!("text/split.md"));
    }
    page.finish()
}

/// The prompt for a conversation that goes on: only what may be new to it.
pub fn resume(run: &Run, task: TaskId) -> String {
    let mut page = Page::default();
    context::subtasks(&mut page, run, task);
    context::words(&mut page, run, task);
    progress(&mut page, run, task);
    page.heading("Go on");
    page.paragraph(include_str!("text/resume.md"));
    page.finish()
}

fn fix(page: &mut Page, run: &Run, attempt: u32, Rejected { rejection, restart }: &Rejected) {
    page.heading("What to fix now");
    page.quote(&format!("Attempt {attempt} was sent back:"), &rejection.reason);
    for (number, finding) in (1..).zip(&rejection.findings) {
        page.finding(&format!("{number}."), finding);
    }
    page.paragraph(match rejection.cause {
        RejectionCause::Conflict => include_str!("text/fix_conflict.md"),
        RejectionCause::MergedCheck => include_str!("text/fix_merged.md"),
        _ => include_str!("text/fix.md"),
    });
    if run.has_repo() && restart.amend {
        page.paragraph(
            "Your commit replaces that attempt's, so your summary must cover the whole task.",
        );
    }
}

/// Tells an agent that it is not the first to work in its directory.
fn progress(page: &mut Page, run: &Run, id: TaskId) {
    let task = &run[id];
    let ended = task.jobs.iter().map(|&job| &run[job]).filter(|job| job.end.is_some());
    let mut started =
        ended.filter(|job| job.failure().is_none_or(|f| f.kind != FailureKind::NeverStarted));
    let Some(last) = started.rfind(|job| job.step.phase() == Phase::Build) else {
        return;
    };
    page.heading("Where things stand");
    page.paragraph("Work on this attempt has begun, and is in your directory. Look at it, and go on from there.");
    if let Some(failure) = last.failure() {
        page.quote("The last turn was cut short:", &text::head(&failure.message, 1_000));
    } else if !task.summary.is_empty() {
        page.quote("The last turn's summary:", &task.summary);
    }
}

/// The message of a candidate whose agent reports no summary.
pub fn commit_message(run: &Run, task: TaskId) -> String {
    let position = run.position(task);
    match position.spec.headline() {
        headline if headline.is_empty() => format!("Finish run {}", run.id()),
        headline => headline,
    }
}

/// The message of the commit that merges a task into its parent's head.
pub fn merge_message(run: &Run, task: TaskId) -> String {
    format!("Merge {}: {}", run.position(task).path, commit_message(run, task))
}
