//! `QueryRuns`: lists runs by any mix of filters, newest first.
//!
//! SQLite has no statistics to pick an index by, and PostgreSQL's may be stale. So the filter that
//! is likely to match the fewest runs leads the search, and the others are hidden from the planner.

use std::collections::BTreeSet;

use diesel::define_sql_function;
use diesel::prelude::*;
use retake_proto::time::{from_micros, to_micros};
use retake_proto::v1::{ListRunsRequest, QueryRunsRequest, QueryRunsResponse, RunRow, RunState};

use super::run_texts::matching;
use super::runs::is_at;
use crate::clauses::{self, Portable};
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::page::{Limit, parse_token};
use crate::schema::runs::{create_time, id};
use crate::schema::{labels, run_texts, runs};
use crate::values::sql_types::Bool;
use crate::values::{Number, Text, number};

/// Sorting this many runs is cheaper than passing over all the others.
const FEW_RUNS: i64 = 2_000;
/// The states in which runs pile up.
const ENDED: [RunState; 3] = [RunState::Completed, RunState::Failed, RunState::Cancelled];
const MAX_LABELS: usize = 256;

type Condition<'a> = clauses::Condition<'a, runs::table>;

enum Filter<'a> {
    /// Its index finds the runs, which must then be sorted.
    Unordered(Condition<'a>),
    /// Its index lists the runs by their creation.
    Ordered(Condition<'a>),
    Label(Text<&'a str>, Text<&'a str>),
    Words(clauses::Condition<'a, run_texts::table>),
}

define_sql_function!(fn coalesce(first: Bool, second: Bool) -> Bool);

impl<'a> Filter<'a> {
    /// As a condition that no index serves.
    fn hidden(self) -> Condition<'a> {
        match self {
            Self::Unordered(condition) | Self::Ordered(condition) => {
                only(coalesce(condition, false))
            }
            Self::Label(key, value) => has_label(key, value),
            Self::Words(words) => {
                let text = run_texts::table.filter(run_texts::run_id.eq(id)).filter(words);
                only(text.select(run_texts::run_id).single_value().is_not_null())
            }
        }
    }
}

/// Looks at each run's label in turn.
pub(super) fn has_label<'a>(key: Text<&'a str>, value: Text<&'a str>) -> Condition<'a> {
    let label = labels::table.filter(labels::run_id.eq(id).and(labels::key.eq(key)));
    only(label.select(labels::value).single_value().assume_not_null().eq(value))
}

pub(super) fn check_label_count(count: usize) -> Result<()> {
    if count > MAX_LABELS {
        return Err(Error::Invalid(format!("filter by at most {MAX_LABELS} labels")));
    }
    Ok(())
}

fn only<'a>(
    part: impl AppearsOnTable<runs::table, SqlType = Bool> + Portable + 'a,
) -> Condition<'a> {
    Condition::all().with(part)
}

