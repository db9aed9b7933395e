//! A candidate's way from its build to its landing. Each step is skipped if the plan has no use for it.

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::{EventKind, Rejection, RejectionCause};
use crate::outcome::{Built, FailedCheck, FailureCause, Finding, MAX_FINDINGS};
use crate::run::{Ask, Phase, Stage};
use crate::warning::{Warning, WarningKind};

pub(super) const UNFIXED: &str = "the fix attempt changed nothing";

impl Decider {
    /// An agent's turn has ended well.
    pub(super) fn built(&mut self, task: TaskId, built: &Built) -> Decided {
        let idle_turns = self.run.idle_turns(task);
        if idle_turns == 1 {
            return self.enter(task, Phase::Build);
        }
        if built.question.is_some() || idle_turns == 2 {
            return self.move_to(task, Stage::Waiting(Ask::Answer));
        }
        if let Some(cause) = self.unfixed(task) {
            if cause == RejectionCause::Review && self.run.can_escalate(task) {
                return self.reject_again(task);
            }
            // A check may have failed by chance, and costs nothing to run once more.
            let by_check = matches!(cause, RejectionCause::Check | RejectionCause::MergedCheck);
            if !by_check || !built.unresolved_files.is_empty() {
                let message = format!("{UNFIXED}, so it would only be rejected again");
                return self.fail(task, Some(FailureCause::Unchanged), &message);
            }
        }
        if !built.unresolved_files.is_empty() {
            return self.reject(task, unresolved(built));
        }
        let Some(rejection) = objections(&self.run.warnings(task)) else {
            return self.take_up(task, built);
        };
        match self.person_behind_build(task).filter(|_| self.run.is_stopped_by_protect(task)) {
            Some(person) => self.protected_by_hand(task, person, built, rejection),
            None => self.reject(task, rejection),
        }
    }

    /// Nothing stands against what a turn left.
    pub(super) fn take_up(&mut self, task: TaskId, built: &Built) -> Decided {
        if built.subtasks.is_empty() {
            return self.check(task);
        }
        if self.run.settings(task).approve_subtasks {
            return self.move_to(task, Stage::Waiting(Ask::SubtaskApproval));
        }
        self.create_subtasks(task, &built.subtasks)
    }

    /// If a task is a fix attempt that has changed nothing, why the attempt before was rejected.
    pub(super) fn unfixed(&self, task: TaskId) -> Option<RejectionCause> {
        let task = Some(&self.run[task]).filter(|task| task.given.is_none())?;
        let rejected = self.run[task.supersedes?].rejected.as_ref()?;
        let is_same = self.run.has_repo() && rejected.restart.commit == task.draft.commit;
        let (cause, built) = (rejected.rejection.cause, task.built.as_ref()?);
        // A conflict that has no markers may well be resolved by keeping what is there.
        let is_resolved = cause == RejectionCause::Conflict && built.unresolved_files.is_empty();
        (is_same && !is_resolved && built.subtasks.is_empty()).then_some(cause)
    }

    /// A task has its candidate. Checks that this very commit has passed are not run again.
    pub(super) fn check(&mut self, task: TaskId) -> Decided {
        // A person has changed it meanwhile.
        if self.run[task].open_subtasks > 0 {
            return self.block(task);
        }
        if self.run[task].has_new_prompt {
            return self.enter(task, Phase::Build);
        }
        if self.run.lacks_new_base(task) {
            return self.catch_up(task);
        }
        if self.run.unproven_checks(task).next().is_none() {
            return self.checked(task, None);
        }
        self.enter(task, Phase::Check)
    }

    /// Evaluators are not paid to read code that fails its checks.
    pub(super) fn checked(&mut self, task: TaskId, failed: Option<&FailedCheck>) -> Decided {
        match failed {
            Some(FailedCheck { command, output, .. }) if self.run.is_check_only() => {
                self.fail(task, Some(FailureCause::Base), &format!("`{command}` failed:\n{output}"))
            }
            Some(failed) if failed.on_base.is_some() => self.blame_base(task, failed),
            Some(failed) => self.reject(task, failed_check(RejectionCause::Check, failed)),
            None => self.start_review(task),
        }
    }

    /// Work that was approved is not reviewed again, if all that is new is a conflict's resolution.
    fn start_review(&mut self, id: TaskId) -> Decided {
        let task = &self.run[id];
        let built = task.built.as_ref().filter(|built| built.commit == task.draft.commit);
        let has_conflict = task.resolution.as_ref().is_some_and(|it| !it.files.is_empty());
        let has_loss =
            self.run.warnings(id).iter().any(|it| it.kind == WarningKind::LostInConflict);
        let is_all_its_own = self.run[id].subtasks.is_empty();
        if has_conflict && !has_loss && is_all_its_own && built.is_some_and(|it| it.only_resolves) {
            self.emit(id, EventKind::ReviewNarrowed)?;
        }
        if self.run.review(id).evaluators.is_empty() || self.run[id].only_updates {
            return self.approved(id);
        }
        self.enter(id, Phase::Evaluate)?;
        // Verdicts on this very candidate outlast an amendment of its checks.
        match self.run[id].arbitration.clone() {
            Some(verdict) => self.arbitrated(id, &verdict),
            None => self.evaluated(id),
        }
    }

    /// A candidate has passed its checks and its review.
    pub(super) fn approved(&mut self, task: TaskId) -> Decided {
        if self.run.position(task).spec.approval {
            return self.move_to(task, Stage::Waiting(Ask::Approval));
        }
        self.enter(task, Phase::Land)
    }
}

pub(super) fn failed_check(cause: RejectionCause, failed: &FailedCheck) -> Rejection {
    let when =
        if cause.is_conflict() { " after merging with the work that landed meanwhile" } else { "" };
    let base = failed.on_base.as_ref().map(|base| base.commit.short());
    let base = base.map(|base| format!(", and fails on the base {base} too")).unwrap_or_default();
    let finding =
        Finding { text: failed.output.clone(), source: "check".into(), ..Finding::default() };
    Rejection {
        cause,
        findings: vec![finding],
        reason: format!("`{}` failed{when}{base}", failed.command),
    }
}

fn unresolved(built: &Built) -> Rejection {
    let text = "Conflict markers are still in this file. If they are meant to be there, give the file \
                `conflict-marker-size=32` in .gitattributes.";
    let so = if built.subtasks.is_empty() { "" } else { ", so its subtasks were not created" };
    Rejection {
        cause: RejectionCause::Check,
        findings: on_each(&built.unresolved_files, "check", text),
        reason: format!("conflict markers were left in the change{so}"),
    }
}

/// The rejection for the warnings that stop a change, if there are any.
fn objections(warnings: &[Warning]) -> Option<Rejection> {
    let findings = warnings.iter().filter_map(|warning| {
        let text = format!("{} {}", warning.text, warning.kind.remedy()?);
        Some(on_each(&warning.paths, "retake", &text))
    });
    let reason = match warnings.iter().find(|it| it.is_objection())?.kind {
        WarningKind::Protected => "it changes protected paths",
        WarningKind::Secret => "it holds a secret",
        _ => "some of its files cannot be committed",
    };
    let findings = findings.flatten().take(MAX_FINDINGS).collect();
    Some(Rejection { cause: RejectionCause::Check, findings, reason: reason.into() })
}

/// The same finding about each of some files.
pub(super) fn on_each(files: &[String], source: &str, text: &str) -> Vec<Finding> {
    let finding = Finding { text: text.into(), source: source.into(), ..Finding::default() };
    files.iter().map(|file| Finding { file: file.clone(), ..finding.clone() }).collect()
}
