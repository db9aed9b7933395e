//! `subagent_contexts` and `task_sessions`: a row for each subagent, merged from its frames.

use std::collections::BTreeSet;

use diesel::dsl::count_star;
use diesel::prelude::*;
use diesel::sqlite::Sqlite;
use diesel::{insert_into, sql_query};
use retake_proto::Timestamp;
use retake_proto::time::{from_micros, to_micros};
use retake_proto::v1::{
    CountActiveSubagentsRequest, CountActiveSubagentsResponse, ListSubagentContextsResponse,
    QuerySubagentContextsRequest, QuerySubagentContextsResponse, SubagentContext, SubagentFrame,
    UpsertSubagentContextsRequest, UpsertSubagentContextsResponse,
};

use crate::clauses::Condition;
use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::page::{Limit, parse_token};
use crate::schema::{subagent_contexts as contexts, task_sessions};
use crate::text::check_key;
use crate::values::sql_types::{BigInt, Bool, Escaped, Nullable};
use crate::values::{Number, Text, number};

/// The values of `tool_status` that settle a row.
const FINAL_STATUSES: [&str; 6] =
    ["complete", "completed", "success", "error", "failed", "cancelled"];
/// A longer text is cut, so that any row fits a page.
const MAX_TEXT_BYTES: usize = 64 * 1024;

pub(crate) fn create_task_session(db: &mut Connection, run_id: &str, id: &str) -> Result<()> {
    let row = (task_sessions::id.eq(Text(id)), task_sessions::run_id.eq(Text(run_id)));
    db.execute(insert_into(task_sessions::table).values(row).on_conflict_do_nothing()).map(drop)
}

/// A frame with no time gets `now`.
pub(crate) fn upsert(
    db: &mut Connection,
    request: &UpsertSubagentContextsRequest,
    now: Timestamp,
) -> Result<UpsertSubagentContextsResponse> {
    let mut counts = UpsertSubagentContextsResponse::default();
    let mut last_failure = None;
    for frame in &request.frames {
        if request.task_session_id.is_empty()
            || request.task_id == 0
            || frame.tool_call_id.is_empty()
        {
            counts.skipped += 1;
            continue;
        }
        let metrics = [frame.total_tokens, frame.tool_use_count, frame.duration_ms];
        counts.anomalies += u32::from(metrics.into_iter().flatten().any(i64::is_negative));
        match write_frame(db, request, frame, frame.time.unwrap_or(now)) {
            Ok(()) => counts.persisted += 1,
            Err(error) if error.is_refusal() => {
                counts.failed += 1;
                last_failure = Some(error);
            }
            // The caller sends the frames again, which is harmless.
            Err(error) => return Err(error),
        }
    }
    if let Some(error) = last_failure {
        tracing::warn!(frames = counts.failed, %error, "subagent frames were not stored");
    }
    Ok(counts)
}

