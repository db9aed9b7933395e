//! `service_clock`: the microseconds during which there was work and someone was sweeping.

use diesel::dsl::exists;
use diesel::prelude::*;
use diesel::select;
use retake_proto::v1::{SweepRequest, SweepResponse};
use retake_proto::{Timestamp, time};

use super::jobs;
use crate::clauses::{Clauses, update};
use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::schema::{self, runs, service_clock};
use crate::tidy::tidy;
use crate::values::micros;

/// The id of the table's one row.
const ROW: i64 = 1;

/// The service clock and the wall clock at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    elapsed: i64,
    wall: i64,
}

impl Reading {
    /// What the service clock would show at `wall`, had it run ever since.
    fn projected_to(self, wall: i64) -> i64 {
        self.elapsed.saturating_add(wall.saturating_sub(self.wall))
    }
}

pub(crate) fn read(db: &mut Connection) -> Result<i64> {
    db.one(service_clock::table.find(ROW).select(service_clock::elapsed))?.ok_or_else(missing)
}

pub(crate) fn sweep(
    db: &mut Connection,
    request: &SweepRequest,
    now: Timestamp,
) -> Result<SweepResponse> {
    let max_step = micros(required(&request.max_step, "max_step")?);
    let wall = time::to_micros(&now);
    let has_work = has_work(db)?;
    let elapsed = if has_work { advance(db, now, max_step)? } else { read(db)? };
    db.last_sweep = Some(Reading { elapsed, wall });
    if !has_work {
        return Ok(SweepResponse::default());
    }
    Ok(SweepResponse {
        overdue_jobs: jobs::overdue(db, elapsed)?,
        orphaned_jobs: jobs::orphaned(db, elapsed)?,
    })
}

/// Whether a job is in flight or ready.
pub(crate) fn has_work(db: &mut Connection) -> Result<bool> {
    let in_flight = schema::jobs::table.select(schema::jobs::job_id);
    let ready = runs::table.filter(runs::has_ready_jobs).select(runs::id);
    Ok(db.one(select(exists(in_flight).or(exists(ready))))? == Some(true))
}

fn advance(db: &mut Connection, now: Timestamp, max_step: i64) -> Result<i64> {
    let wall = time::to_micros(&now);
    let row = service_clock::table.find(ROW);
    let stored = row.select((service_clock::elapsed, service_clock::sweep_time)).lock_rows();
    let (before, sweep_time): (i64, Option<i64>) = db.one(stored)?.ok_or_else(missing)?;
    // The last sweep by anyone may have been timed by a slower wall clock. Our own last sweep was
    // not, so it keeps skew between stores from passing for time, sweep after sweep.
    let by_anyone = sweep_time.map(|wall| Reading { elapsed: before, wall });
    let projections =
        by_anyone.into_iter().chain(db.last_sweep).map(|last| last.projected_to(wall));
    let elapsed =
        projections.min().unwrap_or(before).clamp(before, before.saturating_add(max_step));
    let reading = (service_clock::elapsed.eq(elapsed), service_clock::sweep_time.eq(wall));
    db.execute(update(row, reading))?;
    tidy(db, before, elapsed, now)?;
    Ok(elapsed)
}

fn missing() -> Error {
    Error::Internal("the table service_clock has lost its row".into())
}
