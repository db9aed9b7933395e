//! What a repository's `.retake.yaml` gives to every plan.

use std::collections::BTreeMap;
use std::mem;

use super::{Agent, Budget, Notify, Overrides, Plan, PullRequest, Sandbox, is_local_path};

/// Values for what a plan leaves out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Defaults {
    /// As [`Plan::exchange`]. The caller resolves a relative path.
    pub exchange: Option<String>,
    /// As [`Plan::copy`].
    pub copy: Vec<String>,
    /// As [`Plan::labels`].
    pub labels: BTreeMap<String, String>,
    /// As [`Plan::agents`].
    pub agents: BTreeMap<String, Agent>,
    /// As [`Plan::notify`].
    pub notify: Vec<Notify>,
    /// As [`Plan::pull_request`].
    pub pull_request: Option<PullRequest>,
    /// The root's budget.
    pub budget: Budget,
    /// The root's settings.
    pub overrides: Overrides,
}

impl Plan {
    /// Takes from `defaults` what this plan leaves out. Agents, labels and the limits of the budget
    /// are taken one by one; `exchange` and `copy` only if the plan's `repo` can use them. All that
    /// either would `notify` are told. A plain `sandbox: true` takes the details of theirs.
    pub fn fill_in(&mut self, defaults: Defaults) {
        let Defaults {
            exchange,
            copy,
            mut labels,
            mut agents,
            mut notify,
            pull_request,
            budget,
            overrides,
        } = defaults;
        notify.retain(|it| !self.notify.contains(it));
        self.notify.append(&mut notify);
        if self.exchange.is_none() && self.repo.is_some() {
            self.exchange = exchange;
        }
        if let Some(mut default) = pull_request.filter(|_| self.repo.is_some()) {
            default.per_task &= self.root.is_backlog();
            self.pull_request = Some(self.pull_request.take().unwrap_or_default().or(default));
        }
        if self.copy.is_empty() && self.repo.as_deref().is_some_and(is_local_path) {
            self.copy = copy;
        }
        labels.append(&mut self.labels);
        self.labels = labels;
        agents.append(&mut self.agents);
        self.agents = agents;
        self.root.budget = self.root.budget.or(budget);
        if overrides.sandbox.as_ref().is_some_and(|theirs| theirs.is_on) {
            self.root.overrides.sandbox.take_if(|own| **own == Sandbox::from(true));
        }
        self.root.overrides = mem::take(&mut self.root.overrides).or(overrides);
    }
}
