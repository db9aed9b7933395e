//! Ready steps get executors, as far as budgets allow.

use std::collections::BTreeSet;

use super::{Decided, Decider};
use crate::ExecutorId;
use crate::event::EventKind;
use crate::run::{Need, Phase, Step};

/// The free slots that a run may take.
pub trait Slots {
    /// Takes a slot that meets `need`: on `prefer`, if it has one.
    fn take(&mut self, need: &Need, prefer: Option<&ExecutorId>) -> Option<ExecutorId>;
}

impl Decider {
    pub(super) fn assign(&mut self, slots: &mut dyn Slots) -> Decided {
        let mut unmet = BTreeSet::new();
        while let Some((step, need)) = self.next_step(&unmet) {
            if let Some(reason) = self.run.over_budget(step) {
                self.fail(step.task, reason)?;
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

    fn next_step(&self, unmet: &BTreeSet<Need>) -> Option<(Step, Need)> {
        let steps = self.run.next_steps().filter(|(_, need)| !unmet.contains(need));
        steps.min().map(|(step, need)| (step, need.clone()))
    }

    fn session_home(&self, step: Step) -> Option<&ExecutorId> {
        let (executor, _) = self.run[step.task].session.as_ref()?.kept.as_ref()?;
        (step.phase() == Phase::Build).then_some(executor)
    }
}
