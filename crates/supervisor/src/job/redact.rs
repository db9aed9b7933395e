//! Masks the free text of a result.

use std::sync::Arc;

use retake_core::outcome::{Built, FailedCheck, Outcome, Verdict};
use retake_core::plan::TaskSpec;

use crate::mask::Mask;

pub(super) fn outcome(mask: &Mask, outcome: &mut Outcome) {
    match outcome {
        Outcome::Failure(failure) => all(mask, [&mut failure.message]),
        Outcome::Built(it) => built(mask, it),
        Outcome::Checked(failed) => check(mask, failed),
        Outcome::Verdict(it) => verdict(mask, it),
        Outcome::Merged(merged) => {
            all(mask, &mut merged.conflicted_files);
            check(mask, &mut merged.failed);
        }
        Outcome::Prepared(_) | Outcome::Published(_) | Outcome::CleanedUp => {}
    }
}

pub(super) fn built(mask: &Mask, built: &mut Built) {
    all(mask, [&mut built.summary]);
    all(mask, built.question.iter_mut().chain(&mut built.unresolved_files));
    tasks(mask, &mut built.subtasks);
}

fn tasks(mask: &Mask, list: &mut [TaskSpec]) {
    for task in list {
        all(mask, [&mut task.title, &mut task.prompt]);
        all(mask, task.overrides.checks.iter_mut().flat_map(Arc::make_mut));
        tasks(mask, &mut task.tasks);
    }
}

fn check(mask: &Mask, failed: &mut Option<FailedCheck>) {
    all(mask, failed.iter_mut().flat_map(|it| [&mut it.command, &mut it.output]));
}

fn verdict(mask: &Mask, verdict: &mut Verdict) {
    all(mask, [&mut verdict.reason]);
    all(mask, verdict.findings.iter_mut().flat_map(|it| [&mut it.file, &mut it.text]));
    all(mask, verdict.rulings.iter_mut().map(|it| &mut it.reason));
}

fn all<'a>(mask: &Mask, texts: impl IntoIterator<Item = &'a mut String>) {
    for text in texts {
        *text = mask.text(text);
    }
}
