//! Rules for budgets and for the settings that subtasks inherit.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::root::path_in_repository;
use super::values::{
    argument, at_most, command, each, fits, name, one_line, require, too_large, within,
};
use super::{Checked, NO_REPO, Size, pattern};
use crate::Money;
use crate::plan::error::Under;
use crate::plan::{
    Agent, Arbiter, Budget, Check, MAX_PROMPT_BYTES, Overrides, PlanError, Review, Sandbox,
};

const MAX_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 3_600);
pub const MAX_EVALUATORS: usize = 16;
const MAX_RUNS_ON: usize = 64;
const MAX_AGENTS_IN_LIST: usize = 16;
const MAX_PATH_BYTES: usize = 4 << 10;
/// Limits of the lists among the settings. Every task that has settings of its own holds a copy of each.
const MAX_LIST_ITEMS: usize = 256;
const MAX_LIST_BYTES: usize = 16 << 10;
/// Up to here, an amount survives its trip through a floating-point number.
const MAX_USD: Money = Money(1_000_000_000 * 1_000_000);

/// The names of the agents that a task may use.
pub struct Agents<'a>(BTreeSet<&'a str>);

impl<'a> Agents<'a> {
    /// The built-in ones and a plan's `own`.
    pub fn with(own: impl IntoIterator<Item = &'a String>) -> Self {
        Self(own.into_iter().map(String::as_str).chain(Agent::built_in_names()).collect())
    }

    fn know(&self, name: Option<&str>) -> Checked {
        name.map_or(Ok(()), |name| self.have(name)).under("agent")
    }

    fn have_all(&self, names: &[String]) -> Checked {
        at_most(names.len(), MAX_AGENTS_IN_LIST, "agents")?;
        each(names, |name| self.have(name))
    }

    fn have(&self, name: &str) -> Checked {
        if self.0.contains(name) {
            return Ok(());
        }
        let some: Vec<_> = self.0.iter().take(12).copied().collect();
        let more = if some.len() < self.0.len() { ", …" } else { "" };
        let otherwise = format!("the plan's `agents` are {}{more}", some.join(", "));
        Err(PlanError::unknown("agent", name, self.0.iter().copied(), &otherwise))
    }
}

pub fn budget(budget: &Budget) -> Checked {
    const ZERO: &str = "a budget must be more than zero; leave it out for no limit";
    require(budget.usd != Some(Money(0)), ZERO).under("usd")?;
    require(budget.usd <= Some(MAX_USD), "this is over a billion; leave it out for no limit")
        .under("usd")?;
    require(budget.tokens != Some(0), ZERO).under("tokens")?;
    require(budget.jobs != Some(0), ZERO).under("jobs")
}

pub fn overrides(set: &Overrides, agents: &Agents) -> Checked {
    agents.know(set.agent.as_deref())?;
    given(&set.escalate, |names| agents.have_all(names)).under("escalate")?;
    given(&set.fallback, |names| agents.have_all(names)).under("fallback")?;
    given(&set.setup, |setup| argument(setup, "the command")).under("setup")?;
    given(&set.timeout, timeout).under("timeout")?;
    given(&set.idle_timeout.filter(|idle| !idle.is_zero()), timeout).under("idle_timeout")?;
    given(&set.check_timeout.filter(|it| !it.is_zero()), timeout).under("check_timeout")?;
    given(&set.setup_timeout, timeout).under("setup_timeout")?;
    set.numbers().try_for_each(|(field, number, range)| within(number, range).under(field))?;
    given(&set.checks, |given| checks(given)).under("checks")?;
    given(&set.review, |given| review(given, agents)).under("review")?;
    given(&set.conflict_review.clone().flatten(), |given| review(given, agents))
        .under("conflict_review")?;
    given(&set.runs_on, |labels| {
        at_most(labels.len(), MAX_RUNS_ON, "labels")?;
        each(labels, |label| name(label))
    })
    .under("runs_on")?;
    given(&set.sandbox, |given| sandbox(given)).under("sandbox")?;
    given(&set.workdir, |it| path_in_repository(it)).under("workdir")?;
    short_list(set.input_patterns(), "patterns", pattern::check).under("setup_inputs")?;
    short_list(set.format_commands(), "commands", command).under("format")?;
    short_list(set.protect_patterns(), "patterns", pattern::check).under("protect")
}

