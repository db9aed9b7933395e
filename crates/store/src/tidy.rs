//! Removes the rows that nothing else would: executors that are gone, and rate limits that ended.

use retake_proto::{Timestamp, time};

use crate::connection::Connection;
use crate::error::Result;
use crate::tables::{executors, pauses};

const MINUTE: i64 = 60_000_000;
/// How long a row is kept by the wall clock: far longer than stores' clocks differ.
const WEEK: i64 = 7 * 24 * 60 * MINUTE;

/// For a sweep that took the service clock from `before` to `clock`. It acts once in each minute.
pub(crate) fn tidy(db: &mut Connection, before: i64, clock: i64, now: Timestamp) -> Result<()> {
    if before / MINUTE == clock / MINUTE {
        return Ok(());
    }
    let long_ago = time::to_micros(&now).saturating_sub(WEEK);
    pauses::remove_ended(db, long_ago)?;
    executors::remove_gone(db, clock, long_ago)
}
