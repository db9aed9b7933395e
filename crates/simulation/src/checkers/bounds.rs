//! Promise 6: every loop has a bound, and every task that is not moving can say what it waits for.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::event::{Assignment, Disposition, Event, EventKind, RejectionCause};
use retake_core::outcome::FailureCause;
use retake_core::run::{Phase, Run, RunState, Stage, Task, Wait};
use retake_core::{TaskId, Tokens};
use retake_proto::v1::query_jobs_request::Owner;
use retake_proto::v1::{QueryJobsRequest, QueryResultsRequest, SweepResponse};

use super::{Breach, Checked, Committed, once};
use crate::records::{Key, Records, RunNumber};
use crate::world::World;

const CHECKER: &str = "bounds";

/// How far each loop has gone.
#[derive(Default)]
pub(crate) struct Rounds {
    /// By position and by whether they were conflicts, since the position last failed.
    rejections: BTreeMap<(TaskId, bool), u32>,
    /// By task and evaluator, since the task last moved.
    failures: BTreeMap<(TaskId, usize), u32>,
    /// The tasks that have failed for their base.
    held_by_base: BTreeSet<TaskId>,
    /// Those, and the ones that have gone from there straight to being checked again.
    blameless: BTreeSet<TaskId>,
}

impl Rounds {
    pub(super) fn start_over(&mut self, position: TaskId) {
        self.rejections.retain(|(anchor, _), _| *anchor != position);
    }
}

pub(super) fn happened(records: &mut Records, commit: &Committed<'_>, event: &Event) -> Checked {
    let (task, record) = (&commit.run[event.task], &mut records.runs[commit.number.0]);
    let (id, path) = (task.id, &commit.run.position(task.id).path);
    match &event.kind {
        EventKind::TaskRejected(it) if it.rejection.cause != RejectionCause::Person => {
            let (settings, conflict) = (record.terms(path).0, it.rejection.cause.is_conflict());
            let max = if conflict { settings.max_conflicts } else { settings.max_attempts };
            let count = record.rounds.rejections.entry((task.anchor, conflict)).or_default();
            *count += u32::from(!record.rounds.blameless.contains(&id));
            let later = commit.events.iter().skip_while(|other| !std::ptr::eq(*other, event));
            let next_stage = later.filter(|it| it.task == id).find_map(|it| match &it.kind {
                EventKind::TaskMoved(stage) => Some(stage),
                _ => None,
            });
            let failed = matches!(next_stage, Some(Stage::Failed(_)));
            // A fix attempt that changed nothing may end the loop when its check fails again.
            let before = task.supersedes.and_then(|earlier| commit.run[earlier].rejected.as_ref());
            let is_unfixed = it.rejection.cause == RejectionCause::Check
                && it.restart.commit.is_some()
                && before.is_some_and(|before| before.restart.commit == it.restart.commit);
            ensure!(
                if *count >= max { failed } else { !failed || is_unfixed },
                "task {id} is {} after {count} of {max} rejections",
                task.stage
            );
        }
        EventKind::TaskMoved(stage) => {
            record.rounds.failures.retain(|(other, _), _| *other != id);
            let Rounds { held_by_base, blameless, .. } = &mut record.rounds;
            let is_rechecked = held_by_base.remove(&id) && *stage == Stage::Ready(Phase::Check);
            if stage.failed_for(FailureCause::Base) {
                held_by_base.insert(id);
                blameless.insert(id);
            } else if !is_rechecked {
                blameless.remove(&id);
            }
            if matches!(stage, Stage::Failed(_)) {
                record.rounds.start_over(task.anchor);
            }
        }
        EventKind::JobEnded { result, disposition: Disposition::Charged, .. } => {
            let job = &commit.run[result.job];
            // No seed has an outage last for hours.
            let cause = job.failure().and_then(|failure| failure.cause);
            let is_free = cause == Some(FailureCause::Outage)
                || (cause == Some(FailureCause::ShareSpent) && job.share.is_some());
            ensure!(!is_free, "job {} cost a retry for {cause:?}", job.id);
            let step = job.step;
            *record.rounds.failures.entry((id, step.evaluator)).or_default() +=
                u32::from(step.phase() != Phase::Cleanup);
        }
        &EventKind::JobAssigned(Assignment { job, evaluator, .. }) => {
            let failures = record.rounds.failures.get(&(id, evaluator)).copied().unwrap_or(0);
            ensure!(
                failures <= record.terms(path).0.retries,
                "job {job} is retry number {failures}"
            );
            if commit.run[job].call.is_some() {
                return is_within_budget(records, commit, id, commit.key(job));
            }
        }
        _ => {}
    }
    Ok(())
}