/// Refuses the settings that work only on a repository.
pub fn without_repo(set: &Overrides) -> Checked {
    require(!set.has_workdir(), NO_REPO).under("workdir")?;
    require(set.input_patterns().is_empty(), NO_REPO).under("setup_inputs")?;
    require(set.format_commands().is_empty(), NO_REPO).under("format")?;
    require(set.protect_patterns().is_empty(), NO_REPO).under("protect")
}

/// Refuses the settings with which an agent could go easy on its own work.
pub fn open_to_agents(set: &Overrides) -> Checked {
    const OPEN: [&str; 2] = ["agent", "checks"];
    const CLOSED: &str = "your subtasks inherit this from your task and you cannot change it; \
                          remove it. You may choose their `agent` and add `checks`";
    set.names().try_for_each(|field| require(OPEN.contains(&field), CLOSED).under(field))
}

pub fn prompt(prompt: &str) -> Checked {
    fits(prompt, "the prompt", MAX_PROMPT_BYTES).under("prompt")
}

fn given<T>(setting: &Option<T>, check: impl FnOnce(&T) -> Checked) -> Checked {
    setting.as_ref().map_or(Ok(()), check)
}

fn short_list(items: &[String], what: &str, check: fn(&str) -> Checked) -> Checked {
    at_most(items.len(), MAX_LIST_ITEMS, what)?;
    if items.size() > MAX_LIST_BYTES {
        return Err(too_large("the list", MAX_LIST_BYTES));
    }
    each(items, |item| check(item))
}

fn sandbox(sandbox: &Sandbox) -> Checked {
    let path = |path: &str| {
        one_line(path, "the path", MAX_PATH_BYTES)?;
        let is_anchored = path == "~" || path.starts_with("~/") || path.starts_with('/');
        require(is_anchored, "start it with `/` or `~/`; a job can always use its checkout")?;
        require(!path.split('/').any(|step| step == ".."), "write the path without `..`")
    };
    let variable = |name: &str| {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        require(is_plain && !name.is_empty(), "give only a variable's name, such as NPM_TOKEN")
    };
    require(
        sandbox.is_on || *sandbox == Sandbox::default(),
        "a sandbox that is `disabled` takes no other field; remove one or the other",
    )?;
    short_list(&sandbox.read, "paths", path).under("read")?;
    short_list(&sandbox.write, "paths", path).under("write")?;
    short_list(&sandbox.env, "variables", variable).under("env")?;
    at_most(sandbox.network.as_ref().map_or(0, Vec::len), MAX_LIST_ITEMS, "hosts").under("network")
}

fn timeout(timeout: &Duration) -> Checked {
    require(!timeout.is_zero(), "a timeout of zero would end every job at once; try `1h`")?;
    require(*timeout <= MAX_TIMEOUT, "this is over the limit of 30 days; shorten it")
}

fn checks(checks: &[Check]) -> Checked {
    // A stored plan names its exclusive checks by their commands.
    let exclusive: HashSet<_> =
        checks.iter().filter(|check| check.exclusive).map(|check| &check.command).collect();
    each(checks, |check| {
        command(&check.command)?;
        require(
            check.exclusive || !exclusive.contains(&check.command),
            "this command is also listed as exclusive; remove one of the two",
        )
    })
}

/// It may be a preset, which brings one more. A longer chain could be too deep to read back.
fn conflict_default(default: &Review, agents: &Agents) -> Checked {
    require(
        default.conflict_default.as_ref().is_none_or(|next| next.conflict_default.is_none()),
        "these reviews nest too deeply; remove its own `conflict_default`",
    )?;
    review(default, agents)
}

fn review(review: &Review, agents: &Agents) -> Checked {
    at_most(review.evaluators.len(), MAX_EVALUATORS, "evaluators").under("evaluators")?;
    let mut names = HashSet::new();
    each(&review.evaluators, |evaluator| {
        name(&evaluator.name).under("name")?;
        require(names.insert(&evaluator.name), "another evaluator has this name; rename one")
            .under("name")?;
        agents.know(evaluator.agent.as_deref())?;
        prompt(&evaluator.prompt)
    })
    .under("evaluators")?;
    require(
        !review.evaluators.is_empty() || review.arbiter == Arbiter::All,
        "without `evaluators` nothing would be reviewed; add some, or say `review: none`",
    )
    .under("arbiter")?;
    given(&review.conflict_default, |it| conflict_default(it, agents)).under("conflict_default")?;
    match &review.arbiter {
        Arbiter::All | Arbiter::Majority => Ok(()),
        Arbiter::Agent { agent, prompt: text, .. } => {
            agents.know(agent.as_deref()).and_then(|()| prompt(text)).under("arbiter")
        }
    }
}
