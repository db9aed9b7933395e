//! An agent's subtasks join the tree.

use std::sync::Arc;

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::EventKind;
use crate::plan::{Arbiter, Review, Settings, TaskSpec};

impl Decider {
    pub(super) fn create_subtasks(&mut self, task: TaskId, specs: &[TaskSpec]) -> Decided {
        let mut specs = specs.to_vec();
        confine(&mut specs, self.run.settings(task));
        self.emit(task, EventKind::SubtasksCreated(specs.into()))?;
        self.block(task)
    }
}

/// Keeps an agent from loosening what it works under: its checks are added to the inherited ones,
/// and its choice of builder does not choose the reviewers. Validation has refused all else.
fn confine(specs: &mut [TaskSpec], inherited: &Settings) {
    for TaskSpec { overrides, tasks, .. } in specs {
        if let Some(checks) = &mut overrides.checks {
            let added = checks
                .iter()
                .filter(|check| inherited.checks.iter().all(|it| it.command != check.command));
            *checks = inherited.checks.iter().chain(added).cloned().collect();
        }
        if overrides.agent.is_some() {
            let pinned = |review: &Arc<Review>| on_agent(review, &inherited.agent);
            overrides.review = Some(pinned(&inherited.review));
            overrides.conflict_review =
                inherited.conflict_review.as_ref().map(|it| Some(pinned(it)));
        }
        confine(tasks, &inherited.with(overrides));
    }
}

/// The review with `default` written in wherever it names no agent.
fn on_agent(review: &Review, default: &str) -> Arc<Review> {
    let mut review = review.clone();
    review.conflict_default = review.conflict_default.map(|it| on_agent(&it, default));
    let arbiter = match &mut review.arbiter {
        Arbiter::Agent { agent, .. } => Some(agent),
        Arbiter::All | Arbiter::Majority => None,
    };
    for agent in review.evaluators.iter_mut().map(|evaluator| &mut evaluator.agent).chain(arbiter) {
        agent.get_or_insert_with(|| default.to_owned());
    }
    Arc::new(review)
}
