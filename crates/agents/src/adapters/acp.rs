//! Any program that speaks version 1 of the Agent Client Protocol: JSON-RPC, line by line.
//!
//! Retake asks one thing at a time: `initialize`, then `session/new` or `session/load`, then for a
//! mode and a model where called for, and last `session/prompt`. It grants every permission.

mod child_sessions;
mod hidden_failures;
mod tool_calls;

use std::collections::VecDeque;
use std::time::SystemTime;

use serde_json::{Value, json};

use self::child_sessions::ChildSessions;
use self::hidden_failures::HiddenFailures;
use self::tool_calls::ToolCalls;
use super::claude::{self, rejected_until};
use super::{Adapter, Opened, Reader};
use crate::invocation::unicode;
use crate::json::Lenient;
use crate::progress::{Activity, Progress};
use crate::render::Entry;
use crate::usage::{Cumulative, micro_usd};
use crate::{Ending, Failure, InvalidInvocation, Invocation, Kind, Launch, McpServer, Usage};

pub(super) const ADAPTER: Adapter =
    Adapter { cumulative: Cumulative::CostOnly, launch, open, render };

const PROTOCOL_VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;
/// Modes that allow edits and ask about the rest. Others may deny a tool without asking.
const WORKING_MODES: [&str; 2] = ["acceptEdits", "autoEdit"];
/// The protocol has no code for a conversation that is too long. These are the words of Google's
/// API, of Claude Code twice, and of Codex.
const OVERFLOWS: [&str; 4] = [
    "exceeds the maximum number of tokens allowed",
    "Prompt is too long",
    "Autocompact is thrashing",
    "ran out of room in the model's context window",
];
const MAX_MESSAGE_BYTES: usize = 1 << 20;

fn launch(invocation: &Invocation) -> Result<Launch, InvalidInvocation> {
    let missing = InvalidInvocation::NothingToRun { kind: Kind::Acp, field: "program" };
    Ok(Launch {
        program: invocation.program.clone().ok_or(missing)?,
        args: invocation.args.clone(),
        // In a directory that nobody has vouched for, Gemini CLI starts no MCP server.
        env: vec![("GEMINI_CLI_TRUST_WORKSPACE".to_owned(), "true".to_owned())],
    })
}

fn open(invocation: &Invocation, progress: &mut Progress) -> Opened {
    let servers: Result<Vec<_>, _> = invocation.mcp_server.iter().map(mcp_server).collect();
    let dirs: Result<Vec<_>, _> = invocation.writable_dirs.iter().map(|dir| unicode(dir)).collect();
    let mut session = json!({"cwd": unicode(&invocation.working_dir)?, "mcpServers": servers?});
    let resumed = invocation.resume.as_ref().map(|resume| resume.session_id.clone());
    if let Some(id) = &resumed {
        session["sessionId"] = id.as_str().into();
    }
    let client = json!({
        "protocolVersion": PROTOCOL_VERSION,
        "clientCapabilities": {},
        "clientInfo": {"name": "retake", "version": env!("CARGO_PKG_VERSION")},
    });
    let mut acp = Acp {
        queue: [(Request::Initialize, client)].into(),
        session,
        extra_dirs: dirs?.into(),
        session_id: resumed,
        model: invocation.model.clone(),
        prompt: String::from_utf8_lossy(&invocation.prompt).into_owned(),
        ..Acp::default()
    };
    acp.ask_next(progress);
    Ok(Box::new(acp))
}

fn mcp_server(server: &McpServer) -> Result<Value, InvalidInvocation> {
    let env: Vec<_> = server.env.iter().map(|(k, v)| json!({"name": k, "value": v})).collect();
    let command = unicode(&server.program)?;
    Ok(json!({"name": McpServer::NAME, "command": command, "args": server.args, "env": env}))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Initialize,
    NewSession,
    LoadSession,
    SetMode,
    SetModel,
    SetModelOption,
    Prompt,
}

impl Request {
    fn method(self) -> &'static str {
        match self {
            Self::Initialize => "initialize",
            Self::NewSession => "session/new",
            Self::LoadSession => "session/load",
            Self::SetMode => "session/set_mode",
            Self::SetModel => "session/set_model",
            Self::SetModelOption => "session/set_config_option",
            Self::Prompt => "session/prompt",
        }
    }
}

