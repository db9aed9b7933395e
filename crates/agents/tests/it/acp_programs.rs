//! Where ACP programs differ: in logging in, in their modes, in their errors and in what they count.

use retake_agents::{Cause, Ending, Invocation, Kind, McpServer, Renderer, start};
use serde_json::{Value, json};

use crate::acp::{says, update};
use crate::replay::{Replay, cause, exit, figures, invocation};

const CODEX: &str = "@agentclientprotocol/codex-acp";

fn introduced(name: &str, variables: &[&str]) -> Replay {
    let set_variables = variables.iter().map(|&name| name.into()).collect();
    let mut replay = Replay::new(&Invocation { set_variables, ..invocation(Kind::Acp) });
    let methods = ["oauth-personal", "api-key", "vertex-ai"].map(|id| json!({"id": id}));
    let agent = json!({"protocolVersion": 1, "agentInfo": {"name": name}, "authMethods": methods});
    replay.answer("initialize", agent);
    replay
}

fn prompted(name: &str) -> Replay {
    let mut replay = introduced(name, &[]);
    replay.answer("session/new", json!({"sessionId": "s1"}));
    replay
}

fn call() -> Value {
    update("tool_call", json!({"toolCallId": "t1"}))
}

#[test]
fn a_known_program_is_told_to_log_in_once_and_only_in_the_way_that_its_variables_name() {
    let (vertex, no_key) = ("GOOGLE_GENAI_USE_VERTEXAI", "Gemini API key is missing.");
    for (name, variable, message, method) in [
        (CODEX, "CODEX_API_KEY", "Authentication required", Some("api-key")),
        (CODEX, "HOME", "Authentication required", None),
        ("gemini-cli", vertex, no_key, Some("vertex-ai")),
        ("gemini-cli", vertex, "The login has expired.", None),
        ("gemini-cli", "HOME", no_key, None),
        ("unheard-of", "CODEX_API_KEY", "Authentication required", None),
    ] {
        let (mut replay, refusal) =
            (introduced(name, &[variable]), json!({"code": -32000, "message": message}));
        replay.refuse(refusal.clone());
        if let Some(method) = method {
            assert_eq!(replay.answer("authenticate", json!({}))["methodId"], method);
            replay.refuse(refusal);
        }
        assert_eq!(replay.last_sent()["method"], "session/new", "{name}, {variable}");
        assert_eq!(cause(&replay.end(exit(0))), Cause::BadCredentials);
    }
}

#[test]
fn a_mode_that_edits_is_chosen_in_either_way_unless_the_user_chose_a_freer_one() {
    let after = |mut session: Value| {
        let mut replay = introduced("any", &[]);
        session["sessionId"] = "s1".into();
        replay.answer("session/new", session);
        replay.last_sent()
    };
    let modes = |current, other| json!({"modes": {"currentModeId": current, "availableModes": [{"id": current}, {"id": other}]}});
    assert_eq!(after(modes("auto", "auto-edit"))["params"]["modeId"], "auto-edit");
    assert_eq!(after(modes("agent", "workspace-write"))["params"]["modeId"], "workspace-write");
    assert_eq!(after(modes("agent-full-access", "workspace-write"))["method"], "session/prompt");
    assert_eq!(after(modes("ask", "anything-goes"))["method"], "session/prompt");

    let groups = json!([{"group": "g", "options": [{"value": "plan"}, {"value": "acceptEdits"}]}]);
    let option =
        json!({"id": "how", "category": "mode", "currentValue": "plan", "options": groups});
    assert_eq!(
        after(json!({"configOptions": [option]}))["params"],
        json!({"sessionId": "s1", "configId": "how", "value": "acceptEdits"})
    );
}

#[test]
fn only_a_program_that_is_known_by_its_command_line_gets_arguments() {
    let args = |program: &str, args: &[&str]| {
        let server = McpServer { program: "/bin/retake".into(), args: Vec::new(), env: Vec::new() };
        let invocation = Invocation {
            program: Some(program.into()),
            args: args.iter().map(|&arg| arg.into()).collect(),
            model: Some("big".into()),
            mcp_server: Some(server),
            ..invocation(Kind::Acp)
        };
        start(&invocation).unwrap().launch.args
    };
    for started in [args("/opt/bin/copilot", &["--acp"]), args("npx", &["@github/copilot@1"])] {
        let [_, servers, model] = &started[..] else { panic!("{started:?}") };
        assert!(servers.starts_with("--additional-mcp-config=") && servers.contains("/bin/retake"));
        assert_eq!(model, "--model=big");
    }
    assert_eq!(args("my-copilot", &["@github/copilot-like"]), ["@github/copilot-like"]);
}

