//! `retake mcp`.

use std::fs;

use retake_proto::v1::{Job, Severity};
use serde_json::{Value, json};

use crate::world::*;

const SERVE: &str = "retake mcp <$T/requests";

fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string()
}

fn call(tool: &str, arguments: Value) -> String {
    request("tools/call", json!({"name": tool, "arguments": arguments}))
}

fn exchange(world: &World, job: &Job, requests: &[String]) -> (Ended, Vec<Value>) {
    fs::write(world.file("requests"), requests.join("\n")).unwrap();
    let ended = world.run(job);
    let replies = ended.output().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    (ended, replies)
}

fn tool_names(reply: &Value) -> Vec<&str> {
    let tools = reply["result"]["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn the_server_shakes_hands_and_survives_what_it_does_not_know() {
    let world = World::new();
    let requests = [
        request("server/discover", json!({})),
        request("initialize", json!({"protocolVersion": "2025-06-18"})),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string(),
        "not JSON".to_owned(),
        "x".repeat(9 << 20),
        call("no_such_tool", json!({})),
        request("ping", json!({})),
    ];
    let (_, replies) = exchange(&world, &world.build(SERVE), &requests);
    let codes: Vec<_> = replies.iter().map(|reply| reply["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [Some(-32601), None, Some(-32700), Some(-32600), Some(-32602), None]);
    assert_eq!(replies[1]["id"], "initialize");
    assert_eq!(replies[1]["result"]["protocolVersion"], "2025-06-18");
}

#[test]
fn a_reviewer_has_one_tool_and_is_told_why_a_call_is_refused() {
    let world = World::new();
    let finding = json!({"severity": "minor", "file": "a.rs", "line": 3, "text": "a \0 byte"});
    let requests = [
        request("tools/list", json!({})),
        call("report_verdict", json!({"decision": "reject"})),
        call("report_verdict", json!({"decision": "approve", "issues": ["lost"]})),
        call("ask_user", json!({"question": "Why?"})),
        call("report_verdict", json!({"decision": "reject", "findings": [finding]})),
    ];
    let (ended, replies) = exchange(&world, &world.evaluate(SERVE), &requests);
    assert_eq!(tool_names(&replies[0]), ["report_verdict"]);
    for (reply, why) in replies[1..].iter().zip(["one finding", "`issues`", "only a builder"]) {
        assert_eq!(reply["result"]["isError"], true);
        assert!(reply["result"]["content"][0]["text"].as_str().unwrap().contains(why), "{reply}");
    }
    let it = &ended.verdict().findings[0];
    assert_eq!((it.severity(), it.line, &*it.text), (Severity::Minor, 3, "a \u{fffd} byte"));
}

#[test]
fn a_builder_summarises_and_creates_subtasks() {
    let world = World::new();
    let requests = [
        request("tools/list", json!({})),
        call("report_summary", json!({"summary": "Plan\0it"})),
        call("create_subtasks", json!({"tasks": [{"key": "a", "prompt": "One\n\"two\" 😀"}]})),
    ];
    let (ended, replies) = exchange(&world, &world.build(&format!("touch x; {SERVE}")), &requests);
    assert_eq!(tool_names(&replies[0]), ["report_summary", "ask_user", "create_subtasks"]);
    assert_eq!(ended.built().summary, "Plan\u{fffd}it");
    assert_eq!(ended.built().subtasks[0].prompt, "One\n\"two\" 😀");
}
