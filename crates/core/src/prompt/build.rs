//! Prompts for builders, and the messages of their commits.

use super::context;
use super::page::Page;
use crate::event::{Rejected, RejectionCause};
use crate::outcome::FailureKind;
use crate::run::{Phase, Run, Task};
use crate::{TaskId, text};

/// The whole prompt of a build, which needs no earlier conversation.
pub fn build(run: &Run, task: TaskId) -> String {
    let mut page = Page::default();
    context::assignment(&mut page, run, task);
    if let Some(earlier) = run[task].supersedes.map(|id| &run[id]) {
        context::earlier_rounds(&mut page, run, earlier.supersedes);
        earlier
            .rejected
            .iter()
            .for_each(|rejected| fix(&mut page, run, &run[task], earlier, rejected));
    }
    progress(&mut page, run, task);

    page.heading("How to work");
    page.paragraph(include_str!("text/build.md"));
    if run.has_repo() {
        page.paragraph(include_str!("text/build_git.md"));
    }
    rules(&mut page, run, task);
    if run.position(task).spec.split && run.attempts(task).all(|it| it.subtasks.is_empty()) {
        page.heading("Split it first");
        page.paragraph(include_str!("text/split.md"));
    }
    page.finish()
}

/// The prompt for a conversation that goes on: only what may be new to it.
pub fn resume(run: &Run, task: TaskId) -> String {
    let mut page = Page::default();
    if run[task].has_new_prompt {
        page.heading("The task has been rewritten, and is now");
        page.paragraph(&run.position(task).spec.prompt);
    }
    context::subtasks(&mut page, run, task);
    context::words(&mut page, run, task);
    progress(&mut page, run, task);
    page.heading("Go on");
    page.paragraph(include_str!("text/resume.md"));
    page.finish()
}

/// What the plan demands of the result.
fn rules(page: &mut Page, run: &Run, task: TaskId) {
    let settings = run.settings(task);
    if !settings.protect.is_empty() {
        let label = "You may not add, change or delete a path that these lines of a .gitignore would match:";
        page.quote(label, &settings.protect.join("\n"));
    }
    let allowed = &run.position(task).allowed_paths;
    if !allowed.is_empty() {
        page.quote("A person has allowed changes to these:", &allowed.join("\n"));
    }
    if !settings.format.is_empty() {
        page.paragraph("These commands run when you have finished, and their changes join yours.");
        settings.format.iter().for_each(|command| page.quote("- $", command));
    }
    context::checks(page, run, task, "These checks must pass. Run them before you finish.");
    if run.checks_of(task).next().is_some() {
        page.paragraph(include_str!("text/build_checks.md"));
    }
}

fn fix(page: &mut Page, run: &Run, task: &Task, earlier: &Task, rejected: &Rejected) {
    let Rejected { rejection, restart } = rejected;
    if rejection.cause.is_conflict() {
        context::landed_meanwhile(page, run, earlier.id, task.id);
    }
    page.heading("What to fix now");
    if !run.summary(earlier.id).is_empty() {
        page.quote("The summary of the work so far:", run.summary(earlier.id));
    }
    if let Some(base) = restart.base.as_ref().filter(|&base| Some(base) != restart.commit.as_ref())
    {
        page.paragraph(&format!(
            "Its base is the commit {base}: `git diff {base}` shows the whole change."
        ));
    }
    page.quote(&format!("Attempt {} was sent back:", earlier.attempt), &rejection.reason);
    for (number, finding) in (1..).zip(&rejection.findings) {
        page.finding(&format!("{number}."), finding);
    }
    page.paragraph(match rejection.cause {
        RejectionCause::Conflict => include_str!("text/fix_conflict.md"),
        RejectionCause::MergedCheck => include_str!("text/fix_merged.md"),
        _ => include_str!("text/fix.md"),
    });
    if let Some(base) = run.base_failure(earlier.id).and_then(|failed| failed.on_base.as_ref()) {
        page.quote(
            "Without this task's change, the check ends so:",
            &text::tail(&base.output, 2_000),
        );
        page.paragraph(include_str!("text/fix_base.md"));
    }
    if task.resolution.is_some() {
        page.paragraph("The task keeps its summary. In yours, say only how you mended the merge.");
    } else if run.has_repo() && restart.amend {
        page.paragraph(
            "Your commit replaces that attempt's, so your summary must cover the whole task.",
        );
    }
}

/// Tells an agent that it is not the first to work in its directory.
fn progress(page: &mut Page, run: &Run, id: TaskId) {
    let task = &run[id];
    // Objections to an earlier attempt are among its findings.
    let mut warnings = run.earlier_warnings(id);
    warnings.retain(|warning| !warning.is_objection() || task.built.is_some());
    let warnings: Vec<_> = warnings.into_iter().map(|warning| ("", warning)).collect();
    let title = "What Retake noticed in the work so far";
    context::warnings(page, title, include_str!("text/build_warnings.md"), &warnings);

    let ended = task.jobs.iter().map(|&job| &run[job]).filter(|job| job.end.is_some());
    let mut started =
        ended.filter(|job| job.failure().is_none_or(|f| f.kind != FailureKind::NeverStarted));
    let Some(last) = started.rfind(|job| job.step.phase() == Phase::Build) else {
        return;
    };
    page.heading("Where things stand");
    page.paragraph(match run.idle_turns(id) {
        1 if last.failure().is_none() => include_str!("text/idle.md"),
        _ => "Work on this attempt has begun, and is in your directory. Look at it, and go on from there.",
    });
    if let Some(failure) = last.failure() {
        page.quote("The last turn was cut short:", &text::head(&failure.message, 1_000));
    } else if !task.summary.is_empty() {
        page.quote("The last turn's summary:", &task.summary);
    }
}

/// What a supervisor adds to a prompt when `setup` has failed in the agent's checkout.
pub fn setup_failed(command: &str, output: &str) -> String {
    let mut page = Page::default();
    page.heading("Your directory is not fully set up");
    page.quote("The work so far may be the cause. This was run in it:", command);
    page.quote("It ended so:", output);
    page.paragraph("It must succeed before the checks can.");
    page.finish()
}

/// What it adds when a conversation goes on in another directory, since its old one may be another job's.
pub fn moved_to(dir: &str) -> String {
    let mut page = Page::default();
    page.heading("Your checkout has moved");
    page.quote("Use no path into the old one. Your work is now in:", dir);
    page.finish()
}

/// What it adds when it has all that the failed check printed.
pub fn check_output_at(file: &str) -> String {
    let mut page = Page::default();
    page.heading("The failed check's output");
    page.quote("The finding has only its end. All of it is in this file:", file);
    page.finish()
}

/// The message of a candidate whose agent reports no summary.
pub fn commit_message(run: &Run, task: TaskId) -> String {
    let position = run.position(task);
    match position.spec.headline() {
        headline if headline.is_empty() => format!("Finish run {}", run.id()),
        headline => headline,
    }
}

/// The message of the commit that merges a task into its parent's head, or the root into a new base.
pub fn merge_message(run: &Run, task: TaskId) -> String {
    if let Some(base) = run.new_base().filter(|_| run[task].anchor == TaskId::ROOT) {
        return format!("Update onto {}: {}", base.short(), commit_message(run, task));
    }
    format!("Merge {}: {}", run.position(task).path, commit_message(run, task))
}
