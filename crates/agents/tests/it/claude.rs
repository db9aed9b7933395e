//! The ways in which Claude Code's output can mislead.

use retake_agents::{Action, Cause, Ending, Invocation, Kind, SubagentFrame, Usage};
use serde_json::{Value, json};

use crate::replay::{Replay, cause, exit, figures, invocation, resuming, unix_time};

fn replay(lines: impl IntoIterator<Item = Value>) -> Replay {
    Replay::of(Kind::Claude, [init()].into_iter().chain(lines))
}

fn with(mut line: Value, fields: Value) -> Value {
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    line
}

fn system(subtype: &str, fields: Value) -> Value {
    with(json!({"type": "system", "subtype": subtype}), fields)
}

fn init() -> Value {
    system("init", json!({"session_id": "s1"}))
}

fn result(text: &str) -> Value {
    json!({"type": "result", "subtype": "success", "is_error": false, "result": text})
}

fn api_error(status: u16) -> Value {
    with(result("API Error"), json!({"is_error": true, "api_error_status": status}))
}

fn totals(dollars: f64, input: u64) -> Value {
    let models = json!({"big": {"inputTokens": input - 1}, "small": {"inputTokens": 1}});
    let this_turn = json!({"input_tokens": 5});
    with(result(""), json!({"total_cost_usd": dollars, "modelUsage": models, "usage": this_turn}))
}

fn request(id: &str, input: u64) -> Value {
    json!({"type": "assistant", "message": {"id": id, "usage": {"input_tokens": input}}})
}

fn call(id: &str, tool: &str) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": tool});
    json!({"type": "assistant", "message": {"content": [block]}})
}

fn denying(calls: &[(&str, &str)]) -> Value {
    let denials = calls.iter().map(|(id, tool)| json!({"tool_use_id": id, "tool_name": tool}));
    with(result("Done."), json!({"permission_denials": denials.collect::<Vec<_>>()}))
}

fn background(count: usize) -> Value {
    system("background_tasks_changed", json!({"tasks": vec![json!({}); count]}))
}

fn launched(task: &str, call: &str) -> Value {
    let task = json!({"task_type": "local_agent", "task_id": task, "tool_use_id": call});
    with(system("task_started", task), json!({"description": "Survey", "is_backgrounded": false}))
}

#[test]
fn an_api_error_is_a_failure_though_its_subtype_is_success() {
    let conclusion = replay([api_error(400)]).end(exit(0));
    assert_eq!(cause(&conclusion), Cause::Other);
    assert_eq!(cause(&replay([api_error(401)]).end(exit(1))), Cause::BadCredentials);
    let message = conclusion.outcome.unwrap_err().message;
    assert_eq!(message, "the agent failed: API Error. See its log.");
}

#[test]
fn a_result_does_not_finish_an_agent_with_work_in_the_background() {
    let mut replay = replay([background(1), result("Waiting.")]);
    assert!(!replay.is_finished());
    assert_eq!(replay.feed([background(0)]), [Action::Finished]);
    assert_eq!(replay.feed([init()]), [Action::Working]);
    assert_eq!(replay.feed([result("Done.")]), [Action::Finished]);
    assert_eq!(replay.end(exit(0)).outcome.as_deref(), Ok("Done."));
}

#[test]
fn an_agent_with_only_commands_in_the_background_is_waiting() {
    let running = |kinds: &[&str]| {
        let tasks: Vec<_> = kinds.iter().map(|kind| json!({"task_type": kind})).collect();
        system("background_tasks_changed", json!({"tasks": tasks}))
    };
    let mut replay = replay([running(&["local_bash", "local_agent"]), result("Waiting.")]);
    assert_eq!(replay.feed([running(&["local_bash"])]), [Action::Waiting]);
    assert_eq!(replay.feed([init()]), [Action::Working]);
    assert_eq!(replay.feed([result("Done.")]), [Action::Waiting]);
    let conclusion = replay.end(Ending { after_grace: true, ..exit(143) });
    assert_eq!(conclusion.outcome.as_deref(), Ok("Done."));
}

