//! Claude Code, in print mode with `stream-json` output.

mod tool_settings;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Adapter, Opened, Reader, send_prompt};
use crate::denials::Effect;
use crate::invocation::unicode;
use crate::json::{Lenient, content_text};
use crate::progress::{Activity, MAX_TRACKED, Progress};
use crate::render::Entry;
use crate::subagent::status;
use crate::usage::{Cumulative, micro_usd};
use crate::{
    Ending, Failure, InvalidInvocation, Invocation, Launch, McpServer, SubagentFrame, Usage,
};

pub(super) const ADAPTER: Adapter =
    Adapter { cumulative: Cumulative::CostAndTokens, launch, open, render };

const LOG_IN: &str = "Set ANTHROPIC_API_KEY, or log in by running `claude`, then retry the task.";
const SPENDING_CAP: &str = "--max-budget-usd";
/// A result's `terminal_reason` when the API refused the conversation for its length, when Claude
/// Code saw that it would, and when the conversation filled up again after each compaction.
const OVERFLOWS: [&str; 3] = ["prompt_too_long", "blocking_limit", "rapid_refill_breaker"];
/// The kinds of API error in an outage. A failed connection or a timeout is a `server_error` too.
pub(super) const OUTAGES: [&str; 2] = ["server_error", "overloaded"];

fn launch(invocation: &Invocation) -> Result<Launch, InvalidInvocation> {
    // Skipping permissions altogether is refused to root, so what work needs is allowed by name.
    // Every value is joined to its option, or a list would swallow the argument after it.
    let mut args = vec![
        "--print".to_owned(),
        "--output-format=stream-json".to_owned(),
        "--verbose".to_owned(),
        "--permission-mode=acceptEdits".to_owned(),
        format!("--allowedTools=Bash,Read,WebFetch,WebSearch,mcp__{}", McpServer::NAME),
        // Work done in another worktree would be no part of the task's commit.
        "--disallowedTools=EnterWorktree".to_owned(),
        format!("--settings={}", tool_settings::allow_edits()),
    ];
    for dir in &invocation.writable_dirs {
        args.push(format!("--add-dir={}", unicode(dir)?));
    }
    if let Some(server) = &invocation.mcp_server {
        let env: BTreeMap<_, _> = server.env.iter().cloned().collect();
        let server = json!({
            "command": unicode(&server.program)?,
            "args": server.args,
            "env": env,
            // Or the model sees these tools only if it searches for them.
            "alwaysLoad": true,
        });
        args.push(format!("--mcp-config={}", json!({"mcpServers": {McpServer::NAME: server}})));
    }
    args.extend(invocation.model.iter().map(|model| format!("--model={model}")));
    args.extend(invocation.resume.iter().map(|resume| format!("--resume={}", resume.session_id)));
    // The cap counts this process alone, also in a resumed session. Zero is refused.
    let cap = invocation.budget_micro_usd.map(|left| left.max(1) as f64 / 1e6);
    args.extend(cap.map(|dollars| format!("{SPENDING_CAP}={dollars:.6}")));
    args.extend_from_slice(&invocation.args);
    let program = invocation.program.as_deref().unwrap_or("claude").to_owned();
    Ok(Launch { program, args, env: Vec::new() })
}

fn open(invocation: &Invocation, progress: &mut Progress) -> Opened {
    send_prompt(invocation, progress);
    let has_own_cap = invocation.args.iter().any(|arg| arg.split('=').next() == Some(SPENDING_CAP));
    let capped_by_budget = invocation.budget_micro_usd.is_some() && !has_own_cap;
    Ok(Box::new(Claude { capped_by_budget, ..Claude::default() }))
}

#[derive(Default)]
struct Claude {
    /// Whether the cap on spending is Retake's. One in the user's arguments replaces it.
    capped_by_budget: bool,
    /// The latest `result` line. When background work ends, another turn gives another.
    result: Option<Value>,
    /// Turns that have begun and have no result yet. Results can lag behind later turns.
    open_turns: usize,
    background: Background,
    key_refused: bool,
    /// The kind of API error in the main agent's latest message.
    api_error: Option<String>,
    limit_resets_at: Option<SystemTime>,
    /// The latest message of the main agent, under an empty key, and of each subagent. Each block
    /// of a message comes on its own line, and every such line repeats the message's usage.
    latest_message: HashMap<String, String>,
    /// The tool call of each subagent, by its task id.
    subagent_calls: HashMap<String, String>,
}

