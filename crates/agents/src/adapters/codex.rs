//! Codex, through `codex exec --json`.

mod sandbox;

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

pub(super) use self::sandbox::Sandbox;
use super::{Adapter, Opened, Reader, send_prompt};
use crate::denials::Effect;
use crate::invocation::unicode;
use crate::json::{Lenient, content_text};
use crate::progress::{Activity, MAX_TRACKED, Progress};
use crate::render::Entry;
use crate::subagent::status;
use crate::usage::Cumulative;
use crate::{
    Ending, Failure, InvalidInvocation, Invocation, Launch, McpServer, SubagentFrame, Usage,
};

pub(super) const ADAPTER: Adapter =
    Adapter { cumulative: Cumulative::CostAndTokens, launch, open, render };

/// Codex refuses a longer prompt.
const MAX_PROMPT_CHARS: usize = 1 << 20;
pub(super) const LOG_IN: &str = "Set CODEX_API_KEY, or run `codex login`, then retry the task.";
const WITHOUT_SANDBOX: &str = "`args: [--sandbox, danger-full-access]`";
/// How Codex says that it cannot connect. It would go on trying for ever, ever more slowly.
pub(super) const NO_NETWORK: &str = "Reconnecting... waiting for network";
/// It is given up when it has said so this often in a row, which takes about 15 s.
const MAX_NETWORK_WAITS: u32 = 3;
/// How Codex words a provider's failure, or a broken connection to it, in lower case.
const OUTAGES: [&str; 7] = [
    "unexpected status 5",
    "last status: 5",
    // Its words for status 500.
    "experiencing high demand",
    "model is at capacity",
    "connection failed",
    "request timed out",
    "stream disconnected before completion",
];

fn launch(invocation: &Invocation) -> Result<Launch, InvalidInvocation> {
    let length = String::from_utf8_lossy(&invocation.prompt).chars().count();
    if length > MAX_PROMPT_CHARS {
        return Err(InvalidInvocation::PromptTooLong { length, most: MAX_PROMPT_CHARS });
    }
    let mode = if invocation.is_sandboxed { "danger-full-access" } else { "workspace-write" };
    let mut settings = vec![
        // Not `--sandbox`, which Codex would refuse to see twice if the user chose another.
        format!("sandbox_mode={}", toml(mode)),
        "sandbox_workspace_write.network_access=true".to_owned(),
        r#"approval_policy="never""#.to_owned(),
        // A login shell may reset PATH, and `retake` with it.
        "allow_login_shell=false".to_owned(),
    ];
    settings.extend(invocation.mcp_server.as_ref().map(mcp_setting).transpose()?);

    let mut args = ["exec", "--json", "--skip-git-repo-check"].map(String::from).to_vec();
    args.extend(settings.iter().map(|setting| format!("--config={setting}")));
    for dir in invocation.writable_dirs.iter().filter(|dir| needs_adding(dir)) {
        args.push(format!("--add-dir={}", unicode(dir)?));
    }
    args.extend(invocation.model.iter().map(|model| format!("--model={model}")));
    args.extend_from_slice(&invocation.args);
    if let Some(resume) = &invocation.resume {
        args.extend(["resume", "--", &resume.session_id].map(String::from));
    }
    args.push("-".to_owned());
    let program = invocation.program.as_deref().unwrap_or("codex").to_owned();
    Ok(Launch { program, args, env: Vec::new() })
}

/// Whether Codex must be told that it may write in `dir`. In `/tmp` it may anyway. It also remembers
/// a session's first directories, and its sandbox does not start once one in `/tmp` is gone.
pub(super) fn needs_adding(dir: &Path) -> bool {
    !dir.starts_with("/tmp")
}

fn mcp_setting(server: &McpServer) -> Result<String, InvalidInvocation> {
    let args: Vec<_> = server.args.iter().map(|arg| toml(arg)).collect();
    let env: Vec<_> = server.env.iter().map(|(k, v)| format!("{}={}", toml(k), toml(v))).collect();
    let fields = [
        format!("command={}", toml(unicode(&server.program)?)),
        format!("args=[{}]", args.join(",")),
        format!("env={{{}}}", env.join(",")),
        r#"default_tools_approval_mode="approve""#.to_owned(),
        // The model must see the tools from its first request, without having to search for them.
        "required=true".to_owned(),
        r#"omit_tools_from=["deferred"]"#.to_owned(),
    ];
    Ok(format!("mcp_servers.{}={{{}}}", McpServer::NAME, fields.join(",")))
}

/// A TOML string, which is a JSON string but for one more character that must be escaped.
fn toml(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', r"\u007f")
}

