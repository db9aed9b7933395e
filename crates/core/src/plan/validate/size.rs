//! How much text a plan holds. Each string counts one byte more, so that none is free.

use std::sync::Arc;
use std::time::Duration;

use crate::plan::{Arbiter, Check, EnvValue, Plan, Review, Sandbox, TaskSpec};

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
    sum([&task.key, &task.title, &task.prompt].into_iter().chain(&task.needs))
        + task.overrides.size()
}

/// The value of a setting.
pub trait Size {
    /// How many bytes of text it counts for.
    fn size(&self) -> usize {
        0
    }
}

impl Size for bool {}
impl Size for u32 {}
impl Size for Duration {}

impl Size for str {
    fn size(&self) -> usize {
        sum([self])
    }
}

impl Size for String {
    fn size(&self) -> usize {
        sum([self])
    }
}

impl Size for Check {
    fn size(&self) -> usize {
        self.command.size()
    }
}

impl Size for Sandbox {
    fn size(&self) -> usize {
        sum([&self.read, &self.write, &self.env].into_iter().flatten())
            + sum(self.network.iter().flatten().map(ToString::to_string))
    }
}

impl Size for Review {
    fn size(&self) -> usize {
        let evaluators = self.evaluators.iter();
        sum(evaluators.flat_map(|each| [&each.name, &each.prompt].into_iter().chain(&each.agent)))
            + self.conflict_default.size()
            + match &self.arbiter {
                Arbiter::All | Arbiter::Majority => 0,
                Arbiter::Agent { agent, prompt, .. } => agent.size() + prompt.size(),
            }
    }
}

impl<T: Size> Size for [T] {
    fn size(&self) -> usize {
        self.iter().map(T::size).sum()
    }
}

impl<T: Size> Size for Vec<T> {
    fn size(&self) -> usize {
        self.as_slice().size()
    }
}

impl<T: Size> Size for Option<T> {
    fn size(&self) -> usize {
        self.as_ref().map_or(0, T::size)
    }
}

impl<T: Size + ?Sized> Size for Arc<T> {
    fn size(&self) -> usize {
        T::size(self)
    }
}

fn sum(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    texts.into_iter().map(|text| text.as_ref().len() + 1).sum()
}
