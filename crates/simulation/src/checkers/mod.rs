//! One checker for each promise, one for [`slots`], and one for the [`log`] itself. Once the store has
//! lost commits, only the last is asked, and every run must still end.
//!
//! | Promise | Checker |
//! |---|---|
//! | 1. What was acknowledged is on disk | [`durable`] |
//! | 2. A result is applied once, and its cost is counted | [`once`] |
//! | 3. No agent is started again because a service restarted | [`agents`] |
//! | 4. A fix attempt comes with its rejection, and has the findings | [`findings`] |
//! | 5. Only what passed its checks and review lands | [`landing`], [`line`] |
//! | 6. Every loop has a bound, and every wait a reason | [`bounds`] |
//! | 7. Only Retake's own refs and branches are written | [`refs`] |

/// Fails the file's `CHECKER` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::checkers::Breach::new(CHECKER, format_args!($($message)+)));
        }
    };
}

pub(crate) mod agents;
pub(crate) mod bounds;
mod choice;
pub(crate) mod durable;
pub(crate) mod findings;
pub(crate) mod landing;
pub(crate) mod line;
pub(crate) mod log;
mod once;
mod refs;
pub(crate) mod slots;

use std::fmt::Display;

use retake_core::TaskId;
use retake_core::event::{Assignment, Event, EventKind};
use retake_core::plan::Overrides;
use retake_core::run::{Phase, Run, RunState, Stage};
use retake_proto::v1::{CommitRequest, Job};

use crate::records::{JobRecord, Key, Records, RunNumber, RunRecord};
use crate::world::World;

/// What a checker saw go wrong.
pub(crate) struct Breach {
    pub(crate) checker: &'static str,
    pub(crate) message: String,
}

impl Breach {
    pub(crate) fn new(checker: &'static str, message: impl Display) -> Self {
        Self { checker, message: message.to_string() }
    }
}

pub(crate) type Checked<T = ()> = Result<T, Breach>;

/// A commit that the store took.
pub(crate) struct Committed<'a> {
    number: RunNumber,
    request: &'a CommitRequest,
    /// As decoded from the stored bytes.
    events: &'a [Event],
    /// The run after them.
    run: &'a Run,
}

impl Committed<'_> {
    fn key(&self, job: retake_core::JobId) -> Key {
        Key { run: self.number, job: job.0 }
    }
}

pub(crate) fn committed(world: &mut World, request: &CommitRequest) -> Checked {
    let number = RunNumber::of(request.run.as_ref().map_or("", |run| &run.run_id));
    let (events, run) = log::committed(&mut world.records.runs[number.0], request)?;
    events.iter().for_each(|it| world.note(format_args!("  task {}: {:?}", it.task, it.kind)));
    if world.store.has_lost_commits {
        return Ok(());
    }
    let commit = Committed { number, request, events: &events, run: &run };
    once::requested(&mut world.records, request)?;
    for event in &events {
        world.tally_event(event);
        record(world, &commit, event);
        once::happened(&mut world.records, &commit, event)?;
        findings::happened(&mut world.records, &commit, event)?;
        landing::happened(world, &commit, event)?;
        line::happened(world, &commit, event)?;
        choice::happened(world, &commit, event)?;
        bounds::happened(&mut world.records, &commit, event)?;
    }
    bounds::committed(&commit)?;
    line::committed(world, &commit)?;
    slots::committed(world, &commit)?;
    refs::committed(world, &commit)
}

fn record(world: &mut World, commit: &Committed<'_>, event: &Event) {
    let records = &mut world.records;
    match &event.kind {
        EventKind::JobAssigned(Assignment { job, executor, companions, share, .. }) => {
            let row = commit.request.started_jobs.iter().find(|row| row.job_id == job.0);
            let record = JobRecord {
                step: commit.run[*job].step,
                companions: companions.clone(),
                agent: commit.run[*job].agent().map(str::to_owned),
                share: *share,
                executor: executor.clone(),
                connection: row.map_or(0, |row| row.connection),
                sweeps: records.sweeps,
                assignment: None,
                agent_starts: 0,
                passed: Vec::new(),
                was_warm: false,
                result: None,
                queued: false,
                acknowledged: false,
                lost: false,
                stopping: false,
                is_outdated: false,
                end: None,
                counted: false,
            };
            records.jobs.insert(commit.key(*job), record);
        }
        EventKind::SubtasksCreated(specs) => {
            let path = &commit.run.position(event.task).path;
            if let Some(parent) = records.runs[commit.number.0].spec_mut(path) {
                parent.tasks.extend_from_slice(specs);
            }
        }
        EventKind::TaskAmended(changes) => amend(records, commit, event.task, &changes.overrides),
        EventKind::JobStopRequested(job) => {
            records.update(commit.key(*job), |it| it.stopping = true)
        }
        EventKind::TaskMoved(Stage::Cancelled) => {
            records.runs[commit.number.0].once_cancelled.insert(commit.run[event.task].anchor);
        }
        EventKind::RunStateChanged { state: RunState::Deleting, .. } => {
            records.runs[commit.number.0].was_deleting = true;
        }
        _ => {}
    }
}

/// What was found under checks or a review that have changed no longer counts.
fn amend(records: &mut Records, commit: &Committed<'_>, task: TaskId, changes: &Overrides) {
    let (run, record) = (commit.run, &mut records.runs[commit.number.0]);
    let terms = |record: &RunRecord| -> Vec<_> {
        run.tasks_from(TaskId::ROOT).map(|it| record.terms(&run.position(it.id).path).0).collect()
    };
    let before = terms(record);
    if let Some(spec) = record.spec_mut(&run.position(task).path) {
        spec.overrides = changes.clone().or(spec.overrides.clone());
    }
    for (task, (old, new)) in run.tasks_from(TaskId::ROOT).zip(before.iter().zip(terms(record))) {
        let has_new_checks = old.checks != new.checks;
        let has_new_review =
            (&old.review, &old.conflict_review) != (&new.review, &new.conflict_review);
        if has_new_checks {
            record.line.amended.insert(task.anchor);
        }
        if has_new_checks || has_new_review {
            record.rounds.start_over(task.anchor);
        }
        let jobs = records.jobs.iter_mut().filter(|(key, _)| key.run == commit.number);
        for (_, job) in jobs.filter(|(_, job)| job.step.task == task.id) {
            job.is_outdated |= match job.step.phase() {
                Phase::Evaluate | Phase::Arbitrate => has_new_review,
                Phase::Check => has_new_checks && !run.has_repo(),
                _ => false,
            };
        }
    }
}

/// A job has reached an executor that knows formats up to `format`.
pub(crate) fn assigned(world: &World, key: Key, job: &Job, format: u32) -> Checked {
    log::assigned(key, job, format)?;
    durable::assigned(&world.records, key)?;
    agents::assigned(&world.records, key, job)?;
    findings::assigned(&world.records, key, job)?;
    landing::assigned(world, key, job)?;
    refs::assigned(world, key, job)
}

pub(crate) fn at_the_end(world: &mut World) -> Checked {
    world.tally_runs();
    for run in (0..world.records.runs.len()).map(RunNumber) {
        if let Some(replayed) = log::replayed(world, run)?.filter(|_| !world.store.has_lost_commits)
        {
            durable::at_the_end(&world.records, run, &replayed)?;
            once::at_the_end(&world.records, run, &replayed)?;
            landing::at_the_end(&world.git, &replayed)?;
        }
    }
    Ok(())
}