fn open(invocation: &Invocation, progress: &mut Progress) -> Opened {
    send_prompt(invocation, progress);
    let resumed = invocation.resume.as_ref().map(|resume| resume.session_id.clone());
    Ok(Box::new(Codex { resumed, ..Codex::default() }))
}

#[derive(Default)]
struct Codex {
    resumed: Option<String>,
    /// How the turn ended, once it has.
    end: Option<End>,
    message: String,
    network_waits: NetworkWaits,
    sandbox: Sandbox,
    /// The tool call of each subagent, by its thread.
    subagent_calls: HashMap<String, String>,
}

/// How often Codex has failed to connect since it last did anything else.
#[derive(Default)]
pub(super) struct NetworkWaits(u32);

impl NetworkWaits {
    /// Takes the error in Codex's latest news, which is empty if that is no error.
    pub(super) fn heard(&mut self, error: &str) {
        self.0 = if error.starts_with(NO_NETWORK) { self.0.saturating_add(1) } else { 0 };
    }

    pub(super) fn are_too_many(&self) -> bool {
        self.0 >= MAX_NETWORK_WAITS
    }
}

enum End {
    Completed,
    Failed(String),
    /// It was given up while it waited for the network.
    Offline(String),
    /// Codex began a new thread in place of the one asked for.
    NotResumed,
}

impl Reader for Codex {
    fn read(&mut self, line: &Value, progress: &mut Progress) {
        self.network_waits.heard(line["message"].text());
        match line["type"].text() {
            "thread.started" => match (line["thread_id"].text(), &self.resumed) {
                (thread, Some(wanted)) if thread != wanted => {
                    self.end = Some(End::NotResumed);
                    progress.give_up();
                }
                (thread, _) => progress.session(thread),
            },
            "item.started" | "item.updated" | "item.completed" => {
                self.item(&line["item"], progress);
            }
            // An error is not the end, but reconnecting with the same key is in vain.
            "error" if is_unauthorized(line["message"].text()) => {
                self.end.get_or_insert(End::Failed(line["message"].text().to_owned()));
                progress.give_up();
            }
            "error" if self.network_waits.are_too_many() => {
                self.end.get_or_insert(End::Offline(line["message"].text().to_owned()));
                progress.give_up();
            }
            "turn.completed" => {
                progress.total_usage(usage(&line["usage"]));
                self.end.get_or_insert(End::Completed);
                progress.set_activity(Activity::Finished);
            }
            "turn.failed" => {
                self.end.get_or_insert(End::Failed(line["error"]["message"].text().to_owned()));
                progress.set_activity(Activity::Finished);
            }
            _ => {}
        }
    }

    fn outcome(&self, ending: &Ending<'_>) -> Result<String, Failure> {
        match &self.end {
            Some(End::Completed) => {
                ending.check_orderly()?;
                self.sandbox.check(WITHOUT_SANDBOX).map(|()| self.message.clone())
            }
            Some(End::Failed(error)) => Err(failure(error, ending)),
            Some(End::Offline(error)) => Err(Failure::outage(error)),
            Some(End::NotResumed) => Err(Failure::unknown_session("Codex began another")),
            None if self.resumed.is_some() && ending.stderr_tail.contains("thread/resume") => {
                Err(Failure::unknown_session(ending.stderr_tail))
            }
            None => Err(ending.without_result()),
        }
    }
}

impl Codex {
    fn item(&mut self, item: &Value, progress: &mut Progress) {
        let (tool, effect) = match item["type"].text() {
            "agent_message" => return item["text"].text().clone_into(&mut self.message),
            "collab_tool_call" => return self.collaboration(item, progress),
            "command_execution" => ("shell", Effect::Changes),
            "file_change" => ("apply_patch", Effect::Changes),
            "mcp_tool_call" => (item["tool"].text(), Effect::of_mcp_tool(item["tool"].text())),
            _ => return,
        };
        let unapproved = item["error"]["message"].text().contains("requires approval");
        let (id, status) = (item["id"].text(), item["status"].text());
        progress.denials.called(id, tool, effect);
        progress.denials.described(id, item["changes"].get(0).unwrap_or(item));
        let has_failed = status == "failed";
        if unapproved || status == "declined" {
            progress.denials.denied(id, tool, effect);
        } else if has_failed {
            progress.denials.failed(id);
        }
        match (item["type"].text(), status) {
            ("command_execution", "completed" | "failed") => {
                self.sandbox.command_ended(has_failed, item["aggregated_output"].text());
            }
            ("file_change", "completed" | "failed") => self.sandbox.edit_ended(has_failed),
            _ => {}
        }
    }

