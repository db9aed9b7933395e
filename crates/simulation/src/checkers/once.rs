//! Promise 2: a result is applied once. A late or repeated one is dropped, and its cost still counts.

use retake_core::event::{Disposition, Event, EventKind};
use retake_core::outcome::{FailureKind, JobResult, Outcome};
use retake_core::run::Run;
use retake_core::{TaskId, Usage};
use retake_proto::v1::CommitRequest;

use super::{Breach, Checked, Committed};
use crate::records::{End, JobRecord, Key, Records, RunNumber};

const CHECKER: &str = "once";

pub(super) fn requested(records: &mut Records, request: &CommitRequest) -> Checked {
    for id in request.answers.iter().map(|answer| &answer.request_id) {
        ensure!(records.committed_requests.insert(id.clone()), "{id} was obeyed twice");
    }
    Ok(())
}

pub(super) fn happened(records: &mut Records, commit: &Committed<'_>, event: &Event) -> Checked {
    let (key, usage) = match &event.kind {
        EventKind::JobEnded { result, .. } => (commit.key(result.job), result.usage),
        EventKind::LateUsageCounted(job, usage) => (commit.key(*job), *usage),
        _ => return Ok(()),
    };
    let unknown = || Breach::new(CHECKER, format_args!("{key} ended, but was never assigned"));
    let job = records.jobs.get_mut(&key).ok_or_else(unknown)?;
    if let EventKind::JobEnded { result, disposition, .. } = &event.kind {
        ended(key, job, result, *disposition)?;
    }
    if !usage.is_unknown() {
        ensure!(!job.counted, "the cost of {key} was counted twice");
        let spent = job.result.as_ref().map(|result| result.usage);
        ensure!(spent == Some(usage), "{key} was charged {usage:?}, but spent {spent:?}");
        job.counted = true;
    }
    Ok(())
}

fn ended(key: Key, job: &mut JobRecord, logged: &JobResult, disposition: Disposition) -> Checked {
    ensure!(job.end.is_none(), "{key} was given a second result");
    ensure!(
        job.stopping == (disposition == Disposition::Dropped),
        "the result of {key} was {disposition:?}, and its being stopped is {}",
        job.stopping
    );
    let own = job.result.as_ref().is_some_and(|own| own == logged || was_refused(own, logged));
    ensure!(
        own || matches!(logged.outcome, Outcome::Failure(_)),
        "{key} was given a result that it never had"
    );
    job.end = Some(End { disposition, own });
    Ok(())
}

/// Whether the log has the failure that a verdict or subtasks become when they are not valid.
fn was_refused(own: &JobResult, logged: &JobResult) -> bool {
    match (&own.outcome, &logged.outcome) {
        (Outcome::Verdict(_), Outcome::Failure(it)) => it.kind == FailureKind::Inconclusive,
        (Outcome::Built(built), Outcome::Failure(it)) => {
            it.kind == FailureKind::Crashed && !built.subtasks.is_empty()
        }
        _ => false,
    }
}

/// What the jobs at and below a position have reported to the log.
pub(super) fn spent(records: &Records, number: RunNumber, run: &Run, anchor: TaskId) -> Usage {
    let mut sum = Usage::default();
    for (_, job) in records.jobs_of(number).filter(|(_, job)| job.counted) {
        if run.lineage(job.step.task).any(|position| position.anchor == anchor) {
            sum += job.result.as_ref().map(|result| result.usage).unwrap_or_default();
        }
    }
    sum
}

pub(super) fn at_the_end(records: &Records, number: RunNumber, run: &Run) -> Checked {
    for task in run.tasks_from(TaskId::ROOT).filter(|task| task.id == task.anchor) {
        let (shown, spent) =
            (run.position(task.id).spent.usage, spent(records, number, run, task.id));
        ensure!(
            shown == spent,
            "task {} of {number} shows {shown:?}, but spent {spent:?}",
            task.id
        );
    }
    Ok(())
}
