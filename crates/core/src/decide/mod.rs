//! Every decision about a run, one file for each thing that can happen to it.
//!
//! [`decide`] takes a state, an input and the time, and returns events. It does nothing itself: what
//! it returns becomes true only when the store has committed it.

mod add;
mod amend;
mod approve;
mod assign;
mod base;
mod cancel;
mod delete;
mod failure;
mod forge;
mod gate;
mod hand_back;
mod land;
mod notify;
mod person;
mod pipeline;
mod predecessor;
mod reject;
mod result;
mod retry;
mod review;
mod settle;
mod skip;
mod submit;
mod subtasks;
mod update;

pub use assign::{Slot, Slots};
pub use forge::{Step as ForgeStep, Tending};
pub use notify::SEND_LIMIT;
pub use person::{Action, Command, Feedback};
pub use submit::submit;

use crate::attempt::ResolveError;
use crate::event::{Event, EventKind};
use crate::outcome::{FailureCause, JobResult};
use crate::plan::PlanError;
use crate::run::{ApplyError, Halt, Phase, Run, Stage};
use crate::{Commit, JobId, TaskId, Time};

/// What can happen to a run.
#[expect(clippy::large_enum_variant, reason = "one is made for each decision, and never stored")]
pub enum Input<'a> {
    /// A job ended, or was given up.
    Result(JobResult),
    /// A person spoke.
    Command(Command),
    /// Executors may have free slots.
    Assign(&'a mut dyn Slots),
    /// Re-evaluates every gate. Recovery sends this to repair a run.
    Revisit,
    /// A scheduler has got on with something that is no job.
    Errand(Errand),
}

/// What a scheduler does for a run by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Errand {
    /// The run that this one is queued after has completed, with this result.
    PredecessorCompleted(Commit),
    /// It has ended otherwise. The words follow its name.
    PredecessorLost(&'static str),
    /// It is about to send this notice, unless that is refused because another scheduler is.
    Sending(u32),
    /// It has tried to send this notice.
    Sent(u32, Result<(), String>),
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
        Input::Errand(Errand::PredecessorCompleted(head)) => decider.start_after(head)?,
        Input::Errand(Errand::PredecessorLost(how)) => decider.lose_predecessor(how)?,
        Input::Errand(Errand::Sending(number)) => decider.claim_notice(number)?,
        Input::Errand(Errand::Sent(number, outcome)) => decider.notice_tried(number, outcome)?,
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
    /// Tasks beside which the landing line may now move.
    landings: Vec<TaskId>,
    /// Whether a task has landed or was skipped, which may free those that their base held up.
    bases_changed: bool,
}

impl Decider {
    fn new(run: Run, now: Time) -> Self {
        let (events, remarks, landings) = Default::default();
        Self { run, now, events, remarks, deleted: false, landings, bases_changed: false }
    }

    fn emit(&mut self, task: TaskId, kind: EventKind) -> Decided {
        let event = Event { time: self.now, task, kind };
        self.run.apply(&event)?;
        self.events.push(event);
        Ok(())
    }

    /// Moves a task, and stops the jobs of the stage that it leaves.
    fn move_to(&mut self, task: TaskId, stage: Stage) -> Decided {
        let batch = self.run.landing_job(task).filter(|job| job.companions.contains(&task));
        let running = self.run.jobs_in_flight_of(task).filter(|job| !job.stopping).chain(batch);
        for (owner, job) in running.map(|job| (job.step.task, job.id)).collect::<Vec<_>>() {
            self.emit(owner, EventKind::JobStopRequested(job))?;
        }
        if [&self.run[task].stage, &stage].contains(&&Stage::Ready(Phase::Land)) {
            self.landings.push(task);
        }
        self.bases_changed |= stage.is_done();
        // A place is kept only for as long as agents and checks can get on with it.
        let stays_under_way = matches!(stage, Stage::Ready(_) | Stage::Rejected);
        self.emit(task, EventKind::TaskMoved(stage))?;
        if stays_under_way { Ok(()) } else { self.give_up_place(task) }
    }

    fn enter(&mut self, task: TaskId, phase: Phase) -> Decided {
        self.move_to(task, Stage::Ready(phase))
    }

    fn fail(&mut self, task: TaskId, cause: Option<FailureCause>, message: &str) -> Decided {
        self.move_to(task, Stage::Failed(Halt { cause, message: message.into() }))
    }

    /// Follows up on the tasks that have moved. It loops, as each landing can lead to the next.
    fn follow_up(&mut self) -> Decided {
        loop {
            if let Some(task) = self.landings.pop() {
                self.land_next_beside(task)?;
            } else if std::mem::take(&mut self.bases_changed) {
                self.reconsider_bases()?;
            } else {
                return Ok(());
            }
        }
    }

    fn finish(mut self) -> Result<Decision, Refusal> {
        self.follow_up()?;
        self.settle()?;
        self.raise_notices()?;
        let Self { run, events, remarks, deleted, .. } = self;
        Ok(Decision { events, run, remarks, deleted })
    }
}
