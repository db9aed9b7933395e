//! What the model itself saw happen, which is what the checkers hold the code to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use retake_core::audit::Audit;
use retake_core::event::Disposition;
use retake_core::outcome::JobResult;
use retake_core::plan::{Plan, Settings, TaskSpec};
use retake_core::run::{Run, Step};
use retake_core::{Commit, ExecutorId, Money, TaskId, Time};
use retake_proto::v1::{self, JobKey};

use crate::checkers::{bounds, findings, landing, line, slots};

/// A run, by the order in which it was planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunNumber(pub(crate) usize);

impl RunNumber {
    pub(crate) fn of(id: &str) -> Self {
        Self(id.trim_start_matches("run").parse().unwrap_or(usize::MAX))
    }
}

impl fmt::Display for RunNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run{:03}", self.0)
    }
}

/// A job of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) run: RunNumber,
    pub(crate) job: u32,
}

impl From<&JobKey> for Key {
    fn from(key: &JobKey) -> Self {
        Self { run: RunNumber::of(&key.run_id), job: key.job_id }
    }
}

impl From<Key> for JobKey {
    fn from(key: Key) -> Self {
        Self::new(key.run.to_string(), key.job)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.run, self.job)
    }
}

#[derive(Default)]
pub(crate) struct Records {
    pub(crate) runs: Vec<RunRecord>,
    pub(crate) jobs: BTreeMap<Key, JobRecord>,
    /// How many requests people have made.
    pub(crate) requests: u32,
    /// The ids of those that were committed.
    pub(crate) committed_requests: BTreeSet<String>,
    /// The ids of those that delete a run but keep its refs.
    pub(crate) keeping_refs: BTreeSet<String>,
    /// How many sweeps have reached the store.
    pub(crate) sweeps: u64,
    /// That count when each executor last renewed its lease.
    pub(crate) renewals: BTreeMap<ExecutorId, u64>,
    /// The newest connection under which each executor has finished reconciling.
    pub(crate) reconciled: BTreeMap<ExecutorId, u64>,
    /// When the last pause for a rate limit ends.
    pub(crate) last_pause: Time,
}

impl Records {
    pub(crate) fn run(&self, run: RunNumber) -> &RunRecord {
        &self.runs[run.0]
    }

    pub(crate) fn jobs_of(
        &self,
        run: RunNumber,
    ) -> impl DoubleEndedIterator<Item = (&Key, &JobRecord)> + Clone {
        self.jobs.range(Key { run, job: 0 }..=Key { run, job: u32::MAX })
    }

    /// Whether `commit` has passed a check, in an accepted job that is `wanted`.
    pub(crate) fn has_passed(
        &self,
        run: RunNumber,
        commit: &Commit,
        command: &str,
        wanted: impl Fn(&JobRecord) -> bool,
    ) -> bool {
        let jobs = self.jobs_of(run).map(|(_, job)| job);
        jobs.filter(|job| job.accepted().is_some() && wanted(job))
            .flat_map(|job| &job.passed)
            .any(|(on, passed)| on == commit && passed == command)
    }

    /// Changes the record of a job. One that was never assigned has none.
    pub(crate) fn update(&mut self, key: Key, change: impl FnOnce(&mut JobRecord)) {
        self.jobs.get_mut(&key).map(change);
    }
}

#[derive(Default)]
pub(crate) struct RunRecord {
    /// With the subtasks that were made or added since, and as it was amended.
    pub(crate) plan: Plan,
    /// Follows the commits that the store took.
    pub(crate) audit: Audit,
    pub(crate) deleted: bool,
    /// Whether its deletion has ever begun.
    pub(crate) was_deleting: bool,
    /// The positions that have ever been cancelled.
    pub(crate) once_cancelled: BTreeSet<TaskId>,
    /// How often people will still retry it in the calm.
    pub(crate) retries_left: u32,
    /// How much of their meddling changes it, in percent.
    pub(crate) changing: u32,
    pub(crate) findings: findings::Owed,
    pub(crate) landings: landing::Account,
    pub(crate) line: line::Account,
    pub(crate) hunger: Option<slots::Hunger>,
    pub(crate) rounds: bounds::Rounds,
}

impl RunRecord {
    /// The run as the store has it, if it does.
    pub(crate) fn stored(&self) -> Option<&Run> {
        self.audit.run().filter(|_| !self.deleted)
    }

    /// What the plan asks of the position at `path`, and whether that takes a person's approval.
    pub(crate) fn terms(&self, path: &str) -> (Settings, bool) {
        let mut spec: &TaskSpec = &self.plan.root;
        let mut settings = Settings::default().with(&spec.overrides);
        for key in keys(path) {
            let Some(subtask) = spec.tasks.iter().find(|task| task.key == key) else {
                return (settings, false);
            };
            (spec, settings) = (subtask, settings.with(&subtask.overrides));
        }
        (settings, spec.approval)
    }

    pub(crate) fn spec_mut(&mut self, path: &str) -> Option<&mut TaskSpec> {
        keys(path).try_fold(&mut self.plan.root, |spec, key| {
            spec.tasks.iter_mut().find(|task| task.key == key)
        })
    }
}

fn keys(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|key| *key != ".")
}

pub(crate) struct JobRecord {
    pub(crate) step: Step,
    pub(crate) companions: Vec<TaskId>,
    pub(crate) agent: Option<String>,
    pub(crate) share: Option<Money>,
    pub(crate) executor: ExecutorId,
    pub(crate) connection: u64,
    /// How many sweeps came before it.
    pub(crate) sweeps: u64,
    /// What its executor was given, if that arrived.
    pub(crate) assignment: Option<Arc<v1::Job>>,
    pub(crate) agent_starts: u32,
    /// The commands that succeeded in it, each after the commit that it ran on.
    pub(crate) passed: Vec<(Commit, String)>,
    /// Whether it ran them beside what an earlier job had left.
    pub(crate) was_warm: bool,
    /// What its task directory came to hold.
    pub(crate) result: Option<JobResult>,
    /// Whether recovery has put that result into the queue.
    pub(crate) queued: bool,
    pub(crate) acknowledged: bool,
    /// Whether its supervisor was killed, or a sweep rightly gave it up.
    pub(crate) lost: bool,
    pub(crate) stopping: bool,
    /// Whether the checks or the review that it was part of have since been amended.
    pub(crate) is_outdated: bool,
    pub(crate) end: Option<End>,
    /// Whether the log has what it cost.
    pub(crate) counted: bool,
}

/// How the log says that a job ended.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub(crate) disposition: Disposition,
    /// By its own result, not by a failure that recovery presumed.
    pub(crate) own: bool,
}

impl JobRecord {
    /// Its assignment and result, if that became its phase's result and still counts.
    pub(crate) fn accepted(&self) -> Option<(&v1::Job, &JobResult)> {
        self.end.filter(|end| end.disposition == Disposition::Accepted && !self.is_outdated)?;
        Some((self.assignment.as_deref()?, self.result.as_ref()?))
    }
}