#[test]
fn the_late_result_of_an_earlier_turn_does_not_finish_the_present_one() {
    let mut replay = replay([background(1), background(0), init(), result("Waiting.")]);
    assert!(!replay.is_finished());
    assert_eq!(replay.feed([result("Done.")]), [Action::Finished]);
}

#[test]
fn totals_replace_each_other_and_cover_every_model() {
    let conclusion = replay([totals(0.25, 70), init(), totals(0.75, 90)]).end(exit(0));
    assert_eq!(figures(conclusion.usage), [Some(750_000), Some(90), None, None]);
}

#[test]
fn a_resumed_session_is_not_charged_for_its_earlier_jobs() {
    let earlier = replay([totals(0.25, 70)]).end(exit(0)).usage;
    let mut second = Replay::new(&resuming(Kind::Claude, "s1", earlier));
    second.feed([init(), totals(0.75, 90)]);
    assert_eq!(figures(second.end(exit(0)).usage), [Some(500_000), Some(20), None, None]);
}

#[test]
fn a_killed_agent_is_charged_once_for_each_request_it_showed() {
    let conclusion = replay([request("m1", 30), request("m1", 30), request("m2", 4)]).end(exit(-9));
    assert_eq!(cause(&conclusion), Cause::Other);
    assert_eq!(figures(conclusion.usage), [None, Some(34), None, None]);
    assert_eq!(conclusion.session_id.as_deref(), Some("s1"));
}

#[test]
fn a_job_is_charged_for_its_requests_though_the_total_forgot_a_killed_one() {
    let earlier = Usage { input_tokens: Some(500), ..Usage::default() };
    let mut replay = Replay::new(&resuming(Kind::Claude, "s1", earlier));
    replay.feed([init(), request("m9", 30), totals(0.1, 30)]);
    assert_eq!(figures(replay.end(exit(0)).usage), [Some(100_000), Some(30), None, None]);
}

#[test]
fn a_subagents_tokens_are_reported_but_never_charged() {
    let usage = json!({"total_tokens": 9000, "tool_uses": 0, "duration_ms": -3});
    let news = json!({"task_id": "a", "description": "Reading", "usage": usage});
    let replay = replay([launched("a", "t1"), system("task_progress", news), totals(0.1, 70)]);
    let (conclusion, rows) = replay.end_with_subagents(exit(0));
    assert_eq!(conclusion.usage.input_tokens, Some(70));
    let SubagentFrame { total_tokens, tool_use_count, duration_ms, .. } = rows[0];
    assert_eq!([total_tokens, tool_use_count, duration_ms], [Some(9000), Some(0), Some(-3)]);
    assert_eq!(rows[0].description.as_deref(), Some("Survey"));
}

#[test]
fn a_subagent_that_died_stays_failed_though_its_tool_says_completed() {
    let died = system("task_notification", json!({"task_id": "a", "status": "failed"}));
    let response = json!({"agentId": "a", "status": "completed", "resolvedModel": "small"});
    let response = json!({"type": "user", "tool_use_result": response});
    let replay = replay([launched("a", "t1"), died, response, result("Done.")]);
    let (conclusion, rows) = replay.end_with_subagents(exit(0));
    assert!(conclusion.outcome.is_ok());
    assert_eq!(rows[0].tool_status.as_deref(), Some("failed"));
    assert_eq!(rows[0].agent_status.as_deref(), Some("failed"));
    assert_eq!(rows[0].model.as_deref(), Some("small"));
}

#[test]
fn a_nested_subagent_names_its_parents_call_and_a_kill_settles_both() {
    let nested = with(launched("b", "t2"), json!({"parent_task_id": "a"}));
    let (_, rows) = replay([launched("a", "t1"), nested]).end_with_subagents(exit(-9));
    let parents: Vec<_> = rows.iter().map(|row| row.parent_tool_call_id.as_deref()).collect();
    assert_eq!(parents, [None, Some("t1")]);
    assert!(rows.iter().all(|row| row.tool_status.as_deref() == Some("cancelled")));
}

#[test]
fn a_background_shell_command_is_no_subagent() {
    let started = with(launched("a", "t1"), json!({"task_type": "local_bash"}));
    let ended = system("task_notification", json!({"task_id": "a", "status": "completed"}));
    assert_eq!(replay([started, ended]).end_with_subagents(exit(0)).1, []);
}