/// Normalises a frame and merges it into its row, with one statement.
fn write_frame(
    db: &mut Connection,
    request: &UpsertSubagentContextsRequest,
    frame: &SubagentFrame,
    time: Timestamp,
) -> Result<()> {
    check_key("the tool call's id", &frame.tool_call_id)?;
    check_key("the execution's id", &request.agent_execution_id)?;
    check_key("the turn's id", &request.turn_id)?;
    let time = to_micros(&time);
    let settled_at = FINAL_STATUSES.contains(&frame.tool_status.as_str()).then_some(time);
    let lock = if db.is_postgres() { " FOR KEY SHARE" } else { "" };
    let statement = sql_query([INSERT, lock, MERGE_RULES].concat())
        .bind::<Escaped, _>(reported(&request.agent_execution_id).unwrap_or(Text("unknown")))
        .bind::<Escaped, _>(Text(frame.tool_call_id.as_str()))
        .bind::<BigInt, _>(number(request.task_id))
        .bind::<Nullable<Escaped>, _>(reported(&request.turn_id))
        .bind::<Nullable<Escaped>, _>(reported(&frame.parent_tool_call_id))
        .bind::<Nullable<Escaped>, _>(reported(&frame.subagent_type))
        .bind::<Nullable<Escaped>, _>(reported(&frame.description))
        .bind::<Nullable<Escaped>, _>(reported(&frame.agent_id))
        .bind::<Nullable<Escaped>, _>(reported(&frame.child_session_id))
        .bind::<Nullable<Escaped>, _>(reported(&frame.model))
        .bind::<Bool, _>(frame.is_async)
        .bind::<Nullable<Escaped>, _>(reported(&frame.tool_status))
        .bind::<Nullable<Escaped>, _>(reported(&frame.agent_status))
        .bind::<Nullable<BigInt>, _>(frame.total_tokens.filter(|&tokens| tokens > 0))
        .bind::<Nullable<BigInt>, _>(frame.tool_use_count.filter(|&uses| uses >= 0))
        .bind::<Nullable<BigInt>, _>(frame.duration_ms.filter(|&duration| duration > 0))
        .bind::<Escaped, _>(Text(if request.backfill { "backfill" } else { "live" }))
        .bind::<BigInt, _>(time)
        .bind::<Nullable<BigInt>, _>(settled_at)
        .bind::<Escaped, _>(Text(request.task_session_id.as_str()));
    match db.execute(statement)? {
        0 => {
            Err(Error::NotFound(format!("there is no task session {:?}", request.task_session_id)))
        }
        _ => Ok(()),
    }
}

/// SQLite numbers the parameters by where they first appear, so they must appear in order.
const INSERT: &str = "\
INSERT INTO subagent_contexts AS stored (
    task_session_id, run_id, agent_execution_id, tool_call_id, task_id, turn_id,
    parent_tool_call_id, subagent_type, description, agent_id, child_session_id, model,
    is_async, tool_status, agent_status, total_tokens, tool_use_count, duration_ms,
    source, observed_at, settled_at, updated_at)
SELECT
    id, run_id, $1, $2, $3, $4,
    $5, $6, $7, $8, $9, $10,
    $11, $12, $13, $14, $15, $16,
    $17, $18, $19, $18
FROM task_sessions WHERE id = $20";

/// A column that is not named here keeps its first value.
const MERGE_RULES: &str = "
ON CONFLICT (task_session_id, agent_execution_id, tool_call_id) DO UPDATE SET
    turn_id = coalesce(stored.turn_id, excluded.turn_id),
    settled_at = coalesce(stored.settled_at, excluded.settled_at),
    is_async = stored.is_async OR excluded.is_async,
    tool_status = CASE WHEN stored.settled_at IS NULL
        THEN coalesce(excluded.tool_status, stored.tool_status)
        ELSE stored.tool_status END,
    parent_tool_call_id = coalesce(excluded.parent_tool_call_id, stored.parent_tool_call_id),
    subagent_type = coalesce(excluded.subagent_type, stored.subagent_type),
    description = coalesce(excluded.description, stored.description),
    agent_id = coalesce(excluded.agent_id, stored.agent_id),
    child_session_id = coalesce(excluded.child_session_id, stored.child_session_id),
    model = coalesce(excluded.model, stored.model),
    agent_status = coalesce(excluded.agent_status, stored.agent_status),
    total_tokens = coalesce(excluded.total_tokens, stored.total_tokens),
    tool_use_count = coalesce(excluded.tool_use_count, stored.tool_use_count),
    duration_ms = coalesce(excluded.duration_ms, stored.duration_ms),
    updated_at = excluded.updated_at";

fn reported(text: &str) -> Option<Text<&str>> {
    (!text.is_empty()).then(|| Text(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]))
}

