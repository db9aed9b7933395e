//! `event_batches`: each run's log, a row for each commit.

use retake_proto::v1::{ReadEventsRequest, ReadEventsResponse, RunRow, StoredBatch};

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::page::{Limit, MIB};
use crate::sql::sql;

/// Each has the run's row afterwards, and the events that led to it.
pub(crate) fn append(db: &mut Connection, batches: &[(&RunRow, &[u8])]) -> Result<()> {
    let rows =
        batches.iter().map(|(run, events)| sql!("(?, ?, ?)", &run.run_id, run.version, *events));
    db.execute_rows(sql!("INSERT INTO event_batches (run_id, version, events) VALUES"), ",", rows)
}

pub(crate) fn read(db: &mut Connection, request: &ReadEventsRequest) -> Result<ReadEventsResponse> {
    let ReadEventsRequest { run_id, after_version } = request;
    let head = sql!("SELECT version, format, update_time FROM runs WHERE id = ?", run_id);
    let head = db.one(head, |row| Ok((row.take()?, row.take()?, row.nullable()?)))?;
    let (version, format, update_time) = head.ok_or_else(|| Error::unknown_run(run_id))?;
    if version <= *after_version {
        return Ok(ReadEventsResponse { version, format, update_time, batches: Vec::new() });
    }
    let page = db.page(
        sql!(
            "SELECT version, events FROM event_batches WHERE run_id = ? AND version > ?
             ORDER BY version",
            run_id,
            *after_version,
        ),
        Limit { items: 1_000, bytes: MIB },
        |row| Ok(StoredBatch { version: row.take()?, events: row.take()? }),
    )?;
    if page.items.is_empty() && !db.exists(sql!("SELECT id FROM runs WHERE id = ?", run_id))? {
        // It was deleted between the two reads.
        return Err(Error::unknown_run(run_id));
    }
    Ok(ReadEventsResponse { version, format, update_time, batches: page.items })
}
