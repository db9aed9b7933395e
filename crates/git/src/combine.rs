//! Merging in the user's own repository, for an export. It writes objects and nothing else.

use crate::commit::clean_message;
use crate::export::committer;
use crate::merge::{is_ancestor, merge_trees};
use crate::{Commit, LocalRepo, Result};

/// What came of putting two commits together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Combined {
    /// A commit that holds both: one of them if it holds the other, or else a new merge.
    Clean(Commit),
    /// The files in conflict, sorted.
    Conflicted(Vec<String>),
}

impl LocalRepo {
    /// Merges `other` into `head`. No ref names the result, and no hook runs.
    pub fn combine(&self, head: &Commit, other: &Commit, message: &str) -> Result<Combined> {
        for (older, newer) in [(other, head), (head, other)] {
            if is_ancestor(self.git(), older, newer)? {
                return Ok(Combined::Clean(newer.clone()));
            }
        }
        let (tree, conflicts) = merge_trees(self.git(), head, other)?;
        if let Some(files) = conflicts {
            return Ok(Combined::Conflicted(files));
        }
        self.commit_tree(&tree, &[head, other], message).map(Combined::Clean)
    }

    /// Makes on top of `head` the change from `from` to `to`, as one commit.
    pub fn apply_change(
        &self,
        head: &Commit,
        (from, to): (&Commit, &Commit),
        message: &str,
    ) -> Result<Combined> {
        if head == from {
            return Ok(Combined::Clean(to.clone()));
        }
        match self.merge_since(from, head, to)? {
            (_, Some(files)) => Ok(Combined::Conflicted(files)),
            (tree, None) => self.commit_tree(&tree, &[head], message).map(Combined::Clean),
        }
    }

    /// Whether two commits have the same files.
    pub fn have_same_files(&self, one: &Commit, other: &Commit) -> Result<bool> {
        let git = self.git().args(["diff-tree", "--quiet", "-r", one.as_str(), other.as_str()]);
        Ok(git.find(&format!("compare {one} with {other}"))?.is_some())
    }

    /// As [`merge_trees`], of what `other` has changed since its ancestor `base`.
    pub(crate) fn merge_since(
        &self,
        base: &Commit,
        head: &Commit,
        other: &Commit,
    ) -> Result<(String, Option<Vec<String>>)> {
        let stand_in = self.commit_tree(&format!("{head}^{{tree}}"), &[base], "")?;
        merge_trees(self.git(), &stand_in, other)
    }

    pub(crate) fn commit_tree(
        &self,
        tree: &str,
        parents: &[&Commit],
        message: &str,
    ) -> Result<Commit> {
        let git = committer(|| self.git())?.args(["commit-tree", "--no-gpg-sign", tree]);
        let git = git.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        git.input(clean_message(message)).text("make a commit")?.parse()
    }
}
