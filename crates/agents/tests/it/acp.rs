//! Retake as a client of the Agent Client Protocol.

use retake_agents::{Action, Cause, Invocation, Kind, Usage};
use serde_json::{Value, json};

use crate::replay::{Replay, cause, exit, figures, invocation, resuming, unix_time};

impl Replay {
    /// Answers the pending request, which must be for `method`, and gives its parameters.
    pub fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.last_sent();
        assert_eq!(request["method"], method);
        self.feed([json!({"jsonrpc": "2.0", "id": request["id"], "result": result})]);
        request["params"].clone()
    }

    pub fn refuse(&mut self, error: Value) -> Vec<Action> {
        self.feed([json!({"jsonrpc": "2.0", "id": self.last_sent()["id"], "error": error})])
    }

    pub fn end_turn(&mut self) {
        self.answer("session/prompt", json!({"stopReason": "end_turn"}));
    }
}

fn initialized(invocation: &Invocation) -> Replay {
    let mut replay = Replay::new(invocation);
    let agent = json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}});
    replay.answer("initialize", agent);
    replay
}

/// A new session in which the prompt has been sent, and then these updates have come.
fn prompted(updates: impl IntoIterator<Item = Value>) -> Replay {
    let mut replay = initialized(&invocation(Kind::Acp));
    replay.answer("session/new", json!({"sessionId": "s1"}));
    replay.feed(updates);
    replay
}

pub fn update(kind: &str, mut fields: Value) -> Value {
    fields["sessionUpdate"] = kind.into();
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": fields}})
}

pub fn says(text: &str) -> Value {
    update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
}

fn cost(amount: f64, currency: &str) -> Value {
    update("usage_update", json!({"cost": {"amount": amount, "currency": currency}}))
}

fn claude_call(id: &str, status: &str, mut claude: Value) -> Value {
    claude["toolName"] = "Agent".into();
    let fields = json!({"toolCallId": id, "status": status, "_meta": {"claudeCode": claude}});
    update(if status == "pending" { "tool_call" } else { "tool_call_update" }, fields)
}

#[test]
fn the_mode_and_the_model_are_chosen_before_the_prompt() {
    let mut replay =
        initialized(&Invocation { model: Some("big".into()), ..invocation(Kind::Acp) });
    let session = json!({
        "sessionId": "s1",
        "modes": {"availableModes": [{"id": "auto"}, {"id": "acceptEdits"}]},
        "configOptions": [{"id": "brain", "category": "model"}],
    });
    assert_eq!(replay.answer("session/new", session)["cwd"], "/work");
    assert_eq!(replay.answer("session/set_mode", json!({}))["modeId"], "acceptEdits");
    let chosen = replay.answer("session/set_config_option", json!({}));
    assert_eq!(chosen, json!({"sessionId": "s1", "configId": "brain", "value": "big"}));
    assert_eq!(replay.last_sent()["params"]["prompt"][0]["text"], "Do it.");
}

#[test]
fn a_model_that_cannot_be_chosen_fails_rather_than_run_another() {
    let mut replay =
        initialized(&Invocation { model: Some("big".into()), ..invocation(Kind::Acp) });
    replay.answer("session/new", json!({"sessionId": "s1"}));
    replay.refuse(json!({"code": -32601, "message": "Method not found"}));
    let failure = replay.end(exit(0)).outcome.unwrap_err();
    assert!(failure.message.contains("session/set_model"), "{failure}");
}

#[test]
fn the_final_message_is_what_follows_the_last_tool_call() {
    let call = update("tool_call", json!({"toolCallId": "t1"}));
    let mut replay = prompted([says("Looking."), call, says("All "), says("done.")]);
    replay.end_turn();
    assert!(replay.actions.ends_with(&[Action::CloseStdin, Action::Finished]));
    assert_eq!(replay.end(exit(0)).outcome.as_deref(), Ok("All done."));
}

#[test]
fn permission_is_granted_once_and_other_requests_are_refused() {
    let options =
        json!([{"kind": "allow_always", "optionId": "a"}, {"kind": "allow_once", "optionId": "b"}]);
    // The agent numbers its own requests, so this id is also that of the pending prompt.
    let asks =
        json!({"id": 3, "method": "session/request_permission", "params": {"options": options}});
    let mut replay = prompted([asks]);
    assert_eq!(replay.last_sent()["result"]["outcome"]["optionId"], "b");
    replay.feed([json!({"id": "x", "method": "fs/read_text_file"})]);
    assert_eq!(replay.last_sent()["id"], "x");
    assert_eq!(replay.last_sent()["error"]["code"], -32601);
    assert!(!replay.is_finished());
}

#[test]
fn exiting_0_proves_nothing() {
    assert_eq!(cause(&prompted([says("Done.")]).end(exit(0))), Cause::Other);
    let stops = [
        ("max_tokens", Cause::CapReached),
        ("max_turn_requests", Cause::CapReached),
        ("cancelled", Cause::Other),
        ("refusal", Cause::Other),
    ];
    for (reason, expected) in stops {
        let mut replay = prompted([]);
        replay.answer("session/prompt", json!({"stopReason": reason}));
        assert_eq!(cause(&replay.end(exit(0))), expected);
    }
}

