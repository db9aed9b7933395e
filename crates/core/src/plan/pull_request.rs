//! The pull request that a run opens.

use crate::{Commit, RunId};

/// Which pull request a run opens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PullRequest {
    /// Which API the forge speaks, unless that is to be guessed.
    pub forge: Option<ForgeKind>,
    /// The branch to merge into.
    pub base: Option<String>,
    /// Whether it opens as a draft.
    pub draft: bool,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// The logins of those whose review is requested.
    pub reviewers: Vec<String>,
    /// Whether each top-level task gets one of its own.
    pub per_task: bool,
    /// The most rounds that reviews, red CI and conflicts may begin.
    pub max_rounds: Option<u32>,
}

impl PullRequest {
    /// For [`Self::max_rounds`].
    pub const DEFAULT_ROUNDS: u32 = 10;

    /// These options, and where one is unset, `other`'s.
    pub fn or(self, other: Self) -> Self {
        let list = |own: Vec<String>, other| if own.is_empty() { other } else { own };
        Self {
            forge: self.forge.or(other.forge),
            base: self.base.or(other.base),
            draft: self.draft || other.draft,
            labels: list(self.labels, other.labels),
            reviewers: list(self.reviewers, other.reviewers),
            per_task: self.per_task || other.per_task,
            max_rounds: self.max_rounds.or(other.max_rounds),
        }
    }
}

/// Which API a forge speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeKind {
    /// GitHub, or GitHub Enterprise.
    Github,
    /// GitLab.
    Gitlab,
    /// Gitea or Forgejo.
    Gitea,
}

impl ForgeKind {
    pub(super) const BY_NAME: [(&str, Self); 3] =
        [("github", Self::Github), ("gitlab", Self::Gitlab), ("gitea", Self::Gitea)];
}

impl std::str::FromStr for ForgeKind {
    type Err = super::PlanError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        super::error::choose("forge", name, &Self::BY_NAME)
    }
}

/// The top-level task of another run, which a run carries into a pull request of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The other run.
    pub run: RunId,
    /// The task's path there.
    pub path: String,
    /// The task's change, on this run's base.
    pub commit: Commit,
    /// What its builder said that it did.
    pub summary: String,
    /// The runs on whose pull requests this one's is stacked.
    pub needs: Vec<RunId>,
}

impl Part {
    /// The id of the run that carries the task with this anchor. It follows from the two, so a task
    /// is carried once. It does not start as `run` does, so prefixes of that stay unique.
    pub fn run_id(run: &str, anchor: u32) -> String {
        format!("t{anchor}x{run:.30}")
    }
}
