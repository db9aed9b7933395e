//! `pauses`: rate limits. They end by the wall clock, as their providers' do.

use diesel::query_dsl::methods::{FilterDsl, OrderDsl};
use diesel::upsert::excluded;
use diesel::{ExpressionMethods, delete, insert_into};
use retake_proto::Timestamp;
use retake_proto::time::{from_micros, to_micros};
use retake_proto::v1::Pause;

use crate::clauses::Clauses;
use crate::connection::Connection;
use crate::error::Result;
use crate::schema::pauses::{self, end_time};
use crate::values::Text;

pub(crate) fn extend(db: &mut Connection, pause: &Pause) -> Result<()> {
    let end = to_micros(&pause.end_time.unwrap_or_default());
    let upsert = insert_into(pauses::table)
        .values((pauses::key.eq(Text(&pause.key)), end_time.eq(end)))
        .on_conflict(pauses::key)
        .do_update()
        .set(end_time.eq(excluded(end_time)))
        .filter(end_time.lt(excluded(end_time)));
    db.execute(upsert).map(drop)
}

pub(crate) fn remove_ended(db: &mut Connection, before: i64) -> Result<()> {
    db.execute(delete(pauses::table.filter(end_time.lt(before)))).map(drop)
}

/// The 1,000 that last longest, by key.
pub(crate) fn in_force(db: &mut Connection, now: Timestamp) -> Result<Vec<Pause>> {
    let in_force = pauses::table.filter(end_time.gt(to_micros(&now)));
    let mut rows: Vec<(String, i64)> =
        db.all(in_force.order((end_time.desc(), pauses::key)).at_most(1_000))?;
    rows.sort();
    Ok(rows.into_iter().map(|(key, end)| Pause { key, end_time: Some(from_micros(end)) }).collect())
}
