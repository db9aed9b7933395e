//! The terms on which a job runs: its time and its room to grow the tree.

use std::time::Duration;

use super::{Job, Phase, Run, Step};
use crate::outcome::FailureCause;
use crate::plan::{MAX_DEPTH, MAX_TASKS, SubtaskLimits};
use crate::{Commit, ExecutorId, JobId, TaskId, format};

/// How long after its time allowance a job with no result is given up.
pub const RESULT_GRACE: Duration = Duration::from_secs(100);
/// After this many turns a task may create no more subtasks.
pub const MAX_TURNS: u32 = 100;
/// One build in about this many also removes refs, so that a long chain of tasks leaves few.
const PRUNE_EVERY: usize = 16;
/// A job waits for its executor's other checks for as long as this many of its own may take.
const CHECKS_AHEAD: u32 = 16;
const SHORTEST_CHECK_WAIT: Duration = Duration::from_secs(600);
const LONGEST_DEADLINE: Duration = Duration::from_secs(365 * 24 * 3_600);

/// The time that a job has for its checks.
#[derive(Clone, Copy, Debug)]
pub struct CheckTerms {
    count: usize,
    /// For running them all once.
    pub timeout: Duration,
    /// For waiting until other jobs' checks make way.
    pub wait_limit: Duration,
}

impl Run {
    /// The executor that has files which would help a step: its agent's conversation, or else the
    /// whole output of the check that it is to mend.
    pub(crate) fn preferred_executor(&self, step: Step) -> Option<&ExecutorId> {
        if step.phase() != Phase::Build {
            return self.interrupted_review(step).map(|job| &job.executor);
        }
        let session = self[step.task].session.as_ref().and_then(|session| session.kept.as_ref());
        let checker = || self.failed_check_job(step.task).map(|job| &self[job].executor);
        session.map(|(executor, _)| executor).or_else(checker)
    }

    /// The job whose failed check a fix attempt is to mend.
    pub fn failed_check_job(&self, task: TaskId) -> Option<JobId> {
        self[self[task].supersedes?].failed_check.as_ref().map(|&(job, _)| job)
    }

    /// The last job of a review's step, if it stopped only because its share was spent.
    pub fn interrupted_review(&self, step: Step) -> Option<&Job> {
        let mut jobs = self[step.task].stage_jobs().iter().map(|&job| &self[job]);
        let last = jobs.rfind(|job| job.step == step && job.end.is_some())?;
        (last.failure()?.cause == Some(FailureCause::ShareSpent)).then_some(last)
    }

    /// How long after its assignment a job with no result is given up.
    pub fn deadline(&self, job: &Job) -> Duration {
        let settings = self.settings(job.step.task);
        let prepares = self.has_repo() || !settings.setup.is_empty();
        let setup = if prepares { settings.setup_timeout } else { Duration::ZERO };
        let work = match self.check_terms(job) {
            // It may start over for each check that is flaky, and then try the base.
            Some(CheckTerms { count, timeout, wait_limit }) => {
                let rounds = u32::try_from(count + 2).unwrap_or(u32::MAX);
                (setup + timeout).saturating_mul(rounds).saturating_add(wait_limit)
            }
            None => {
                let formats = job.step.phase() == Phase::Build && !settings.format.is_empty();
                // A `setup` that fails warm is run again.
                let repeats = self.has_repo() && settings.warm && !settings.setup.is_empty();
                let more = u32::from(formats) + u32::from(repeats && job.format >= format::BATCHES);
                setup + settings.timeout + settings.setup_timeout * more
            }
        };
        work.min(LONGEST_DEADLINE) + RESULT_GRACE
    }

    /// The time that a job has for checks, if it has any and its format can say so.
    pub fn check_terms(&self, job: &Job) -> Option<CheckTerms> {
        let runs_checks = job.step.phase().runs_checks();
        let count = self.checks_of(job.step.task).count();
        let timeout = self.settings(job.step.task).time_for_checks();
        let wait_limit = (timeout * CHECKS_AHEAD).max(SHORTEST_CHECK_WAIT);
        (runs_checks && count > 0 && job.format >= format::BATCHES).then_some(CheckTerms {
            count,
            timeout,
            wait_limit,
        })
    }

    /// An accepted head, if the job is to remove the refs that it contains.
    pub fn prune_below(&self, job: &Job) -> Option<&Commit> {
        let task = job.step.task;
        match job.step.phase() {
            Phase::Publish => self.head.as_ref(),
            Phase::Land => self.parent_head(task),
            Phase::Build if (self.completed_count() + 1).is_multiple_of(PRUNE_EVERY) => {
                self[task].draft.base.as_ref()
            }
            _ => None,
        }
    }

    /// The head that a task lands on.
    pub fn parent_head(&self, task: TaskId) -> Option<&Commit> {
        match self.position(task).parent {
            Some(parent) => self[parent].draft.commit.as_ref(),
            None => self.new_base().or(self.head.as_ref()),
        }
    }

    /// The branch that the run publishes next.
    pub fn next_branch(&self) -> String {
        match self.branches.len() {
            0 => format!("retake/{}", self.id()),
            earlier => format!("retake/{}-{}", self.id(), earlier + 1),
        }
    }

    /// What a task's agent may add to the tree.
    pub fn subtask_limits(&self, task: TaskId) -> SubtaskLimits {
        let subtasks = self.attempts(task).flat_map(|attempt| &attempt.subtasks);
        let room = MAX_TASKS.saturating_sub(self.position_count());
        SubtaskLimits {
            agents: self.plan().agents.keys().cloned().collect(),
            taken_keys: subtasks.map(|&id| self.position(id).spec.key.clone()).collect(),
            depth_left: (MAX_DEPTH + 1).saturating_sub(self.lineage(task).count()),
            tasks_left: if self[task].turn < MAX_TURNS { room } else { 0 },
        }
    }
}
