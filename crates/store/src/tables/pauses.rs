//! `pauses`: rate limits. They end by the wall clock, as their providers' do.

use retake_proto::Timestamp;
use retake_proto::v1::Pause;

use crate::connection::Connection;
use crate::error::Result;
use crate::sql::sql;

pub(crate) fn extend(db: &mut Connection, pause: &Pause) -> Result<()> {
    db.execute(sql!(
        "INSERT INTO pauses (key, end_time) VALUES (?, ?)
         ON CONFLICT (key) DO UPDATE SET end_time = excluded.end_time
         WHERE excluded.end_time > pauses.end_time",
        &pause.key,
        pause.end_time.unwrap_or_default(),
    ))
    .map(drop)
}

pub(crate) fn remove_ended(db: &mut Connection, before: i64) -> Result<()> {
    db.execute(sql!("DELETE FROM pauses WHERE end_time < ?", before)).map(drop)
}

/// The 1,000 that last longest, by key.
pub(crate) fn in_force(db: &mut Connection, now: Timestamp) -> Result<Vec<Pause>> {
    let query = sql!(
        "SELECT key, end_time FROM pauses WHERE end_time > ? ORDER BY end_time DESC, key LIMIT 1000",
        now,
    );
    let mut pauses =
        db.all(query, |row| Ok(Pause { key: row.take()?, end_time: row.nullable()? }))?;
    pauses.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(pauses)
}