fn is_within_budget(records: &Records, commit: &Committed<'_>, task: TaskId, key: Key) -> Checked {
    for position in commit.run.lineage(task).filter(|position| !position.budget.is_unlimited()) {
        let (budget, anchor) = (position.budget, position.anchor);
        let spent = once::spent(records, key.run, commit.run, anchor);
        let jobs = records.jobs_of(key.run).map(|(_, job)| job).filter(|job| {
            job.agent.is_some()
                && commit.run.lineage(job.step.task).any(|above| above.anchor == anchor)
        });
        let shares = jobs.clone().filter(|job| job.end.is_none()).filter_map(|job| job.share);
        let promised = shares.map(|share| share.0).sum::<u64>() + spent.cost.unwrap_or_default().0;
        ensure!(
            records.jobs[&key].share.is_none() || budget.usd.is_none_or(|max| promised <= max.0),
            "with the share of {key}, `{}` may spend more than its budget",
            position.path
        );
        let charged =
            jobs.filter(|job| job.end.is_none_or(|end| end.disposition != Disposition::Excused));
        ensure!(
            budget.usd.is_none_or(|max| spent.cost.unwrap_or_default() < max)
                && budget.tokens.is_none_or(|max| spent.tokens.map_or(0, Tokens::total) < max)
                && budget.jobs.is_none_or(|max| charged.count() as u64 <= max),
            "{key} was assigned though the budget of `{}` is spent",
            position.path
        );
    }
    Ok(())
}

pub(super) fn committed(Committed { run, number, .. }: &Committed<'_>) -> Checked {
    for task in run.tasks_from(TaskId::ROOT) {
        ensure!(
            has_reason(run, task),
            "task {} of {number} is {} for no reason",
            task.id,
            task.stage
        );
    }
    let has_cause = run.state != RunState::Failed || run.halted_tasks().len() > 0;
    ensure!(has_cause, "{number} has failed, though none of its tasks has");
    Ok(())
}

/// Whether a task has ended, is running, or waits for something that really is in its way.
fn has_reason(run: &Run, task: &Task) -> bool {
    let is_open = |id: &TaskId| run.current(*id).is_ok_and(|it| !it.stage.is_done());
    match run.wait_of(task.id) {
        None => task.stage.has_ended() || run.jobs_in_flight_of(task.id).next().is_some(),
        Some(Wait::Needs(tasks) | Wait::Subtasks(tasks)) => {
            !tasks.is_empty() && tasks.iter().all(is_open)
        }
        Some(Wait::Parent(parent)) => {
            let stage = &run[parent].stage;
            let is_yet_to_build = matches!(stage, Stage::Pending | Stage::Ready(Phase::Prepare));
            let is_building = matches!(stage, Stage::Ready(Phase::Build) | Stage::Waiting(_));
            stage.is_halted() || is_yet_to_build || (is_building && !run[parent].has_candidate())
        }
        Some(Wait::Forge) => run.awaits_forge(),
        Some(Wait::Run(other)) => run.predecessor() == Some(&other),
        Some(Wait::LandingTurn(other)) => run[other].stage == Stage::Ready(Phase::Land),
        Some(Wait::Batch(other)) => run.jobs_in_flight_of(other).next().is_some(),
        Some(Wait::Resolution(other)) => run.has_place(other),
        Some(Wait::Mender(other)) => is_open(&other),
        Some(Wait::Share) => run.jobs_in_flight().any(|job| job.share.is_some()),
        Some(Wait::Executor(_) | Wait::Person(_)) => true,
    }
}

/// No task waits out a deadline for a job that its executor was known never to have got.
pub(crate) fn swept(records: &Records, swept: &SweepResponse) -> Checked {
    for key in swept.overdue_jobs.iter().filter_map(|row| row.job.as_ref()).map(Key::from) {
        let Some(job) = records.jobs.get(&key).filter(|job| job.assignment.is_none()) else {
            continue;
        };
        ensure!(
            records.reconciled.get(&job.executor).is_none_or(|&newest| newest <= job.connection),
            "{key} was waited for until its deadline, though {} had reconciled without it",
            job.executor
        );
    }
    Ok(())
}

/// What keeps everything from being over: a run, a task directory, a job's row or a pending result.
pub(crate) fn unfinished(world: &mut World) -> Option<String> {
    let runs = || (0..world.records.runs.len()).map(RunNumber);
    for number in runs() {
        let record = world.records.run(number);
        let is_over = |run: &Run| {
            let will_retry = record.retries_left > 0 && run.state != RunState::Completed;
            run.state.has_ended() && run.jobs_in_flight().len() == 0 && !will_retry
        };
        if !record.deleted && !record.stored().is_some_and(is_over) {
            return Some(format!("{number} has not ended"));
        }
    }
    if let Some(key) = world.machines.iter().flat_map(|it| it.task_dirs.keys()).next() {
        return Some(format!("the task directory of {key} is left"));
    }
    for number in runs() {
        let request = QueryJobsRequest { owner: Some(Owner::RunId(number.to_string())) };
        if !world.store.database.query_jobs(&request).is_ok_and(|rows| rows.jobs.is_empty()) {
            return Some(format!("a row of a job of {number} is left"));
        }
    }
    let pending = world.store.database.query_results(&QueryResultsRequest::default());
    (!pending.is_ok_and(|it| it.results.is_empty())).then(|| "a pending result is left".into())
}

pub(crate) fn out_of_time(world: &mut World) -> Checked {
    let left = unfinished(world).unwrap_or_else(|| "the services are still busy".into());
    Err(Breach::new(CHECKER, format_args!("long after the last fault, {left}")))
}
