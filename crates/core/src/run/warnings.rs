//! Which of its jobs' warnings hold for a task, and whether its builder has done anything at all.

use super::{Run, Stage};
use crate::TaskId;
use crate::event::Disposition;
use crate::outcome::{JobResult, Outcome};
use crate::warning::{self, Warning, WarningKind};

impl Run {
    /// What is to be said of a task's present candidate: the warnings since its last build began.
    pub fn warnings(&self, task: TaskId) -> Vec<Warning> {
        let results: Vec<_> = self.accepted_results(task).collect();
        let last_build = results.iter().rposition(|it| matches!(it.outcome, Outcome::Built(_)));
        let since = &results[last_build.unwrap_or(0)..];
        let mut warnings = since.iter().flat_map(|result| &result.warnings).cloned().collect();
        warning::tidy(&mut warnings);
        warnings
    }

    /// The warnings about the work that a task's next turn goes on from. What has landed keeps its own.
    pub fn earlier_warnings(&self, task: TaskId) -> Vec<Warning> {
        let mut attempts = self.attempts(task).take_while(|it| it.stage != Stage::Completed);
        let last = attempts.find(|it| self.accepted_results(it.id).next().is_some());
        last.map_or_else(Vec::new, |last| self.warnings(last.id))
    }

    /// The protected paths that a task's candidate changes, and that nobody has allowed.
    pub(crate) fn protected_changes(&self, task: TaskId) -> Vec<String> {
        let protected =
            self.warnings(task).into_iter().filter(|it| it.kind == WarningKind::Protected);
        let allowed = &self.position(task).allowed_paths;
        protected.flat_map(|it| it.paths).filter(|path| !allowed.contains(path)).collect()
    }

    /// Whether those are all that stands against it.
    pub(crate) fn is_stopped_by_protect(&self, task: TaskId) -> bool {
        let is_other = |it: &Warning| it.is_objection() && it.kind != WarningKind::Protected;
        !self.protected_changes(task).is_empty()
            && !self.warnings(task).iter().any(is_other)
            && self[task].built.as_ref().is_some_and(|built| built.unresolved_files.is_empty())
    }

    /// How many turns a model has had on a leaf, if in all of them it changed and reported nothing.
    /// Its reply may well have been a question, which nobody would read.
    pub fn idle_turns(&self, id: TaskId) -> usize {
        let task = &self[id];
        let turns = self.accepted_results(id).filter_map(|result| match &result.outcome {
            Outcome::Built(built) => Some(built.unreported && built.commit == task.draft.base),
            _ => None,
        });
        let turns: Vec<_> = turns.collect();
        let is_first_leaf = task.attempt == 1 && task.subtasks.is_empty() && self.has_repo();
        if is_first_leaf && turns.iter().all(|&is_idle| is_idle) { turns.len() } else { 0 }
    }

    /// What a task that waits for an answer has asked.
    pub fn question(&self, task: TaskId) -> String {
        let task = &self[task];
        task.built.as_ref().and_then(|built| built.question.clone()).unwrap_or_else(|| {
            let said = if task.summary.is_empty() { "(nothing)" } else { &task.summary };
            format!("The builder has twice changed nothing and reported nothing. It said:\n{said}")
        })
    }

    fn accepted_results(&self, task: TaskId) -> impl Iterator<Item = &JobResult> {
        let ends = self[task].jobs.iter().filter_map(|&job| self[job].end.as_ref());
        ends.filter(|end| end.disposition == Disposition::Accepted).map(|end| &*end.result)
    }
}
