//! What a task that is not moving waits for.

use super::{Ask, Need, Phase, Run, Stage, Task};
use crate::{RunId, TaskId};

/// How many of the tasks in its way a [`Wait`] names.
const NAMED: usize = 5;

/// What a task waits for. Lists hold only the first few.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The run that this one is queued after.
    Run(RunId),
    /// The forge service, to find that it can open the run's pull request.
    Forge,
    /// Its parent, to start, or to finish the build that it was added during.
    Parent(TaskId),
    /// Siblings that it needs.
    Needs(Vec<TaskId>),
    /// Its subtasks.
    Subtasks(Vec<TaskId>),
    /// A sibling that is landing.
    LandingTurn(TaskId),
    /// The job of this sibling, which merges and checks it too.
    Batch(TaskId),
    /// A sibling whose files it touches, and whose conflict is being resolved.
    Resolution(TaskId),
    /// A task that may mend a check which fails on its base.
    Mender(TaskId),
    /// Jobs in flight, to give back some of a budget.
    Share,
    /// An executor that has a free slot and meets this need.
    Executor(Need),
    /// A person.
    Person(Ask),
}

impl Run {
    /// What a task waits for. `None` if it has a job in flight, or has ended.
    pub fn wait_of(&self, id: TaskId) -> Option<Wait> {
        let (task, position) = (&self[id], self.position(id));
        let unfinished =
            |anchor: &&TaskId| !self.current(**anchor).is_ok_and(|current| current.stage.is_done());
        match task.stage {
            Stage::Pending => match position.parent {
                Some(parent) if self[parent].stage != Stage::Blocked => Some(Wait::Parent(parent)),
                _ => {
                    let needs = position.needs.iter().filter(unfinished);
                    Some(Wait::Needs(needs.take(NAMED).copied().collect()))
                }
            },
            Stage::Blocked => {
                // From the end, where the unfinished ones of a long list are.
                let subtasks = task.subtasks.iter().rev().filter(unfinished);
                let mut named: Vec<_> =
                    subtasks.take(NAMED.min(task.open_subtasks)).copied().collect();
                named.reverse();
                Some(Wait::Subtasks(named))
            }
            Stage::Waiting(ask) => Some(Wait::Person(ask)),
            Stage::Ready(_) if self.jobs_in_flight_of(id).next().is_some() => None,
            Stage::Ready(Phase::Prepare) if self.awaits_forge() => Some(Wait::Forge),
            Stage::Ready(Phase::Prepare) if let Some(run) = self.awaited_run() => {
                Some(Wait::Run(run.clone()))
            }
            Stage::Ready(Phase::Land) if self.turn_beside(id) != Some(id) => {
                self.wait_in_line(task)
            }
            Stage::Ready(_) => match (task.mender, task.queued.first()) {
                (Some(mender), _) => Some(Wait::Mender(mender)),
                (_, Some(&(_, step))) if self.awaits_share(step) => Some(Wait::Share),
                (_, first) => first.map(|(need, _)| Wait::Executor(need.clone())),
            },
            Stage::Completed
            | Stage::Rejected
            | Stage::Failed(_)
            | Stage::Cancelled
            | Stage::Skipped => None,
        }
    }

    /// Tells what a task now asks of a person from all that its position has asked or will ask.
    pub fn wait_id(&self, id: TaskId) -> Option<String> {
        let last_job = self[id].jobs.last().map_or(0, |job| job.0);
        matches!(self[id].stage, Stage::Waiting(_)).then(|| format!("{id}.{last_job}"))
    }

    fn wait_in_line(&self, task: &Task) -> Option<Wait> {
        let batch = self.landing_job(task.id).filter(|job| job.companions.contains(&task.id));
        (task.behind.map(Wait::Resolution))
            .or(batch.map(|job| Wait::Batch(job.step.task)))
            .or(self.turn_beside(task.id).map(Wait::LandingTurn))
    }
}