#[test]
fn an_agent_that_could_only_read_and_report_fails_and_names_the_tools() {
    let calls = ["Read", "Write", "Bash", "mcp__retake__report_summary"].map(|t| call(t, t));
    let result = denying(&[("Write", "Write"), ("Bash", "Bash")]);
    let failure = replay(calls.into_iter().chain([result])).end(exit(0)).outcome.unwrap_err();
    assert_eq!(failure.cause, Cause::ToolsDenied);
    assert!(failure.message.contains("Bash, Write"), "{failure}");
}

#[test]
fn a_stray_denial_is_no_failure() {
    let among_allowed = [call("1", "Bash"), call("2", "Bash"), denying(&[("1", "Bash")])];
    assert!(replay(among_allowed).end(exit(0)).outcome.is_ok());
    let of_a_reader = [call("1", "WebFetch"), denying(&[("1", "WebFetch")])];
    assert!(replay(of_a_reader).end(exit(0)).outcome.is_ok());
}

#[test]
fn denied_changes_are_listed_unless_a_later_call_made_them_good() {
    let call = |id: &str, tool: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        json!({"type": "assistant", "message": {"content": [block]}})
    };
    let write = |id, file: &str| call(id, "Write", json!({"file_path": format!("/work/{file}")}));
    let shell = |id, command: &str| call(id, "Bash", json!({"command": command}));
    let error = json!({"type": "tool_result", "tool_use_id": "broke", "is_error": true});
    let lines = [
        write("before", "a"),
        write("1", "a"),
        write("2", "b"),
        shell("3", "echo x >./c"),
        shell("4", "make\ndeploy"),
        write("5", "d"),
        write("6", "d"),
        call("7", "Read", json!({"file_path": "/work/e"})),
        shell("looks", "cat a"),
        shell("mends-b", "echo x > b"),
        write("mends-c", "c"),
        write("broke", "d"),
        json!({"type": "user", "message": {"content": [error]}}),
        denying(&[("1", "Write"), ("2", "Write"), ("3", "Bash"), ("4", "Bash")]),
        denying(&[("5", "Write"), ("6", "Write"), ("7", "Read")]),
    ];
    let conclusion = replay(lines).end(exit(0));
    assert_eq!(conclusion.outcome.as_deref(), Ok("Done."));
    assert_eq!(conclusion.denied, ["Write a", "Bash make deploy", "Write d"]);
}

#[test]
fn structured_output_that_is_missing_or_early_changes_nothing() {
    let early = with(result("First."), json!({"structured_output": {"verdict": "approve"}}));
    let conclusion = replay([early, init(), result("Last.")]).end(exit(0));
    assert_eq!(conclusion.outcome.as_deref(), Ok("Last."));
}

#[test]
fn a_success_printed_on_sigterm_is_a_failure() {
    let conclusion = replay([background(1), result("Waiting.")]).end(exit(143));
    assert_eq!(cause(&conclusion), Cause::Other);
}

#[test]
fn exiting_0_on_sigint_is_a_failure() {
    let aborted = json!({"subtype": "error_during_execution", "terminal_reason": "aborted_tools"});
    let failure = replay([with(result(""), aborted)]).end(exit(0)).outcome.unwrap_err();
    assert!(failure.message.contains("interrupted"), "{failure}");
    assert_eq!(cause(&replay([]).end(exit(0))), Cause::Other);
}

#[test]
fn an_agent_that_is_ended_for_lingering_keeps_its_success() {
    let conclusion = replay([result("Done.")]).end(Ending { after_grace: true, ..exit(-9) });
    assert_eq!(conclusion.outcome.as_deref(), Ok("Done."));
}

#[test]
fn a_cap_is_a_failure_even_with_exit_0() {
    for subtype in ["error_max_turns", "error_max_budget_usd"] {
        let capped = with(result(""), json!({"subtype": subtype}));
        assert_eq!(cause(&replay([capped]).end(exit(0))), Cause::CapReached);
    }
}

