//! The ways in which Codex's output can mislead.

use retake_agents::{Action, Cause, Ending, Kind, Usage};
use serde_json::{Value, json};

use crate::replay::{Replay, cause, exit, figures, resuming, unix_time};

fn replay(lines: impl IntoIterator<Item = Value>) -> Replay {
    Replay::of(Kind::Codex, [thread("main")].into_iter().chain(lines))
}

fn thread(id: &str) -> Value {
    json!({"type": "thread.started", "thread_id": id})
}

fn item(item: Value) -> Value {
    json!({"type": "item.completed", "item": item})
}

fn completed(input: u64, cached: u64) -> Value {
    let usage = json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": 7});
    json!({"type": "turn.completed", "usage": usage})
}

fn failed(message: &str) -> Value {
    json!({"type": "turn.failed", "error": {"message": message}})
}

#[test]
fn a_turn_fails_only_if_nothing_ever_ran_in_the_sandbox() {
    let command = |status: &str, output: &str| {
        item(json!({"type": "command_execution", "status": status, "aggregated_output": output}))
    };
    let edit = |status: &str| item(json!({"type": "file_change", "status": status}));
    let refused = || command("failed", "bwrap: No permissions to create a new namespace\n");
    let end = |items: &[Value]| replay([items, &[completed(1, 0)]].concat()).end(exit(0));
    assert_eq!(cause(&end(&[refused(), edit("failed")])), Cause::NoSandbox);
    assert_eq!(cause(&end(&[edit("failed")])), Cause::NoSandbox);
    assert!(end(&[command("failed", "1 test failed"), refused()]).outcome.is_ok());
    assert!(end(&[edit("failed"), edit("completed")]).outcome.is_ok());
    assert!(end(&[command("completed", "bwrap: a line of a log")]).outcome.is_ok());
}

#[test]
fn an_error_line_is_not_the_end() {
    let mut replay = replay([]);
    assert_eq!(replay.feed([json!({"type": "error", "message": "Reconnecting... 1/5"})]), []);
    replay.feed([item(json!({"type": "agent_message", "text": "Done."})), completed(1, 0)]);
    assert!(replay.is_finished());
    assert_eq!(replay.end(exit(0)).outcome.as_deref(), Ok("Done."));
}

#[test]
fn cached_tokens_are_not_counted_as_input_and_the_cost_is_unknown() {
    let usage = replay([completed(500, 420)]).end(exit(0)).usage;
    assert_eq!(figures(usage), [None, Some(80), Some(7), Some(420)]);
    assert_eq!(usage.cache_write_tokens, None);
}

#[test]
fn a_resumed_thread_is_not_charged_for_its_earlier_jobs() {
    let earlier = replay([completed(500, 420)]).end(exit(0)).usage;
    let mut second = Replay::new(&resuming(Kind::Codex, "main", earlier));
    second.feed([thread("main"), completed(900, 800)]);
    assert_eq!(figures(second.end(exit(0)).usage), [None, Some(20), Some(0), Some(380)]);
}

#[test]
fn a_thread_other_than_the_one_asked_for_is_an_unknown_session() {
    let mut replay = Replay::new(&resuming(Kind::Codex, "main", Usage::default()));
    assert_eq!(replay.feed([thread("fresh")]), [Action::GiveUp]);
    assert_eq!(cause(&replay.end(exit(-15))), Cause::UnknownSession);
}

#[test]
fn a_turn_that_never_ends_fails_with_the_error_output() {
    let conclusion = replay([]).end(Ending { stderr_tail: "out of memory\n", ..exit(0) });
    assert_eq!(conclusion.usage, Usage::default());
    assert!(conclusion.outcome.unwrap_err().message.ends_with("\nout of memory"));
}