pub(crate) fn query(db: &mut Connection, request: &QueryRunsRequest) -> Result<QueryRunsResponse> {
    let no_filters = ListRunsRequest::default();
    let query = request.query.as_ref().unwrap_or(&no_filters);
    let after = parse_token(&query.page_token)?;
    let mut filters = filters(db, query, request)?.into_iter();
    let lead = filters.next().unwrap_or(Filter::Ordered(Condition::all()));
    let mut rest = filters.map(Filter::hidden).fold(Condition::all(), Condition::with);
    let mut newest = i64::MAX;
    if let Some((time, [last_id])) = &after {
        let is_older = create_time.lt(*time).or(create_time.eq(*time).and(id.lt(Text(last_id))));
        (rest, newest) = (rest.with(coalesce(is_older, false)), *time);
    }

    let limit = Limit::requested(query.page_size);
    let page = match lead {
        Filter::Unordered(condition) => {
            let found = runs::table.filter(condition).filter(rest);
            db.page(found.order(((create_time + 0).desc(), id.desc())), limit, run)?
        }
        Filter::Ordered(condition) => {
            let found = runs::table.filter(condition).filter(create_time.le(newest)).filter(rest);
            db.page(found.order((create_time.desc(), id.desc())), limit, run)?
        }
        Filter::Label(key, value) => {
            let found = labels::table
                .inner_join(runs::table.on(id.eq(labels::run_id)))
                .filter(labels::key.eq(key).and(labels::value.eq(value)))
                .filter(labels::run_create_time.le(newest))
                .filter(rest)
                .order((labels::run_create_time.desc(), labels::run_id.desc()));
            db.page(found.select(runs::all_columns), limit, run)?
        }
        Filter::Words(words) => {
            let found = run_texts::table
                .inner_join(runs::table.on(id.eq(run_texts::run_id)))
                .filter(words)
                .filter(run_texts::run_create_time.le(newest))
                .filter(rest)
                .order((run_texts::run_create_time.desc(), run_texts::run_id.desc()));
            db.page(found.select(runs::all_columns), limit, run)?
        }
    };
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
    check_label_count(query.labels.len())?;
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    if !id_prefix.is_empty() {
        // Or else a deleted run's id would come to mean a run whose id is longer.
        let is_whole = !is_at(db, id_prefix, 0)?;
        let matches = if is_whole { only(id.eq(Text(id_prefix))) } else { starts_with(id_prefix) };
        narrow.push(Filter::Unordered(matches));
    }
    if query.needs_person {
        narrow.push(Filter::Ordered(only(runs::needs_person)));
    }
    narrow.extend(query.labels.iter().map(|(key, value)| Filter::Label(Text(key), Text(value))));
    wide.extend(matching(&query.search)?.map(Filter::Words));
    if !query.states.is_empty() {
        let state = |&state| RunState::try_from(state).unwrap_or_default();
        let states: BTreeSet<_> = query.states.iter().map(state).collect();
        let is_in = |&state| runs::state.eq(number(state as i32));
        let in_states = states.iter().map(is_in).fold(Condition::any(), Condition::with);
        if ENDED.iter().any(|ended| states.contains(ended)) {
            wide.push(Filter::Ordered(in_states));
        } else {
            narrow.push(Filter::Unordered(in_states));
        }
    }
    if !query.namespace.is_empty() {
        wide.push(Filter::Ordered(only(runs::namespace.eq(Text(&query.namespace)))));
    }
    wide.extend(match namespaces.as_slice() {
        [] => None,
        // PostgreSQL takes the order from an index only for a plain comparison.
        [one] => Some(Filter::Ordered(only(runs::namespace.eq(Text(one))))),
        many => Some(Filter::Ordered(only(runs::namespace.eq_any(many.iter().map(Text))))),
    });
    if query.min_update_time.is_some() || query.max_update_time.is_some() {
        let min = query.min_update_time.as_ref().map_or(i64::MIN, to_micros);
        let max = query.max_update_time.as_ref().map_or(i64::MAX, to_micros);
        let changed = || only(runs::update_time.ge(min).and(runs::update_time.lt(max)));
        if matches_few(db, changed())? {
            narrow.insert(0, Filter::Unordered(changed()));
        } else {
            wide.extend([Filter::Ordered(Condition::all()), Filter::Unordered(changed())]);
        }
    }
    narrow.append(&mut wide);
    Ok(narrow)
}

/// As a range, since `LIKE` has wildcards, and ignores case on SQLite.
fn starts_with(prefix: &str) -> Condition<'_> {
    only(id.between(Text(prefix), Text(format!("{prefix}{}", char::MAX))))
}

fn matches_few(db: &mut Connection, condition: Condition<'_>) -> Result<bool> {
    let beyond_few = runs::table.filter(condition).select(runs::update_time).offset(FEW_RUNS);
    Ok(db.one::<i64>(beyond_few.limit(1))?.is_none())
}

/// The columns of `runs`, in their order.
type Row = (
    String,
    Number<u64>,
    Number<u32>,
    String,
    Number<i32>,
    bool,
    bool,
    i64,
    i64,
    Vec<u8>,
    Option<Vec<u8>>,
);

fn run(row: Row) -> RunRow {
    let (run_id, Number(version), Number(format), namespace, Number(state), ..) = row;
    let (.., needs_person, has_ready_jobs, created, updated, summary, _) = row;
    RunRow {
        run_id,
        version,
        format,
        namespace,
        state,
        needs_person,
        has_ready_jobs,
        create_time: Some(from_micros(created)),
        update_time: Some(from_micros(updated)),
        summary,
    }
}
