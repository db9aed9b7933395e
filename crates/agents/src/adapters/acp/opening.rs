//! The requests that lead up to a turn: `initialize`, a new or a loaded session, `authenticate` if the
//! session is refused for want of that, a mode and a model where called for, and the prompt.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES, AgentCapabilities, AuthenticateRequest, EnvVariable,
    ErrorCode, Implementation, InitializeRequest, LoadSessionRequest, McpServerStdio,
    NewSessionRequest, PromptRequest, SessionConfigOptionCategory, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::programs::{LogIn, Program};
use super::refusal;
use crate::invocation::unicode;
use crate::json::Lenient;
use crate::{Failure, InvalidInvocation, Invocation, McpServer};

/// Modes that allow edits and ask about the rest. Others may deny a tool without asking, or pay a
/// model to judge each call.
const WORKING_MODES: [&str; 4] = ["acceptEdits", "autoEdit", "auto-edit", "workspace-write"];
/// Modes that allow more. No program starts in one unless its user has chosen that.
const FREER_MODES: [&str; 3] = ["agent-full-access", "bypassPermissions", "yolo"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Request {
    Initialize,
    Authenticate,
    NewSession,
    LoadSession,
    SetMode(Way),
    SetModel(Way),
    Prompt,
}

/// How a mode or a model is chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    OwnMethod,
    ConfigOption,
}

impl Request {
    pub(super) fn method(self) -> &'static str {
        let names = AGENT_METHOD_NAMES;
        match self {
            Self::Initialize => names.initialize,
            Self::Authenticate => names.authenticate,
            Self::NewSession => names.session_new,
            Self::LoadSession => names.session_load,
            Self::SetMode(Way::OwnMethod) => names.session_set_mode,
            // The protocol has dropped it, and Gemini CLI has no other way.
            Self::SetModel(Way::OwnMethod) => "session/set_model",
            Self::SetMode(Way::ConfigOption) | Self::SetModel(Way::ConfigOption) => {
                names.session_set_config_option
            }
            Self::Prompt => names.session_prompt,
        }
    }
}

pub(super) struct Opening {
    /// As it introduces itself, once it has.
    pub(super) program: &'static Program,
    queue: VecDeque<(Request, Value)>,
    cwd: PathBuf,
    extra_dirs: Vec<PathBuf>,
    servers: Vec<acp::McpServer>,
    resumed: Option<String>,
    model: Option<String>,
    has_model_in_args: bool,
    set_variables: BTreeSet<String>,
    /// The ways to log in that the program offers and has what it needs for. One is tried, once.
    log_ins: Vec<&'static LogIn>,
    prompt: String,
}