    fn collaboration(&mut self, item: &Value, progress: &mut Progress) {
        if item["tool"] == "spawn_agent" {
            let (call, thread) = (item["id"].text(), item["receiver_thread_ids"][0].string());
            if let Some(thread) = thread.clone().filter(|_| self.subagent_calls.len() < MAX_TRACKED)
            {
                self.subagent_calls.insert(thread, call.to_owned());
            }
            // The call is `completed` as soon as the subagent has been launched.
            let status = if item["status"] == "failed" { status::FAILED } else { status::RUNNING };
            let parent = self.subagent_calls.get(item["sender_thread_id"].text());
            progress.subagent(SubagentFrame {
                parent_tool_call_id: parent.cloned(),
                child_session_id: thread,
                is_async: Some(true),
                agent_status: (item["status"] == "completed").then(|| "launched".to_owned()),
                ..SubagentFrame::with_status(call, status)
            });
        }
        for (thread, state) in item["agents_states"].as_object().into_iter().flatten() {
            let Some(call) = self.subagent_calls.get(thread) else { continue };
            let ended = match state["status"].text() {
                "completed" => Some(status::COMPLETED),
                "errored" | "not_found" => Some(status::FAILED),
                "shutdown" => Some(status::CANCELLED),
                _ => None,
            };
            progress.subagent(SubagentFrame {
                tool_status: ended.map(str::to_owned),
                agent_status: state["status"].string(),
                ..SubagentFrame::about(call)
            });
        }
    }
}

fn is_unauthorized(error: &str) -> bool {
    error.contains("401 Unauthorized")
}

/// Codex gives its errors only as prose.
pub(super) fn failure(error: &str, ending: &Ending<'_>) -> Failure {
    let prose = error.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| prose.contains(phrase));
    if is_unauthorized(error) || mentions(&["missing environment variable", "sign in again"]) {
        Failure::bad_credentials(error, LOG_IN)
    } else if mentions(&["quota exceeded"]) {
        Failure::no_credit(error)
    } else if mentions(&["usage limit", "rate limit", "429 too many requests"]) {
        Failure::rate_limited(error, None, ending.now)
    } else if mentions(&["context window"]) {
        Failure::context_overflow(error)
    // An answer that a filter or a limit on its length cut short is a disconnection to Codex.
    } else if mentions(&OUTAGES) && !mentions(&["incomplete response returned"]) {
        Failure::outage(error)
    } else if mentions(&["error running remote compact task"]) {
        Failure::context_overflow(error)
    } else {
        Failure::other(error)
    }
}

/// Codex counts cached tokens as input too.
fn usage(usage: &Value) -> Usage {
    let read = usage["cached_input_tokens"].as_u64();
    let written = usage["cache_write_input_tokens"].as_u64();
    let cached = read.unwrap_or(0).saturating_add(written.unwrap_or(0));
    Usage {
        cost_micro_usd: None,
        is_incomplete: false,
        input_tokens: usage["input_tokens"].as_u64().map(|all| all.saturating_sub(cached)),
        output_tokens: usage["output_tokens"].as_u64(),
        cache_read_tokens: read,
        cache_write_tokens: written,
    }
}

fn render(line: &Value) -> Option<Vec<Entry>> {
    Some(match line["type"].as_str()? {
        "item.started" => render_start(&line["item"]).into_iter().collect(),
        "item.completed" => render_end(&line["item"]),
        "error" => vec![Entry::Error(line["message"].text().into())],
        // The error came on a line of its own just before.
        "turn.failed" => vec![Entry::Note("the turn failed".into())],
        "thread.started" | "turn.started" | "turn.completed" | "item.updated" => vec![],
        _ => return None,
    })
}

fn render_start(item: &Value) -> Option<Entry> {
    match item["type"].text() {
        "command_execution" => Some(Entry::call("shell", item)),
        "mcp_tool_call" | "collab_tool_call" => {
            Some(Entry::call(item["tool"].text(), &item["arguments"]))
        }
        _ => None,
    }
}

fn render_end(item: &Value) -> Vec<Entry> {
    let mut entries = match item["type"].text() {
        "agent_message" => vec![Entry::Text(item["text"].text().into())],
        "error" => vec![Entry::Error(item["message"].text().into())],
        "web_search" => vec![Entry::call("search", item)],
        "command_execution" => vec![Entry::Result(item["aggregated_output"].text().into())],
        "mcp_tool_call" => vec![Entry::Result(content_text(&item["result"]["content"]))],
        "file_change" => {
            let changes = item["changes"].items().iter();
            changes.map(|change| Entry::call(change["kind"].text(), change)).collect()
        }
        _ => vec![],
    };
    match (item["error"]["message"].string(), item["exit_code"].as_i64()) {
        (Some(error), _) => entries.push(Entry::Error(error)),
        (None, Some(0) | None) => {}
        (None, Some(code)) => entries.push(Entry::Error(format!("exit code {code}"))),
    }
    entries
}
