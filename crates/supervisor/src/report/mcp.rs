//! `retake mcp`: the Model Context Protocol over standard input and output, one message on a line.

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use retake_core::plan::MAX_SUBTASKS_BYTES;
use serde_json::{Value, json};

use super::tools::Tool;
use super::{Reporter, command};

/// The revisions whose tools work as these do, newest first.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const MAX_MESSAGE: u64 = 4 * MAX_SUBTASKS_BYTES as u64;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

/// Runs `retake mcp` until standard input ends.
pub fn serve_mcp() -> ExitCode {
    match Reporter::from_environment().and_then(|reporter| Ok(serve(&reporter)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => command::fail(&error),
    }
}

fn serve(reporter: &Reporter) -> io::Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    loop {
        let mut line = Vec::new();
        let size = input.by_ref().take(MAX_MESSAGE).read_until(b'\n', &mut line)?;
        let reply = if size == 0 {
            return Ok(());
        } else if size as u64 == MAX_MESSAGE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            let reason = format!("a message may have at most {MAX_MESSAGE} bytes");
            Some(error(&Value::Null, INVALID_REQUEST, &reason))
        } else if line.trim_ascii().is_empty() {
            None
        } else {
            match serde_json::from_slice(&line) {
                Ok(message) => answer(reporter, &message),
                Err(cause) => Some(error(&Value::Null, PARSE_ERROR, &cause.to_string())),
            }
        };
        if let Some(reply) = reply {
            writeln!(output, "{reply}")?;
            output.flush()?;
        }
    }
}

/// Notifications and replies get no answer.
fn answer(reporter: &Reporter, message: &Value) -> Option<Value> {
    if !message.is_object() {
        return Some(error(&Value::Null, INVALID_REQUEST, "a message is one JSON object"));
    }
    let (id, method) = (message.get("id")?, message["method"].as_str()?);
    let params = &message["params"];
    let result = match method {
        "initialize" => {
            let asked = VERSIONS.iter().find(|version| params["protocolVersion"] == **version);
            json!({
                "protocolVersion": asked.unwrap_or(&VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "retake", "version": env!("CARGO_PKG_VERSION")},
            })
        }
        "ping" => json!({}),
        "tools/list" => json!({"tools": Tool::listed(&reporter.job)}),
        "tools/call" => {
            let name = params["name"].as_str().unwrap_or_default();
            let Some(tool) = Tool::named(name) else {
                return Some(error(id, INVALID_PARAMS, &format!("there is no tool {name:?}")));
            };
            // A refusal is a result, which the model sees and can act on.
            let said = tool.report(&params["arguments"]).and_then(|it| reporter.submit(it));
            let is_error = said.is_err();
            let text = said.unwrap_or_else(|reason| format!("Nothing was recorded: {reason}"));
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        _ => return Some(error(id, METHOD_NOT_FOUND, &format!("there is no method {method:?}"))),
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
