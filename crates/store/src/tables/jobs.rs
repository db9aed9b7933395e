//! `jobs`: the jobs in flight.

use diesel::delete;
use diesel::dsl::{auto_type, exists, not};
use diesel::prelude::*;
use retake_proto::v1::{JobKey, JobRow, StartedJob};

use super::clock;
use crate::clauses::{Clauses, Condition, update};
use crate::connection::{Connection, Select};
use crate::error::Result;
use crate::schema::jobs::{connection, deadline, executor_id, job_id, run_id, stopping};
use crate::schema::{executors, jobs, pending_results};
use crate::values::{Number, Text, micros, number};

const COLUMNS: (run_id, job_id, executor_id, connection, stopping) =
    (run_id, job_id, executor_id, connection, stopping);
type Row = (String, Number<u32>, String, Number<u64>, bool);

/// How many jobs of each kind one sweep lists.
const MAX_SWEPT: u32 = 1_000;

/// Each job comes with the id of its run, here and below.
pub(crate) fn start(db: &mut Connection, started: &[(&str, &StartedJob)]) -> Result<()> {
    if started.is_empty() {
        return Ok(());
    }
    let clock = clock::read(db)?;
    db.insert_all(jobs::table, started, |&(run, job)| {
        (
            run_id.eq(Text(run)),
            job_id.eq(number(job.job_id)),
            executor_id.eq(Text(&job.executor_id)),
            connection.eq(number(job.connection)),
            stopping.eq(false),
            deadline.eq(clock + micros(&job.deadline.unwrap_or_default())),
        )
    })
}

pub(crate) fn mark_stopping(db: &mut Connection, keys: &[(&str, u32)]) -> Result<()> {
    db.batches(keys).try_for_each(|keys| {
        db.execute(update(jobs::table.filter(any_of(keys)), stopping.eq(true))).map(drop)
    })
}

pub(crate) fn end(db: &mut Connection, keys: &[(&str, u32)]) -> Result<()> {
    for keys in db.batches(keys) {
        match *keys {
            // Its text need not be built, as that of a `Condition` must.
            [(run, job)] => db.execute(delete(jobs::table.find((Text(run), number(job)))))?,
            _ => db.execute(delete(jobs::table.filter(any_of(keys))))?,
        };
    }
    Ok(())
}

fn any_of<'a>(keys: &[(&'a str, u32)]) -> Condition<'a, jobs::table> {
    let is = |&(run, job): &(&'a str, u32)| run_id.eq(Text(run)).and(job_id.eq(number(job)));
    keys.iter().map(is).fold(Condition::any(), Condition::with)
}

pub(crate) fn of_run(db: &mut Connection, id: &str) -> Result<Vec<JobRow>> {
    load(db, jobs::table.filter(run_id.eq(Text(id))).order(job_id).select(COLUMNS))
}

pub(crate) fn of_executor(db: &mut Connection, id: &str) -> Result<Vec<JobRow>> {
    load(db, jobs::table.filter(executor_id.eq(Text(id))).order((run_id, job_id)).select(COLUMNS))
}

/// Those whose deadline has come, and that have no pending result.
pub(crate) fn overdue(db: &mut Connection, clock: i64) -> Result<Vec<JobRow>> {
    let due = jobs::table.filter(deadline.le(clock)).filter(has_no_result());
    load(db, due.order((deadline, run_id, job_id)).select(COLUMNS).at_most(MAX_SWEPT))
}

/// Those whose executor's lease has run out, and that have no pending result.
pub(crate) fn orphaned(db: &mut Connection, clock: i64) -> Result<Vec<JobRow>> {
    let due = executors::table
        .inner_join(jobs::table.on(executor_id.eq(executors::id)))
        .filter(executors::lease_end.le(clock))
        .filter(has_no_result());
    load(db, due.order((executors::lease_end, run_id, job_id)).select(COLUMNS).at_most(MAX_SWEPT))
}

#[auto_type]
fn has_no_result() -> _ {
    let is_its =
        pending_results::run_id.eq(jobs::run_id).and(pending_results::job_id.eq(jobs::job_id));
    not(exists(pending_results::table.filter(is_its).select(pending_results::job_id)))
}

fn load(db: &mut Connection, query: impl Select<Row>) -> Result<Vec<JobRow>> {
    let job = |(run, Number(job), executor, Number(assigned_under), is_stopping): Row| JobRow {
        job: Some(JobKey { run_id: run, job_id: job }),
        executor_id: executor,
        connection: assigned_under,
        stopping: is_stopping,
    };
    Ok(db.all(query)?.into_iter().map(job).collect())
}
