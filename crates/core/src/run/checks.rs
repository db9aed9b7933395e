//! What is known of checks: which commits have passed them, and who is to mend those that fail on
//! the base.

use std::sync::Arc;

use super::{Job, Phase, Run, Stage};
use crate::outcome::{Checked, FailedCheck};
use crate::plan::Check;
use crate::{Commit, JobId, TaskId};

/// All that a check's result depends on, beside the commit and the base that it is measured from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CheckKey {
    /// `setup` and the checks up to this one, since each may leave files for the next.
    commands: Vec<String>,
    workdir: Arc<str>,
    runs_on: Arc<[String]>,
    /// The task's anchor, if one of those names `RETAKE_TASK`.
    task: Option<TaskId>,
}

/// A check that a commit has passed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pass {
    key: CheckKey,
    /// The `RETAKE_BASE` that it was given.
    base: Option<Commit>,
    /// Whether it had the help of files that an earlier job had left.
    warm: bool,
}

impl Run {
    /// The checks that a task must pass: its own, but for those that a person has waived.
    pub fn checks_of(&self, task: TaskId) -> impl Iterator<Item = &Check> {
        let waived = &self[task].waived;
        self.settings(task).checks.iter().filter(|check| !waived.contains(&check.command))
    }

    /// A task's `setup`, and then its checks.
    fn commands_of(&self, task: TaskId) -> impl Iterator<Item = &str> {
        let checks = self.checks_of(task).map(|check| &*check.command);
        [&*self.settings(task).setup].into_iter().chain(checks)
    }

    /// The key of the last of a task's first `count` commands.
    fn check_key(&self, task: TaskId, count: usize) -> CheckKey {
        let commands: Vec<_> = self.commands_of(task).take(count).map(str::to_owned).collect();
        let is_own = commands.iter().any(|it| Check::from(&**it).mentions("RETAKE_TASK"));
        let settings = self.settings(task);
        let (workdir, runs_on) = (settings.workdir.clone(), settings.runs_on.clone());
        CheckKey { commands, workdir, runs_on, task: is_own.then_some(self[task].anchor) }
    }

    /// Whether running the checks of one task on a commit is running those of the other.
    pub(super) fn have_same_checks(&self, one: TaskId, other: TaskId) -> bool {
        let names_base = self.commands_of(one).any(|it| Check::from(it).mentions("RETAKE_BASE"));
        let terms = |task| {
            let settings = self.settings(task);
            (settings.time_for_checks(), settings.confirm_checks, settings.warm)
        };
        self.check_key(one, usize::MAX) == self.check_key(other, usize::MAX)
            && self.checks_of(one).eq(self.checks_of(other))
            && terms(one) == terms(other)
            && (!names_base || self[one].draft.base == self[other].draft.base)
    }

    fn passes_of(&self, commit: Option<&Commit>) -> &[Pass] {
        commit.and_then(|commit| self.passed.get(commit)).map_or(&[], Vec::as_slice)
    }

    /// Whether a job of this run has seen `commit` pass the check of `task` with this index, cold.
    pub fn has_passed(&self, commit: Option<&Commit>, task: TaskId, index: usize) -> bool {
        let key = self.check_key(task, index + 2);
        self.passes_of(commit).iter().any(|pass| pass.key == key && !pass.warm)
    }

    /// Whether only a cold pass counts for a task's candidate. That is so for the root, and for a task
    /// with a check that no task above it will run cold on its work.
    pub fn needs_cold_check(&self, task: TaskId) -> bool {
        let own = self.settings(task);
        let is_run_above = |check: &Check| {
            let mut above = self.lineage(task).skip(1).map(|position| &position.settings);
            !check.mentions("RETAKE_TASK")
                && above.any(|theirs| {
                    (theirs.cold_check || !theirs.warm)
                        && (&theirs.setup, &theirs.workdir) == (&own.setup, &own.workdir)
                        && theirs.runs_on == own.runs_on
                        && theirs.checks.iter().any(|it| it.command == check.command)
                })
        };
        !own.warm || (own.cold_check && !self.checks_of(task).all(is_run_above))
    }

    /// The checks that a task's candidate is not known to pass. A script may look at what has changed
    /// since `RETAKE_BASE`, so a pass with another base proves nothing.
    pub fn unproven_checks(&self, task: TaskId) -> impl Iterator<Item = &Check> {
        let draft = &self[task].draft;
        let passes = self.passes_of(draft.commit.as_ref());
        let is_proven = move |count| {
            let key = self.check_key(task, count);
            let mut own = passes.iter().filter(|pass| pass.key == key && pass.base == draft.base);
            own.any(|pass| !pass.warm || !self.needs_cold_check(task))
        };
        self.checks_of(task).zip(2..).filter(move |&(_, count)| !is_proven(count)).map(|it| it.0)
    }

    /// The commit that a job's changes are measured from. One that catches up measures from the head.
    pub fn base_of<'a>(&'a self, job: &'a Job) -> Option<&'a Commit> {
        let head = job.onto.as_ref().filter(|_| job.step.phase() == Phase::Check);
        head.or(self[job.step.task].draft.base.as_ref())
    }

    /// The check that a task last failed, if it ends the same way on the base.
    pub fn base_failure(&self, task: TaskId) -> Option<&FailedCheck> {
        let (_, failed) = self[task].failed_check.as_ref()?;
        failed.on_base.is_some().then_some(failed)
    }

    fn base_failure_key(&self, task: TaskId) -> Option<CheckKey> {
        Some(self.check_key(task, self.count_before(task, self.base_failure(task)?) + 1))
    }

    /// How many of a task's commands come before the one that failed.
    fn count_before(&self, task: TaskId, failed: &FailedCheck) -> usize {
        self.commands_of(task).position(|command| command == failed.command).unwrap_or(0)
    }

    /// Whether the parent's head has come to pass the check that `task` failed as its base does.
    pub(crate) fn is_base_mended(&self, task: TaskId) -> bool {
        let head =
            self.parent_head(task).filter(|&head| Some(head) != self[task].draft.base.as_ref());
        let key = self.base_failure_key(task);
        self.passes_of(head).iter().any(|pass| Some(&pass.key) == key.as_ref())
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
        for &task in tasks {
            let own = failed.filter(|_| tasks.len() == 1);
            self.task_mut(task).failed_check = own.map(|it| (job, Arc::new(it.clone())));
        }
        // All have the same checks. With none, not even `setup` runs.
        let task = tasks.first().copied().filter(|&it| self.checks_of(it).next().is_some());
        let (Some(task), Some(commit)) = (task, commit) else { return };
        let passed =
            failed.map_or(self.commands_of(task).count(), |it| self.count_before(task, it));
        let base = self.base_of(&self[job]);
        let warm = checked.warm;
        let pass = |count| Pass { key: self.check_key(task, count), base: base.cloned(), warm };
        let passes: Vec<_> = (1..=passed).map(pass).collect();
        let known = self.passed.entry(commit.clone()).or_default();
        known.extend(passes);
        known.sort();
        known.dedup();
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