#[test]
fn errors_are_told_apart_by_their_codes() {
    let limit = json!({
        "code": -32603, "message": "Limit · resets 3am (UTC)", "data": {"errorKind": "rate_limit"},
    });
    let resets_at = Some(unix_time(1_893_456_000 + 3 * 3600 + 60));
    let errors = [
        (limit, Cause::RateLimited { resets_at }),
        (json!({"code": -32000}), Cause::BadCredentials),
        (json!({"code": -32603}), Cause::Other),
        (json!({"code": -32603, "data": {"errorKind": "server_error"}}), Cause::Outage),
        (json!({"code": 500, "message": "x is not a function"}), Cause::Other),
        (json!({"code": -32603, "message": "Prompt is too long"}), Cause::ContextOverflow),
    ];
    for (error, expected) in errors {
        let mut replay = prompted([]);
        assert_eq!(replay.refuse(error), [Action::CloseStdin, Action::GiveUp]);
        assert_eq!(cause(&replay.end(exit(0))), expected);
    }
}

#[test]
fn what_the_agent_says_is_never_taken_for_the_cause() {
    let mut replay = prompted([says("Prompt is too long, and fetch failed.")]);
    replay.refuse(json!({"code": 500}));
    assert_eq!(cause(&replay.end(exit(0))), Cause::Other);
}

#[test]
fn a_resumed_session_ignores_its_history_and_only_its_cost_is_cumulative() {
    let earlier =
        Usage { cost_micro_usd: Some(100_000), input_tokens: Some(40), ..Usage::default() };
    let mut replay = initialized(&resuming(Kind::Acp, "s1", earlier));
    assert_eq!(replay.feed([says("Old."), claude_call("t1", "pending", json!({}))]), []);
    assert_eq!(replay.answer("session/load", Value::Null)["sessionId"], "s1");
    replay.feed([says("New."), cost(0.2, "USD"), cost(0.35, "USD")]);
    let end = json!({"stopReason": "end_turn", "usage": {"inputTokens": 50}});
    assert_eq!(replay.answer("session/prompt", end)["sessionId"], "s1");
    let conclusion = replay.end(exit(0));
    assert_eq!(conclusion.outcome.as_deref(), Ok("New."));
    assert_eq!(figures(conclusion.usage), [Some(250_000), Some(50), None, None]);
}

#[test]
fn a_session_that_cannot_be_loaded_is_unknown_whatever_the_reason() {
    let resuming = resuming(Kind::Acp, "s1", Usage::default());
    let mut refused = initialized(&resuming);
    refused.refuse(json!({"code": -32000, "message": "Authentication required"}));
    assert_eq!(cause(&refused.end(exit(0))), Cause::UnknownSession);
    let mut unable = Replay::new(&resuming);
    unable.answer("initialize", json!({"protocolVersion": 1}));
    assert_eq!(cause(&unable.end(exit(0))), Cause::UnknownSession);
}

#[test]
fn a_cost_in_another_currency_is_unknown() {
    assert_eq!(prompted([cost(300.0, "JPY")]).end(exit(0)).usage, Usage::default());
}

#[test]
fn the_total_tells_whether_cached_and_thought_tokens_are_counted_apart() {
    for (input, output, total) in [(10, 25, 335), (10, 20, 335), (310, 25, 335), (310, 20, 335)] {
        let usage = json!({
            "inputTokens": input, "outputTokens": output, "totalTokens": total,
            "cachedReadTokens": 300, "thoughtTokens": 5,
        });
        let mut replay = prompted([]);
        replay.answer("session/prompt", json!({"stopReason": "end_turn", "usage": usage}));
        assert_eq!(figures(replay.end(exit(0)).usage), [None, Some(10), Some(25), Some(300)]);
    }
}

#[test]
fn a_background_subagent_outlives_its_call_and_a_foreground_one_has_totals() {
    let totals = json!({"toolResponse": {"status": "completed", "totalTokens": 900}});
    let replay = prompted([
        claude_call("outer", "pending", json!({})),
        claude_call("outer", "completed", json!({"toolResponse": {"isAsync": true}})),
        claude_call("inner", "pending", json!({"parentToolUseId": "outer"})),
        claude_call("inner", "completed", totals),
    ]);
    let (_, rows) = replay.end_with_subagents(exit(-9));
    assert_eq!((rows[0].is_async, rows[0].tool_status.as_deref()), (Some(true), Some("cancelled")));
    assert_eq!(rows[1].parent_tool_call_id.as_deref(), Some("outer"));
    assert_eq!(
        (rows[1].total_tokens, rows[1].tool_status.as_deref()),
        (Some(900), Some("completed"))
    );
}

#[test]
fn an_agent_whose_only_call_was_denied_fails() {
    let denied = claude_call("t1", "failed", json!({"nonExecutionKind": "permission-rule"}));
    let mut replay = prompted([claude_call("t1", "pending", json!({})), denied]);
    replay.end_turn();
    assert_eq!(cause(&replay.end(exit(0))), Cause::ToolsDenied);
}

#[test]
fn a_subagent_with_a_session_of_its_own_is_known_by_the_first_message_to_it() {
    let child = |id, state| update("subagent_update", json!({"sessionId": id, "state": state}));
    let message = |id, from, to| {
        let fields = json!({"messageId": id, "senderSessionId": from, "recipientSessionId": to});
        update("session_message", fields)
    };
    let replay = prompted([
        child("outer", json!({"state": "running"})),
        message("t1", "s1", "outer"),
        child("inner", json!({"state": "running"})),
        message("t2", "outer", "inner"),
        message("answer", "inner", "outer"),
        child("inner", json!({"state": "idle", "stopReason": "end_turn"})),
    ]);
    let (_, rows) = replay.end_with_subagents(exit(-9));
    let [outer, inner] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!((&*outer.tool_call_id, outer.tool_status.as_deref()), ("t1", Some("cancelled")));
    assert_eq!((&*inner.tool_call_id, inner.tool_status.as_deref()), ("t2", Some("completed")));
    assert_eq!(inner.parent_tool_call_id.as_deref(), Some("t1"));
    assert_eq!(inner.child_session_id.as_deref(), Some("inner"));
}
