//! What a user submits: one root task, nested to any depth.

mod agent;
mod check;
mod defaults;
mod duration;
mod error;
mod file;
mod notify;
mod pull_request;
mod repo;
mod review;
mod sandbox;
mod settings;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::BTreeMap;

pub use agent::{Agent, AgentKind, EnvValue};
pub use check::Check;
pub use defaults::Defaults;
pub use duration::parse_duration;
pub use error::{Location, PlanError};
pub use file::{PlanFile, decode, parse, parse_defaults, parse_subtasks, parse_tasks};
pub use notify::{Notify, Occasion, Target};
pub use pull_request::{ForgeKind, Part, PullRequest};
pub use repo::{is_commit_id, is_local_path};
pub use review::{Arbiter, Evaluator, Preset, Review};
pub use sandbox::{Host, Isolation, Sandbox};
pub use settings::{Overrides, Settings};
pub(crate) use validate::validate_revision;
pub use validate::validate_subtasks;

use crate::{Money, text};

/// The most tasks that a run may have, attempts aside.
pub const MAX_TASKS: usize = 100_000;
/// The most levels of subtasks below the root.
pub const MAX_DEPTH: usize = 32;
/// The largest plan, with its aliases expanded.
pub const MAX_PLAN_BYTES: usize = 32 << 20;
/// The largest prompt.
pub const MAX_PROMPT_BYTES: usize = 4 << 20;
/// The largest list of subtasks that an agent may make.
pub const MAX_SUBTASKS_BYTES: usize = 2 << 20;

/// A plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// A git URL or a path. Without one there is no git, and nothing lands.
    pub repo: Option<String>,
    /// The revision to start from, if not the repository's HEAD.
    pub base: Option<String>,
    /// The branch whose moves an update follows. A plan file cannot set it.
    pub base_branch: Option<String>,
    /// The remote through which unlanded commits travel, if not `repo`.
    pub exchange: Option<String>,
    /// Ignored files that checkouts need.
    pub copy: Vec<String>,
    /// For finding the run again.
    pub labels: BTreeMap<String, String>,
    /// Agents by name, beside the built-in ones.
    pub agents: BTreeMap<String, Agent>,
    /// Whose name commits carry.
    pub author: Option<Author>,
    /// Whom to tell of the run.
    pub notify: Vec<Notify>,
    /// The pull request to open for its result.
    pub pull_request: Option<PullRequest>,
    /// The address of the issue that it works on. A plan file cannot set it.
    pub issue: Option<String>,
    /// The task of another run that it carries. A plan file cannot set it.
    pub part: Option<Part>,
    /// The root task.
    pub root: TaskSpec,
}

impl Plan {
    /// The agent of that name: the plan's own, or else a built-in one.
    pub fn agent(&self, name: &str) -> Option<Agent> {
        self.agents.get(name).cloned().or_else(|| Agent::built_in(name))
    }

    /// The model that it names for an agent, or nothing.
    pub fn model_of(&self, agent: &str) -> &str {
        self.agents.get(agent).and_then(|agent| agent.model.as_deref()).unwrap_or_default()
    }

    /// The name of every agent that [`Self::agent`] knows: its own, and then the built-in ones.
    pub fn agent_names(&self) -> impl Iterator<Item = &str> {
        let built_in = Agent::built_in_names().filter(|&name| !self.agents.contains_key(name));
        self.agents.keys().map(String::as_str).chain(built_in)
    }

    /// The branch that its base was taken from, as far as the plan tells.
    pub fn followed_branch(&self) -> &str {
        let named = self.base.as_deref().filter(|base| !is_commit_id(base));
        self.base_branch.as_deref().or(named).unwrap_or("HEAD")
    }
}

/// A git identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    /// As `user.name`.
    pub name: String,
    /// As `user.email`.
    pub email: String,
}

/// One task of a plan. Text that is empty was not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskSpec {
    /// Its name among its siblings.
    pub key: String,
    /// One line for people.
    pub title: String,
    /// What the agent is to do.
    pub prompt: String,
    /// Keys of the siblings that must land first.
    pub needs: Vec<String>,
    /// Whether a person approves before it lands.
    pub approval: bool,
    /// Whether the agent is asked to plan subtasks first.
    pub split: bool,
    /// What it and its subtasks may spend together.
    pub budget: Budget,
    /// The settings that it does not inherit.
    pub overrides: Overrides,
    /// Its subtasks.
    pub tasks: Vec<TaskSpec>,
}

impl TaskSpec {
    /// Whether all its work is in its subtasks, and nobody is to approve of the whole.
    pub(crate) fn is_backlog(&self) -> bool {
        self.prompt.trim().is_empty() && !self.approval
    }

    /// Its title, or else the start of its prompt, or else its key.
    pub fn headline(&self) -> String {
        [&self.title, &self.prompt, &self.key]
            .into_iter()
            .map(|source| text::first_line(source, 100))
            .find(|line| !line.is_empty())
            .unwrap_or_default()
    }
}

/// Limits on spending. An unset one does not apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    /// Dollars, as agents report them.
    pub usd: Option<Money>,
    /// Tokens of every kind.
    pub tokens: Option<u64>,
    /// Jobs that start an agent.
    pub jobs: Option<u64>,
}

/// Its limits, such as `$5.00, 20 jobs`.
impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let limits = [
            self.usd.map(|usd| usd.to_string()),
            self.tokens.map(|tokens| format!("{tokens} tokens")),
            self.jobs.map(|jobs| format!("{jobs} jobs")),
        ];
        f.write_str(&limits.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl Budget {
    /// An amount for [`Self::usd`]. Refuses what is negative or not a number.
    pub fn dollars(usd: f64) -> Result<Money, PlanError> {
        if usd.is_finite() && usd >= 0.0 {
            return Ok(Money::from_usd(usd));
        }
        Err(PlanError::new(format!("{usd} is not an amount of dollars; use a positive number")))
    }

    /// Whether it limits nothing.
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }

    /// These limits, and where one is unset, `other`'s.
    pub fn or(self, other: Self) -> Self {
        Self {
            usd: self.usd.or(other.usd),
            tokens: self.tokens.or(other.tokens),
            jobs: self.jobs.or(other.jobs),
        }
    }
}

/// What a list of subtasks that an agent made is validated against.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SubtaskLimits {
    /// The plan's own agents. The built-in ones are allowed too.
    pub agents: Vec<String>,
    /// Keys that the position already has.
    pub taken_keys: Vec<String>,
    /// How many levels the tree may still grow.
    pub depth_left: usize,
    /// How many tasks the run may still gain.
    pub tasks_left: usize,
}
