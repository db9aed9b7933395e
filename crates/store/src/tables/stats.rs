//! `SumStats`: adds up the column `runs.stats`.

use diesel::prelude::*;
use prost::Message;
use retake_proto::stats::Sum;
use retake_proto::time::to_micros;
use retake_proto::v1::{Stats, SumStatsRequest, SumStatsResponse};

use super::run_search::{check_label_count, has_label};
use crate::clauses::Condition;
use crate::connection::Connection;
use crate::error::Result;
use crate::schema::runs;
use crate::values::Text;

const MAX_ROWS: usize = 1_000;
const MAX_UNCOUNTED: usize = 2_000;

pub(crate) fn sum(db: &mut Connection, request: &SumStatsRequest) -> Result<SumStatsResponse> {
    let query = request.query.clone().unwrap_or_default();
    check_label_count(query.labels.len())?;
    let labels = query.labels.iter().map(|(key, value)| has_label(Text(key), Text(value)));
    let mut wanted = labels.fold(Condition::<runs::table>::all(), Condition::with);
    if let Some(time) = &query.min_update_time {
        wanted = wanted.with(runs::update_time.ge(to_micros(time)));
    }
    if !query.namespace.is_empty() {
        wanted = wanted.with(runs::namespace.eq(Text(&query.namespace)));
    }
    if !request.namespaces.is_empty() {
        wanted = wanted.with(runs::namespace.eq_any(request.namespaces.iter().map(Text)));
    }

    let (mut sum, mut response) = (Sum::default(), SumStatsResponse::default());
    let found = runs::table.filter(wanted).select((runs::id, runs::stats));
    db.each(found, |(id, stats): (String, Option<Vec<u8>>)| {
        // Damaged stats are counted again from the log, like missing ones.
        if let Some(stats) = stats.and_then(|stats| Stats::decode(&*stats).ok()) {
            return sum.add(stats);
        }
        response.uncounted_runs += 1;
        if response.uncounted_run_ids.len() < MAX_UNCOUNTED {
            response.uncounted_run_ids.push(id);
        }
    })?;
    Ok(SumStatsResponse { stats: Some(sum.top(MAX_ROWS)), ..response })
}