pub(crate) fn query(
    db: &mut Connection,
    request: &QuerySubagentContextsRequest,
) -> Result<QuerySubagentContextsResponse> {
    let query = required(&request.query, "query")?;
    if query.run_id.is_empty() && query.task_session_id.is_empty() && query.turn_id.is_empty() {
        return Err(Error::Invalid("name a run, a task session or a turn".into()));
    }
    let after = parse_token(&query.page_token)?;
    let mut wanted = Condition::<contexts::table>::all();
    if let Some(id) = reported(&query.run_id) {
        wanted = wanted.with(contexts::run_id.eq(id));
    }
    if let Some(id) = reported(&query.task_session_id) {
        wanted = wanted.with(contexts::task_session_id.eq(id));
    }
    if let Some(id) = reported(&query.turn_id) {
        wanted = wanted.with(contexts::turn_id.assume_not_null().eq(id));
    }
    let (time, call, execution, session) = (
        contexts::observed_at,
        contexts::tool_call_id,
        contexts::agent_execution_id,
        contexts::task_session_id,
    );
    if let Some((last_time, ids)) = &after {
        let [last_call, last_execution, last_session] = ids.each_ref().map(|id| Text(id.as_str()));
        // Each line breaks the ties of the one below.
        let later = session.gt(last_session);
        let later = execution.ge(last_execution).and(execution.gt(last_execution).or(later));
        let later = call.ge(last_call).and(call.gt(last_call).or(later));
        wanted = wanted.with(time.ge(last_time).and(time.gt(last_time).or(later)));
    }
    let rows = contexts::table.filter(wanted).order((time, call, execution, session));
    // The names of the columns are the same for either database.
    let rows = rows.select(<Row as Selectable<Sqlite>>::construct_selection());
    let page = db.page(rows, Limit::requested(query.page_size), context)?;
    let next_page_token = page.next_token(|last| {
        let time = to_micros(&last.observed_at.unwrap_or_default());
        (time, [&last.tool_call_id, &last.agent_execution_id, &last.task_session_id])
    });
    let page = ListSubagentContextsResponse { subagent_contexts: page.items, next_page_token };
    Ok(QuerySubagentContextsResponse { page: Some(page) })
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = contexts)]
struct Row {
    id: i64,
    task_session_id: String,
    agent_execution_id: String,
    tool_call_id: String,
    task_id: Number<u32>,
    turn_id: Option<String>,
    parent_tool_call_id: Option<String>,
    subagent_type: Option<String>,
    description: Option<String>,
    agent_id: Option<String>,
    child_session_id: Option<String>,
    model: Option<String>,
    is_async: bool,
    tool_status: Option<String>,
    agent_status: Option<String>,
    total_tokens: Option<i64>,
    tool_use_count: Option<i64>,
    duration_ms: Option<i64>,
    source: String,
    observed_at: i64,
    settled_at: Option<i64>,
    updated_at: i64,
}

fn context(row: Row) -> SubagentContext {
    SubagentContext {
        id: row.id.to_string(),
        task_session_id: row.task_session_id,
        agent_execution_id: row.agent_execution_id,
        tool_call_id: row.tool_call_id,
        task_id: row.task_id.0,
        turn_id: row.turn_id,
        parent_tool_call_id: row.parent_tool_call_id,
        subagent_type: row.subagent_type,
        description: row.description,
        agent_id: row.agent_id,
        child_session_id: row.child_session_id,
        model: row.model,
        is_async: row.is_async,
        tool_status: row.tool_status,
        agent_status: row.agent_status,
        total_tokens: row.total_tokens,
        tool_use_count: row.tool_use_count,
        duration_ms: row.duration_ms,
        source: row.source,
        observed_at: Some(from_micros(row.observed_at)),
        settled_at: row.settled_at.map(from_micros),
        updated_at: Some(from_micros(row.updated_at)),
    }
}

pub(crate) fn count_active(
    db: &mut Connection,
    request: &CountActiveSubagentsRequest,
) -> Result<CountActiveSubagentsResponse> {
    let unsettled = contexts::table
        .filter(contexts::run_id.eq(Text(&request.run_id)))
        .filter(contexts::settled_at.is_null())
        .group_by(contexts::agent_execution_id)
        .select((contexts::agent_execution_id, count_star()));
    let unsettled: Vec<(String, Number<u32>)> = db.all(unsettled)?;
    let in_flight: BTreeSet<_> = request.agent_execution_ids.iter().collect();
    let active = unsettled.iter().filter(|(execution, _)| in_flight.contains(execution));
    Ok(CountActiveSubagentsResponse { count: active.map(|(_, Number(count))| count).sum() })
}