enum End {
    Stopped { reason: String },
    Refused { request: Request, error: Value },
    Unfit(Failure),
}

#[derive(Default)]
struct Acp {
    /// The parameters that open the session.
    session: Value,
    extra_dirs: Value,
    session_id: Option<String>,
    model: Option<String>,
    prompt: String,
    is_gemini: bool,
    queue: VecDeque<(Request, Value)>,
    /// The request that awaits its answer. Its id is `requests_sent`.
    pending: Option<Request>,
    requests_sent: u64,
    end: Option<End>,
    /// What the agent has said since its last tool call.
    message: String,
    message_id: Option<String>,
    limit_resets_at: Option<SystemTime>,
    tool_calls: ToolCalls,
    child_sessions: ChildSessions,
    hidden_failures: HiddenFailures,
}

impl Reader for Acp {
    fn read(&mut self, line: &Value, progress: &mut Progress) {
        match (line["method"].as_str(), line.get("id")) {
            (Some(method), Some(id)) if self.end.is_none() => {
                send(answer(method, id, &line["params"]), progress);
            }
            // Before the prompt, updates replay the session's history.
            (Some("session/update"), None) if self.pending == Some(Request::Prompt) => {
                self.update(&line["params"], progress);
            }
            (None, Some(id)) if *id == self.requests_sent => self.answered(line, progress),
            _ => {}
        }
    }

    /// The exit status is no evidence: these programs exit 0 whatever happened.
    fn outcome(&self, ending: &Ending<'_>) -> Result<String, Failure> {
        match self.end.as_ref().ok_or_else(|| ending.without_result())? {
            End::Stopped { reason } => match reason.as_str() {
                "end_turn" => self.hidden_failures.check(ending).map(|()| self.message.clone()),
                // Gemini CLI has no cap on tokens. It says this when a request would not fit.
                "max_tokens" if self.is_gemini => Err(Failure::context_overflow(reason)),
                "max_tokens" | "max_turn_requests" => Err(Failure::cap_reached(reason)),
                _ => Err(Failure::other(&format!("its turn ended with the reason `{reason}`"))),
            },
            End::Refused { request, error } => Err(self.failure(*request, error, ending)),
            End::Unfit(failure) => Err(failure.clone()),
        }
    }
}

impl Acp {
    fn ask_next(&mut self, progress: &mut Progress) {
        let Some((request, params)) = self.queue.pop_front() else { return };
        self.requests_sent += 1;
        self.pending = Some(request);
        let method = request.method();
        send(json!({"id": self.requests_sent, "method": method, "params": params}), progress);
    }

    fn answered(&mut self, line: &Value, progress: &mut Progress) {
        let Some(request) = self.pending.take() else { return };
        let result = &line["result"];
        self.end = match (request, line.get("error").filter(|error| !error.is_null())) {
            // Without the mode, the agent only has to ask more often.
            (Request::SetMode, _) | (Request::SetModel | Request::SetModelOption, None) => None,
            (_, Some(error)) => Some(End::Refused { request, error: error.clone() }),
            (Request::Initialize, None) => self.initialized(result).err().map(End::Unfit),
            (Request::NewSession | Request::LoadSession, None) => {
                self.session_opened(result, progress);
                None
            }
            (Request::Prompt, None) => {
                progress.total_usage(turn_usage(result));
                Some(End::Stopped { reason: result["stopReason"].text().to_owned() })
            }
        };
        match &self.end {
            None => self.ask_next(progress),
            Some(end) => {
                progress.close_stdin();
                match end {
                    End::Stopped { .. } => progress.set_activity(Activity::Finished),
                    End::Refused { .. } | End::Unfit(_) => progress.give_up(),
                }
            }
        }
    }

    fn initialized(&mut self, agent: &Value) -> Result<(), Failure> {
        let (version, can) = (&agent["protocolVersion"], &agent["agentCapabilities"]);
        if *version != PROTOCOL_VERSION {
            let detail = format!("it speaks version {version} of ACP, not {PROTOCOL_VERSION}");
            return Err(Failure::other(&detail));
        }
        self.is_gemini = agent["agentInfo"]["name"] == "gemini-cli";
        self.hidden_failures = HiddenFailures::of(agent["agentInfo"]["name"].text());
        let request = match self.session_id {
            None => Request::NewSession,
            Some(_) if can["loadSession"] == true => Request::LoadSession,
            Some(_) => return Err(Failure::unknown_session("the program cannot load sessions")),
        };
        let mut params = self.session.take();
        if can["sessionCapabilities"]["additionalDirectories"].is_object() {
            params["additionalDirectories"] = self.extra_dirs.take();
        }
        self.queue.push_back((request, params));
        Ok(())
    }

