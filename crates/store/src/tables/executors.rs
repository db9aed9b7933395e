//! `executors`: their connection numbers and leases.

use diesel::dsl::{exists, not};
use diesel::prelude::*;
use diesel::{delete, insert_into};
use prost::Message;
use retake_proto::Timestamp;
use retake_proto::time::{from_micros, to_micros};
use retake_proto::v1::{
    ConnectExecutorRequest, ConnectExecutorResponse, Executor, ListExecutorsResponse,
    MarkDrainingRequest, MarkDrainingResponse, QueryExecutorsRequest, QueryExecutorsResponse,
    RenewLeaseRequest, RenewLeaseResponse,
};

use super::{clock, jobs, pauses, runs};
use crate::clauses::{Clauses, Condition, update};
use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::page::{Limit, Page, parse_token};
use crate::schema::{self, executors, store_identity};
use crate::text::check_key;
use crate::values::sql_types::Bool;
use crate::values::{Encoded, Number, Text, micros, number};

const SECOND: i64 = 1_000_000;
/// How long a row outlasts its lease, on the service clock.
const GRACE: i64 = 3600 * SECOND;
/// How often in the time of a lease a heartbeat is stored, while the service clock stands still.
const IDLE_WRITES_PER_LEASE: i64 = 3;

/// Waits for every transaction that holds the old number, by [`hold_connection`].
pub(crate) fn connect(
    db: &mut Connection,
    request: &ConnectExecutorRequest,
    now: Timestamp,
) -> Result<ConnectExecutorResponse> {
    let Executor { id, name, labels, slots, namespaces, .. } =
        required(&request.executor, "executor")?;
    let lease = micros(required(&request.lease, "lease")?);
    if id.is_empty() {
        return Err(Error::Invalid("the executor has no id".into()));
    }
    check_key("the executor's id", id)?;
    check_key("the executor's name", name)?;
    let (labels, namespaces) = (labels.clone(), namespaces.clone());
    let offer = Executor { labels, slots: *slots, namespaces, ..Executor::default() };
    let offer = offer.encode_to_vec();
    // Not one upsert, which on PostgreSQL heeds only one of the table's two unique indexes in a race.
    let blank = (
        executors::id.eq(Text(id)),
        executors::name.eq(Text("")),
        executors::offer.eq(&offer),
        executors::connection.eq(0),
        executors::draining.eq(false),
        executors::lease.eq(0),
        executors::lease_end.eq(0),
        executors::heartbeat_time.eq(0),
    );
    let inserted =
        db.execute(insert_into(executors::table).values(blank).on_conflict_do_nothing())?;
    // Only now, so that the clock is at least that of any sweep that removed the row.
    let clock = clock::read(db)?;
    let skipped = if inserted == 1 { retired_numbers(clock) } else { 0 };
    let updated = db.execute(update(
        executors::table.find(Text(id)),
        (
            executors::name.eq(Text(name)),
            executors::offer.eq(&offer),
            executors::connection.eq(executors::connection + (skipped + 1)),
            executors::draining
                .eq(executors::draining.and((!request.restarted).into_sql::<Bool>())),
            executors::lease.eq(lease),
            executors::lease_end.eq(clock + lease),
            executors::heartbeat_time.eq(to_micros(&now)),
        ),
    ))?;
    // With no row, a sweep has removed it since the insert.
    let connection = hold_connection(db, id)?.filter(|_| updated == 1).ok_or(Error::Contended)?;
    let store_id = db.one(store_identity::table.select(store_identity::id))?.unwrap_or_default();
    Ok(ConnectExecutorResponse { connection, store_id })
}

/// The highest connection number that a removed row can have had.
///
/// An executor that returns must not get a number again: a scheduler that still held the old one
/// would pass the fence. So a row is removed only when this has reached its number, and a new row
/// starts above this. It never falls, because the service clock does not.
fn retired_numbers(clock: i64) -> i64 {
    (clock - GRACE).max(0) / SECOND
}

/// Removes up to 1,000 that have no job, no lease, and no heartbeat since `long_ago`.
pub(crate) fn remove_gone(db: &mut Connection, clock: i64, long_ago: i64) -> Result<()> {
    let its_jobs = schema::jobs::table.filter(schema::jobs::executor_id.eq(executors::id));
    let idle = executors::table.filter(not(exists(its_jobs.select(schema::jobs::job_id))));
    let gone = idle
        .filter(executors::lease_end.lt(clock - GRACE))
        .filter(executors::heartbeat_time.lt(long_ago))
        .filter(executors::connection.le(retired_numbers(clock)));
    for id in db.all::<String>(gone.select(executors::id).at_most(1_000).lock_rows())? {
        // The lock may have waited for a commit, whose jobs only a new statement sees.
        db.execute(delete(idle.filter(executors::id.eq(Text(&id)))))?;
    }
    Ok(())
}

