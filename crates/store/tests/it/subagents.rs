//! Subagent contexts, case by case.

use retake_proto::v1::{SubagentFrame as Frame, UpsertSubagentContextsRequest as Frames, *};
use retake_store::{Database, Error};

use crate::support::*;

suite! {
    a_later_frame_adds_a_model,
    a_bare_frame_keeps_what_was_reported,
    a_later_token_count_replaces,
    a_row_settles_at_its_first_final_status,
    a_settled_row_keeps_its_status_and_still_takes_a_model,
    an_agent_status_never_settles_a_row,
    the_first_turn_stays,
    once_async_always_async,
    the_first_source_and_time_stay,
    one_call_id_in_two_executions_is_two_rows,
    a_negative_metric_is_null_and_one_anomaly,
    zero_is_a_real_count_only_of_tool_uses,
    calls_at_one_instant_are_read_bytewise,
    eight_writers_on_one_key_make_one_row,
    eight_writers_on_eight_keys_make_eight_rows,
    a_frame_that_cannot_be_used_is_only_counted,
    an_enormous_text_is_cut_between_characters,
    only_unsettled_rows_of_the_named_jobs_are_active,
    a_list_needs_a_filter,
    a_frame_is_written_with_exactly_one_statement,
}

const T: i64 = 1_000;
const HOUR: i64 = 3_600;

/// Has the task sessions `run.1`, `run.2` and `other.1`.
pub fn with_task_sessions(place: &Place) -> Database {
    let mut db = place.open();
    db.connect("a");
    for (run_id, count) in [("run", 2), ("other", 1)] {
        let job = |n| StartedJob { new_task_session_id: format!("{run_id}.{n}"), ..job(n, "a", 1) };
        db.apply(CommitRequest { started_jobs: (1..=count).map(job).collect(), ..step(run_id, 1) });
    }
    db
}

fn bare(time: i64) -> Frame {
    Frame { time: Some(at(time)), tool_call_id: "call".into(), ..Frame::default() }
}

fn call(id: &str) -> Frame {
    Frame { tool_call_id: id.into(), ..bare(T) }
}

fn status(tool_status: &str, time: i64) -> Frame {
    Frame { tool_status: tool_status.into(), ..bare(time) }
}

fn frames(frames: impl Into<Vec<Frame>>) -> Frames {
    let (task_session_id, agent_execution_id) = ("run.1".into(), "run.7".into());
    Frames {
        task_session_id,
        agent_execution_id,
        task_id: 1,
        frames: frames.into(),
        ..Frames::default()
    }
}

/// The counts: skipped, persisted, failed and anomalies.
pub fn send(db: &mut Database, request: &Frames) -> [u32; 4] {
    let counts = db.upsert_subagent_contexts(request, at(0)).unwrap();
    [counts.skipped, counts.persisted, counts.failed, counts.anomalies]
}

/// Reads in pages of two.
pub fn list(db: &mut Database, [run, session, turn]: [&str; 3]) -> Vec<SubagentContext> {
    let (run_id, task_session_id, turn_id) = (run.into(), session.into(), turn.into());
    let mut query = ListSubagentContextsRequest {
        run_id,
        task_session_id,
        turn_id,
        page_size: 2,
        page_token: String::new(),
    };
    let mut rows = Vec::new();
    loop {
        let request = QuerySubagentContextsRequest { query: Some(query.clone()) };
        let page = db.query_subagent_contexts(&request).unwrap().page.unwrap();
        rows.extend(page.subagent_contexts);
        query.page_token = page.next_page_token;
        if query.page_token.is_empty() {
            return rows;
        }
    }
}

/// The run's rows after the requests, of which there must be `N`.
fn rows<const N: usize>(place: &Place, requests: &[Frames]) -> [SubagentContext; N] {
    let mut db = with_task_sessions(place);
    for request in requests {
        send(&mut db, request);
    }
    list(&mut db, ["run", "", ""]).try_into().unwrap()
}

fn a_later_frame_adds_a_model(place: &Place) {
    let [row] = rows(place, &[frames([bare(T), Frame { model: "m".into(), ..bare(T) }])]);
    assert_eq!(row.model(), "m");
}

fn a_bare_frame_keeps_what_was_reported(place: &Place) {
    let (subagent_type, description, model) = ("t".into(), "d".into(), "m".into());
    let full = Frame { subagent_type, description, model, total_tokens: Some(500), ..bare(T) };
    let [row] = rows(place, &[frames([full, bare(T + 1)])]);
    assert_eq!([row.subagent_type(), row.description(), row.model()], ["t", "d", "m"]);
    assert_eq!((row.total_tokens, row.updated_at), (Some(500), Some(at(T + 1))));
}

fn a_later_token_count_replaces(place: &Place) {
    let [row] =
        rows(place, &[frames([100, 250].map(|n| Frame { total_tokens: Some(n), ..bare(T) }))]);
    assert_eq!(row.total_tokens, Some(250));
}

fn a_row_settles_at_its_first_final_status(place: &Place) {
    let [row] = rows(place, &[frames([status("completed", T), status("completed", T + HOUR)])]);
    assert_eq!(row.settled_at, Some(at(T)));
}

fn a_settled_row_keeps_its_status_and_still_takes_a_model(place: &Place) {
    let late = Frame { model: "m".into(), ..status("running", T + 1) };
    let [row] = rows(place, &[frames([status("completed", T), late])]);
    assert_eq!((row.tool_status(), row.settled_at, row.model()), ("completed", Some(at(T)), "m"));
}

fn an_agent_status_never_settles_a_row(place: &Place) {
    let [row] = rows(place, &[frames([Frame { agent_status: "completed".into(), ..bare(T) }])]);
    assert_eq!((row.agent_status(), row.settled_at), ("completed", None));
}

