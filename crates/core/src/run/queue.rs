//! The steps that need an executor.
//!
//! No event says that a step is ready. That follows from its task's stage and jobs, so a retry is
//! simply a step that has neither a result nor a job in flight.

use std::cmp::Reverse;
use std::sync::Arc;

use imbl::OrdSet;

use super::{Phase, Run, RunState, Stage};
use crate::plan::Isolation;
use crate::{ExecutorId, TaskId, Time, format};

/// What one job executes. Steps sort as they are served: later phases first, then in plan order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    phase: Reverse<Phase>,
    anchor: TaskId,
    /// Its task.
    pub task: TaskId,
    /// In [`Phase::Evaluate`], the evaluator's index.
    pub evaluator: usize,
}

impl Step {
    /// Its phase.
    pub fn phase(self) -> Phase {
        self.phase.0
    }
}

/// What a step needs of an executor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    /// It must have all these labels.
    pub labels: Arc<[String]>,
    /// It must be this one, for as long as this one is available.
    pub home: Option<ExecutorId>,
    /// One of these programs and credentials must be free of a pause. Empty: no pause holds it back.
    pub pause_keys: Vec<Arc<str>>,
    /// It must know this [format](crate::format).
    pub format: u32,
    /// It must be able to enforce this much of a sandbox.
    pub isolation: Isolation,
}

impl Need {
    /// Until when it is held back, given when the pause under each key ends.
    pub fn pause_end(&self, end_of: impl Fn(&str) -> Option<Time>) -> Option<Time> {
        // A key with no pause sorts first.
        self.pause_keys.iter().map(|key| end_of(key)).min()?
    }
}

impl Run {
    /// What it would take a slot for, without repeats.
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.next_steps().map(|(_, need)| need)
    }

    /// The same, each with how many steps need it.
    pub fn demand(&self) -> impl Iterator<Item = (&Need, usize)> {
        self.needs().map(|need| (need, self.queue[need].len()))
    }

    /// How many steps are ready.
    pub fn ready_count(&self) -> usize {
        self.queue.values().map(OrdSet::len).sum()
    }

    /// For each thing that is needed, the first step to serve.
    pub(crate) fn next_steps(&self) -> impl Iterator<Item = (Step, &Need)> {
        self.queue.iter().filter_map(|(need, steps)| {
            Some((*steps.iter().find(|&&step| !self.is_held(step))?, need))
        })
    }

    /// When a budget is spent, the evaluators that are already paid for may finish before their task
    /// fails. Until then the others ask for nothing, and nor does a step that waits for its share.
    fn is_held(&self, step: Step) -> bool {
        match self.over_budget(step) {
            Some(_) => self.jobs_in_flight_of(step.task).next().is_some(),
            None => self.awaits_share(step),
        }
    }

    /// Whether a step needs an executor now.
    pub(crate) fn is_ready(&self, step: Step) -> bool {
        self[step.task].queued.iter().any(|(_, queued)| *queued == step)
    }

    pub(crate) fn step(&self, task: TaskId, phase: Phase, evaluator: usize) -> Step {
        Step { phase: Reverse(phase), anchor: self[task].anchor, task, evaluator }
    }

    /// Brings the queue in line with a task.
    pub(super) fn requeue(&mut self, id: TaskId) {
        let ready: Vec<_> = self.ready_steps(id).into_iter().map(|s| (self.need(s), s)).collect();
        if ready == self[id].queued {
            return;
        }
        for (need, step) in std::mem::replace(&mut self.task_mut(id).queued, ready.clone()) {
            let Some(steps) = self.queue.get_mut(&need) else { continue };
            steps.remove(&step);
            if steps.is_empty() {
                self.queue.remove(&need);
            }
        }
        for (need, step) in ready {
            self.queue.entry(need).or_default().insert(step);
        }
    }

    fn ready_steps(&self, id: TaskId) -> Vec<Step> {
        let task = &self[id];
        let phase = match task.stage {
            _ if self.state == RunState::Deleting && task.anchor == TaskId::ROOT => Phase::Cleanup,
            Stage::Ready(Phase::Land) if self.turn_beside(id) != Some(id) => return Vec::new(),
            Stage::Ready(Phase::Prepare) if self.awaited_run().is_some() || self.awaits_forge() => {
                return Vec::new();
            }
            _ if task.mender.is_some() => return Vec::new(),
            Stage::Ready(phase) => phase,
            _ => return Vec::new(),
        };
        // A job that is still stopping may yet save work that its successor must start from.
        if self.jobs_in_flight_of(id).any(|job| job.stopping) {
            return Vec::new();
        }
        let evaluating = phase == Phase::Evaluate;
        (0..if evaluating { self.review(id).evaluators.len() } else { 1 })
            .filter(|&evaluator| !evaluating || task.verdict(evaluator).is_none())
            .map(|evaluator| self.step(id, phase, evaluator))
            .filter(|&step| self.jobs_in_flight_of(id).all(|job| job.step != step))
            .collect()
    }

    fn need(&self, step: Step) -> Need {
        let takes_work = self[step.task].work_to_take().is_some();
        let needs_files = (step.phase() == Phase::Build && !takes_work) || !self.has_repo();
        let settings = self.settings(step.task);
        let format = match step.phase() {
            _ if self.uses_forge() => format::BATCHES,
            Phase::Check if self[step.task].is_catching_up => format::BATCHES,
            phase if phase.runs_checks() => settings.format_for_checks(),
            Phase::Build if takes_work => format::BATCHES,
            // With no repository, the checks can only run where the files were made.
            Phase::Build if !self.has_repo() => settings.format_for_checks(),
            Phase::Build => settings.format_for_builds(),
            _ => format::FIRST,
        };
        let pause_keys: Option<_> =
            self.agents_for(step).map(|agent| self.pause_key(agent)).collect();
        Need {
            labels: settings.runs_on.clone(),
            home: self[step.task].home.clone().filter(|_| needs_files),
            pause_keys: pause_keys.unwrap_or_default(),
            format: format.max(settings.format_for_checkouts()),
            isolation: match step.phase() {
                // They run nothing of the plan's.
                Phase::Prepare | Phase::Publish | Phase::Cleanup => Isolation::None,
                _ => settings.sandbox.isolation(),
            },
        }
    }
}