    fn session_opened(&mut self, session: &Value, progress: &mut Progress) {
        let id = session["sessionId"].string().or(self.session_id.take()).unwrap_or_default();
        progress.session(&id);
        let mut modes = session["modes"]["availableModes"].items().iter().map(|m| m["id"].text());
        if let Some(mode) = modes.find(|mode| WORKING_MODES.contains(mode)) {
            self.queue.push_back((Request::SetMode, json!({"sessionId": id, "modeId": mode})));
        }
        if let Some(model) = &self.model {
            let options = session["configOptions"].items();
            self.queue.push_back(match options.iter().find(|o| o["category"] == "model") {
                Some(option) => (
                    Request::SetModelOption,
                    json!({"sessionId": id, "configId": option["id"], "value": model}),
                ),
                None => (Request::SetModel, json!({"sessionId": id, "modelId": model})),
            });
        }
        let prompt = [json!({"type": "text", "text": std::mem::take(&mut self.prompt)})];
        self.queue.push_back((Request::Prompt, json!({"sessionId": id, "prompt": prompt})));
    }

    fn update(&mut self, params: &Value, progress: &mut Progress) {
        let update = &params["update"];
        self.hidden_failures.update(update);
        if let Some(failure) = self.hidden_failures.hopeless() {
            (self.pending, self.end) = (None, Some(End::Unfit(failure)));
            progress.close_stdin();
            return progress.give_up();
        }
        let of_main_agent = update["_meta"]["claudeCode"]["parentToolUseId"].is_null();
        match update["sessionUpdate"].text() {
            "agent_message_chunk" if of_main_agent => {
                let id = update["messageId"].string();
                let is_new = std::mem::replace(&mut self.message_id, id) != self.message_id;
                // Gemini CLI takes back the text of a try that failed.
                if is_new || update["_meta"]["reset"] == true {
                    self.message.clear();
                }
                if self.message.len() < MAX_MESSAGE_BYTES {
                    self.message.push_str(update["content"]["text"].text());
                }
            }
            "tool_call" if of_main_agent => {
                self.message.clear();
                self.tool_calls.update(update, progress);
            }
            "tool_call" | "tool_call_update" => self.tool_calls.update(update, progress),
            "subagent_update" => self.child_sessions.update(update, progress),
            "session_message" => self.child_sessions.message(update, progress),
            "usage_update" => {
                let cost = &update["cost"];
                let dollars = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD");
                let cost_micro_usd = dollars.and_then(micro_usd);
                progress.total_usage(Usage { cost_micro_usd, ..Usage::default() });
                if let Some(limit) = update["_meta"].get("_claude/rateLimit") {
                    self.limit_resets_at = rejected_until(limit);
                }
            }
            _ => {}
        }
    }

    fn failure(&self, request: Request, error: &Value, ending: &Ending<'_>) -> Failure {
        let detail = error_text(error);
        let (code, kind) = (error["code"].as_i64(), error["data"]["errorKind"].text());
        if request == Request::LoadSession {
            // Whatever the reason: Gemini CLI refuses here a key that it accepts for a new session.
            Failure::unknown_session(&detail)
        } else if code == Some(429) || kind == "rate_limit" {
            Failure::rate_limited(&detail, self.limit_resets_at, ending.now)
        } else if matches!(code, Some(AUTHENTICATION_REQUIRED | 401))
            || kind == "authentication_failed"
            // Google answers a bad key with status 400.
            || detail.contains("API key not valid")
        {
            let fix = "Set the program's API key (GEMINI_API_KEY for Gemini CLI), or log in by \
                       running it, then retry the task.";
            Failure::bad_credentials(&detail, fix)
        } else if OVERFLOWS.iter().any(|words| detail.contains(words)) {
            Failure::context_overflow(&detail)
        } else if is_outage(code, &detail) || claude::OUTAGES.contains(&kind) {
            Failure::outage(&detail)
        } else if let Err(failure) = self.hidden_failures.check(ending) {
            failure
        } else {
            Failure::other(&format!("it refused `{}`: {detail}", request.method()))
        }
    }
}

