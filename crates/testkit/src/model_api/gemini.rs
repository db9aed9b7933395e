//! Google's Gemini API, with Gemini CLI's tools.

use serde_json::{Value, json};

use super::{
    Answer, CACHE_READ_TOKENS, Call, Dialect, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Request,
    items, string, text_of,
};

pub(super) const DIALECT: Dialect = Dialect { read, answer, error };

fn read(path: &str, body: Value) -> Request {
    let from_user = items(&body["contents"]).iter().filter(|content| content["role"] == "user");
    let parts = from_user.map(|content| &content["parts"]);
    let results = parts.clone().flat_map(items).filter_map(|part| part.get("functionResponse"));
    let tools = items(&body["tools"]).iter().flat_map(|set| items(&set["functionDeclarations"]));
    Request {
        protocol: Protocol::Gemini,
        model: path.rsplit(['/', ':']).nth(1).unwrap_or_default().to_owned(),
        user_text: parts.map(text_of).collect::<Vec<_>>().join("\n"),
        tools: tools.map(|tool| string(&tool["name"])).collect(),
        tool_results: results.map(|result| result_text(&result["response"])).collect(),
        body,
    }
}

fn result_text(response: &Value) -> String {
    response["output"].as_str().map_or_else(|| response.to_string(), str::to_owned)
}

fn answer(_: &Request, answer: &Answer<'_>) -> Vec<Value> {
    let text = answer.text.map(|text| json!({"text": text}));
    let parts: Vec<_> = text.into_iter().chain(answer.calls.iter().map(function_call)).collect();
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS + CACHE_READ_TOKENS,
            "cachedContentTokenCount": CACHE_READ_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + CACHE_READ_TOKENS + OUTPUT_TOKENS,
        },
    })]
}

fn function_call(call: &Call) -> Value {
    let (name, args) = match call {
        Call::Shell(command) => ("run_shell_command".into(), json!({"command": command})),
        Call::Write { path, content } => {
            ("write_file".into(), json!({"file_path": path, "content": content}))
        }
        Call::Mcp(tool, arguments) => (format!("mcp_retake_{tool}"), arguments.clone()),
        Call::Subagent { prompt, .. } => {
            ("invoke_agent".into(), json!({"agent_name": "generalist", "prompt": prompt}))
        }
        Call::Native(tool, args) => (tool.clone(), args.clone()),
    };
    json!({"functionCall": {"name": name, "args": args}})
}

fn error(status: u16) -> Value {
    let (name, message) = match status {
        400 => ("INVALID_ARGUMENT", "The request is not valid"),
        401 => ("UNAUTHENTICATED", "Invalid credentials"),
        429 => ("RESOURCE_EXHAUSTED", "Too many requests"),
        _ => ("INTERNAL", "Something went wrong"),
    };
    json!({"error": {"code": status, "status": name, "message": message}})
}
