//! `executors`: their connection numbers and leases.

use prost::Message;
use retake_proto::Timestamp;
use retake_proto::v1::{
    ConnectExecutorRequest, ConnectExecutorResponse, Executor, ListExecutorsResponse,
    MarkDrainingRequest, MarkDrainingResponse, QueryExecutorsRequest, QueryExecutorsResponse,
    RenewLeaseRequest, RenewLeaseResponse,
};

use super::{clock, jobs, pauses, runs};
use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::page::{Limit, parse_token};
use crate::row::Row;
use crate::sql::{Sql, micros, sql};
use crate::text::check_key;

const SECOND: i64 = 1_000_000;
/// How long a row outlasts its lease, on the service clock.
const GRACE: i64 = 3600 * SECOND;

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
    let inserted = db.execute(sql!(
        "INSERT INTO executors
             (id, name, offer, connection, draining, lease, lease_end, heartbeat_time)
         VALUES (?, '', ?, 0, FALSE, 0, 0, 0) ON CONFLICT DO NOTHING",
        id,
        &offer,
    ))?;
    // Only now, so that the clock is at least that of any sweep that removed the row.
    let clock = clock::read(db)?;
    let skipped = if inserted == 1 { retired_numbers(clock) } else { 0 };
    let connection = db.value(sql!(
        "UPDATE executors SET name = ?, offer = ?, connection = connection + ?,
             draining = draining AND NOT ?, lease = ?, lease_end = ?, heartbeat_time = ?
         WHERE id = ? RETURNING connection",
        name,
        &offer,
        skipped + 1,
        request.restarted,
        lease,
        clock + lease,
        now,
        id,
    ))?;
    // With no row, a sweep has removed it since the insert.
    let connection = connection.ok_or(Error::Contended)?;
    let store_id = db.value(sql!("SELECT id FROM store_identity"))?.unwrap_or_default();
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
    let idle = || sql!("AND NOT EXISTS (SELECT 1 FROM jobs WHERE executor_id = executors.id)");
    let gone = sql!(
        "SELECT id FROM executors WHERE lease_end < ? AND heartbeat_time < ? AND connection <= ?",
        clock - GRACE,
        long_ago,
        retired_numbers(clock),
    );
    let gone = gone.then(idle()).then(sql!("LIMIT 1000")).for_update();
    for id in db.all(gone, |row| row.take::<String>())? {
        // The lock may have waited for a commit, whose jobs only a new statement sees.
        db.execute(sql!("DELETE FROM executors WHERE id = ?", id).then(idle()))?;
    }
    Ok(())
}

/// The fence: the executor's newest connection, which no other transaction changes until this ends.
pub(crate) fn hold_connection(db: &mut Connection, id: &str) -> Result<Option<u64>> {
    db.value(sql!("SELECT connection FROM executors WHERE id = ?", id).for_key_share())
}

/// Writes nothing while the service clock stands still.
pub(crate) fn renew_lease(
    db: &mut Connection,
    request: &RenewLeaseRequest,
    now: Timestamp,
) -> Result<RenewLeaseResponse> {
    let (id, connection) = (&request.executor_id, request.connection);
    let clock = clock::read(db)?;
    db.execute(sql!(
        "UPDATE executors SET lease_end = ? + lease, heartbeat_time = ?
         WHERE id = ? AND connection = ? AND lease_end < ? + lease",
        clock,
        now,
        id,
        connection,
        clock,
    ))?;
    let draining =
        sql!("SELECT draining FROM executors WHERE id = ? AND connection = ?", id, connection);
    let Some(draining) = db.value(draining)? else {
        return Err(Error::StaleConnection(format!(
            "connection {connection} is not the newest of executor {id:?}; connect again"
        )));
    };
    Ok(RenewLeaseResponse {
        jobs: jobs::of_executor(db, id)?,
        draining,
        deleted_run_ids: runs::deleted_among(db, &request.run_ids)?,
    })
}

pub(crate) fn mark_draining(
    db: &mut Connection,
    request: &MarkDrainingRequest,
) -> Result<MarkDrainingResponse> {
    let wanted = &request.executor;
    let id: Option<String> = db.value(sql!(
        "SELECT id FROM executors WHERE id = ? OR name = ?
         ORDER BY id = ? DESC, heartbeat_time DESC, id LIMIT 1",
        wanted,
        wanted,
        wanted,
    ))?;
    let id =
        id.ok_or_else(|| Error::NotFound(format!("no executor has the id or name {wanted:?}")))?;
    db.execute(sql!("UPDATE executors SET draining = ? WHERE id = ?", !request.undo, &id))?;
    let query = select(clock::read(db)?).then(sql!("WHERE id = ?", &id));
    Ok(MarkDrainingResponse { executor: db.one(query, executor)? })
}

/// The ids of those whose lease holds and that are not draining.
pub(crate) fn available(db: &mut Connection) -> Result<Vec<String>> {
    let clock = clock::read(db)?;
    let query = sql!("SELECT id FROM executors WHERE lease_end > ? AND NOT draining", clock);
    let mut ids = db.all(query, |row| row.take::<String>())?;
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
    let statement = select(clock::read(db)?).then(sql!("WHERE id > ? ORDER BY id", after));
    let page = db.page(statement, Limit::requested(query.page_size), executor)?;
    let page = ListExecutorsResponse {
        next_page_token: page.next_token(|executor| (0, [&executor.id])),
        executors: page.items,
        pauses: pauses::in_force(db, now)?,
    };
    Ok(QueryExecutorsResponse { page: Some(page) })
}

fn select(clock: i64) -> Sql<'static> {
    sql!(
        "SELECT offer, id, name, (SELECT count(*) FROM jobs WHERE executor_id = executors.id),
                draining, lease_end > ?, heartbeat_time
         FROM executors",
        clock,
    )
}

fn executor(row: &mut Row<'_>) -> Result<Executor> {
    let offer = Executor::decode(row.take::<Vec<u8>>()?.as_slice())
        .map_err(|cause| Error::Internal(format!("a stored executor is damaged: {cause}")))?;
    Ok(Executor {
        id: row.take()?,
        name: row.take()?,
        running_jobs: row.take()?,
        draining: row.take()?,
        live: row.take()?,
        heartbeat_time: row.nullable()?,
        ..offer
    })
}
