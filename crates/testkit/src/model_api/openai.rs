//! OpenAI's Responses API, with Codex's tools.

use serde_json::{Value, json};

use super::{
    Answer, CACHE_READ_TOKENS, Call, Dialect, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Request,
    items, string, text_of,
};

pub(super) const DIALECT: Dialect = Dialect { read, answer, error };

fn read(_: &str, body: Value) -> Request {
    let input = items(&body["input"]);
    let from_user = input.iter().filter(|i| i["role"] == "user" || i["type"] == "agent_message");
    let results = input.iter().filter(|item| string(&item["type"]).ends_with("_call_output"));
    // Newer models are given their tools among the input.
    let tools = input.iter().chain([&body]).flat_map(|holder| items(&holder["tools"]));
    Request {
        protocol: Protocol::OpenAi,
        model: string(&body["model"]),
        user_text: from_user.map(message_text).collect::<Vec<_>>().join("\n"),
        tools: tools.flat_map(tool_names).collect(),
        tool_results: results.map(|result| text_of(&result["output"])).collect(),
        body,
    }
}

/// What one agent tells another is passed on as if the API had encrypted it.
fn message_text(message: &Value) -> String {
    let sealed = items(&message["content"]).iter().map(|part| string(&part["encrypted_content"]));
    text_of(&message["content"]) + &sealed.collect::<String>()
}

/// A tool in a namespace is named `namespace.tool`.
fn tool_names(tool: &Value) -> Vec<String> {
    let name = string(tool.get("name").unwrap_or(&tool["type"]));
    match items(&tool["tools"]) {
        [] => vec![name],
        members => members.iter().map(|tool| format!("{name}.{}", string(&tool["name"]))).collect(),
    }
}

fn answer(request: &Request, answer: &Answer<'_>) -> Vec<Value> {
    let number = answer.number;
    let message = answer.text.map(|text| {
        let content = [json!({"type": "output_text", "text": text})];
        let id = format!("msg_{number}");
        json!({"type": "message", "id": id, "role": "assistant", "content": content})
    });
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let mut item = call_item(request, call);
        item["call_id"] = format!("call_{number}_{index}").into();
        item
    });
    let output = message.into_iter().chain(calls);
    let output = output.map(|item| json!({"type": "response.output_item.done", "item": item}));
    let id = format!("resp_{number}");
    let created = json!({"type": "response.created", "response": {"id": id}});
    let completed = json!({"type": "response.completed", "response": {"id": id, "usage": {
        "input_tokens": INPUT_TOKENS + CACHE_READ_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHE_READ_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHE_READ_TOKENS + OUTPUT_TOKENS,
    }}});
    [created].into_iter().chain(output).chain([completed]).collect()
}

fn call_item(request: &Request, call: &Call) -> Value {
    let (tool, input) = match call {
        Call::Shell(command) => ("exec_command".into(), json!({"cmd": command})),
        Call::Write { path, content } => {
            let added: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n");
            ("apply_patch".into(), patch.into())
        }
        Call::Mcp(tool, arguments) => (format!("mcp__retake.{tool}"), arguments.clone()),
        Call::Subagent { description, prompt, .. } => {
            let name = description.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
            let input = json!({"task_name": name, "message": prompt, "fork_turns": "none"});
            ("spawn_agent".into(), input)
        }
        Call::Native(tool, input) => (tool.clone(), input.clone()),
    };
    let offered = request.tools.iter().find(|name| name.ends_with(&format!(".{tool}")));
    let tool = offered.unwrap_or(&tool);
    let (namespace, name) = tool.split_once('.').map_or((None, &**tool), |(ns, n)| (Some(ns), n));
    let (kind, field, input) = match input {
        Value::String(text) => ("custom_tool_call", "input", text),
        arguments => ("function_call", "arguments", arguments.to_string()),
    };
    json!({"type": kind, "namespace": namespace, "name": name, field: input})
}

pub(super) fn error(status: u16) -> Value {
    let (code, message) = match status {
        400 => ("invalid_value", "The request is not valid"),
        401 => ("invalid_api_key", "Incorrect API key provided"),
        429 => ("rate_limit_exceeded", "Too many requests"),
        _ => ("server_error", "Something went wrong"),
    };
    json!({"error": {"type": "invalid_request_error", "code": code, "message": message}})
}
