//! `retake mcp`.

use std::fs;

use retake_proto::v1::job::Work;
use retake_proto::v1::{Decision, Job, Severity};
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
        request("resources/list", json!({})),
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
fn a_batch_is_answered_as_one_and_its_calls_count() {
    let world = World::new();
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let summary = call("report_summary", json!({"summary": "Come in a batch"}));
    let requests = [
        request("initialize", json!({"protocolVersion": "2025-03-26"})),
        format!("[{notification}]"),
        format!("[{}, {notification}, {summary}, 7]", request("ping", json!({}))),
        "[]".to_owned(),
    ];
    let (ended, replies) = exchange(&world, &world.build(&format!("touch x; {SERVE}")), &requests);
    let [hello, batch, empty] = &replies[..] else { panic!("{replies:?}") };
    assert_eq!(hello["result"]["protocolVersion"], "2025-03-26");
    let ids: Value = batch.as_array().unwrap().iter().map(|reply| reply["id"].clone()).collect();
    assert_eq!(ids, json!(["ping", "tools/call", null]));
    assert_eq!(empty["error"]["code"], -32600);
    assert_eq!(ended.built().summary, "Come in a batch");
}

#[test]
fn a_request_that_names_its_revision_needs_no_handshake() {
    let world = World::new();
    let in_revision = |version: &str, method, mut params: Value| {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        request(method, params)
    };
    let verdict = json!({"name": "report_verdict", "arguments": {"decision": "approve"}});
    let requests = [
        in_revision("2026-07-28", "server/discover", json!({})),
        in_revision("2026-07-28", "tools/list", json!({})),
        in_revision("2026-07-28", "tools/call", verdict),
        in_revision("2099-01-01", "tools/list", json!({})),
        request("initialize", json!({"protocolVersion": "2026-07-28"})),
    ];
    let (ended, replies) = exchange(&world, &world.evaluate(SERVE), &requests);
    let [found, tools, called, refused, hello] = &replies[..] else { panic!("{replies:?}") };
    assert_eq!(found["result"]["supportedVersions"][0], "2026-07-28");
    assert_eq!([found, tools, called].map(|reply| &reply["result"]["resultType"]), ["complete"; 3]);
    assert_eq!([found, tools].map(|reply| &reply["result"]["ttlMs"]), [0; 2]);
    assert_eq!(tool_names(tools), ["report_verdict"]);
    assert_eq!(ended.verdict().decision(), Decision::Approve);
    assert_eq!(refused["error"]["code"], -32022);
    assert_eq!(refused["error"]["data"]["supported"], found["result"]["supportedVersions"]);
    assert_eq!(hello["result"]["protocolVersion"], "2025-11-25");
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

/// The input schema of each tool that the job is offered.
fn schemas(world: &World, job: &Job) -> Vec<Value> {
    let (_, replies) = exchange(world, job, &[request("tools/list", json!({}))]);
    let tools = replies[0]["result"]["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["inputSchema"].clone()).collect()
}

fn assert_plain(schema: &Value) {
    assert!(schema["type"].is_string(), "{schema}");
    for (keyword, value) in schema.as_object().unwrap() {
        match keyword.as_str() {
            "type" | "required" => {}
            "description" => assert!(!value.as_str().unwrap().contains('\n'), "{schema}"),
            "enum" => assert!(value.as_array().unwrap().iter().all(Value::is_string), "{schema}"),
            "items" => assert_plain(value),
            "properties" => value.as_object().unwrap().values().for_each(assert_plain),
            _ => panic!("an agent program may refuse `{keyword}` in {schema}"),
        }
    }
}

#[test]
fn schemas_are_plain_and_offer_rulings_only_to_an_arbiter() {
    let world = World::new();
    let [builder, evaluator, arbiter] = [
        world.build(SERVE),
        world.evaluate(SERVE),
        world.job(Work::Arbitrate(world.review(SERVE))),
    ]
    .map(|job| schemas(&world, &job));
    builder.iter().chain(&evaluator).chain(&arbiter).for_each(assert_plain);
    assert_eq!(evaluator[0]["properties"].get("rulings"), None);
    let ruling = &arbiter[0]["properties"]["rulings"]["items"];
    assert_eq!(ruling["required"], json!(["finding", "upheld"]));
    let finding = &evaluator[0]["properties"]["findings"]["items"];
    assert_eq!(finding["properties"]["severity"]["enum"], json!(["minor", "major", "critical"]));
}

#[test]
fn the_plan_reader_takes_every_field_that_a_subtask_is_offered() {
    let world = World::new();
    let schema = schemas(&world, &world.build(SERVE)).pop().unwrap();
    let offered = schema["properties"]["tasks"]["items"]["properties"].as_object().unwrap();
    // An agent's name is also a good key, title and prompt.
    let sample = |field: &Value| if field["type"] == "array" { json!([]) } else { json!("codex") };
    let task: Value = offered.iter().map(|(name, field)| (name, sample(field))).collect();
    let requests = [call("create_subtasks", json!({"tasks": [task]}))];
    let world = World::new();
    let (ended, replies) = exchange(&world, &world.build(SERVE), &requests);
    assert_eq!(replies[0]["result"]["isError"], false, "{}", replies[0]);
    assert_eq!(ended.built().subtasks[0].agent.as_deref(), Some("codex"));
}

#[test]
fn a_missing_argument_is_refused_by_its_name() {
    let world = World::new();
    let cases = [
        ("report_summary", json!({"summary": 1}), "`summary` must be a string"),
        ("ask_user", Value::Null, "`question` must be a string"),
        ("create_subtasks", json!({}), "`tasks` must be a list of tasks"),
        ("create_subtasks", json!({"tasks": null}), "`tasks` must be a list of tasks"),
    ];
    let requests = cases.each_ref().map(|(tool, arguments, _)| call(tool, arguments.clone()));
    let (_, replies) = exchange(&world, &world.build(SERVE), &requests);
    for (index, (.., why)) in cases.iter().enumerate() {
        let said = &replies[index]["result"]["content"][0]["text"];
        assert_eq!(*said, format!("Nothing was recorded: {why}"));
    }
}
