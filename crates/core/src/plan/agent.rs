//! How a plan describes an agent.

use std::collections::BTreeMap;

/// How to start an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    /// Its adapter.
    pub kind: AgentKind,
    /// For [`AgentKind::Command`], the shell command. For the others, the program.
    pub program: String,
    /// More arguments for the program.
    pub args: Vec<String>,
    /// The model, in the program's own words.
    pub model: Option<String>,
    /// More environment variables.
    pub env: BTreeMap<String, EnvValue>,
}

impl Agent {
    /// The names of the agents that every plan has.
    pub const BUILT_IN: [&str; 3] = ["claude", "codex", "gemini"];

    /// An agent with nothing but its program.
    pub fn new(kind: AgentKind, program: impl Into<String>) -> Self {
        Self { kind, program: program.into(), args: Vec::new(), model: None, env: BTreeMap::new() }
    }

    /// One of [`Self::BUILT_IN`].
    pub fn built_in(name: &str) -> Option<Self> {
        match name {
            "claude" => Some(Self::new(AgentKind::Claude, name)),
            "codex" => Some(Self::new(AgentKind::Codex, name)),
            "gemini" => {
                Some(Self { args: vec!["--acp".into()], ..Self::new(AgentKind::Acp, name) })
            }
            _ => None,
        }
    }
}

/// Which adapter starts and reads an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentKind {
    /// A shell command.
    Command,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Any program that speaks the Agent Client Protocol.
    Acp,
}

/// The value of an environment variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvValue {
    /// The value itself.
    Text(String),
    /// The name of a secret that the executor holds.
    Secret(String),
}