/// What runs beside the main agent.
#[derive(Default)]
enum Background {
    #[default]
    Nothing,
    /// Only shell commands, which may never end.
    Commands,
    /// Subagents, or work of a kind that is not known.
    Work,
}

impl Background {
    fn of(tasks: &[Value]) -> Self {
        match tasks {
            [] => Self::Nothing,
            _ if tasks.iter().all(|task| task["task_type"] == "local_bash") => Self::Commands,
            _ => Self::Work,
        }
    }
}

impl Reader for Claude {
    fn read(&mut self, line: &Value, progress: &mut Progress) {
        match line["type"].text() {
            "system" => self.system(line, progress),
            "assistant" => self.assistant(line, progress),
            "user" => self.tool_results(line, progress),
            "result" => self.result(line, progress),
            "rate_limit_event" => self.limit_resets_at = rejected_until(&line["rate_limit_info"]),
            _ => {}
        }
        let is_between_turns = self.result.is_some() && self.open_turns == 0;
        progress.set_activity(match self.background {
            Background::Nothing if is_between_turns => Activity::Finished,
            Background::Commands if is_between_turns => Activity::Waiting,
            _ => Activity::Working,
        });
    }

    fn outcome(&self, ending: &Ending<'_>) -> Result<String, Failure> {
        if self.key_refused {
            return Err(Failure::bad_credentials("the API answered 401", LOG_IN));
        }
        let result = self.result.as_ref().ok_or_else(|| ending.without_result())?;
        // An API error has the subtype `success` too.
        if result["is_error"] == true || result["subtype"] != "success" {
            return Err(self.failure(result, ending));
        }
        ending.check_orderly()?;
        Ok(result["result"].text().to_owned())
    }
}

impl Claude {
    fn system(&mut self, line: &Value, progress: &mut Progress) {
        match line["subtype"].text() {
            "init" => {
                self.open_turns += 1;
                progress.session(line["session_id"].text());
            }
            "background_tasks_changed" => self.background = Background::of(line["tasks"].items()),
            // The first retry is how an expired login gets renewed. The other nine are in vain.
            "api_retry" if line["error_status"] == 401 && line["attempt"].as_u64() > Some(1) => {
                self.key_refused = true;
                progress.give_up();
            }
            "permission_denied" => denied(line, progress),
            // Background shell commands are tasks too.
            "task_started" if line["task_type"] == "local_agent" => self.launched(line, progress),
            "task_progress" | "task_notification" => {
                if let Some(call) = self.subagent_calls.get(line["task_id"].text()) {
                    progress.subagent(task_news(call, line));
                }
            }
            _ => {}
        }
    }

    fn launched(&mut self, line: &Value, progress: &mut Progress) {
        let (call, task) = (line["tool_use_id"].text(), line["task_id"].text());
        if self.subagent_calls.len() < MAX_TRACKED {
            self.subagent_calls.insert(task.to_owned(), call.to_owned());
        }
        progress.subagent(SubagentFrame {
            parent_tool_call_id: self.subagent_calls.get(line["parent_task_id"].text()).cloned(),
            subagent_type: line["subagent_type"].string(),
            description: line["description"].string(),
            agent_id: line["task_id"].string(),
            is_async: line["is_backgrounded"].as_bool(),
            agent_status: Some(status::RUNNING.to_owned()),
            ..SubagentFrame::with_status(call, status::RUNNING)
        });
    }

