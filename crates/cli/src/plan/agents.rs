//! What is amiss with a plan's agents: a missing program, or a cost that no budget can see.

use std::collections::BTreeSet;
use std::path::Path;

use retake_core::plan::{Agent, AgentKind, EnvValue, Plan, Review, Settings, TaskSpec};

use crate::programs;

/// Looks for the program of every agent that the plan has work for, and says which is missing.
pub fn find_programs(plan: &Plan) -> Result<(), String> {
    let mut names = BTreeSet::new();
    collect(&plan.root, &Settings::default(), &mut names);
    let mut agents = names.iter().filter_map(|name| Some((name, plan.agent(name)?)));
    let Some((name, Agent { program, .. })) = agents.find(|(_, agent)| is_missing(agent)) else {
        return Ok(());
    };
    let problem =
        if program.contains('/') { "is not an executable file" } else { "is not on PATH" };
    Err(format!(
        "the agent `{name}` needs the program `{program}`, which {problem}; \
         install it, or choose another agent"
    ))
}

/// Says which agent reports no cost, and is under a budget that counts nothing else.
pub fn unbounded(plan: &Plan) -> Option<String> {
    let name = only_under_dollars(plan, &plan.root, &Settings::default(), false)?;
    Some(format!(
        "the agent `{name}` reports no cost, so a budget in dollars does not limit it; \
         give the budget `tokens` or `jobs` too, or the agent a `price`"
    ))
}

fn only_under_dollars(
    plan: &Plan,
    task: &TaskSpec,
    inherited: &Settings,
    has_dollars: bool,
) -> Option<String> {
    if task.budget.tokens.or(task.budget.jobs).is_some() {
        return None;
    }
    let settings = inherited.with(&task.overrides);
    let has_dollars = has_dollars || task.budget.usd.is_some();
    let is_unpriced =
        |name: &&str| has_dollars && plan.agent(name).is_some_and(|it| has_no_cost(&it));
    let own = agents_of(task, &settings).into_iter().find(is_unpriced).map(str::to_owned);
    own.or_else(|| {
        task.tasks.iter().find_map(|it| only_under_dollars(plan, it, &settings, has_dollars))
    })
}

/// Whether it is known to report none, and has no price. Other ACP agents, and commands, may report one.
fn has_no_cost(agent: &Agent) -> bool {
    let is_program = |name| Path::new(&agent.program).ends_with(name);
    let reports_none = agent.kind == AgentKind::Codex
        || ["codex-acp", "copilot", "gemini", "qwen"].into_iter().any(is_program);
    reports_none && agent.price.is_none()
}

fn collect(task: &TaskSpec, inherited: &Settings, names: &mut BTreeSet<String>) {
    let settings = inherited.with(&task.overrides);
    // A task that asks for labels may be meant for another machine.
    if settings.runs_on.is_empty() {
        names.extend(agents_of(task, &settings).into_iter().map(str::to_owned));
    }
    task.tasks.iter().for_each(|subtask| collect(subtask, &settings, names));
}

/// The agents that may build and review a task, or review its conflicts' resolutions.
fn agents_of<'a>(task: &TaskSpec, settings: &'a Settings) -> Vec<&'a str> {
    let reviews = [&*settings.review, settings.review_of_resolution()];
    let reviewers = reviews.into_iter().flat_map(Review::agents);
    let mut agents: Vec<_> = reviewers.map(|agent| agent.unwrap_or(&settings.agent)).collect();
    if !task.prompt.is_empty() {
        agents.extend([&settings.agent].into_iter().chain(&*settings.escalate).map(String::as_str));
    }
    if !agents.is_empty() {
        agents.extend(settings.fallback.iter().map(String::as_str));
    }
    agents
}

fn is_missing(agent: &Agent) -> bool {
    let program = &agent.program;
    let is_in_checkout = program.contains('/') && Path::new(program).is_relative();
    match agent.env.get("PATH") {
        _ if agent.kind == AgentKind::Command || is_in_checkout => false,
        Some(EnvValue::Secret(_)) => false,
        Some(EnvValue::Text(path)) => programs::find_on(program, path.as_ref()).is_none(),
        None => programs::find(program).is_none(),
    }
}
