//! Checking a log against the promises.
//!
//! The audit keeps its own account of what each candidate has passed, apart from the decisions, so
//! that a fault in those cannot hide itself.

use std::collections::BTreeMap;

use crate::event::{Disposition, Event, EventKind, WordKind};
use crate::outcome::Outcome;
use crate::plan::Arbiter;
use crate::run::{ApplyError, Phase, Run, RunState, Stage, Task, Wait};
use crate::{Commit, TaskId};

/// A replay that notes every broken promise.
#[derive(Debug, Default)]
pub struct Audit {
    run: Option<Run>,
    passed: BTreeMap<TaskId, Passed>,
    violations: Vec<String>,
}

/// What a task's present candidate has passed.
#[derive(Debug, Default)]
struct Passed {
    checks: bool,
    approvals: BTreeMap<usize, bool>,
    arbiter: bool,
    person: bool,
    overridden: bool,
    has_markers: bool,
    /// A clean merge: the head that it was made with, and its commit.
    merge: Option<(Option<Commit>, Commit)>,
}

impl Audit {
    /// Replays the events of one commit. After an error the log cannot be followed further.
    pub fn commit(&mut self, events: &[Event]) -> Result<(), ApplyError> {
        let mut events_left = events.iter();
        let mut run = match self.run.take() {
            Some(run) => run,
            None => Run::begin(events_left.next().ok_or(ApplyError::NoSubmission)?)?,
        };
        for event in events_left {
            run.task(event.task).ok_or(ApplyError::UnknownTask(event.task))?;
            if let Some(fault) = self.fault_in(&run, event) {
                self.violations.push(format!(
                    "event {}: task {} {fault}",
                    run.version + 1,
                    event.task
                ));
            }
            run.apply(event)?;
        }
        for event in events.iter().filter(|event| matches!(event.kind, EventKind::TaskRejected(_)))
        {
            if run.current(event.task).is_ok_and(|t| t.id == event.task && !t.stage.is_halted()) {
                let fault =
                    "was rejected with neither a fix attempt nor a failure in the same commit";
                self.violations.push(format!("event {}: task {} {fault}", run.version, event.task));
            }
        }
        self.run = Some(run);
        Ok(())
    }

    /// The run so far.
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()
    }

    /// What was wrong on the way, and what is wrong now.
    pub fn violations(&self) -> Vec<String> {
        let mut all = self.violations.clone();
        if let Some(run) = &self.run {
            let stuck = run.tasks_from(TaskId::ROOT).filter(|task| is_stuck(run, task));
            all.extend(
                stuck.map(|task| format!("task {} is {} for no reason", task.id, task.stage)),
            );
            let can_move = run.ready_count() + run.jobs_in_flight().len() > 0;
            if run.state == RunState::Running && !can_move {
                all.push("the run is running, but has no job".into());
            }
        }
        all
    }

    /// Looks at an event before it is applied.
    fn fault_in(&mut self, run: &Run, event: &Event) -> Option<&'static str> {
        let task = &run[event.task];
        let passed = self.passed.entry(task.id).or_default();
        match &event.kind {
            &EventKind::JobAssigned { phase, evaluator, .. } => {
                let due = run.is_ready(run.step(task.id, phase, evaluator));
                return (!due).then_some("was given a job that was running, done or not due");
            }
            EventKind::JobEnded { result, disposition: Disposition::Accepted, .. } => {
                let job = run.job(result.job)?;
                passed.note(
                    job.step.phase(),
                    job.step.evaluator,
                    &result.outcome,
                    run.parent_head(task.id),
                );
                return job.stopping.then_some("accepted the result of a phase that had moved on");
            }
            EventKind::WordGiven(word) if word.kind == WordKind::Approve => {
                passed.person = true;
                passed.overridden = matches!(task.stage, Stage::Failed(_));
            }
            EventKind::TaskLanded(head) => {
                return passed.fault_in_landing(run, task, head.as_ref());
            }
            _ => {}
        }
        None
    }
}

impl Passed {
    fn note(&mut self, phase: Phase, evaluator: usize, outcome: &Outcome, head: Option<&Commit>) {
        match outcome {
            Outcome::Built(built) => {
                *self = Self { has_markers: !built.unresolved_files.is_empty(), ..Self::default() };
            }
            Outcome::Checked(failed) => self.checks = failed.is_none(),
            Outcome::Verdict(verdict) if phase == Phase::Arbitrate => {
                self.arbiter = verdict.approved
            }
            Outcome::Verdict(verdict) => drop(self.approvals.insert(evaluator, verdict.approved)),
            Outcome::Merged(merged)
                if merged.conflicted_files.is_empty() && merged.failed.is_none() =>
            {
                self.merge = Some((head.cloned(), merged.commit.clone()));
            }
            _ => {}
        }
    }

    fn fault_in_landing(
        &self,
        run: &Run,
        task: &Task,
        head: Option<&Commit>,
    ) -> Option<&'static str> {
        let position = run.position(task.id);
        let (settings, before) = (&position.settings, run.parent_head(task.id));
        let evaluators = settings.review.evaluators.len();
        let approvals = self.approvals.values().filter(|&&approved| approved).count();
        let reviewed = evaluators == 0
            || self.approvals.len() == evaluators
                && match settings.review.arbiter {
                    Arbiter::All => approvals == evaluators,
                    Arbiter::Majority => approvals * 2 > evaluators,
                    Arbiter::Agent { .. } => self.arbiter,
                };
        let follows = position.parent.is_none() || task.draft.base.as_ref() == before;
        let holds_both = (follows && head == task.draft.commit.as_ref())
            || (task.changes_nothing() && head == before)
            || self
                .merge
                .as_ref()
                .is_some_and(|(onto, merge)| (onto.as_ref(), Some(merge)) == (before, head));
        let rolled_up = task.subtasks.iter().all(|&anchor| is_completed(run, anchor));
        [
            (
                self.overridden || self.checks || settings.checks.is_empty(),
                "landed without passing its checks",
            ),
            (self.overridden || reviewed, "landed without passing its review"),
            (self.person || !position.spec.approval, "landed without a person's approval"),
            (!self.has_markers, "landed with conflict markers"),
            (rolled_up, "landed ahead of a subtask"),
            (holds_both, "landed a head that lacks its own work or its siblings'"),
        ]
        .into_iter()
        .find_map(|(kept, fault)| (!kept).then_some(fault))
    }
}

fn is_completed(run: &Run, anchor: TaskId) -> bool {
    run.current(anchor).is_ok_and(|current| current.stage == Stage::Completed)
}

/// Whether a task is not moving and cannot say what it waits for.
fn is_stuck(run: &Run, task: &Task) -> bool {
    match run.wait_of(task.id) {
        Some(Wait::Needs(tasks) | Wait::Subtasks(tasks)) => tasks.is_empty(),
        Some(_) => false,
        None => !task.stage.has_ended() && run.jobs_in_flight_of(task.id).next().is_none(),
    }
}
