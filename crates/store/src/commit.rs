//! `Commit`: a run's events and the rows that follow from them.
//!
//! Every check comes before the first change, and holds until the transaction ends: the fence and
//! the version by row locks, and a request's id by its primary key.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use retake_proto::v1::{Answer, CommitOutcome, CommitRequest, CommitResponse, RunRow, StartedJob};

use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::tables::{answers, events, executors, jobs, pauses, results, runs, subagents};
use crate::text::check_key;

/// Makes one commit, and leaves nothing to flush.
pub(crate) fn commit(db: &mut Connection, request: &CommitRequest) -> Result<CommitResponse> {
    let mut commits = Commits::default();
    let response = commits.add(db, request)?;
    commits.flush(db).map(|()| response)
}

/// Commits that follow each other in a transaction. The rows that no check reads are held back, to be
/// written together, so it must be flushed before anything else is done on the connection.
#[derive(Default)]
pub(crate) struct Commits<'a> {
    /// The newest connection of each executor whose row is locked.
    connections: HashMap<&'a str, Option<u64>>,
    events: Vec<(&'a RunRow, &'a [u8])>,
    started: Vec<(&'a str, &'a StartedJob)>,
    stopping: Vec<(&'a str, u32)>,
    ended: Vec<(&'a str, u32)>,
}

impl<'a> Commits<'a> {
    pub(crate) fn add(
        &mut self,
        db: &mut Connection,
        request: &'a CommitRequest,
    ) -> Result<CommitResponse> {
        let run = required(&request.run, "run")?;
        validate(request, run)?;
        if is_repeat(db, request, run)? {
            return Ok(response(CommitOutcome::RepeatedRequest));
        }
        let fenced_executor_ids = self.fenced_executors(db, request)?;
        let is_fenced = !fenced_executor_ids.is_empty();
        if is_fenced && runs::is_at(db, &run.run_id, request.expected_version)? {
            return Ok(CommitResponse { fenced_executor_ids, ..response(CommitOutcome::Fenced) });
        }
        if is_fenced || !write_run(db, request, run)? {
            // The commit that got in first may have been a twin of this one, from another store.
            return Ok(response(match is_repeat(db, request, run)? {
                true => CommitOutcome::RepeatedRequest,
                false => CommitOutcome::VersionConflict,
            }));
        }

        if request.delete {
            self.flush(db)?;
            delete_run(db, &run.run_id)?;
        } else {
            self.add_progress(db, request, run)?;
        }
        for answer in distinct_answers(request) {
            answers::insert(db, run, answer)?;
        }
        for pause in &request.pauses {
            pauses::extend(db, pause)?;
        }
        Ok(response(CommitOutcome::Committed))
    }

    /// Writes what was held back.
    pub(crate) fn flush(&mut self, db: &mut Connection) -> Result<()> {
        let held = std::mem::take(self);
        events::append(db, &held.events)?;
        // In the order of a job's life, since one commit may hold all of it.
        jobs::start(db, &held.started)?;
        jobs::mark_stopping(db, &held.stopping)?;
        jobs::end(db, &held.ended)
    }

    fn fenced_executors(
        &mut self,
        db: &mut Connection,
        request: &'a CommitRequest,
    ) -> Result<Vec<String>> {
        let assigned: BTreeSet<_> =
            request.started_jobs.iter().map(|job| (&job.executor_id, job.connection)).collect();
        let mut fenced = Vec::new();
        for (id, connection) in assigned {
            let newest = match self.connections.entry(id) {
                Entry::Occupied(held) => *held.get(),
                Entry::Vacant(place) => *place.insert(executors::hold_connection(db, id)?),
            };
            fenced.extend((newest != Some(connection)).then(|| id.clone()));
        }
        fenced.dedup();
        Ok(fenced)
    }

    fn add_progress(
        &mut self,
        db: &mut Connection,
        request: &'a CommitRequest,
        run: &'a RunRow,
    ) -> Result<()> {
        let run_id = run.run_id.as_str();
        if run.version > request.expected_version {
            self.events.push((run, &request.events));
        }
        for job in &request.started_jobs {
            self.started.push((run_id, job));
            if !job.new_task_session_id.is_empty() {
                subagents::create_task_session(db, run_id, &job.new_task_session_id)?;
            }
        }
        self.stopping.extend(request.stopping_job_ids.iter().map(|&id| (run_id, id)));
        self.ended.extend(request.ended_job_ids.iter().map(|&id| (run_id, id)));
        Ok(())
    }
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
        if !answers::find(db, &run.namespace, &answer.request_id)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the run was at the expected version. If not, nothing was changed.
fn write_run(db: &mut Connection, request: &CommitRequest, run: &RunRow) -> Result<bool> {
    match request.expected_version {
        0 => runs::create(db, run, request),
        _ if !runs::update(db, run, request)? => Ok(false),
        _ => runs::label(db, run, request).map(|()| true),
    }
}

fn delete_run(db: &mut Connection, run_id: &str) -> Result<()> {
    runs::delete(db, run_id)?;
    answers::delete_of_run(db, run_id)?;
    results::delete_of_run(db, run_id)
}