impl Opening {
    pub(super) fn new(invocation: &Invocation) -> Result<Self, InvalidInvocation> {
        let path = |path: &PathBuf| unicode(path).map(PathBuf::from);
        let program = Program::started_by(invocation);
        let mut opening = Self {
            program,
            queue: VecDeque::new(),
            cwd: path(&invocation.working_dir)?,
            extra_dirs: invocation.writable_dirs.iter().map(path).collect::<Result<_, _>>()?,
            servers: invocation.mcp_server.iter().map(mcp_server).collect::<Result<_, _>>()?,
            resumed: invocation.resume.as_ref().map(|resume| resume.session_id.clone()),
            model: invocation.model.clone(),
            has_model_in_args: program.model_flag.is_some(),
            set_variables: invocation.set_variables.clone(),
            log_ins: Vec::new(),
            prompt: String::from_utf8_lossy(&invocation.prompt).into_owned(),
        };
        let client = Implementation::new("retake", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        opening.ask(Request::Initialize, hello);
        Ok(opening)
    }

    pub(super) fn next_request(&mut self) -> Option<(Request, Value)> {
        self.queue.pop_front()
    }

    fn ask(&mut self, request: Request, params: impl Serialize) {
        self.queue.push_back((request, json!(params)));
    }

    pub(super) fn initialized(&mut self, agent: &Value) -> Result<(), Failure> {
        let (version, known) = (&agent["protocolVersion"], ProtocolVersion::V1);
        if version.read() != Some(known) {
            return Err(Failure::other(&format!(
                "it speaks version {version} of ACP, not {known}"
            )));
        }
        self.program = Program::named(agent["agentInfo"]["name"].text());
        let is_usable = |log_in: &&LogIn| {
            agent["authMethods"].items().iter().any(|method| method["id"] == log_in.method)
                && self.set_variables.contains(log_in.variable)
        };
        self.log_ins = self.program.log_ins.iter().filter(is_usable).collect();

        let can: AgentCapabilities = agent["agentCapabilities"].read().unwrap_or_default();
        if self.resumed.is_some() && !can.load_session {
            return Err(Failure::unknown_session("the program cannot load sessions"));
        }
        let takes_dirs = can.session_capabilities.additional_directories.is_some();
        self.extra_dirs.retain(|dir| takes_dirs && (self.program.needs_adding)(dir));
        self.ask_for_session();
        Ok(())
    }

    fn ask_for_session(&mut self) {
        let (cwd, dirs, servers) =
            (self.cwd.clone(), self.extra_dirs.clone(), self.servers.clone());
        match self.resumed.clone() {
            None => self.ask(
                Request::NewSession,
                NewSessionRequest::new(cwd).additional_directories(dirs).mcp_servers(servers),
            ),
            Some(id) => self.ask(
                Request::LoadSession,
                LoadSessionRequest::new(id, cwd).additional_directories(dirs).mcp_servers(servers),
            ),
        }
    }

    /// Whether there is a way on after a request was refused with this error.
    pub(super) fn gets_past(&mut self, request: Request, error: &Value) -> bool {
        match request {
            // Without the mode, the agent only has to ask more often.
            Request::SetMode(_) => true,
            Request::NewSession | Request::LoadSession
                if error["code"].read() == Some(ErrorCode::AuthRequired) =>
            {
                // Logging in changes the user's own files, so it is done only when nothing else works.
                let mut log_ins = std::mem::take(&mut self.log_ins).into_iter();
                let fitting = log_ins.find(|it| refusal::text(error).contains(it.refusal));
                let Some(log_in) = fitting else { return false };
                self.ask(Request::Authenticate, AuthenticateRequest::new(log_in.method));
                self.ask_for_session();
                true
            }
            _ => false,
        }
    }

    /// Gives the session's id.
    pub(super) fn session_opened(&mut self, session: &Value) -> String {
        let id = session["sessionId"].string().or(self.resumed.take()).unwrap_or_default();
        self.choose_mode(&id, session);
        self.choose_model(&id, session);
        let prompt = vec![std::mem::take(&mut self.prompt).into()];
        self.ask(Request::Prompt, PromptRequest::new(id.clone(), prompt));
        id
    }

    fn choose_mode(&mut self, id: &str, session: &Value) {
        let (modes, option) =
            (&session["modes"], option(session, SessionConfigOptionCategory::Mode));
        let current = modes["currentModeId"].as_str().unwrap_or(option["currentValue"].text());
        if FREER_MODES.contains(&current) {
            return;
        }
        let is_working = |mode: &&str| WORKING_MODES.contains(mode);
        let mut listed = modes["availableModes"].items().iter().map(|mode| mode["id"].text());
        if let Some(mode) = listed.find(is_working) {
            let params = SetSessionModeRequest::new(id.to_owned(), mode.to_owned());
            self.ask(Request::SetMode(Way::OwnMethod), params);
        } else if let Some(mode) = choices(option).map(|it| it["value"].text()).find(is_working) {
            self.ask(Request::SetMode(Way::ConfigOption), set_option(id, option, mode));
        }
    }

    fn choose_model(&mut self, id: &str, session: &Value) {
        let Some(model) = self.model.take() else { return };
        let option = option(session, SessionConfigOptionCategory::Model);
        let by = |field: &'static str| choices(option).find(|choice| choice[field] == *model);
        let listed = by("value").or_else(|| by("name").filter(|_| !self.has_model_in_args));
        let value = match listed {
            Some(choice) => choice["value"].text(),
            None if self.has_model_in_args => return,
            None => &model,
        };
        if option.is_null() {
            self.ask(Request::SetModel(Way::OwnMethod), json!({"sessionId": id, "modelId": value}));
        } else {
            self.ask(Request::SetModel(Way::ConfigOption), set_option(id, option, value));
        }
    }
}

fn mcp_server(server: &McpServer) -> Result<acp::McpServer, InvalidInvocation> {
    let env = server.env.iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
    let stdio = McpServerStdio::new(McpServer::NAME, unicode(&server.program)?);
    Ok(acp::McpServer::Stdio(stdio.args(server.args.clone()).env(env)))
}

/// A session's option of that category, or null.
fn option(session: &Value, category: SessionConfigOptionCategory) -> &Value {
    let mut options = session["configOptions"].items().iter();
    let found = options.find(|option| option["category"].read().as_ref() == Some(&category));
    found.unwrap_or(&Value::Null)
}

/// What an option can be set to, whether or not that is listed in groups.
fn choices(option: &Value) -> impl Iterator<Item = &Value> {
    option["options"].items().iter().flat_map(|item| match item.get("options") {
        Some(group) => group.items(),
        None => std::slice::from_ref(item),
    })
}

fn set_option(session: &str, option: &Value, value: &str) -> SetSessionConfigOptionRequest {
    SetSessionConfigOptionRequest::new(session.to_owned(), option["id"].text().to_owned(), value)
}