/// The fence: the executor's newest connection, which no other transaction changes until this ends.
pub(crate) fn hold_connection(db: &mut Connection, id: &str) -> Result<Option<u64>> {
    let newest = executors::table.find(Text(id)).select(executors::connection);
    Ok(db.one(newest.lock_keys())?.map(|Number(connection)| connection))
}

/// While the service clock stands still, most renewals write nothing.
pub(crate) fn renew_lease(
    db: &mut Connection,
    request: &RenewLeaseRequest,
    now: Timestamp,
) -> Result<RenewLeaseResponse> {
    let (id, connection) = (&request.executor_id, request.connection);
    let stale = || {
        Error::StaleConnection(format!(
            "connection {connection} is not the newest of executor {id:?}; connect again"
        ))
    };
    let row = executors::table.find(Text(id)).filter(executors::connection.eq(number(connection)));
    let stored = row.select((
        executors::draining,
        executors::lease,
        executors::lease_end,
        executors::heartbeat_time,
    ));
    let (draining, lease, old_end, heard): (bool, i64, i64, i64) =
        db.one(stored)?.ok_or_else(stale)?;
    let (end, now) = (clock::read(db)? + lease, to_micros(&now));
    let heartbeat = executors::heartbeat_time.eq(now);
    // The stored time is ahead if the wall clock was set back.
    let is_outdated = now.saturating_sub(heard).saturating_abs() > lease / IDLE_WRITES_PER_LEASE;
    let is_newest = if end > old_end {
        db.execute(update(row, (executors::lease_end.eq(end), heartbeat)))? == 1
    } else {
        !is_outdated || db.execute(update(row, heartbeat))? == 1
    };
    if !is_newest {
        return Err(stale());
    }
    Ok(RenewLeaseResponse {
        jobs: jobs::of_executor(db, id)?,
        draining,
        deleted_run_ids: runs::deleted_among(db, &request.run_ids)?,
    })
}

pub(crate) fn mark_draining(
    db: &mut Connection,
    request: &MarkDrainingRequest,
    now: Timestamp,
) -> Result<MarkDrainingResponse> {
    let wanted = &request.executor;
    let has_the_id = executors::id.eq(Text(wanted));
    let candidates = executors::table
        .filter(has_the_id.or(executors::name.eq(Text(wanted))))
        .order((has_the_id.desc(), executors::heartbeat_time.desc(), executors::id));
    let id: Option<String> = db.one(candidates.select(executors::id).at_most(1))?;
    let id =
        id.ok_or_else(|| Error::NotFound(format!("no executor has the id or name {wanted:?}")))?;
    db.execute(update(executors::table.find(Text(&id)), executors::draining.eq(!request.undo)))?;
    let marked = Condition::all().with(executors::id.eq(Text(&id)));
    Ok(MarkDrainingResponse { executor: list(db, marked, Limit::requested(1), now)?.items.pop() })
}

/// The ids of those whose lease holds and that are not draining.
pub(crate) fn available(db: &mut Connection) -> Result<Vec<String>> {
    let clock = clock::read(db)?;
    let live = executors::table.filter(executors::lease_end.gt(clock));
    let mut ids: Vec<String> =
        db.all(live.filter(not(executors::draining)).select(executors::id))?;
    ids.sort();
    Ok(ids)
}

pub(crate) fn query(
    db: &mut Connection,
    request: &QueryExecutorsRequest,
    now: Timestamp,
) -> Result<QueryExecutorsResponse> {
    let query = request.query.clone().unwrap_or_default();
    let (_, [after]) = parse_token::<1>(&query.page_token)?.unwrap_or_default();
    let later = Condition::all().with(executors::id.gt(Text(&after)));
    let page = list(db, later, Limit::requested(query.page_size), now)?;
    let page = ListExecutorsResponse {
        next_page_token: page.next_token(|executor| (0, [&executor.id])),
        executors: page.items,
        pauses: pauses::in_force(db, now)?,
    };
    Ok(QueryExecutorsResponse { page: Some(page) })
}

fn list(
    db: &mut Connection,
    which: Condition<'_, executors::table>,
    limit: Limit,
    now: Timestamp,
) -> Result<Page<Executor>> {
    let its_jobs = schema::jobs::table.filter(schema::jobs::executor_id.eq(executors::id));
    let query = executors::table.filter(which).order(executors::id).select((
        executors::offer,
        executors::id,
        executors::name,
        its_jobs.count().single_value().assume_not_null(),
        executors::draining,
        executors::lease_end.gt(clock::read(db)?),
        executors::heartbeat_time,
        executors::lease,
    ));
    db.page(
        query,
        limit,
        |(Encoded(offer), id, name, Number(running_jobs), draining, has_lease, heard, lease)| {
            // With no work the service clock stands still, and no lease runs out. So the wall clock
            // judges an executor that has no job. This is only shown: it gives up nothing.
            let is_silent = to_micros(&now).saturating_sub(heard) >= lease;
            let live = has_lease && (running_jobs > 0 || !is_silent);
            let heartbeat_time = Some(from_micros(heard));
            Executor { id, name, running_jobs, draining, live, heartbeat_time, ..offer }
        },
    )
}
