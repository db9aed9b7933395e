//! What is asked of an agent, and the process that this comes to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Kind, Usage};

/// One turn of one agent.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// Which adapter to use.
    pub kind: Kind,
    /// The program, if it is not the kind's usual one. For [`Kind::Command`], the shell command.
    pub program: Option<String>,
    /// The user's own arguments. They follow the adapter's, so that they can override them.
    pub args: Vec<String>,
    /// The model, if it is not the program's default.
    pub model: Option<String>,
    /// The absolute path of the directory that the process will start in.
    pub working_dir: PathBuf,
    /// Other places where the agent must be able to write: the task directory and the cache.
    pub writable_dirs: Vec<PathBuf>,
    /// Whether Retake sandboxes the process. A program's own sandbox may not start inside that.
    pub is_sandboxed: bool,
    /// Sent on standard input, never as an argument or a variable.
    pub prompt: Vec<u8>,
    /// The server of Retake's tools.
    pub mcp_server: Option<McpServer>,
    /// The session to continue.
    pub resume: Option<Resume>,
    /// What this job may spend, in millionths of a dollar, for programs that can stop themselves.
    pub budget_micro_usd: Option<u64>,
    /// The names of the process's variables that are neither empty nor `false`. They tell which way
    /// of logging in its user means.
    pub set_variables: BTreeSet<String>,
}

impl Invocation {
    /// A new session with the kind's usual program, and nothing optional set.
    pub fn new(kind: Kind, working_dir: impl Into<PathBuf>, prompt: impl Into<Vec<u8>>) -> Self {
        Self {
            kind,
            program: None,
            args: Vec::new(),
            model: None,
            working_dir: working_dir.into(),
            writable_dirs: Vec::new(),
            is_sandboxed: false,
            prompt: prompt.into(),
            mcp_server: None,
            resume: None,
            budget_micro_usd: None,
            set_variables: BTreeSet::new(),
        }
    }
}

/// An MCP server on standard input and output, which the agent starts and knows as `retake`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpServer {
    /// The server's program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Every variable that it needs, as some agents pass on none of their own. These may appear in
    /// the agent's arguments, so they must hold no secret.
    pub env: Vec<(String, String)>,
}

impl McpServer {
    pub(crate) const NAME: &str = "retake";
}

/// A session that earlier jobs began.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resume {
    /// The id that [`Action::Session`](crate::Action::Session) gave.
    pub session_id: String,
    /// The sum of the usage of the session's earlier jobs, so that it is not counted again.
    pub earlier_usage: Usage,
}

/// The process to start, in the working directory, with pipes for its three standard streams.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// A path, or a name to look for on `PATH`.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables to set, unless the job's environment already has them.
    pub env: Vec<(String, String)>,
}

/// Why an [`Invocation`] cannot be started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidInvocation {
    /// The kind has no usual program, and none was given.
    #[error("an agent of kind `{kind}` needs a `{field}`: add one to its entry under `agents`")]
    NothingToRun {
        /// The agent's kind.
        kind: Kind,
        /// The plan's field that is missing.
        field: &'static str,
    },
    /// The program would refuse the prompt.
    #[error(
        "the prompt has {length} characters, and this agent takes at most {most}: move some of it \
         into a file of the repository, or use another agent"
    )]
    PromptTooLong {
        /// How many characters it has.
        length: usize,
        /// How many it may have.
        most: usize,
    },
    /// Agent programs take their paths as JSON or TOML, which can only carry Unicode.
    #[error("the path {0:?} is not UTF-8, which agent programs need: use another data directory")]
    PathNotUnicode(PathBuf),
}

pub(crate) fn unicode(path: &Path) -> Result<&str, InvalidInvocation> {
    path.to_str().ok_or_else(|| InvalidInvocation::PathNotUnicode(path.to_owned()))
}