#[test]
fn only_the_cap_that_retake_passed_is_a_spending_cap() {
    let cases: [(&str, &[&str], Cause); 5] = [
        ("error_max_budget_usd", &[], Cause::SpendingCap),
        ("error_max_budget_usd", &["--max-turns=9"], Cause::SpendingCap),
        ("error_max_budget_usd", &["--max-budget-usd=1"], Cause::CapReached),
        ("error_max_budget_usd", &["--max-budget-usd", "1"], Cause::CapReached),
        ("error_max_turns", &[], Cause::CapReached),
    ];
    for (subtype, args, expected) in cases {
        let mut replay = Replay::new(&Invocation {
            args: args.iter().map(|&arg| arg.into()).collect(),
            budget_micro_usd: Some(5),
            ..invocation(Kind::Claude)
        });
        replay.feed([init(), with(result(""), json!({"subtype": subtype}))]);
        assert_eq!(cause(&replay.end(exit(1))), expected, "{subtype} {args:?}");
    }
}

#[test]
fn outages_and_overflows_are_read_from_fields_and_never_from_words() {
    let failed = |fields| with(with(result("API Error"), json!({"is_error": true})), fields);
    for reason in ["prompt_too_long", "blocking_limit", "rapid_refill_breaker"] {
        let ended = replay([failed(json!({"terminal_reason": reason}))]).end(exit(1));
        assert_eq!(cause(&ended), Cause::ContextOverflow, "{reason}");
    }
    assert_eq!(cause(&replay([api_error(502)]).end(exit(1))), Cause::Outage);

    let words = "API Error: 529 Overloaded. Prompt is too long. Connection refused";
    assert_eq!(replay([result(words)]).end(exit(0)).outcome.as_deref(), Ok(words));
    assert_eq!(cause(&replay([failed(json!({"result": words}))]).end(exit(1))), Cause::Other);
}

#[test]
fn an_outage_that_has_passed_or_that_only_a_subagent_met_is_not_the_cause() {
    let down = json!({"type": "assistant", "error": "server_error"});
    let failed = with(result("API Error"), json!({"is_error": true}));
    assert_eq!(cause(&replay([down.clone(), failed.clone()]).end(exit(1))), Cause::Outage);
    let passed = replay([down.clone(), request("m", 1), failed.clone()]);
    assert_eq!(cause(&passed.end(exit(1))), Cause::Other);
    let of_subagent = with(down, json!({"parent_tool_use_id": "t1"}));
    assert_eq!(cause(&replay([of_subagent, failed]).end(exit(1))), Cause::Other);
}

#[test]
fn only_a_rejection_gives_the_time_that_a_limit_resets() {
    let limit = |status| json!({"type": "rate_limit_event", "rate_limit_info": {"status": status, "resetsAt": 77}});
    let rejected = replay([limit("rejected"), api_error(429)]).end(exit(1));
    assert_eq!(cause(&rejected), Cause::RateLimited { resets_at: Some(unix_time(77)) });
    let warned = replay([limit("allowed_warning"), api_error(429)]).end(exit(1));
    assert_eq!(cause(&warned), Cause::RateLimited { resets_at: None });
    assert!(replay([limit("allowed_warning"), result("")]).end(exit(0)).outcome.is_ok());
}

#[test]
fn a_key_that_is_refused_twice_is_given_up_but_a_rate_limit_is_retried() {
    let retry = |status, n| system("api_retry", json!({"error_status": status, "attempt": n}));
    let mut replay = replay([]);
    assert_eq!(replay.feed([retry(429, 1), retry(429, 2), retry(401, 1)]), []);
    assert_eq!(replay.feed([retry(401, 2), retry(401, 3)]), [Action::GiveUp]);
    let failure = replay.end(exit(-15)).outcome.unwrap_err();
    assert_eq!(failure.cause, Cause::BadCredentials);
    assert!(failure.message.contains("ANTHROPIC_API_KEY"), "{failure}");
}

#[test]
fn a_result_with_broken_characters_is_still_read() {
    let mut replay = replay([]);
    replay.line(
        b"{\"type\":\"result\",\"subtype\":\"success\",\"result\":\"a\xff \\ud83d \\\\ud83d\"}\r\n",
    );
    assert_eq!(replay.end(exit(0)).outcome.as_deref(), Ok("a\u{fffd} \u{fffd} \\ud83d"));
}
