//! Ready steps get executors, as far as budgets allow.

use std::collections::BTreeSet;

use super::{Decided, Decider};
use crate::event::{Assignment, EventKind};
use crate::run::{Need, Phase, Stage, Step};
use crate::{ExecutorId, Time, format};

/// The slots that a run may take.
pub trait Slots {
    /// Takes a free slot that meets `need`: on `prefer`, if it has one.
    fn take(&mut self, need: &Need, prefer: Option<&ExecutorId>) -> Option<Slot>;

    /// Until when a rate limit or an outage holds back a program and credential, if one does.
    fn pause_end(&self, key: &str) -> Option<Time>;

    /// How many slots there are, free or not.
    fn total(&self) -> usize;
}

/// Room for one job.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Where.
    pub executor: ExecutorId,
    /// The newest [format](crate::format) of job that it can run.
    pub format: u32,
}

impl Decider {
    pub(super) fn assign(&mut self, slots: &mut dyn Slots) -> Decided {
        self.give_up_paused_places(slots)?;
        let mut unmet = BTreeSet::new();
        loop {
            self.follow_up()?;
            let Some((step, need)) = self.next_step(&unmet) else {
                return self.tell_of_pause(slots);
            };
            if let Some(halt) = self.run.over_budget(step) {
                self.move_to(step.task, Stage::Failed(halt))?;
            } else if let Some(slot) = slots.take(&need, self.run.preferred_executor(step)) {
                let assignment = self.assignment(step, slot, slots);
                self.emit(step.task, EventKind::JobAssigned(assignment))?;
            } else {
                unmet.insert(need);
            }
        }
    }

    fn next_step(&self, unmet: &BTreeSet<Need>) -> Option<(Step, Need)> {
        let steps = self.run.next_steps().filter(|(_, need)| !unmet.contains(need));
        steps.min().map(|(step, need)| (step, need.clone()))
    }

    /// An older executor gets the same step, without the savings that it would not understand.
    fn assignment(&self, step: Step, slot: Slot, slots: &dyn Slots) -> Assignment {
        let is_recent = slot.format >= format::BATCHES;
        let takes_batch = is_recent && step.phase() == Phase::Land;
        let agent = self.agent_for(step, slots);
        let share = agent.and_then(|agent| self.run.share_for(step, agent, || slots.total()));
        Assignment {
            job: self.run.next_job_id(),
            phase: step.phase(),
            evaluator: step.evaluator,
            executor: slot.executor,
            format: slot.format.min(format::NEWEST),
            companions: if takes_batch { self.run.companions(step.task) } else { Vec::new() },
            share: share.filter(|_| is_recent),
            agent: agent.map(str::to_owned),
        }
    }

    /// The best agent that is not paused. Another run may just have paused the last such one.
    fn agent_for(&self, step: Step, slots: &dyn Slots) -> Option<&str> {
        let pause_end = |agent: &&str| slots.pause_end(&self.run.pause_key(agent)?);
        self.run.agents_for(step).min_by_key(pause_end)
    }

    fn give_up_paused_places(&mut self, slots: &dyn Slots) -> Decided {
        let holders = self.run.place_holders().filter_map(|anchor| self.run.current(anchor).ok());
        let is_paused = |need: &Need| need.pause_end(|key| slots.pause_end(key)).is_some();
        let paused = holders.filter(|task| task.needs().any(is_paused));
        let paused: Vec<_> = paused.map(|task| task.id).collect();
        paused.into_iter().try_for_each(|task| self.give_up_place(task))
    }
}
