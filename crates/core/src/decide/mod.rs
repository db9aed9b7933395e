//! Every decision about a run, one file for each thing that can happen to it.
//!
//! [`decide`] takes a state, an input and the time, and returns events. It does nothing itself: what
//! it returns becomes true only when the store has committed it.

mod approve;
mod assign;
mod cancel;
mod delete;
mod failure;
mod gate;
mod land;
mod person;
mod pipeline;
mod reject;
mod result;
mod retry;
mod review;
mod settle;
mod submit;
mod subtasks;

pub use assign::Slots;
pub use person::{Action, Command};
pub use submit::submit;

use crate::attempt::ResolveError;
use crate::event::{Event, EventKind};
use crate::outcome::JobResult;
use crate::plan::PlanError;
use crate::run::{ApplyError, Phase, Run, Stage};
use crate::{JobId, TaskId, Time};

/// What can happen to a run.
pub enum Input<'a> {
    /// A job ended, or was given up.
    Result(JobResult),
    /// A person spoke.
    Command(Command),
    /// Executors may have free slots.
    Assign(&'a mut dyn Slots),
    /// Nothing did, but every gate is to be tried again.
    Revisit,
}

/// What was decided.
#[derive(Debug)]
pub struct Decision {
    /// The events, which must be committed together.
    pub events: Vec<Event>,
    /// The run after them.
    pub run: Run,
    /// What deserves a line in the server's log.
    pub remarks: Vec<Remark>,
    /// Whether the run is now to be removed from the store.
    pub deleted: bool,
}

/// Something odd that changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    /// A result was dropped because its job had already ended.
    RepeatedResult(JobId),
    /// A result was dropped because its phase had moved on.
    LateResult(JobId),
    /// A result was dropped because the run has no such job.
    UnknownJob(JobId),
    /// A gate stayed shut because a position could not be resolved.
    GateShut(ResolveError),
}

/// Why an input changes nothing.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The plan is bad.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The input is bad in itself.
    #[error("{0}")]
    Invalid(String),
    /// It does not fit the run's present state.
    #[error("{0}")]
    NotNow(String),
    /// It names a position that does not exist, or that cannot be resolved.
    #[error(transparent)]
    Unresolved(#[from] ResolveError),
    /// A decision contradicted itself, which is a bug.
    #[error("a decision did not fit its run: {0}")]
    Inconsistent(#[from] ApplyError),
}

/// Decides what follows from `input`. The cost depends on what changes, not on the size of the run.
pub fn decide(run: &Run, input: Input<'_>, now: Time) -> Result<Decision, Refusal> {
    let mut decider = Decider::new(run.clone(), now);
    match input {
        Input::Result(result) => decider.take_result(result)?,
        Input::Command(command) => decider.obey(command)?,
        Input::Assign(slots) => decider.assign(slots)?,
        Input::Revisit => decider.revisit()?,
    }
    decider.finish()
}

type Decided = Result<(), Refusal>;

/// A decision in the making. Each event is applied as it is made, so later steps see its effect.
struct Decider {
    run: Run,
    now: Time,
    events: Vec<Event>,
    remarks: Vec<Remark>,
    deleted: bool,
    /// Tasks that have just entered or left their land phase, so that their line may move.
    landings: Vec<TaskId>,
}

impl Decider {
    fn new(run: Run, now: Time) -> Self {
        let (events, remarks, landings) = Default::default();
        Self { run, now, events, remarks, deleted: false, landings }
    }

    fn emit(&mut self, task: TaskId, kind: EventKind) -> Decided {
        let event = Event { time: self.now, task, kind };
        self.run.apply(&event)?;
        self.events.push(event);
        Ok(())
    }

    /// Moves a task, and stops the jobs of the stage that it leaves.
    fn move_to(&mut self, task: TaskId, stage: Stage) -> Decided {
        let running = self.run.jobs_in_flight_of(task).filter(|job| !job.stopping);
        for job in running.map(|job| job.id).collect::<Vec<_>>() {
            self.emit(task, EventKind::JobStopRequested(job))?;
        }
        if [&self.run[task].stage, &stage].contains(&&Stage::Ready(Phase::Land)) {
            self.landings.push(task);
        }
        self.emit(task, EventKind::TaskMoved(stage))
    }

    fn enter(&mut self, task: TaskId, phase: Phase) -> Decided {
        self.move_to(task, Stage::Ready(phase))
    }

    fn fail(&mut self, task: TaskId, reason: impl AsRef<str>) -> Decided {
        self.move_to(task, Stage::Failed(reason.as_ref().into()))
    }

    fn finish(mut self) -> Result<Decision, Refusal> {
        while let Some(task) = self.landings.pop() {
            self.land_next_beside(task)?;
        }
        self.settle()?;
        let Self { run, events, remarks, deleted, .. } = self;
        Ok(Decision { events, run, remarks, deleted })
    }
}