#[test]
fn a_limits_reset_is_read_from_prose() {
    let limited = replay([failed("You've hit your usage limit. Try again in 2 hours.")]);
    let resets_at = Some(unix_time(1_893_456_000 + 7200));
    assert_eq!(cause(&limited.end(exit(1))), Cause::RateLimited { resets_at });
}

#[test]
fn outages_and_overflows_are_read_from_the_error_and_never_from_what_the_agent_says() {
    let errors = [
        ("exceeded retry limit, last status: 502 Bad Gateway", Cause::Outage),
        ("Selected model is at capacity. Please try a different model.", Cause::Outage),
        ("stream disconnected before completion: idle timeout waiting for SSE", Cause::Outage),
        ("Error running remote compact task: unexpected status 503", Cause::Outage),
        ("Error running remote compact task: unexpected status 413", Cause::ContextOverflow),
        ("unexpected status 404 Not Found: no model 503", Cause::Other),
        (
            "stream disconnected before completion: Incomplete response returned, reason: \
             content_filter",
            Cause::Other,
        ),
    ];
    for (error, expected) in errors {
        assert_eq!(cause(&replay([failed(error)]).end(exit(1))), expected, "{error}");
        let said = item(json!({"type": "agent_message", "text": error}));
        assert_eq!(cause(&replay([said, failed("")]).end(exit(1))), Cause::Other);
    }
}

#[test]
fn only_a_network_that_stays_down_is_given_up() {
    let waits = json!({"type": "error", "message": "Reconnecting... waiting for network (down)"});
    let works = item(json!({"type": "agent_message", "text": "Back."}));
    let mut replay = replay([]);
    let twice = [waits.clone(), waits.clone()];
    assert_eq!(replay.feed(twice.clone().into_iter().chain([works]).chain(twice)), []);
    assert_eq!(replay.feed([waits]), [Action::GiveUp]);
    assert_eq!(cause(&replay.end(exit(-15))), Cause::Outage);
}

#[test]
fn a_bad_key_is_given_up_at_the_first_refusal() {
    let refusal = "Reconnecting... 1/5 (unexpected status 401 Unauthorized: no such key)";
    let mut replay = replay([]);
    assert_eq!(replay.feed([json!({"type": "error", "message": refusal})]), [Action::GiveUp]);
    assert_eq!(cause(&replay.end(exit(-15))), Cause::BadCredentials);
}

#[test]
fn a_tool_that_wants_approval_is_denied_but_a_failing_command_is_not() {
    let error = json!({"message": "this call requires approval"});
    let denied = item(json!({"id": "1", "type": "mcp_tool_call", "tool": "ask", "error": error}));
    let ran = item(json!({"id": "2", "type": "command_execution", "status": "failed"}));
    assert_eq!(cause(&replay([denied.clone(), completed(1, 0)]).end(exit(0))), Cause::ToolsDenied);
    assert!(replay([denied, ran, completed(1, 0)]).end(exit(0)).outcome.is_ok());
}

#[test]
fn a_completed_spawn_is_a_subagent_that_has_only_been_launched() {
    let spawn = item(json!({
        "id": "c1", "type": "collab_tool_call", "tool": "spawn_agent", "status": "completed",
        "sender_thread_id": "main", "receiver_thread_ids": ["child"],
    }));
    let mut replay = replay([]);
    let [Action::Subagent(frame)] = &replay.feed([spawn])[..] else { panic!("not one frame") };
    assert_eq!(frame.tool_status.as_deref(), Some("running"));
    assert_eq!(frame.child_session_id.as_deref(), Some("child"));

    let states = json!({"child": {"status": "errored"}});
    let wait = item(json!({"type": "collab_tool_call", "tool": "wait", "agents_states": states}));
    replay.feed([wait, completed(1, 0)]);
    let (_, rows) = replay.end_with_subagents(exit(0));
    assert_eq!(rows[0].tool_status.as_deref(), Some("failed"));
    assert_eq!(rows[0].agent_status.as_deref(), Some("errored"));
}
