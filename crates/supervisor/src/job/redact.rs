//! Masks the free text of a result.

use std::sync::Arc;

use retake_core::outcome::{Built, Checked, FailedCheck, Outcome, Verdict};
use retake_core::plan::TaskSpec;
use retake_core::warning::Warning;

use crate::mask::Mask;

pub(super) fn outcome(mask: &Mask, outcome: &mut Outcome) {
    match outcome {
        Outcome::Failure(failure) => all(mask, [&mut failure.message]),
        Outcome::Built(it) => built(mask, it),
        Outcome::Checked(it) => checked(mask, it),
        Outcome::Verdict(it) => verdict(mask, it),
        Outcome::Merged(merged) => {
            all(mask, &mut merged.conflicted_files);
            checked(mask, &mut merged.checked);
        }
        Outcome::Prepared(_) | Outcome::Published(_) | Outcome::CleanedUp => {}
    }
}

pub(super) fn built(mask: &Mask, built: &mut Built) {
    all(mask, [&mut built.summary]);
    all(mask, built.question.iter_mut().chain(&mut built.unresolved_files));
    tasks(mask, &mut built.subtasks);
}

pub(super) fn warning(mask: &Mask, warning: &mut Warning) {
    all(mask, warning.paths.iter_mut().chain([&mut warning.text]));
}

fn tasks(mask: &Mask, list: &mut [TaskSpec]) {
    for task in list {
        all(mask, [&mut task.title, &mut task.prompt]);
        all(
            mask,
            task.overrides.checks.iter_mut().flat_map(Arc::make_mut).map(|it| &mut it.command),
        );
        tasks(mask, &mut task.tasks);
    }
}

fn checked(mask: &Mask, checked: &mut Checked) {
    all(mask, &mut checked.flaky);
    if let Some(FailedCheck { command, output, on_base }) = &mut checked.failed {
        all(mask, [command, output]);
        all(
            mask,
            on_base.iter_mut().flat_map(|it| it.missing_program.iter_mut().chain([&mut it.output])),
        );
    }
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