#[test]
fn an_error_is_known_by_a_status_or_by_the_providers_words_wherever_they_are() {
    let internal = |data| json!({"code": -32603, "message": "Internal error", "data": data});
    let saying = |words| json!({"code": -32603, "message": format!("Internal error: {words}")});
    let limited = Cause::RateLimited { resets_at: None };
    for (error, expected) in [
        (internal(json!({"message": "You’ve hit your usage limit."})), limited),
        (internal(json!({"details": "Quota exhausted: it will reset tomorrow"})), limited),
        (internal(json!({"details": "401 Who are you?"})), Cause::BadCredentials),
        (internal(json!({"details": "500 Oops"})), Cause::Outage),
        (internal(json!({"details": "400 Oops"})), Cause::Other),
        (internal(json!({"details": "12 files could not be read"})), Cause::Other),
        (saying("Incorrect API key provided"), Cause::BadCredentials),
        (saying("invalid x-api-key"), Cause::BadCredentials),
        (saying("Your credit balance is too low"), Cause::BadCredentials),
        (saying("Too many requests"), limited),
        (saying("Overloaded"), Cause::Outage),
        (saying("Disk quota exceeded"), Cause::Other),
    ] {
        let mut replay = prompted("any");
        replay.refuse(error.clone());
        assert_eq!(cause(&replay.end(exit(0))), expected, "{error}");
    }
}

#[test]
fn an_error_that_opencode_has_tried_again_is_an_outage() {
    let line =
        "level=ERROR message=\"stream error\" small=false agent=build error.error=\"Oops\"\n";
    for (tries, expected) in [(1, Cause::Other), (2, Cause::Outage)] {
        let mut replay = prompted("OpenCode");
        let data = json!({"errorName": "APIError"});
        replay.refuse(json!({"code": -32603, "message": "Internal error: Oops", "data": data}));
        let log = line.replace("small=false", "small=true") + &line.repeat(tries);
        assert_eq!(cause(&replay.end(Ending { stderr_tail: &log, ..exit(0) })), expected);
    }
}

#[test]
fn tokens_that_leave_out_earlier_requests_are_marked_as_incomplete() {
    let end = json!({"stopReason": "end_turn", "usage": {"inputTokens": 50}});
    for (name, calls, is_incomplete) in
        [("OpenCode", 1, true), ("OpenCode", 0, false), ("any", 1, false)]
    {
        let mut replay = prompted(name);
        replay.feed(vec![call(); calls]);
        replay.answer("session/prompt", end.clone());
        assert_eq!(replay.end(exit(0)).usage.is_incomplete, is_incomplete, "{name}, {calls}");
    }
    let mut broken = prompted("any");
    broken.feed([call()]);
    broken.refuse(json!({"code": 429}));
    assert!(broken.end(exit(0)).usage.is_incomplete);
}

#[test]
fn the_tokens_in_qwens_chunks_add_up_with_its_subagents_and_outlast_an_error() {
    let usage =
        json!({"inputTokens": 110, "outputTokens": 5, "totalTokens": 115, "cachedReadTokens": 100});
    let chunk = |meta| update("agent_message_chunk", json!({"_meta": meta}));
    let mut replay = prompted("qwen-code");
    replay.feed([call(), chunk(json!({"usage": usage}))]);
    replay.feed([chunk(json!({"usage": usage, "parentToolCallId": "t1"}))]);
    replay.refuse(json!({"code": 429}));
    let usage = replay.end(exit(0)).usage;
    assert_eq!(
        (figures(usage), usage.is_incomplete),
        ([None, Some(20), Some(10), Some(200)], false)
    );
}

#[test]
fn copilots_remarks_are_not_its_models_answer() {
    let mut replay = prompted("Copilot");
    replay.feed([call(), says("Info: /work/file"), says("Done.")]);
    replay.end_turn();
    assert_eq!(replay.end(exit(0)).outcome.unwrap(), "Done.");
}

#[test]
fn a_call_that_is_named_again_as_it_runs_is_shown_once() {
    let news = |status| update("tool_call_update", json!({"title": "make", "status": status}));
    let mut renderer = Renderer::new(Kind::Acp);
    let lines = ["in_progress", "in_progress", "completed", "in_progress"].map(news);
    let shown: Vec<_> = lines.iter().flat_map(|line| renderer.render(&line.to_string())).collect();
    assert_eq!(shown, ["> make", "> make"]);
}