    fn assistant(&mut self, line: &Value, progress: &mut Progress) {
        let (message, speaker) = (&line["message"], line["parent_tool_use_id"].text());
        if speaker.is_empty() {
            self.api_error = line["error"].string();
        }
        // Claude Code words its own errors as messages of a model by this name.
        if message["model"] != "<synthetic>" && self.is_new_message(speaker, message["id"].text()) {
            progress.request_usage(request_usage(&message["usage"]));
            if progress.is_running_subagent(speaker) {
                let model = message["model"].string();
                progress.subagent(SubagentFrame { model, ..SubagentFrame::about(speaker) });
            }
        }
        for call in blocks(line, "tool_use") {
            let (id, tool) = (call["id"].text(), call["name"].text());
            progress.denials.called(id, tool, effect(tool));
            progress.denials.described(id, &call["input"]);
        }
    }

    fn is_new_message(&mut self, speaker: &str, id: &str) -> bool {
        self.latest_message.len() < MAX_TRACKED
            && self.latest_message.insert(speaker.to_owned(), id.to_owned()).as_deref() != Some(id)
    }

    fn tool_results(&self, line: &Value, progress: &mut Progress) {
        for result in blocks(line, "tool_result").filter(|result| result["is_error"] == true) {
            progress.denials.failed(result["tool_use_id"].text());
        }
        let response = &line["tool_use_result"];
        let Some(call) = self.subagent_calls.get(response["agentId"].text()) else { return };
        // The response says `completed` of a subagent that died, so only the task's status counts.
        progress.subagent(SubagentFrame { agent_status: None, ..agent_response(call, response) });
    }

    fn result(&mut self, line: &Value, progress: &mut Progress) {
        self.open_turns = self.open_turns.saturating_sub(1);
        // `usage` has only this turn of the main agent. These two have everything.
        let models = line["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        progress.total_usage(Usage {
            cost_micro_usd: line["total_cost_usd"].as_f64().and_then(micro_usd),
            ..models.map(model_usage).sum()
        });
        for denial in line["permission_denials"].items() {
            denied(denial, progress);
        }
        self.result = Some(line.clone());
    }

    fn failure(&self, result: &Value, ending: &Ending<'_>) -> Failure {
        let detail = error_text(result);
        match (result["subtype"].text(), result["api_error_status"].as_u64(), &self.api_error) {
            ("error_max_budget_usd", ..) if self.capped_by_budget => Failure::spending_cap(&detail),
            ("error_max_turns" | "error_max_budget_usd", ..) => Failure::cap_reached(&detail),
            (_, status, error) if status == Some(429) || is(error, "rate_limit") => {
                Failure::rate_limited(&detail, self.limit_resets_at, ending.now)
            }
            (_, status, error) if status == Some(401) || is(error, "authentication_failed") => {
                Failure::bad_credentials(&detail, LOG_IN)
            }
            (.., error) if is(error, "billing_error") => {
                Failure::bad_credentials(&detail, "Add credit to the account, then retry the task.")
            }
            _ if OVERFLOWS.contains(&result["terminal_reason"].text()) => {
                Failure::context_overflow(&detail)
            }
            (_, Some(500..600), _) => Failure::outage(&detail),
            (.., Some(error)) if OUTAGES.contains(&error.as_str()) => Failure::outage(&detail),
            _ if detail.contains("No conversation found") || detail.contains("--resume") => {
                Failure::unknown_session(&detail)
            }
            _ if result["terminal_reason"].text().starts_with("aborted") => {
                Failure::other("it was interrupted")
            }
            _ => Failure::other(&detail),
        }
    }
}

fn is(error: &Option<String>, kind: &str) -> bool {
    error.as_deref() == Some(kind)
}

fn blocks<'a>(line: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    line["message"]["content"].items().iter().filter(move |block| block["type"] == kind)
}

fn error_text(result: &Value) -> String {
    let errors = result["errors"].items().iter().chain([&result["result"]]);
    errors.filter_map(Value::as_str).collect::<Vec<_>>().join("; ")
}

fn denied(denial: &Value, progress: &mut Progress) {
    let (id, tool) = (denial["tool_use_id"].text(), denial["tool_name"].text());
    progress.denials.denied(id, tool, effect(tool));
    progress.denials.described(id, &denial["tool_input"]);
}

fn effect(tool: &str) -> Effect {
    match tool {
        "Bash" | "PowerShell" | "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => Effect::Changes,
        "Agent" | "Task" => Effect::Accompanies,
        _ if tool.starts_with("mcp__") => Effect::of_mcp_tool(tool),
        _ => Effect::Reads,
    }
}

