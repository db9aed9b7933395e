//! What a run knows of its forge, and the runs that carry its tasks into pull requests.

use std::sync::Arc;

use super::{Position, Run};
use crate::event::{ForgeRecord, Submission};
use crate::plan::{Budget, Overrides, Part, Plan, PlanError, PullRequest, TaskSpec};
use crate::{Commit, Money, TaskId, Tokens};

/// The latest record, and the versions that the first and the latest made.
#[derive(Clone, Debug)]
pub(super) struct Recorded {
    record: Arc<ForgeRecord>,
    first: u64,
    last: u64,
}

impl Run {
    /// What the forge service last recorded.
    pub fn forge_record(&self) -> Option<&ForgeRecord> {
        self.forge.as_ref().map(|it| &*it.record)
    }

    /// The version at which it was first asked for a pull request, by its plan or later.
    pub fn pull_request_wanted_since(&self) -> Option<u64> {
        self.plan().pull_request.as_ref().map(|_| 1).or(self.forge.as_ref().map(|it| it.first))
    }

    /// Whether it has to do with a forge at all.
    pub fn uses_forge(&self) -> bool {
        self.pull_request_wanted_since().is_some() || self.plan().issue.is_some()
    }

    /// Whether it must not start yet, since its pull request might be impossible to open.
    pub fn awaits_forge(&self) -> bool {
        self.plan().pull_request.is_some()
            && self.base.is_none()
            && !self.forge_record().is_some_and(|record| record.has_access)
    }

    /// Whether its record is newer than this version.
    pub(crate) fn has_recorded_since(&self, version: u64) -> bool {
        self.forge.as_ref().is_some_and(|it| it.last > version)
    }

    pub(super) fn record_forge(&mut self, record: &Arc<ForgeRecord>) {
        let last = self.version + 1;
        let first = self.forge.as_ref().map_or(last, |it| it.first);
        self.forge = Some(Recorded { record: record.clone(), first, last });
    }

    /// Finds why it cannot have a pull request with these options, if it cannot.
    pub fn validate_pull_request(&self, options: &PullRequest) -> Result<(), PlanError> {
        if self.is_check_only() {
            return Err(PlanError::new("the run only checks the base, and makes no change"));
        }
        self.plan().validate_pull_request(options, &self.position(TaskId::ROOT).spec)
    }

    pub(super) fn adopt(&mut self, root: TaskId, commit: &Commit) {
        let part = self.plan().part.as_ref().filter(|_| root == TaskId::ROOT);
        let summary = part.map(|part| Arc::from(&*part.summary)).unwrap_or_default();
        let root = self.task_mut(root);
        (root.draft.commit, root.draft.amend) = (Some(commit.clone()), false);
        (root.only_updates, root.summary) = (true, summary);
    }

    /// The run that carries the top-level task at `anchor`, whose change builds on `base`.
    pub fn split(
        &self,
        anchor: TaskId,
        part: Part,
        base: &Commit,
        options: PullRequest,
    ) -> Submission {
        let position = self.position(anchor);
        let root = TaskSpec {
            title: position.spec.headline(),
            prompt: self.prompts_from(position),
            budget: self.share_of_budget(position),
            overrides: Overrides::spelling_out((*position.settings).clone()),
            ..TaskSpec::default()
        };
        let plan = Plan {
            base: Some(base.to_string()),
            notify: Vec::new(),
            pull_request: Some(PullRequest { per_task: false, ..options }),
            // No one part closes the issue.
            issue: None,
            part: Some(part),
            root,
            ..self.plan().clone()
        };
        let id = Part::run_id(self.id().as_str(), anchor.0).as_str().into();
        Submission { id, after: None, plan, ..(*self.submission).clone() }
    }

    /// What a position and those below it were asked to do.
    fn prompts_from(&self, top: &Position) -> String {
        let below = self.positions.values().filter(|it| self.is_within(it.anchor, top.anchor));
        let prompts = below.map(|it| it.spec.prompt.trim()).filter(|prompt| !prompt.is_empty());
        crate::text::head(&prompts.collect::<Vec<_>>().join("\n\n"), crate::plan::MAX_PROMPT_BYTES)
    }

    /// What a top-level position has left, within an even share of what the root has.
    fn share_of_budget(&self, position: &Position) -> Budget {
        let root = self.position(TaskId::ROOT);
        let shares = self.attempts_of_root().map(|it| it.subtasks.len() as u64).sum::<u64>().max(1);
        let least = |left: fn(&Position) -> Option<u64>| {
            left(position).into_iter().chain(left(root).map(|all| all / shares)).min()
        };
        let usd = |it: &Position| {
            Some(it.budget.usd?.0.saturating_sub(it.spent.usage.cost.unwrap_or_default().0))
        };
        let tokens = |it: &Position| {
            Some(it.budget.tokens?.saturating_sub(it.spent.usage.tokens.map_or(0, Tokens::total)))
        };
        let jobs = |it: &Position| Some(it.budget.jobs?.saturating_sub(it.spent.jobs));
        // A limit of zero is not valid in a plan.
        let [usd, tokens, jobs] =
            [least(usd), least(tokens), least(jobs)].map(|it| Some(it?.max(1)));
        Budget { usd: usd.map(Money), tokens, jobs }
    }

    fn attempts_of_root(&self) -> impl Iterator<Item = &super::Task> {
        self.root().into_iter().flat_map(|root| self.attempts(root.id))
    }
}
