//! Pull requests that build on others, and move to the base once those are merged.

use retake_proto::v1::{self, ForgeState, PullRequestState, Run};

use super::Pass;
use crate::error::Result;
use crate::forges::{Change, Pull};

/// The runs whose results this one builds on.
pub(crate) fn needs(run: &Run) -> &[String] {
    match &run.part {
        Some(part) => &part.need_run_ids,
        None if run.after_run_id.is_empty() => &[],
        None => std::slice::from_ref(&run.after_run_id),
    }
}

pub(super) fn own_pull<'a>(run: &str, state: &'a ForgeState) -> Option<&'a v1::PullRequest> {
    state.pull_requests.iter().find(|pull| pull.run_id == run && pull.number > 0)
}

/// A pull request has one base, so one that needs several others gets this branch, which merges them.
pub(super) fn joint_branch(run: &str) -> String {
    format!("retake/{run}-base")
}

impl Pass<'_, '_> {
    /// The branch that the pull request of `run` is stacked on, while what it `needs` is not merged.
    pub(super) fn stacked_on(&self, run: &str, needs: &[String]) -> Result<Option<String>> {
        let branches = self.unmerged_branches(needs)?;
        Ok(branches
            .into_iter()
            .next()
            .map(|one| if needs.len() == 1 { one } else { joint_branch(run) }))
    }

    /// The branches that hold the work of these runs, other than the base.
    pub(super) fn unmerged_branches(&self, runs: &[String]) -> Result<Vec<String>> {
        let mut branches = Vec::new();
        for id in runs {
            let Some(need) = self.ledger.api.run(&self.ledger.run.namespace, id)? else { continue };
            match need.forge.as_ref().and_then(|state| own_pull(id, state)) {
                // It may have been merged into what it was stacked on.
                Some(pull) if pull.state() == PullRequestState::Merged => {
                    branches.extend(self.stacked_on(id, needs(&need))?);
                }
                pull => branches.extend(pull.map(|pull| pull.branch.clone())),
            }
        }
        Ok(branches)
    }

    /// The branch that the run's pull request is to merge into now.
    pub(super) fn target(&self) -> Result<String> {
        let run = &self.ledger.run;
        Ok(self.stacked_on(&run.id, needs(run))?.or(self.ledger.options().base).unwrap_or_default())
    }

    /// Moves a stacked pull request down, and returns its base. A base that a person chose stays.
    pub(super) fn retarget(&mut self, pull: &Pull) -> Result<String> {
        if needs(&self.ledger.run).is_empty() || !pull.base.starts_with("retake/") {
            return Ok(pull.base.clone());
        }
        let target = self.target()?;
        if target != pull.base {
            self.connection.forget(pull.number);
            self.connection.forge.change(pull.number, Change::Base(&target))?;
            self.ledger.state.pull_requests.iter_mut().for_each(|it| it.base.clone_from(&target));
        }
        Ok(target)
    }
}
