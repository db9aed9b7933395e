//! Promise 3: an agent that is running, or has finished, is not started again because a service
//! restarted, and a retry continues from what it left.

use retake_core::outcome::{FailureCause, Outcome};
use retake_core::run::{Phase, RESULT_GRACE};
use retake_proto::v1::job::Work;
use retake_proto::v1::{Job, JobRow, SweepResponse};

use super::Checked;
use crate::records::{Key, Records};
use crate::world::{LEASE, Millis};

const CHECKER: &str = "agents";

/// Every earlier agent of the same step must have been heard out, or really been lost.
pub(crate) fn started(records: &Records, key: Key) -> Checked {
    let Some(job) = records.jobs.get(&key) else { return Ok(()) };
    ensure!(job.agent_starts == 1, "the agent of {key} was started twice");
    let others =
        records.jobs_of(key.run).filter(|(other, it)| **other != key && it.step == job.step);
    for (&other, record) in others.filter(|(_, it)| it.agent_starts > 0) {
        let (first, earlier) = if other < key { (other, record) } else { (key, job) };
        ensure!(
            earlier.lost || earlier.end.is_some_and(|end| end.own),
            "the agents of {other} and {key} both run one step, though nothing befell {first}"
        );
    }
    Ok(())
}

pub(crate) fn stopped(records: &Records, key: Key) -> Checked {
    let is_wanted = records.jobs.get(&key).is_some_and(|job| !job.stopping && job.end.is_none());
    ensure!(!is_wanted || records.run(key.run).deleted, "{key} was stopped while it was wanted");
    Ok(())
}

/// Only sweeps make time count, so neither an outage nor a jump of the clock expires anything.
pub(crate) fn swept(records: &mut Records, swept: &SweepResponse, max_step: Millis) -> Checked {
    let counted_since = |sweeps: u64| (records.sweeps - sweeps) * max_step;
    let key = |row: &JobRow| Key::from(&row.job.clone().unwrap_or_default());
    for key in swept.orphaned_jobs.iter().map(key) {
        let renewal = records.jobs.get(&key).and_then(|job| records.renewals.get(&job.executor));
        let is_due = renewal.is_some_and(|&sweeps| counted_since(sweeps) >= LEASE);
        ensure!(is_due, "{key} was given up while its executor's lease held");
    }
    for key in swept.overdue_jobs.iter().map(key) {
        let age = records.jobs.get(&key).map_or(0, |job| counted_since(job.sweeps));
        ensure!(
            u128::from(age) > RESULT_GRACE.as_millis(),
            "{key} was given up before its deadline"
        );
    }
    for key in swept.orphaned_jobs.iter().chain(&swept.overdue_jobs).map(key) {
        records.update(key, |job| job.lost = true);
    }
    Ok(())
}

/// A build starts from the last work that its task's builds pushed and reported, but not in a
/// session that has overflowed.
pub(super) fn assigned(records: &Records, key: Key, job: &Job) -> Checked {
    let Some(Work::Build(build)) = &job.work else { return Ok(()) };
    let earlier = records.jobs_of(key.run).rev().filter(|(other, it)| {
        **other < key && it.step.task.0 == job.task_id && it.step.phase() == Phase::Build
    });
    let mut heard = earlier.clone().filter(|(_, it)| it.end.is_some_and(|end| end.own));
    if let Some((other, last)) = earlier.take(1).find(|(_, it)| it.end.is_some_and(|end| end.own))
        && let Some(Outcome::Failure(failure)) = last.result.as_ref().map(|it| &it.outcome)
    {
        let resumes = build.call.as_ref().is_some_and(|call| call.session.is_some());
        let overflowed = failure.cause == Some(FailureCause::ContextOverflow);
        ensure!(!(resumes && overflowed), "{key} resumes the session that overflowed in {other}");
    }
    let left = heard.find_map(|(other, it)| match &it.result.as_ref()?.outcome {
        Outcome::Built(built) if it.accepted().is_some() => {
            Some((other, built.commit.as_ref()?, false))
        }
        Outcome::Built(built) => Some((other, built.commit.as_ref()?, true)),
        Outcome::Failure(failure) => Some((other, failure.saved.as_ref()?, true)),
        _ => None,
    });
    if let Some((other, commit, unfinished)) = left {
        let expected = if unfinished { commit.as_str() } else { "" };
        ensure!(build.saved_commit == expected, "{key} does not go on from what {other} left");
    }
    Ok(())
}
