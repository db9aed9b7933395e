//! A scripted model API on loopback, for real agent programs to talk to.
//!
//! It serves Anthropic's Messages, OpenAI's Responses and Chat Completions, and Gemini's API. A script
//! sees each of them as the same [`Request`], and its [`Reply`] is put in the tools of whichever
//! program asked.

mod anthropic;
mod chat;
mod gemini;
mod http;
mod openai;

use std::io::{self, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use serde_json::{Value, json};

use self::http::Response;

/// The uncached input tokens that every scripted answer reports.
pub const INPUT_TOKENS: u64 = 200;
/// The cached input tokens that every scripted answer reports.
pub const CACHE_READ_TOKENS: u64 = 3000;
/// The output tokens that every scripted answer reports.
pub const OUTPUT_TOKENS: u64 = 40;

/// Whose API was called.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// Messages, which Claude Code calls.
    Anthropic,
    /// Responses, which Codex calls.
    OpenAi,
    /// Chat Completions, which opencode, Copilot and Qwen Code call.
    Chat,
    /// What Gemini CLI calls.
    Gemini,
}

/// A request for an agent's next step.
#[derive(Debug, Clone)]
pub struct Request {
    /// Whose API was called.
    pub protocol: Protocol,
    /// The model asked for.
    pub model: String,
    /// All that the user has said in this conversation, with what the program added to it. A
    /// subagent's user is its launcher.
    pub user_text: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The result of each tool call so far in this conversation, earlier turns included. Its length
    /// tells a script which step comes next.
    pub tool_results: Vec<String>,
    /// The request as it was sent.
    pub body: Value,
}

/// A tool call, whatever the program's own name for the tool.
#[derive(Debug, Clone)]
pub enum Call {
    /// Runs a shell command.
    Shell(String),
    /// Creates a file with the program's editing tool.
    Write {
        /// Absolute. Claude Code, Codex and Gemini CLI also take one relative to their directory.
        path: String,
        /// Whole lines.
        content: String,
    },
    /// Calls a tool, with these arguments, of the MCP server `retake`.
    Mcp(String, Value),
    /// Launches a subagent, whose requests have `prompt` in their user text. Gemini CLI's own
    /// policy denies this call when it runs with `--acp`.
    Subagent {
        /// Its title.
        description: String,
        /// What it is asked.
        prompt: String,
        /// Whether the launcher goes on at once. Only Claude Code gives the choice.
        background: bool,
    },
    /// Calls a tool by the program's own name for it.
    Native(String, Value),
}

/// What the model answers.
#[derive(Debug, Clone)]
pub enum Reply {
    /// Says this and ends the turn.
    Text(String),
    /// Makes these calls at once.
    Calls(Vec<Call>),
    /// Streams exactly these events, in the format of the API that was called.
    Events(Vec<Value>),
    /// Fails.
    Error {
        /// The HTTP status.
        status: u16,
        /// Headers to add.
        headers: Vec<(String, String)>,
        /// The body, if not the API's usual one for this status.
        body: Option<Value>,
    },
}

impl Reply {
    /// Says `text` and ends the turn.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// Runs one shell command.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::Calls(vec![Call::Shell(command.into())])
    }

    /// Creates one file.
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::Calls(vec![Call::Write { path: path.into(), content: content.into() }])
    }

    /// Calls one tool of the MCP server `retake`.
    pub fn mcp(tool: impl Into<String>, arguments: Value) -> Self {
        Self::Calls(vec![Call::Mcp(tool.into(), arguments)])
    }

    /// Fails with the API's usual body for `status`.
    pub fn error(status: u16) -> Self {
        Self::Error { status, headers: Vec::new(), body: None }
    }
}

/// The server. It stops listening when dropped.
pub struct ModelApi {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    answers: AtomicU64,
    stopped: AtomicBool,
}

impl ModelApi {
    /// Serves `script` on a free port. Each request has its own thread, so the script may block to
    /// hold an agent in mid-turn. It is not asked about a program's side requests, such as for a
    /// title, which offer no tools.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            answers: AtomicU64::default(),
            stopped: AtomicBool::default(),
        });
        let api = Self { address: listener.local_addr()?, shared: Arc::clone(&shared) };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.stopped.load(Ordering::SeqCst) {
                    break;
                }
                let shared = Arc::clone(&shared);
                // An error here is a program hanging up, as it does when a test kills it.
                thread::spawn(move || shared.serve(&stream));
            }
        });
        Ok(api)
    }

    /// The base URL, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request that has been put to the script, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for ModelApi {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Only a connection wakes the thread that accepts them.
        let _ = TcpStream::connect(self.address);
    }
}

/// One vendor's wire format.
struct Dialect {
    read: fn(path: &str, body: Value) -> Request,
    /// The events of a streamed answer.
    answer: fn(&Request, &Answer<'_>) -> Vec<Value>,
    error: fn(status: u16) -> Value,
}

struct Answer<'a> {
    /// Unique within the server, for the ids of messages and calls.
    number: u64,
    text: Option<&'a str>,
    calls: &'a [Call],
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let (path, body) = http::read_request(&mut BufReader::new(stream))?;
        self.respond(&path, &body).write_to(&mut stream)
    }

    fn respond(&self, path: &str, body: &[u8]) -> Response {
        let dialect = match path.rsplit(['/', ':']).next() {
            Some("messages") => Some(&anthropic::DIALECT),
            Some("responses") => Some(&openai::DIALECT),
            Some("completions") => Some(&chat::DIALECT),
            Some("streamGenerateContent" | "generateContent") => Some(&gemini::DIALECT),
            _ => None,
        };
        let (Some(dialect), Ok(body)) = (dialect, serde_json::from_slice(body)) else {
            // At this status Codex gives up on WebSockets at once.
            let status = if dialect.is_some() { 426 } else { 404 };
            return Response::json(status, &json!({}));
        };
        let request = (dialect.read)(path, body);
        let reply = self.reply_to(&request);
        let (text, calls) = match &reply {
            Reply::Text(text) => (Some(text.as_str()), &[][..]),
            Reply::Calls(calls) => (None, calls.as_slice()),
            Reply::Events(events) => return Response::events(events),
            Reply::Error { status, headers, body } => {
                let body = body.clone().unwrap_or_else(|| (dialect.error)(*status));
                return Response::json(*status, &body).with_headers(headers);
            }
        };
        let number = self.answers.fetch_add(1, Ordering::Relaxed);
        match (dialect.answer)(&request, &Answer { number, text, calls }).as_slice() {
            [whole] if path.ends_with(":generateContent") => Response::json(200, whole),
            events => Response::events(events),
        }
    }

    fn reply_to(&self, request: &Request) -> Reply {
        if request.tools.is_empty() {
            return Reply::text("{}");
        }
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
        (self.script)(request)
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The text of a string, or of a list of parts.
fn text_of(content: &Value) -> String {
    let parts = items(content).iter().map(|part| &part["text"]);
    parts.chain([content]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}