/// The same event also comes as a mere warning.
pub(super) fn rejected_until(limit: &Value) -> Option<SystemTime> {
    let seconds = limit["resetsAt"].as_u64().filter(|_| limit["status"] == "rejected")?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

fn request_usage(usage: &Value) -> Usage {
    Usage {
        cost_micro_usd: None,
        is_incomplete: false,
        input_tokens: usage["input_tokens"].as_u64(),
        output_tokens: usage["output_tokens"].as_u64(),
        cache_read_tokens: usage["cache_read_input_tokens"].as_u64(),
        cache_write_tokens: usage["cache_creation_input_tokens"].as_u64(),
    }
}

fn model_usage(usage: &Value) -> Usage {
    Usage {
        cost_micro_usd: None,
        is_incomplete: false,
        input_tokens: usage["inputTokens"].as_u64(),
        output_tokens: usage["outputTokens"].as_u64(),
        cache_read_tokens: usage["cacheReadInputTokens"].as_u64(),
        cache_write_tokens: usage["cacheCreationInputTokens"].as_u64(),
    }
}

/// A task's progress or its end. The `description` here is its latest activity, not its title.
fn task_news(call: &str, line: &Value) -> SubagentFrame {
    let tool_status = line["status"].as_str().map(|ended| match ended {
        "completed" => status::COMPLETED,
        "failed" => status::FAILED,
        _ => status::CANCELLED,
    });
    SubagentFrame {
        tool_status: tool_status.map(str::to_owned),
        agent_status: line["status"].string(),
        total_tokens: line["usage"]["total_tokens"].as_i64(),
        tool_use_count: line["usage"]["tool_uses"].as_i64(),
        duration_ms: line["usage"]["duration_ms"].as_i64(),
        ..SubagentFrame::about(call)
    }
}

/// What the `Agent` tool returned: a foreground subagent's totals, or a background one's launch.
pub(super) fn agent_response(call: &str, response: &Value) -> SubagentFrame {
    SubagentFrame {
        subagent_type: response["agentType"].string(),
        agent_id: response["agentId"].string(),
        model: response["resolvedModel"].string(),
        is_async: response["isAsync"].as_bool(),
        agent_status: response["status"].string(),
        total_tokens: response["totalTokens"].as_i64(),
        tool_use_count: response["totalToolUseCount"].as_i64(),
        duration_ms: response["totalDurationMs"].as_i64(),
        ..SubagentFrame::about(call)
    }
}

fn render(line: &Value) -> Option<Vec<Entry>> {
    Some(match (line["type"].as_str()?, line["subtype"].text()) {
        // The result line says it again.
        ("assistant", _) if line["error"].is_string() => vec![],
        ("assistant", _) => {
            let texts = blocks(line, "text").map(|block| Entry::Text(block["text"].text().into()));
            let call = |call: &Value| Entry::call(call["name"].text(), &call["input"]);
            texts.chain(blocks(line, "tool_use").map(call)).collect()
        }
        // What the model is told of a subagent is mostly boilerplate.
        ("user", _) if line["tool_use_result"]["agentId"].is_string() => vec![],
        ("user", _) => {
            let result = |block| Entry::Result(content_text(block));
            blocks(line, "tool_result").map(|block| result(&block["content"])).collect()
        }
        ("result", _) if line["is_error"] == true => vec![Entry::Error(error_text(line))],
        ("system", "api_retry") => {
            let (error, attempt) = (line["error"].text(), &line["attempt"]);
            vec![Entry::Error(format!("API error ({error}), retry {attempt}"))]
        }
        ("system", "permission_denied") => {
            vec![Entry::Error(format!("{} was denied", line["tool_name"].text()))]
        }
        ("system", "task_notification") => {
            vec![Entry::Note(format!("{}: {}", line["status"].text(), line["summary"].text()))]
        }
        ("system" | "result" | "rate_limit_event" | "stream_event" | "tool_progress", _) => vec![],
        _ => return None,
    })
}
