//! How a branch has moved since a run started from it.

use crate::command::lossy;
use crate::merge::{is_ancestor, merge_trees};
use crate::{Commit, LocalRepo, Result};

/// Where a branch is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    /// Its tip.
    pub tip: Commit,
    /// How many of its commits the base lacks.
    pub new_commits: u32,
    /// Whether it has the result.
    pub has_result: bool,
    /// The files in which the result conflicts with it.
    pub conflicted_files: Vec<String>,
}

impl LocalRepo {
    /// The branch, local or remote-tracking, that `revision` names, if it names one.
    pub fn branch_of(&self, revision: &str) -> Option<String> {
        let git = self.git().args(["rev-parse", "--verify", "--quiet", "--symbolic-full-name"]);
        let name = git.args(["--end-of-options", revision]).text("name the branch").ok()?;
        let short = name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/"))?;
        Some(short.to_owned())
    }

    /// Whether `newer` is `older`, or has it in its history.
    pub fn is_ancestor(&self, older: &Commit, newer: &Commit) -> Result<bool> {
        is_ancestor(self.git().offline(), older, newer)
    }

    /// What has become of `branch` since `base`. `None` if it has gained nothing.
    pub fn drift(&self, branch: &str, base: &Commit, result: &Commit) -> Result<Option<Drift>> {
        let tip = self.resolve(branch)?;
        if tip == *base {
            return Ok(None);
        }
        let git =
            self.git().offline().args(["rev-list", "--count", &format!("{base}..{tip}"), "--"]);
        let count = lossy(&git.run("count the new commits")?).trim().parse();
        let Ok(new_commits @ 1..) = count else { return Ok(None) };
        let (tree, conflicts) = merge_trees(self.git().offline(), &tip, result)?;
        // It may have been squashed or rebased.
        let adds_nothing = conflicts.is_none() && self.have_same_files(&tree.parse()?, &tip)?;
        let has_result = adds_nothing && !self.have_same_files(base, result)?;
        let conflicted_files = conflicts.unwrap_or_default();
        Ok(Some(Drift { tip, new_commits, has_result, conflicted_files }))
    }
}
