//! `subagent_contexts` and `task_sessions`: a row for each subagent, merged from its frames.

use std::collections::BTreeSet;

use retake_proto::Timestamp;
use retake_proto::time::to_micros;
use retake_proto::v1::{
    CountActiveSubagentsRequest, CountActiveSubagentsResponse, ListSubagentContextsResponse,
    QuerySubagentContextsRequest, QuerySubagentContextsResponse, SubagentContext, SubagentFrame,
    UpsertSubagentContextsRequest, UpsertSubagentContextsResponse,
};

use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::page::{Limit, parse_token};
use crate::row::Row;
use crate::sql::{Sql, sql};
use crate::text::check_key;

/// The values of `tool_status` that settle a row.
const FINAL_STATUSES: [&str; 6] =
    ["complete", "completed", "success", "error", "failed", "cancelled"];
/// A longer text is cut, so that any row fits a page.
const MAX_TEXT_BYTES: usize = 64 * 1024;

pub(crate) fn create_task_session(db: &mut Connection, run_id: &str, id: &str) -> Result<()> {
    db.execute(sql!(
        "INSERT INTO task_sessions (id, run_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
        id,
        run_id,
    ))
    .map(drop)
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
    let insert = sql!(
        "INSERT INTO subagent_contexts AS stored (
             task_session_id, run_id, agent_execution_id, tool_call_id, task_id, turn_id,
             parent_tool_call_id, subagent_type, description, agent_id, child_session_id, model,
             is_async, tool_status, agent_status, total_tokens, tool_use_count, duration_ms,
             source, observed_at, settled_at, updated_at)
         SELECT id, run_id, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?
         FROM task_sessions WHERE id = ?",
        reported(&request.agent_execution_id).unwrap_or("unknown"),
        &frame.tool_call_id,
        request.task_id,
        reported(&request.turn_id),
        reported(&frame.parent_tool_call_id),
        reported(&frame.subagent_type),
        reported(&frame.description),
        reported(&frame.agent_id),
        reported(&frame.child_session_id),
        reported(&frame.model),
        frame.is_async,
        reported(&frame.tool_status),
        reported(&frame.agent_status),
        frame.total_tokens.filter(|&tokens| tokens > 0),
        frame.tool_use_count.filter(|&uses| uses >= 0),
        frame.duration_ms.filter(|&duration| duration > 0),
        if request.backfill { "backfill" } else { "live" },
        time,
        FINAL_STATUSES.contains(&frame.tool_status.as_str()).then_some(time),
        time,
        &request.task_session_id,
    );
    match db.execute(insert.for_key_share().then(merge_rules()))? {
        0 => {
            Err(Error::NotFound(format!("there is no task session {:?}", request.task_session_id)))
        }
        _ => Ok(()),
    }
}

/// A column that is not named here keeps its first value.
fn merge_rules() -> Sql<'static> {
    sql!(
        "ON CONFLICT (task_session_id, agent_execution_id, tool_call_id) DO UPDATE SET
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
             updated_at = excluded.updated_at"
    )
}

fn reported(text: &str) -> Option<&str> {
    (!text.is_empty()).then(|| &text[..text.floor_char_boundary(MAX_TEXT_BYTES)])
}

pub(crate) fn query(
    db: &mut Connection,
    request: &QuerySubagentContextsRequest,
) -> Result<QuerySubagentContextsResponse> {
    let query = required(&request.query, "query")?;
    if query.run_id.is_empty() && query.task_session_id.is_empty() && query.turn_id.is_empty() {
        return Err(Error::Invalid("name a run, a task session or a turn".into()));
    }
    let columns = sql!(
        "SELECT id, task_session_id, agent_execution_id, tool_call_id, task_id, turn_id,
                parent_tool_call_id, subagent_type, description, agent_id, child_session_id, model,
                is_async, tool_status, agent_status, total_tokens, tool_use_count, duration_ms,
                source, observed_at, settled_at, updated_at
         FROM subagent_contexts WHERE TRUE"
    );
    let clauses = [
        reported(&query.run_id).map(|id| sql!("AND run_id = ?", id)),
        reported(&query.task_session_id).map(|id| sql!("AND task_session_id = ?", id)),
        reported(&query.turn_id).map(|id| sql!("AND turn_id = ?", id)),
        parse_token(&query.page_token)?.map(|(time, [call, execution, session])| {
            sql!(
                "AND (observed_at, tool_call_id, agent_execution_id, task_session_id) > (?, ?, ?, ?)",
                time,
                call,
                execution,
                session,
            )
        }),
        Some(sql!("ORDER BY observed_at, tool_call_id, agent_execution_id, task_session_id")),
    ];
    let statement = clauses.into_iter().flatten().fold(columns, Sql::then);
    let page = db.page(statement, Limit::requested(query.page_size), context)?;
    let next_page_token = page.next_token(|last| {
        let time = to_micros(&last.observed_at.unwrap_or_default());
        (time, [&last.tool_call_id, &last.agent_execution_id, &last.task_session_id])
    });
    let page = ListSubagentContextsResponse { subagent_contexts: page.items, next_page_token };
    Ok(QuerySubagentContextsResponse { page: Some(page) })
}

fn context(row: &mut Row<'_>) -> Result<SubagentContext> {
    Ok(SubagentContext {
        id: row.take::<i64>()?.to_string(),
        task_session_id: row.take()?,
        agent_execution_id: row.take()?,
        tool_call_id: row.take()?,
        task_id: row.take()?,
        turn_id: row.nullable()?,
        parent_tool_call_id: row.nullable()?,
        subagent_type: row.nullable()?,
        description: row.nullable()?,
        agent_id: row.nullable()?,
        child_session_id: row.nullable()?,
        model: row.nullable()?,
        is_async: row.take()?,
        tool_status: row.nullable()?,
        agent_status: row.nullable()?,
        total_tokens: row.nullable()?,
        tool_use_count: row.nullable()?,
        duration_ms: row.nullable()?,
        source: row.take()?,
        observed_at: row.nullable()?,
        settled_at: row.nullable()?,
        updated_at: row.nullable()?,
    })
}

pub(crate) fn count_active(
    db: &mut Connection,
    request: &CountActiveSubagentsRequest,
) -> Result<CountActiveSubagentsResponse> {
    let unsettled = sql!(
        "SELECT agent_execution_id, count(*) FROM subagent_contexts
         WHERE run_id = ? AND settled_at IS NULL GROUP BY agent_execution_id",
        &request.run_id,
    );
    let unsettled = db.all(unsettled, |row| Ok((row.take::<String>()?, row.take::<u32>()?)))?;
    let in_flight: BTreeSet<_> = request.agent_execution_ids.iter().collect();
    let active = unsettled.iter().filter(|(execution, _)| in_flight.contains(execution));
    Ok(CountActiveSubagentsResponse { count: active.map(|(_, count)| count).sum() })
}