fn the_first_turn_stays(place: &Place) {
    let sent = [("1", "A"), ("1", "B"), ("2", ""), ("2", "B")];
    let sent = sent.map(|(id, turn)| Frames { turn_id: turn.into(), ..frames([call(id)]) });
    let [first, second] = rows(place, &sent);
    assert_eq!([first.turn_id(), second.turn_id()], ["A", "B"]);
}

fn once_async_always_async(place: &Place) {
    let [row] = rows(place, &[frames([Frame { is_async: true, ..bare(T) }, bare(T)])]);
    assert!(row.is_async);
}

fn the_first_source_and_time_stay(place: &Place) {
    let [row] =
        rows(place, &[Frames { backfill: true, ..frames([bare(T)]) }, frames([bare(T + HOUR)])]);
    assert_eq!((row.source.as_str(), row.observed_at), ("backfill", Some(at(T))));
}

fn one_call_id_in_two_executions_is_two_rows(place: &Place) {
    let unnamed = Frames { agent_execution_id: String::new(), ..frames([bare(T)]) };
    let [named, unnamed] = rows(place, &[frames([status("failed", T)]), unnamed]);
    assert_eq!((named.agent_execution_id.as_str(), named.tool_status()), ("run.7", "failed"));
    assert_eq!((unnamed.agent_execution_id.as_str(), unnamed.tool_status), ("unknown", None));
    assert_ne!(named.id, unnamed.id);
}

fn a_negative_metric_is_null_and_one_anomaly(place: &Place) {
    let mut db = with_task_sessions(place);
    let frame = Frame { total_tokens: Some(-5), duration_ms: Some(1200), ..bare(T) };
    assert_eq!(send(&mut db, &frames([frame])), [0, 1, 0, 1]);
    let row = list(&mut db, ["run", "", ""]).remove(0);
    assert_eq!((row.total_tokens, row.duration_ms), (None, Some(1200)));
}

fn zero_is_a_real_count_only_of_tool_uses(place: &Place) {
    let zeros =
        Frame { total_tokens: Some(0), tool_use_count: Some(0), duration_ms: Some(0), ..bare(T) };
    let [row] = rows(place, &[frames([zeros])]);
    assert_eq!([row.total_tokens, row.tool_use_count, row.duration_ms], [None, Some(0), None]);
}

fn calls_at_one_instant_are_read_bytewise(place: &Place) {
    let read: [_; 4] = rows(place, &[frames(["z", "a", "m", "Z"].map(call))]);
    assert_eq!(read.map(|row| row.tool_call_id), ["Z", "a", "m", "z"]);
}

fn eight_writers_on_one_key_make_one_row(place: &Place) {
    let mut db = with_task_sessions(place);
    assert_eq!(race(place, 8, |_, db| send(db, &frames([bare(T)]))), [[0, 1, 0, 0]; 8]);
    assert_eq!(list(&mut db, ["run", "", ""]).len(), 1);
}

fn eight_writers_on_eight_keys_make_eight_rows(place: &Place) {
    let mut db = with_task_sessions(place);
    assert_eq!(
        race(place, 8, |n, db| send(db, &frames([call(&n.to_string())]))),
        [[0, 1, 0, 0]; 8]
    );
    assert_eq!(list(&mut db, ["run", "", ""]).len(), 8);
}

fn a_frame_that_cannot_be_used_is_only_counted(place: &Place) {
    let mut db = with_task_sessions(place);
    let in_session = |id: &str| Frames { task_session_id: id.into(), ..frames([bare(T)]) };
    assert_eq!(send(&mut db, &in_session("")), [1, 0, 0, 0]);
    assert_eq!(send(&mut db, &Frames { task_id: 0, ..frames([bare(T)]) }), [1, 0, 0, 0]);
    assert_eq!(send(&mut db, &in_session("deleted.1")), [0, 0, 1, 0]);
    assert_eq!(
        send(&mut db, &frames([call(""), call(&"x".repeat(5_000)), call("good")])),
        [1, 1, 1, 0]
    );
    assert_eq!(place.count("subagent_contexts"), 1);
}

fn an_enormous_text_is_cut_between_characters(place: &Place) {
    let [row] = rows(place, &[frames([Frame { description: "€".repeat(1 << 20), ..bare(T) }])]);
    assert!(row.description() == "€".repeat(65_536 / 3));
}

fn only_unsettled_rows_of_the_named_jobs_are_active(place: &Place) {
    let mut db = with_task_sessions(place);
    send(&mut db, &frames([call("a"), call("b"), status("success", T)]));
    send(&mut db, &Frames { agent_execution_id: "run.6".into(), ..frames([call("c")]) });
    let request = CountActiveSubagentsRequest {
        run_id: "run".into(),
        agent_execution_ids: vec!["run.7".into()],
    };
    assert_eq!(db.count_active_subagents(&request).unwrap().count, 2);
}

fn a_list_needs_a_filter(place: &Place) {
    let request = QuerySubagentContextsRequest { query: Some(Default::default()) };
    assert!(matches!(place.open().query_subagent_contexts(&request), Err(Error::Invalid(_))));
}

fn a_frame_is_written_with_exactly_one_statement(place: &Place) {
    watch_statements();
    let mut db = with_task_sessions(place);

    // The first inserts, and the second merges.
    for frame in [bare(T), status("completed", T)] {
        let statements = statements_of(|| {
            send(&mut db, &frames([frame]));
        });
        let [begin, write, commit] = statements.run.try_into().unwrap();
        assert!(begin.starts_with("BEGIN") && commit.starts_with("COMMIT"));
        assert!(write.starts_with("INSERT INTO subagent_contexts") && write.contains("DO UPDATE"));
    }
}
