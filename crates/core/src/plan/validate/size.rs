//! How much text a plan holds. Each string counts one byte more, so that none is free.

use crate::plan::{Arbiter, EnvValue, Plan, Review, TaskSpec};

/// The fields that only the root has.
pub fn of_root_fields(plan: &Plan) -> usize {
    let agents = plan.agents.iter().map(|(name, agent)| {
        let env = agent.env.iter().flat_map(|(name, value)| {
            let (EnvValue::Text(value) | EnvValue::Secret(value)) = value;
            [name, value]
        });
        sum([name, &agent.program].into_iter().chain(&agent.args).chain(&agent.model).chain(env))
    });
    sum([&plan.repo, &plan.base, &plan.exchange].into_iter().flatten())
        + sum(&plan.copy)
        + sum(plan.labels.keys().chain(plan.labels.values()))
        + agents.sum::<usize>()
}

/// One task, without its subtasks.
pub fn of_task(task: &TaskSpec) -> usize {
    let set = &task.overrides;
    sum([&task.key, &task.title, &task.prompt].into_iter().chain(&task.needs).chain(&set.agent))
        + sum(&set.setup)
        + sum(set.checks.iter().flat_map(|checks| checks.iter().map(|check| &check.command)))
        + sum(set.runs_on.iter().flat_map(|labels| labels.iter()))
        + set.conflict_review.iter().flatten().map(|review| of_review(review)).sum::<usize>()
        + set.review.as_deref().map_or(0, of_review)
}

fn of_review(review: &Review) -> usize {
    let evaluators = review.evaluators.iter();
    sum(evaluators.flat_map(|each| [&each.name, &each.prompt].into_iter().chain(&each.agent)))
        + review.conflict_default.as_deref().map_or(0, of_review)
        + match &review.arbiter {
            Arbiter::All | Arbiter::Majority => 0,
            Arbiter::Agent { agent, prompt, .. } => sum(agent.iter().chain([prompt])),
        }
}

fn sum(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    texts.into_iter().map(|text| text.as_ref().len() + 1).sum()
}
