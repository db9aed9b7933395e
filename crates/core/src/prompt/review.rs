//! Prompts for evaluators and arbiters.

use super::context;
use super::page::Page;
use crate::TaskId;
use crate::plan::{Arbiter, Evaluator};
use crate::run::{Run, Stage};

/// The prompt for a reviewer whose conversation goes on.
pub const RESUME_REVIEW: &str = include_str!("text/resume_review.md");

/// The prompt of one of a task's evaluators.
pub fn evaluate(run: &Run, task: TaskId, evaluator: usize) -> String {
    let mut page =
        candidate(run, task, "You are reviewing work that another agent did for the task below.");
    page.heading("How to review");
    page.paragraph(include_str!("text/evaluate.md"));
    if let Some(evaluator) = run.review(task).evaluators.get(evaluator) {
        page.heading(&format!("Your brief: {}", evaluator.name));
        page.paragraph(brief(evaluator));
    }
    page.finish()
}

/// The prompt of a task's arbiter, with every verdict and the earlier rounds.
pub fn arbitrate(run: &Run, task: TaskId) -> String {
    let mut page = candidate(run, task, "You are the arbiter of the review of the task below.");
    page.heading("The evaluators' verdicts");
    for (name, verdict) in run.evaluations(task) {
        let verb = if verdict.approved { "approves" } else { "rejects" };
        page.quote(&format!("- {name} {verb}."), &verdict.reason);
    }
    page.heading("Their findings");
    let mut findings = run.numbered_findings(task).peekable();
    if findings.peek().is_none() {
        page.paragraph("There are none.");
    }
    findings.for_each(|(number, finding)| page.finding(&format!("{number}."), &finding));

    page.heading("How to arbitrate");
    page.paragraph(include_str!("text/arbitrate.md"));
    if let Arbiter::Agent { prompt, .. } = &run.review(task).arbiter {
        page.paragraph(prompt);
    }
    page.finish()
}

fn brief(evaluator: &Evaluator) -> &str {
    match evaluator.name.as_str() {
        _ if !evaluator.prompt.trim().is_empty() => &evaluator.prompt,
        "correctness" => include_str!("text/brief_correctness.md"),
        "tests" => include_str!("text/brief_tests.md"),
        "security" => include_str!("text/brief_security.md"),
        "design" => include_str!("text/brief_design.md"),
        _ => include_str!("text/brief_general.md"),
    }
}

/// What every reviewer is told: the task, its history, and where to find the change.
fn candidate(run: &Run, id: TaskId, role: &str) -> Page {
    let task = &run[id];
    let mut page = Page::default();
    page.paragraph(role);
    context::assignment(&mut page, run, id);
    context::words_to_subtasks(&mut page, run, id);
    context::earlier_rounds(&mut page, run, task.supersedes);
    if let Some(resolution) = &task.resolution {
        context::landed_meanwhile(&mut page, run, resolution.approved, id);
    }

    page.heading(&format!("The candidate: attempt {}", task.attempt));
    page.paragraph(&match &task.draft.base {
        _ if task.changes_nothing() => {
            "The builder changed nothing. Judge whether the task was indeed already done.".into()
        }
        Some(base) => format!(
            "Your directory is a checkout of it, and whatever you change there is thrown away. \
             `git diff {base} HEAD` shows the whole change."
        ),
        None => "It is what the builder left in your directory. Change nothing there.".into(),
    });
    if task.resolution.is_none() && run.attempts(id).any(|it| it.stage == Stage::Completed) {
        page.paragraph(
            "An earlier attempt has landed, and is in the base. Judge what this one adds.",
        );
    }
    if let Some(person) = task.given.as_ref().and_then(|given| given.person.as_ref()) {
        page.quote("It was made by hand, by:", person);
    }
    if task.has_narrow_review {
        page.paragraph(include_str!("text/evaluate_resolution.md"));
        page.paragraph(
            "`git show --remerge-diff HEAD` shows the conflicts, and what became of them.",
        );
    }
    if !task.summary.is_empty() {
        page.quote("The builder's own account, which you should not take on trust:", &task.summary);
    }
    context::checks(&mut page, run, id, "It has passed these checks.");
    let (title, advice) = ("What Retake noticed in it", include_str!("text/evaluate_warnings.md"));
    context::warnings(&mut page, title, advice, &context::warnings_below(run, id));
    page
}
