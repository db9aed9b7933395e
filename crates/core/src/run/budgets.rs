//! What budgets allow: whether an agent may start, and how much it may spend.

use super::{Halt, Job, Phase, Position, Run, Step, Task};
use crate::outcome::FailureCause;
use crate::plan::{AgentKind, Budget};
use crate::{Money, TaskId, Tokens};

/// A job with less than this would stop after a request or two, so it waits for more instead.
const SMALLEST_SHARE: Money = Money(250_000);
const MAX_DOUBLINGS: usize = 6;

impl Run {
    /// Which budget keeps a step from starting. Checks, merges and publishing cost nothing, so work
    /// that is paid for still lands.
    pub(crate) fn over_budget(&self, step: Step) -> Option<Halt> {
        self.own_agent(step)?;
        self.lineage(step.task).find_map(|position| {
            let (cause, spent) = position.exhausted_budget()?;
            let message = match position.parent {
                None => format!("the run's budget is spent ({spent})"),
                Some(_) => format!("the budget of `{}` is spent ({spent})", position.path),
            };
            Some(Halt { cause: Some(cause), message: message.into() })
        })
    }

    /// The most that was spent under each kind of limit that would stop a retry of `target` at once.
    pub fn spent_budget(&self, target: TaskId) -> Budget {
        let needs_an_agent =
            |task: &&Task| task.rejected.is_some() || task.phase().is_some_and(Phase::has_agent);
        let stopped = self.retried_with(target).filter(needs_an_agent);
        let spent = stopped.flat_map(|task| self.lineage(task.id)).map(Position::spent_at_limits);
        spent.fold(Budget::default(), |most, it| Budget {
            usd: most.usd.max(it.usd),
            tokens: most.tokens.max(it.tokens),
            jobs: most.jobs.max(it.jobs),
        })
    }

    /// The dollars that the tightest budget over a task has left.
    pub fn usd_left(&self, task: TaskId) -> Option<Money> {
        self.lineage(task).filter_map(Position::usd_left).min()
    }

    /// Whether a step must wait for jobs in flight to give back what they do not spend.
    pub(crate) fn awaits_share(&self, step: Step) -> bool {
        let is_taken = |position: &Position| {
            position.spent.reserved > Money(0)
                && position.usd_free().is_some_and(|free| free < self.smallest_share(step))
        };
        self.lineage(step.task).any(is_taken)
            && self.agents_for(step).any(|agent| self.can_be_capped(agent))
    }

    /// What to set aside for a step: an even part of what is free, among the jobs that may come to
    /// run beside it on that many `slots`.
    pub(crate) fn share_for(
        &self,
        step: Step,
        agent: &str,
        slots: impl Fn() -> usize,
    ) -> Option<Money> {
        self.usd_left(step.task).filter(|_| self.can_be_capped(agent))?;
        let holders = self.jobs_in_flight().filter(|job| job.share.is_some()).count();
        let others = self.jobs_in_flight().len() - holders + self.waiting_tasks().len();
        let share = |position: &Position| {
            let rivals = match position.anchor == self[step.task].anchor {
                true => self[step.task].queued.len(),
                false => self.ready_count() + others,
            };
            let rivals = rivals.min(slots().saturating_sub(holders)).max(1);
            let free = position.usd_free()?;
            Some(Money(free.0 / rivals as u64).max(self.smallest_share(step)).min(free))
        };
        self.lineage(step.task).filter_map(share).min()
    }

    /// The request that crosses a cap is paid for and not acted on, so a step that keeps using up its
    /// share needs more each time.
    fn smallest_share(&self, step: Step) -> Money {
        let jobs = self[step.task].stage_jobs().iter().map(|&job| &self[job]);
        let failures = jobs.filter(|job| job.step == step).filter_map(Job::failure);
        let spent = failures.filter(|it| it.cause == Some(FailureCause::ShareSpent)).count();
        Money(SMALLEST_SHARE.0 << spent.min(MAX_DOUBLINGS))
    }

    /// Only Claude Code can be told to stop at an amount.
    fn can_be_capped(&self, agent: &str) -> bool {
        self.plan().agent(agent).is_some_and(|agent| agent.kind == AgentKind::Claude)
    }
}

impl Position {
    /// Which of its limits it has reached, and how far, in words.
    pub fn exhausted_budget(&self) -> Option<(FailureCause, String)> {
        use FailureCause::{BudgetJobs, BudgetTokens, BudgetUsd};
        let (spent, budget) = (self.spent_at_limits(), self.budget);
        let (usd, tokens) = (spent.usd.zip(budget.usd), spent.tokens.zip(budget.tokens));
        let jobs = spent.jobs.zip(budget.jobs);
        let about = if self.spent.usage.estimated { "~" } else { "" };
        (usd.map(|(cost, max)| (BudgetUsd, format!("{about}{cost} of {max}"))))
            .or(tokens.map(|(tokens, max)| (BudgetTokens, format!("{tokens} of {max} tokens"))))
            .or(jobs.map(|(jobs, max)| (BudgetJobs, format!("{jobs} of {max} jobs"))))
    }

    /// What it has spent, of each kind whose limit it has reached.
    fn spent_at_limits(&self) -> Budget {
        let cost = self.spent.usage.cost.unwrap_or_default();
        let (tokens, jobs) = (self.spent.usage.tokens.map_or(0, Tokens::total), self.spent.jobs);
        Budget {
            usd: self.budget.usd.filter(|&max| cost >= max).and(Some(cost)),
            tokens: self.budget.tokens.filter(|&max| tokens >= max).and(Some(tokens)),
            jobs: self.budget.jobs.filter(|&max| jobs >= max).and(Some(jobs)),
        }
    }

    fn usd_left(&self) -> Option<Money> {
        let spent = self.spent.usage.cost.unwrap_or_default();
        Some(Money(self.budget.usd?.0.saturating_sub(spent.0)))
    }

    /// What is left, and not set aside for a job in flight.
    fn usd_free(&self) -> Option<Money> {
        Some(Money(self.usd_left()?.0.saturating_sub(self.spent.reserved.0)))
    }
}
