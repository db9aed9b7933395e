//! `event_batches`: each run's log, a row for each commit.

use diesel::prelude::*;
use retake_proto::time::from_micros;
use retake_proto::v1::{ReadEventsRequest, ReadEventsResponse, RunRow, StoredBatch};

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::page::{Limit, MIB};
use crate::schema::{event_batches, runs};
use crate::values::{Number, Text, number};

/// Each has the run's row afterwards, and the events that led to it.
pub(crate) fn append(db: &mut Connection, batches: &[(&RunRow, &[u8])]) -> Result<()> {
    db.insert_all(event_batches::table, batches, |&(run, events)| {
        (
            event_batches::run_id.eq(Text(&run.run_id)),
            event_batches::version.eq(number(run.version)),
            event_batches::events.eq(events),
        )
    })
}

pub(crate) fn read(db: &mut Connection, request: &ReadEventsRequest) -> Result<ReadEventsResponse> {
    let ReadEventsRequest { run_id, after_version } = request;
    let run = runs::table.find(Text(run_id));
    let head = db.one(run.select((runs::version, runs::format, runs::update_time)))?;
    let (Number(version), Number(format), updated) =
        head.ok_or_else(|| Error::unknown_run(run_id))?;
    let update_time = Some(from_micros(updated));
    if version <= *after_version {
        return Ok(ReadEventsResponse { version, format, update_time, batches: Vec::new() });
    }
    let later = event_batches::table
        .filter(event_batches::run_id.eq(Text(run_id)))
        .filter(event_batches::version.gt(number(*after_version)))
        .order(event_batches::version)
        .select((event_batches::version, event_batches::events));
    let batch = |(Number(version), events)| StoredBatch { version, events };
    let page = db.page(later, Limit { items: 1_000, bytes: MIB }, batch)?;
    if page.items.is_empty() && !db.finds(run.select(runs::id))? {
        // It was deleted between the two reads.
        return Err(Error::unknown_run(run_id));
    }
    Ok(ReadEventsResponse { version, format, update_time, batches: page.items })
}