/// Gemini CLI passes the API's status on as the code, but gives 500 to its own faults too. The
/// API's 500 comes with the API's body, and a network that is down as Node's failed `fetch`.
fn is_outage(code: Option<i64>, detail: &str) -> bool {
    match code {
        Some(500) => detail.contains(r#""code":500"#) || detail.contains("fetch failed"),
        code => matches!(code, Some(501..600)),
    }
}

fn send(mut message: Value, progress: &mut Progress) {
    message["jsonrpc"] = "2.0".into();
    progress.write(format!("{message}\n").into_bytes());
}

/// The answer to a request of the agent's. A lasting permission could be saved in the user's own
/// settings, so a single one is preferred.
fn answer(method: &str, id: &Value, params: &Value) -> Value {
    if method != "session/request_permission" {
        let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
        return json!({"id": id, "error": error});
    }
    let offered = |kind: &str| params["options"].items().iter().find(|o| o["kind"] == kind);
    let outcome = match offered("allow_once").or_else(|| offered("allow_always")) {
        Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
        None => json!({"outcome": "cancelled"}),
    };
    json!({"id": id, "result": {"outcome": outcome}})
}

fn error_text(error: &Value) -> String {
    let parts = [&error["message"], &error["data"]["details"]];
    parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": ")
}

fn turn_usage(result: &Value) -> Usage {
    // Claude's `usage` leaves out subagents, which its list by model has.
    let models = result["_meta"]["quota"]["model_usage"].items().iter().map(|m| &m["token_count"]);
    let by_model: Usage = models.map(|m| tokens(m, "cachedInputTokens")).sum();
    if by_model.input_tokens.is_some() {
        return by_model;
    }
    tokens(&result["usage"], "cachedReadTokens")
}

fn tokens(counts: &Value, cache_read: &str) -> Usage {
    let [input, output, thought, read, written, total] = [
        "inputTokens",
        "outputTokens",
        "thoughtTokens",
        cache_read,
        "cachedWriteTokens",
        "totalTokens",
    ]
    .map(|name| counts[name].as_u64());
    let sum = |parts: &[Option<u64>]| parts.iter().flatten().copied().reduce(u64::saturating_add);
    // Agents differ on whether input includes what was cached, and output what was thought. The
    // total tells.
    let adds_up = |parts: &[Option<u64>]| total.is_some() && total == sum(parts);
    let cached = sum(&[read, written]);
    let cached_is_input = adds_up(&[input, output]) || adds_up(&[input, output, thought]);
    let thought_is_apart =
        adds_up(&[input, output, thought]) || adds_up(&[input, output, thought, cached]);
    let counted_twice = cached.filter(|_| cached_is_input).unwrap_or(0);
    Usage {
        cost_micro_usd: None,
        is_incomplete: false,
        input_tokens: input.map(|input| input.saturating_sub(counted_twice)),
        output_tokens: if thought_is_apart { sum(&[output, thought]) } else { output },
        cache_read_tokens: read,
        cache_write_tokens: written,
    }
}

fn render(line: &Value) -> Option<Vec<Entry>> {
    line.get("jsonrpc")?;
    if line["error"].is_object() {
        return Some(vec![Entry::Error(error_text(&line["error"]))]);
    }
    if let Some(reason) = line["result"]["stopReason"].as_str() {
        // Even an empty text shows what is held back of the last message.
        let text = || Entry::Text(String::new());
        let error = || Entry::Error(format!("stopped: {reason}"));
        return Some(vec![if reason == "end_turn" { text() } else { error() }]);
    }
    let update = &line["params"]["update"];
    let text = update["content"]["text"].text();
    Some(match update["sessionUpdate"].text() {
        // Gemini CLI confirms a change of mode as if the model had spoken.
        "agent_message_chunk" if text.starts_with("[MODE_UPDATE]") => vec![],
        "agent_message_chunk" => vec![Entry::Fragment(text.into())],
        "tool_call" | "tool_call_update" => tool_calls::render(update),
        _ => vec![],
    })
}
