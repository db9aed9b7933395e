//! `jobs`: the jobs in flight.

use retake_proto::v1::{JobRow, StartedJob};

use super::clock;
use crate::connection::Connection;
use crate::error::Result;
use crate::sql::{Sql, micros, sql};

/// Each job comes with the id of its run, here and below.
pub(crate) fn start(db: &mut Connection, jobs: &[(&str, &StartedJob)]) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let clock = clock::read(db)?;
    let rows = jobs.iter().map(|&(run_id, job)| {
        let deadline = clock + micros(&job.deadline.unwrap_or_default());
        sql!(
            "(?, ?, ?, ?, FALSE, ?)",
            run_id,
            job.job_id,
            &job.executor_id,
            job.connection,
            deadline
        )
    });
    let insert = sql!(
        "INSERT INTO jobs (run_id, job_id, executor_id, connection, stopping, deadline) VALUES"
    );
    db.execute_rows(insert, ",", rows)
}

pub(crate) fn mark_stopping(db: &mut Connection, jobs: &[(&str, u32)]) -> Result<()> {
    change(db, sql!("UPDATE jobs SET stopping = TRUE WHERE"), jobs)
}

pub(crate) fn end(db: &mut Connection, jobs: &[(&str, u32)]) -> Result<()> {
    change(db, sql!("DELETE FROM jobs WHERE"), jobs)
}

fn change<'a>(db: &mut Connection, head: Sql<'a>, jobs: &[(&'a str, u32)]) -> Result<()> {
    let keys = jobs.iter().map(|&(run_id, id)| sql!("run_id = ? AND job_id = ?", run_id, id));
    db.execute_rows(head, " OR", keys)
}

pub(crate) fn of_run(db: &mut Connection, run_id: &str) -> Result<Vec<JobRow>> {
    select(db, sql!("FROM jobs WHERE run_id = ? ORDER BY job_id", run_id))
}

pub(crate) fn of_executor(db: &mut Connection, executor_id: &str) -> Result<Vec<JobRow>> {
    select(db, sql!("FROM jobs WHERE executor_id = ? ORDER BY run_id, job_id", executor_id))
}

/// Those whose deadline has come, and that have no pending result.
pub(crate) fn overdue(db: &mut Connection, clock: i64) -> Result<Vec<JobRow>> {
    let due = sql!("FROM jobs WHERE deadline <= ?", clock).then(without_result());
    select(db, due.then(sql!("ORDER BY deadline, run_id, job_id LIMIT 1000")))
}

/// Those whose executor's lease has run out, and that have no pending result.
pub(crate) fn orphaned(db: &mut Connection, clock: i64) -> Result<Vec<JobRow>> {
    let due = sql!(
        "FROM executors CROSS JOIN jobs WHERE lease_end <= ? AND executor_id = executors.id",
        clock,
    );
    select(
        db,
        due.then(without_result()).then(sql!("ORDER BY lease_end, run_id, job_id LIMIT 1000")),
    )
}

fn without_result() -> Sql<'static> {
    sql!(
        "AND NOT EXISTS (SELECT 1 FROM pending_results AS pending
                         WHERE pending.run_id = jobs.run_id AND pending.job_id = jobs.job_id)"
    )
}

fn select(db: &mut Connection, source: Sql<'_>) -> Result<Vec<JobRow>> {
    db.all(
        sql!("SELECT run_id, job_id, executor_id, jobs.connection, stopping").then(source),
        |row| {
            Ok(JobRow {
                job: Some(row.job_key()?),
                executor_id: row.take()?,
                connection: row.take()?,
                stopping: row.take()?,
            })
        },
    )
}
