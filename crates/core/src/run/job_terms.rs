//! The terms on which a job runs: its agent, its time, its money and its room to grow the tree.

use std::sync::Arc;
use std::time::Duration;

use super::{Job, Phase, Position, Run, Step};
use crate::plan::{AgentKind, Arbiter, EnvValue, MAX_DEPTH, MAX_TASKS, SubtaskLimits};
use crate::{Commit, Money, TaskId, Tokens};

/// How long after its time allowance a job with no result is given up.
pub const RESULT_GRACE: Duration = Duration::from_secs(100);
/// After this many turns a task may create no more subtasks.
pub const MAX_TURNS: u32 = 100;
/// One build in about this many also removes refs, so that a long chain of tasks leaves few.
const PRUNE_EVERY: usize = 16;

impl Run {
    /// The name of the agent that a step starts, if it starts one.
    pub fn agent_name(&self, step: Step) -> Option<&str> {
        let settings = self.settings(step.task);
        let own = match (step.phase(), &settings.review.arbiter) {
            (Phase::Build, _) => None,
            (Phase::Evaluate, _) => settings.review.evaluators.get(step.evaluator)?.agent.as_ref(),
            (Phase::Arbitrate, Arbiter::Agent { agent, .. }) => agent.as_ref(),
            _ => return None,
        };
        Some(own.unwrap_or(&settings.agent))
    }

    /// The name of the evaluator that a step runs, or nothing.
    pub fn evaluator_name(&self, step: Step) -> &str {
        let evaluator = self.settings(step.task).review.evaluators.get(step.evaluator);
        evaluator.filter(|_| step.phase() == Phase::Evaluate).map_or("", |found| &found.name)
    }

    /// Names the program and credential behind an agent, which one rate limit pauses together. A
    /// shell command has neither.
    pub fn pause_key(&self, agent: &str) -> Option<Arc<str>> {
        let agent = self.plan().agent(agent).filter(|agent| agent.kind != AgentKind::Command)?;
        let env = agent.env.iter().flat_map(|(name, value)| {
            let (EnvValue::Text(value) | EnvValue::Secret(value)) = value;
            [name, value]
        });
        let credential = fingerprint(env.chain([&self.submission.credentials_id]));
        Some(format!("{}/{}/{credential:08x}", self.namespace(), agent.program).into())
    }

    /// How long after its assignment a job with no result is given up.
    pub fn deadline(&self, job: &Job) -> Duration {
        let settings = self.settings(job.step.task);
        let prepares = self.has_repo() || !settings.setup.is_empty();
        let setup = if prepares { settings.setup_timeout } else { Duration::ZERO };
        settings.timeout.saturating_add(setup).saturating_add(RESULT_GRACE)
    }

    /// Which budget keeps a step from starting, in words. Checks, merges and publishing cost nothing,
    /// so work that is paid for still lands.
    pub(crate) fn over_budget(&self, step: Step) -> Option<String> {
        self.lineage(step.task).filter(|_| step.phase().has_agent()).find_map(|position| {
            let spent = position.exhausted_budget()?;
            Some(match position.parent {
                None => format!("the run's budget is spent ({spent})"),
                Some(_) => format!("the budget of `{}` is spent ({spent})", position.path),
            })
        })
    }

    /// The dollars that the tightest budget over a task has left.
    pub fn usd_left(&self, task: TaskId) -> Option<Money> {
        let left = |position: &Position| {
            let spent = position.spent.usage.cost.unwrap_or_default();
            Some(Money(position.budget.usd?.0.saturating_sub(spent.0)))
        };
        self.lineage(task).filter_map(left).min()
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
            None => self.head.as_ref(),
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

impl Position {
    /// Which of its limits it has reached, in words.
    pub fn exhausted_budget(&self) -> Option<String> {
        let cost = self.spent.usage.cost.unwrap_or_default();
        let tokens = self.spent.usage.tokens.map_or(0, Tokens::total);
        let jobs = self.spent.jobs;
        let budget = self.budget;
        (budget.usd.filter(|&usd| cost >= usd).map(|usd| format!("{cost} of {usd}")))
            .or(budget
                .tokens
                .filter(|&max| tokens >= max)
                .map(|max| format!("{tokens} of {max} tokens")))
            .or(budget.jobs.filter(|&max| jobs >= max).map(|max| format!("{jobs} of {max} jobs")))
    }
}

/// FNV-1a. Pauses are stored under it, and the standard hasher may change between releases.
fn fingerprint<'a>(parts: impl Iterator<Item = &'a String>) -> u32 {
    let bytes = parts.flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
