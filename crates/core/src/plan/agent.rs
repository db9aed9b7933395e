//! How a plan describes an agent.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::PlanError;
use super::error::choose;
use crate::{Price, format};

/// The agents that every plan has: each one's name, which is also its program, its kind and arguments,
/// and the [format](crate::format) that brought it.
const BUILT_IN: [(&str, AgentKind, &[&str], u32); 6] = [
    ("claude", AgentKind::Claude, &[], format::FIRST),
    ("codex", AgentKind::Codex, &[], format::FIRST),
    ("gemini", AgentKind::Acp, &["--acp"], format::FIRST),
    ("opencode", AgentKind::Acp, &["acp"], format::BATCHES),
    ("copilot", AgentKind::Acp, &["--acp"], format::BATCHES),
    ("qwen", AgentKind::Acp, &["--acp"], format::BATCHES),
];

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
    /// For estimating the cost of a job that reports only tokens.
    pub price: Option<Price>,
}

impl Agent {
    /// The names of the agents that every plan has.
    pub fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
        BUILT_IN.into_iter().map(|(name, ..)| name)
    }

    /// An agent with nothing but its program.
    pub fn new(kind: AgentKind, program: impl Into<String>) -> Self {
        let (args, model, env, price) = Default::default();
        Self { kind, program: program.into(), args, model, env, price }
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

    /// One of [`Self::built_in_names`].
    pub fn built_in(name: &str) -> Option<Self> {
        let (_, kind, args, _) = BUILT_IN.into_iter().find(|(known, ..)| *known == name)?;
        Some(Self { args: args.iter().map(|&arg| arg.into()).collect(), ..Self::new(kind, name) })
    }

    /// Whether it is built in, and was not in the first release.
    pub(crate) fn is_newly_built_in(name: &str) -> bool {
        BUILT_IN.into_iter().any(|(known, .., since)| known == name && since > format::FIRST)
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
