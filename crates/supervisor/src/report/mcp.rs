//! `retake mcp`: the Model Context Protocol over standard input and output, one message on a line.

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use retake_core::plan::MAX_SUBTASKS_BYTES;
use serde_json::{Value, json};

use super::tools::Tool;
use super::{Reporter, command};

/// The revisions whose tools work as these do, newest first. In the first, each request names its
/// revision. The others begin with `initialize`.
const VERSIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const MAX_MESSAGE: u64 = 4 * MAX_SUBTASKS_BYTES as u64;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const UNSUPPORTED_VERSION: i32 = -32022;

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
                Ok(Value::Array(batch)) if !batch.is_empty() => answer_batch(reporter, &batch),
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

/// Only revision 2025-03-26 has batches, and they do no harm in the others.
fn answer_batch(reporter: &Reporter, batch: &[Value]) -> Option<Value> {
    let answers: Vec<_> = batch.iter().filter_map(|message| answer(reporter, message)).collect();
    (!answers.is_empty()).then(|| answers.into())
}

/// Notifications and replies get no answer.
fn answer(reporter: &Reporter, message: &Value) -> Option<Value> {
    if !message.is_object() {
        return Some(error(&Value::Null, INVALID_REQUEST, "a message is a JSON object"));
    }
    let (id, method) = (message.get("id")?, message["method"].as_str()?);
    let params = &message["params"];
    let named = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
    if let Some(requested) = named.filter(|version| !VERSIONS.contains(version)) {
        let mut refusal = error(id, UNSUPPORTED_VERSION, "this revision is not supported");
        refusal["error"]["data"] = json!({"supported": VERSIONS, "requested": requested});
        return Some(refusal);
    }
    let mut result = match result_of(reporter, method, params) {
        Ok(result) => result,
        Err((code, reason)) => return Some(error(id, code, &reason)),
    };
    if named == Some(VERSIONS[0]) || method == "server/discover" {
        result["resultType"] = "complete".into();
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
        if matches!(method, "server/discover" | "tools/list") {
            // The tools depend on the job, so a client must not keep them for its next.
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn result_of(reporter: &Reporter, method: &str, params: &Value) -> Result<Value, (i32, String)> {
    let capabilities = json!({"tools": {}});
    Ok(match method {
        "server/discover" => json!({"supportedVersions": VERSIONS, "capabilities": capabilities}),
        "initialize" => {
            let older = &VERSIONS[1..];
            let asked = older.iter().find(|version| params["protocolVersion"] == **version);
            json!({
                "protocolVersion": asked.unwrap_or(&older[0]),
                "capabilities": capabilities,
                "serverInfo": server_info(),
            })
        }
        "ping" => json!({}),
        "tools/list" => json!({"tools": Tool::listed(&reporter.job)}),
        "tools/call" => {
            let name = params["name"].as_str().unwrap_or_default();
            let unknown = || (INVALID_PARAMS, format!("there is no tool {name:?}"));
            let tool = Tool::named(name).ok_or_else(unknown)?;
            // A refusal is a result, which the model sees and can act on.
            let said = tool.report(&params["arguments"]).and_then(|it| reporter.submit(it));
            let is_error = said.is_err();
            let text = said.unwrap_or_else(|reason| format!("Nothing was recorded: {reason}"));
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        _ => return Err((METHOD_NOT_FOUND, format!("there is no method {method:?}"))),
    })
}

fn server_info() -> Value {
    json!({"name": "retake", "version": env!("CARGO_PKG_VERSION")})
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
