//! Whether this machine has the programs that a plan's agents need.

use std::collections::BTreeSet;
use std::path::Path;

use retake_core::plan::{Agent, AgentKind, Arbiter, EnvValue, Plan, Settings, TaskSpec};

use crate::programs;

/// Looks for the program of every agent that is sure to be started, and says which is missing.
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

fn collect(task: &TaskSpec, inherited: &Settings, names: &mut BTreeSet<String>) {
    let settings = inherited.with(&task.overrides);
    // A task that asks for labels may be meant for another machine.
    if settings.runs_on.is_empty() {
        let review = &settings.review;
        let builder = (!task.prompt.is_empty()).then_some(&None);
        let arbiter = match &review.arbiter {
            Arbiter::Agent { agent, .. } if !review.evaluators.is_empty() => Some(agent),
            _ => None,
        };
        let agents = review.evaluators.iter().map(|it| &it.agent).chain(arbiter).chain(builder);
        names.extend(agents.map(|agent| agent.as_ref().unwrap_or(&settings.agent).clone()));
    }
    task.tasks.iter().for_each(|subtask| collect(subtask, &settings, names));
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
