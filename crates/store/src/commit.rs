//! `Commit`: a run's events and the rows that follow from them.
//!
//! Every check comes before the first change, and holds until the transaction ends: the fence and
//! the version by row locks, and a request's id by its primary key.

use std::collections::BTreeSet;

use retake_proto::v1::{Answer, CommitOutcome, CommitRequest, CommitResponse, RunRow};

use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::tables::{answers, events, executors, jobs, pauses, results, runs, subagents};
use crate::text::check_key;

pub(crate) fn commit(db: &mut Connection, request: &CommitRequest) -> Result<CommitResponse> {
    let run = required(&request.run, "run")?;
    validate(request, run)?;
    if is_repeat(db, request, run)? {
        return Ok(response(CommitOutcome::RepeatedRequest));
    }
    let fenced_executor_ids = fenced_executors(db, request)?;
    if !fenced_executor_ids.is_empty() && runs::is_at(db, &run.run_id, request.expected_version)? {
        return Ok(CommitResponse { fenced_executor_ids, ..response(CommitOutcome::Fenced) });
    }
    if !fenced_executor_ids.is_empty() || !write_run(db, request, run)? {
        // The commit that got in first may have been a twin of this one, from another store.
        return Ok(response(match is_repeat(db, request, run)? {
            true => CommitOutcome::RepeatedRequest,
            false => CommitOutcome::VersionConflict,
        }));
    }

    if request.delete {
        delete_run(db, &run.run_id)?;
    } else {
        write_progress(db, request, run)?;
    }
    for answer in distinct_answers(request) {
        answers::insert(db, run, answer)?;
    }
    for pause in &request.pauses {
        pauses::extend(db, pause)?;
    }
    Ok(response(CommitOutcome::Committed))
}

fn response(outcome: CommitOutcome) -> CommitResponse {
    CommitResponse { outcome: outcome.into(), fenced_executor_ids: Vec::new() }
}

fn validate(request: &CommitRequest, run: &RunRow) -> Result<()> {
    if run.run_id.is_empty() {
        return Err(Error::Invalid("the commit names no run".into()));
    }
    let (from, to) = (request.expected_version, run.version);
    let advances = from < to && i64::try_from(to).is_ok();
    let stays = from == to && from > 0 && request.events.is_empty();
    if !(advances || stays || request.delete) {
        return Err(Error::Invalid(format!(
            "events cannot take a run from version {from} to {to}"
        )));
    }
    check_key("the run's id", &run.run_id)?;
    check_key("the namespace", &run.namespace)?;
    for (key, value) in &request.labels {
        check_key("a label's name", key)?;
        check_key("a label's value", value)?;
    }
    for job in &request.started_jobs {
        required(&job.deadline, "deadline")?;
        check_key("a task session's id", &job.new_task_session_id)?;
    }
    request.answers.iter().try_for_each(|answer| check_key("a request id", &answer.request_id))?;
    request.pauses.iter().try_for_each(|pause| check_key("a rate limit's key", &pause.key))
}

/// The first answer to each request that has an id.
fn distinct_answers(request: &CommitRequest) -> impl Iterator<Item = &Answer> {
    let mut seen = BTreeSet::new();
    let named = request.answers.iter().filter(|answer| !answer.request_id.is_empty());
    named.filter(move |answer| seen.insert(&answer.request_id))
}

fn is_repeat(db: &mut Connection, request: &CommitRequest, run: &RunRow) -> Result<bool> {
    for answer in distinct_answers(request) {
        if answers::find(db, &run.namespace, &answer.request_id)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn fenced_executors(db: &mut Connection, request: &CommitRequest) -> Result<Vec<String>> {
    let connections: BTreeSet<_> =
        request.started_jobs.iter().map(|job| (&job.executor_id, job.connection)).collect();
    let mut fenced = Vec::new();
    for (executor_id, connection) in connections {
        if !executors::hold_connection(db, executor_id, connection)? {
            fenced.push(executor_id.clone());
        }
    }
    fenced.dedup();
    Ok(fenced)
}

/// Whether the run was at the expected version. If not, nothing was changed.
fn write_run(db: &mut Connection, request: &CommitRequest, run: &RunRow) -> Result<bool> {
    match request.expected_version {
        0 => runs::create(db, run, &request.labels),
        expected => runs::update(db, run, expected),
    }
}

fn write_progress(db: &mut Connection, request: &CommitRequest, run: &RunRow) -> Result<()> {
    if run.version > request.expected_version {
        events::append(db, &run.run_id, run.version, &request.events)?;
    }
    // In the order of a job's life, since one commit may hold all of it.
    for job in &request.started_jobs {
        jobs::start(db, &run.run_id, job)?;
        if !job.new_task_session_id.is_empty() {
            subagents::create_task_session(db, &run.run_id, &job.new_task_session_id)?;
        }
    }
    for &job_id in &request.stopping_job_ids {
        jobs::mark_stopping(db, &run.run_id, job_id)?;
    }
    request.ended_job_ids.iter().try_for_each(|&job_id| jobs::end(db, &run.run_id, job_id))
}

fn delete_run(db: &mut Connection, run_id: &str) -> Result<()> {
    runs::delete(db, run_id)?;
    answers::delete_of_run(db, run_id)?;
    results::delete_of_run(db, run_id)
}
