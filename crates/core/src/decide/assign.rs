//! Ready steps get executors, as far as budgets allow.

use std::collections::BTreeSet;

use super::{Decided, Decider};
use crate::event::EventKind;
use crate::run::{Need, Phase, Step};
use crate::{ExecutorId, TaskId};

/// The free slots that a run may take.
pub trait Slots {
    /// Takes a slot that meets `need`: on `prefer`, if it has one.
    fn take(&mut self, need: &Need, prefer: Option<&ExecutorId>) -> Option<ExecutorId>;
}

impl Decider {
    pub(super) fn assign(&mut self, slots: &mut dyn Slots) -> Decided {
        let mut unmet = BTreeSet::new();
        let mut deferred = BTreeSet::new();
        while let Some((step, need)) = self.next_step(&unmet, &deferred) {
            if let Some(reason) = self.over_budget(step) {
                // Evaluators that are already paid for may finish first.
                if self.run.jobs_in_flight_of(step.task).next().is_some() {
                    deferred.insert(step.task);
                } else {
                    self.fail(step.task, reason)?;
                }
            } else if let Some(executor) = slots.take(&need, self.session_home(step)) {
                let (job, phase, evaluator) =
                    (self.run.next_job_id(), step.phase(), step.evaluator);
                self.emit(step.task, EventKind::JobAssigned { job, phase, evaluator, executor })?;
            } else {
                unmet.insert(need);
            }
        }
        Ok(())
    }

    fn next_step(
        &self,
        unmet: &BTreeSet<Need>,
        deferred: &BTreeSet<TaskId>,
    ) -> Option<(Step, Need)> {
        let firsts = self.run.ready().filter(|(need, _)| !unmet.contains(need)).filter_map(
            |(need, steps)| {
                Some((*steps.iter().find(|step| !deferred.contains(&step.task))?, need))
            },
        );
        firsts.min().map(|(step, need)| (step, need.clone()))
    }

    /// Checks, merges and publishing cost nothing, so work that is paid for still lands.
    fn over_budget(&self, step: Step) -> Option<String> {
        self.run.lineage(step.task).filter(|_| step.phase().has_agent()).find_map(|position| {
            let spent = position.exhausted_budget()?;
            Some(match position.parent {
                None => format!("the run's budget is spent ({spent})"),
                Some(_) => format!("the budget of `{}` is spent ({spent})", position.path),
            })
        })
    }

    fn session_home(&self, step: Step) -> Option<&ExecutorId> {
        let (executor, _) = self.run[step.task].session.as_ref()?.kept.as_ref()?;
        (step.phase() == Phase::Build).then_some(executor)
    }
}
