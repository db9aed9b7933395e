//! What is known of checks: which commits have passed them, and who is to mend those that fail on
//! the base.

use std::sync::Arc;

use super::{Phase, Run, Stage};
use crate::outcome::{Checked, FailedCheck};
use crate::plan::Check;
use crate::{Commit, JobId, TaskId};

/// All that a check's result depends on, beside the commit. Checks with one key are the same check.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckKey {
    command: String,
    setup: Arc<str>,
    runs_on: Arc<[String]>,
    /// The task's anchor, if the command names `RETAKE_TASK`.
    task: Option<TaskId>,
    /// The task's base, if the command names `RETAKE_BASE`.
    base: Option<Commit>,
}

impl Run {
    /// The checks that a task must pass: its own, but for those that a person has waived.
    pub fn checks_of(&self, task: TaskId) -> impl Iterator<Item = &Check> {
        let waived = &self[task].waived;
        self.settings(task).checks.iter().filter(|check| !waived.contains(&check.command))
    }

    /// The key of a check as `task` runs it.
    pub fn check_key(&self, task: TaskId, check: &Check) -> CheckKey {
        let (settings, task) = (self.settings(task), &self[task]);
        CheckKey {
            command: check.command.clone(),
            setup: settings.setup.clone(),
            runs_on: settings.runs_on.clone(),
            task: check.mentions("RETAKE_TASK").then_some(task.anchor),
            base: task.draft.base.clone().filter(|_| check.mentions("RETAKE_BASE")),
        }
    }

    /// Whether a job of this run has seen `commit` pass a check of `task`.
    pub fn has_passed(&self, commit: Option<&Commit>, task: TaskId, check: &Check) -> bool {
        let passed = commit.and_then(|commit| self.passed.get(commit));
        passed.is_some_and(|keys| keys.contains(&self.check_key(task, check)))
    }

    /// The checks that a task's candidate is not known to pass.
    pub fn unproven_checks(&self, task: TaskId) -> impl Iterator<Item = &Check> {
        let candidate = self[task].draft.commit.as_ref();
        self.checks_of(task).filter(move |check| !self.has_passed(candidate, task, check))
    }

    /// The check that a task last failed, if it ends the same way on the base.
    pub fn base_failure(&self, task: TaskId) -> Option<&FailedCheck> {
        let (_, failed) = self[task].failed_check.as_ref()?;
        failed.on_base.is_some().then_some(failed)
    }

    fn base_failure_key(&self, task: TaskId) -> Option<CheckKey> {
        Some(self.check_key(task, &self.base_failure(task)?.command.as_str().into()))
    }

    /// Whether the parent's head has come to pass the check that `task` failed as its base does.
    pub(crate) fn is_base_mended(&self, task: TaskId) -> bool {
        let head =
            self.parent_head(task).filter(|&head| Some(head) != self[task].draft.base.as_ref());
        let passed = head.and_then(|head| self.passed.get(head));
        passed.zip(self.base_failure_key(task)).is_some_and(|(keys, key)| keys.contains(&key))
    }

    /// The unfinished positions that have kept their attempts in order to mend that same check.
    pub(crate) fn menders_for(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let key = self.base_failure_key(task);
        self.menders
            .iter()
            .filter(move |(_, mends)| Some(*mends) == key.as_ref())
            .map(|(&it, _)| it)
    }

    /// Whether a task's position is one of those, for any check.
    pub(crate) fn is_mender(&self, task: TaskId) -> bool {
        self.menders.contains_key(&self[task].anchor)
    }

    /// The tasks that wait, or have failed, because of their base.
    pub(crate) fn held_by_base(&self) -> impl Iterator<Item = TaskId> {
        self.held_by_base.iter().copied()
    }

    /// The checks that failed in a task's jobs, and then passed when they were run again.
    pub fn flaky_checks(&self, task: TaskId) -> impl Iterator<Item = &String> {
        let ends = self[task].jobs.iter().filter_map(|&job| self[job].end.as_ref());
        ends.filter_map(|end| end.result.outcome.checked()).flat_map(|checked| &checked.flaky)
    }

    /// Takes in what `job` saw when it ran the checks of `tasks` on `commit`.
    pub(super) fn note_checks(
        &mut self,
        job: JobId,
        tasks: &[TaskId],
        commit: Option<&Commit>,
        checked: &Checked,
    ) {
        let failed = checked.failed.as_ref();
        let mut keys = Vec::new();
        for &task in tasks {
            let setup = Check::from(&*self.settings(task).setup);
            let steps = || [&setup].into_iter().chain(self.checks_of(task));
            // They run in order, so those before the one that failed have passed.
            let passed = match (failed, tasks) {
                (None, _) => usize::MAX,
                (Some(failed), [_]) => {
                    steps().position(|it| it.command == failed.command).unwrap_or(0)
                }
                (Some(_), _) => 0,
            };
            // With no check, not even `setup` runs.
            if self.checks_of(task).next().is_some() {
                keys.extend(steps().take(passed).map(|check| self.check_key(task, check)));
            }
            let own = failed.filter(|_| tasks.len() == 1);
            self.task_mut(task).failed_check = own.map(|it| (job, Arc::new(it.clone())));
        }
        if let Some(commit) = commit.filter(|_| !keys.is_empty()) {
            let known = self.passed.entry(commit.clone()).or_default();
            known.extend(keys);
            known.sort();
            known.dedup();
        }
    }

    pub(super) fn note_blame(&mut self, task: TaskId, mender: TaskId) {
        if mender == task {
            let key = self.base_failure_key(task);
            let anchor = self[task].anchor;
            self.menders.extend(key.map(|key| (anchor, key)));
        }
        if self[task].stage == Stage::Ready(Phase::Land) {
            return if mender != task {
                self.wait_behind(task, mender)
            };
        }
        self.task_mut(task).mender = Some(mender).filter(|&mender| mender != task);
        self.held_by_base.insert(task);
    }
}
