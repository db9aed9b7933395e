//! `QueryRuns`: lists runs by any mix of filters, newest first.
//!
//! SQLite has no statistics to pick an index by, and PostgreSQL's may be stale. So the filter that
//! is likely to match the fewest runs leads the search, and the others are hidden from the planner.

use std::collections::BTreeSet;

use retake_proto::time::to_micros;
use retake_proto::v1::{ListRunsRequest, QueryRunsRequest, QueryRunsResponse, RunRow, RunState};

use super::runs;
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::page::{Limit, parse_token};
use crate::row::Row;
use crate::sql::{Sql, sql};

/// Sorting this many runs is cheaper than passing over all the others.
const FEW_RUNS: i64 = 2_000;
/// The states in which runs pile up.
const ENDED: [RunState; 3] = [RunState::Completed, RunState::Failed, RunState::Cancelled];
const MAX_LABELS: usize = 256;

enum Filter<'a> {
    /// Its index finds the runs, which must then be sorted.
    Unordered(Sql<'a>),
    /// Its index lists the runs by their creation.
    Ordered(Sql<'a>),
    Label(&'a str, &'a str),
}

/// Where a search starts, and how it spells a run's creation time and id.
struct Lead<'a> {
    source: Sql<'a>,
    key: Sql<'a>,
    order: Sql<'a>,
}

impl<'a> Filter<'a> {
    fn leading(self) -> Lead<'a> {
        match self {
            Self::Unordered(condition) => Lead {
                source: sql!("FROM runs WHERE").then(condition),
                key: sql!("(create_time + 0, id)"),
                order: sql!("ORDER BY create_time + 0 DESC, id DESC"),
            },
            Self::Ordered(condition) => Lead {
                source: sql!("FROM runs WHERE").then(condition),
                key: sql!("(create_time, id)"),
                order: sql!("ORDER BY create_time DESC, id DESC"),
            },
            Self::Label(key, value) => Lead {
                source: sql!(
                    "FROM labels CROSS JOIN runs WHERE id = run_id AND key = ? AND value = ?",
                    key,
                    value,
                ),
                key: sql!("(run_create_time, run_id)"),
                order: sql!("ORDER BY run_create_time DESC, run_id DESC"),
            },
        }
    }

    fn following(self) -> Sql<'a> {
        match self {
            Self::Unordered(condition) | Self::Ordered(condition) => {
                sql!("AND coalesce(").then(condition).then(sql!(", FALSE)"))
            }
            Self::Label(key, value) => {
                sql!("AND (SELECT value FROM labels WHERE run_id = id AND key = ?) = ?", key, value)
            }
        }
    }
}

pub(crate) fn query(db: &mut Connection, request: &QueryRunsRequest) -> Result<QueryRunsResponse> {
    let no_filters = ListRunsRequest::default();
    let query = request.query.as_ref().unwrap_or(&no_filters);
    let after = parse_token(&query.page_token)?;
    let mut filters = filters(db, query, request)?.into_iter();
    let lead = filters.next().unwrap_or(Filter::Ordered(sql!("TRUE"))).leading();

    let columns = sql!(
        "SELECT id, version, format, namespace, state, needs_person, has_ready_jobs, create_time,
                update_time, summary"
    );
    let mut search = filters.map(Filter::following).fold(columns.then(lead.source), Sql::then);
    if let Some((time, [id])) = after {
        search = search.then(sql!("AND")).then(lead.key).then(sql!("< (?, ?)", time, id));
    }
    let page =
        db.page(search.then(lead.order).uncached(), Limit::requested(query.page_size), run)?;
    let next_page_token =
        page.next_token(|run| (to_micros(&run.create_time.unwrap_or_default()), [&run.run_id]));
    Ok(QueryRunsResponse { runs: page.items, next_page_token })
}

/// The filters that are set, the narrowest first.
fn filters<'a>(
    db: &mut Connection,
    query: &'a ListRunsRequest,
    QueryRunsRequest { id_prefix, namespaces, .. }: &'a QueryRunsRequest,
) -> Result<Vec<Filter<'a>>> {
    if query.labels.len() > MAX_LABELS {
        return Err(Error::Invalid(format!("filter by at most {MAX_LABELS} labels")));
    }
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    if !id_prefix.is_empty() {
        // Or else a deleted run's id would come to mean a run whose id is longer.
        let is_whole = !runs::is_at(db, id_prefix, 0)?;
        let matches = if is_whole { sql!("id = ?", id_prefix) } else { starts_with(id_prefix) };
        narrow.push(Filter::Unordered(matches));
    }
    if query.needs_person {
        narrow.push(Filter::Ordered(sql!("needs_person")));
    }
    narrow.extend(query.labels.iter().map(|(key, value)| Filter::Label(key, value)));
    if !query.states.is_empty() {
        let state = |&state| RunState::try_from(state).unwrap_or_default();
        let states: BTreeSet<_> = query.states.iter().map(state).collect();
        let in_states = sql!("state IN").then(Sql::list(states.iter().map(|&state| state as i32)));
        if ENDED.iter().any(|ended| states.contains(ended)) {
            wide.push(Filter::Ordered(in_states));
        } else {
            narrow.push(Filter::Unordered(in_states));
        }
    }
    if !query.namespace.is_empty() {
        wide.push(Filter::Ordered(sql!("namespace = ?", &query.namespace)));
    }
    if !namespaces.is_empty() {
        wide.push(Filter::Ordered(sql!("namespace IN").then(Sql::list(namespaces))));
    }
    if query.min_update_time.is_some() || query.max_update_time.is_some() {
        let changed = sql!(
            "update_time >= ? AND update_time < ?",
            query.min_update_time.as_ref().map_or(i64::MIN, to_micros),
            query.max_update_time.as_ref().map_or(i64::MAX, to_micros),
        );
        if matches_few(db, changed.clone())? {
            narrow.insert(0, Filter::Unordered(changed));
        } else {
            wide.extend([Filter::Ordered(sql!("TRUE")), Filter::Unordered(changed)]);
        }
    }
    narrow.append(&mut wide);
    Ok(narrow)
}

/// As a range, since `LIKE` has wildcards, and ignores case on SQLite.
fn starts_with(prefix: &str) -> Sql<'_> {
    sql!("id >= ? AND id <= ?", prefix, format!("{prefix}{}", char::MAX))
}

fn matches_few(db: &mut Connection, condition: Sql<'_>) -> Result<bool> {
    let beyond_few = sql!("LIMIT 1 OFFSET ?", FEW_RUNS);
    Ok(!db.exists(sql!("SELECT 1 FROM runs WHERE").then(condition).then(beyond_few).uncached())?)
}

fn run(row: &mut Row<'_>) -> Result<RunRow> {
    Ok(RunRow {
        run_id: row.take()?,
        version: row.take()?,
        format: row.take()?,
        namespace: row.take()?,
        state: row.take()?,
        needs_person: row.take()?,
        has_ready_jobs: row.take()?,
        create_time: row.nullable()?,
        update_time: row.nullable()?,
        summary: row.take()?,
    })
}
