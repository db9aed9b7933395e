//! Anthropic's Messages API, with Claude Code's tools.

use serde_json::{Value, json};

use super::{
    Answer, CACHE_READ_TOKENS, Call, Dialect, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Request,
    items, string, text_of,
};

pub(super) const DIALECT: Dialect = Dialect { read, answer, error };

fn read(_: &str, body: Value) -> Request {
    let from_user = items(&body["messages"]).iter().filter(|m| m["role"] != "assistant");
    let contents = from_user.map(|message| &message["content"]);
    let results = contents.clone().flat_map(items).filter(|block| block["type"] == "tool_result");
    Request {
        protocol: Protocol::Anthropic,
        model: string(&body["model"]),
        user_text: contents.map(text_of).collect::<Vec<_>>().join("\n"),
        tools: items(&body["tools"]).iter().map(|tool| string(&tool["name"])).collect(),
        tool_results: results.map(|result| text_of(&result["content"])).collect(),
        body,
    }
}

fn answer(request: &Request, answer: &Answer<'_>) -> Vec<Value> {
    let text = answer.text.map(|text| {
        (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}))
    });
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let (name, input) = tool_use(call);
        let id = format!("toolu_{}_{index}", answer.number);
        (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        )
    });
    let blocks = text.into_iter().chain(calls).enumerate().flat_map(|(index, (empty, delta))| {
        [
            json!({"type": "content_block_start", "index": index, "content_block": empty}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]
    });
    let start = json!({"type": "message_start", "message": {
        "type": "message",
        "id": format!("msg_{}", answer.number),
        "role": "assistant",
        "model": request.model,
        "content": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "cache_read_input_tokens": CACHE_READ_TOKENS,
            "cache_creation_input_tokens": 0,
            "output_tokens": 1,
        },
    }});
    let end = json!({
        "type": "message_delta",
        "delta": {"stop_reason": if answer.calls.is_empty() { "end_turn" } else { "tool_use" }},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    });
    [start].into_iter().chain(blocks).chain([end, json!({"type": "message_stop"})]).collect()
}

fn tool_use(call: &Call) -> (String, Value) {
    match call {
        Call::Shell(command) => ("Bash".into(), json!({"command": command})),
        Call::Write { path, content } => {
            ("Write".into(), json!({"file_path": path, "content": content}))
        }
        Call::Mcp(tool, arguments) => (format!("mcp__retake__{tool}"), arguments.clone()),
        Call::Subagent { description, prompt, background } => {
            let input = json!({
                "subagent_type": "general-purpose",
                "description": description,
                "prompt": prompt,
                "run_in_background": background,
            });
            ("Agent".into(), input)
        }
        Call::Native(tool, input) => (tool.clone(), input.clone()),
    }
}

fn error(status: u16) -> Value {
    let (kind, message) = match status {
        400 => ("invalid_request_error", "The request is not valid"),
        401 => ("authentication_error", "invalid x-api-key"),
        429 => ("rate_limit_error", "Too many requests"),
        _ => ("api_error", "Something went wrong"),
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}
