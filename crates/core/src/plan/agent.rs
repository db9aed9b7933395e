//! How a plan describes an agent.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::PlanError;
use super::error::choose;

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

    /// An agent from the fields `kind`, `command` and `program`, with their defaults. Text that is
    /// empty was not given.
    pub fn from_fields(
        kind: Option<AgentKind>,
        command: String,
        program: String,
    ) -> Result<Self, PlanError> {
        let refuse = |field, cause| Err(PlanError::new(cause).under(field));
        match (kind, command.is_empty(), program.is_empty()) {
            (None, true, _) => {
                refuse("kind", "give a `command`, or a `kind`: claude, codex or acp")
            }
            (None | Some(AgentKind::Command), _, true) => {
                Ok(Self::new(AgentKind::Command, command))
            }
            (None | Some(AgentKind::Command), _, false) => {
                refuse("program", "an agent of kind `command` takes a `command`, not a `program`")
            }
            (Some(_), false, _) => {
                refuse("command", "this kind of agent takes `program` and `args`, not a `command`")
            }
            (Some(kind @ AgentKind::Claude), true, true) => Ok(Self::new(kind, "claude")),
            (Some(kind @ AgentKind::Codex), true, true) => Ok(Self::new(kind, "codex")),
            (Some(kind), true, _) => Ok(Self::new(kind, program)),
        }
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AgentKind {
    /// A shell command.
    #[default]
    Command,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Any program that speaks the Agent Client Protocol.
    Acp,
}

impl AgentKind {
    pub(super) const BY_NAME: [(&str, Self); 4] = [
        ("command", Self::Command),
        ("claude", Self::Claude),
        ("codex", Self::Codex),
        ("acp", Self::Acp),
    ];
}

/// Its name in a plan.
impl fmt::Display for AgentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::BY_NAME.iter().find(|(_, kind)| kind == self);
        f.write_str(named.ok_or(fmt::Error)?.0)
    }
}

/// From its name, in any letter case.
impl FromStr for AgentKind {
    type Err = PlanError;

    fn from_str(name: &str) -> Result<Self, PlanError> {
        choose("kind", name, &Self::BY_NAME)
    }
}

/// The value of an environment variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvValue {
    /// The value itself.
    Text(String),
    /// The name of a secret that the executor holds.
    Secret(String),
}
