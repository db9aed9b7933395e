//! OpenAI's Chat Completions API, with the tools of opencode, Copilot and Qwen Code.

use serde_json::{Value, json};

use super::{
    Answer, CACHE_READ_TOKENS, Call, Dialect, INPUT_TOKENS, OUTPUT_TOKENS, Protocol, Request,
    items, openai, string, text_of,
};

pub(super) const DIALECT: Dialect = Dialect { read, answer, error: openai::error };

fn read(_: &str, body: Value) -> Request {
    let said_by = |role: &str| -> Vec<String> {
        let messages = items(&body["messages"]).iter().filter(|message| message["role"] == role);
        messages.map(|message| text_of(&message["content"])).collect()
    };
    Request {
        protocol: Protocol::Chat,
        model: string(&body["model"]),
        user_text: said_by("user").join("\n"),
        tools: items(&body["tools"]).iter().map(|tool| string(&tool["function"]["name"])).collect(),
        tool_results: said_by("tool"),
        body,
    }
}

fn answer(request: &Request, answer: &Answer<'_>) -> Vec<Value> {
    let number = answer.number;
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let (name, arguments) = function(request, call);
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let id = format!("call_{number}_{index}");
        json!({"index": index, "id": id, "type": "function", "function": function})
    });
    let (delta, reason) = match answer.text {
        Some(text) => (json!({"role": "assistant", "content": text}), "stop"),
        None => (json!({"role": "assistant", "tool_calls": Vec::from_iter(calls)}), "tool_calls"),
    };
    let chunk = |choice: Value| {
        let (id, model) = (format!("chat_{number}"), &request.model);
        json!({"id": id, "object": "chat.completion.chunk", "model": model, "choices": [choice]})
    };
    let mut last = chunk(json!({"index": 0, "delta": {}, "finish_reason": reason}));
    last["usage"] = json!({
        "prompt_tokens": INPUT_TOKENS + CACHE_READ_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHE_READ_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHE_READ_TOKENS + OUTPUT_TOKENS,
    });
    vec![chunk(json!({"index": 0, "delta": delta})), last]
}

/// A call in the tools of the program that asked.
fn function(request: &Request, call: &Call) -> (String, Value) {
    let offers = |name: &str| request.tools.iter().any(|tool| tool == name);
    let (name, arguments) = match call {
        Call::Shell(command) => {
            let name = if offers("bash") { "bash" } else { "run_shell_command" };
            (name, json!({"command": command, "description": "Run a command"}))
        }
        Call::Write { path, content } if offers("write") => {
            ("write", json!({"filePath": path, "content": content}))
        }
        Call::Write { path, content } if offers("create") => {
            ("create", json!({"path": path, "file_text": content}))
        }
        Call::Write { path, content } => {
            ("write_file", json!({"file_path": path, "content": content}))
        }
        Call::Mcp(tool, arguments) => {
            let offered =
                request.tools.iter().find(|it| it.contains("retake") && it.ends_with(tool));
            // Qwen Code offers a server's tools only once the model has searched for them.
            return (offered.cloned().unwrap_or(format!("mcp__retake__{tool}")), arguments.clone());
        }
        Call::Subagent { description, prompt, .. } => (
            if offers("task") { "task" } else { "agent" },
            json!({"description": description, "prompt": prompt, "subagent_type": "general"}),
        ),
        Call::Native(tool, arguments) => (tool.as_str(), arguments.clone()),
    };
    (name.to_owned(), arguments)
}
