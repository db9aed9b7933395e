//! Merging in the user's own repository, for an export. It writes objects and nothing else.

use crate::commit::clean_message;
use crate::export::committer;
use crate::merge::merge_trees;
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
        let action = format!("merge {other} into {head}");
        for (older, newer) in [(other, head), (head, other)] {
            let ask = self.git().args(["merge-base", "--is-ancestor"]);
            if ask.args([older.as_str(), newer.as_str()]).find(&action)?.is_some() {
                return Ok(Combined::Clean(newer.clone()));
            }
        }
        let (tree, conflicts) = merge_trees(self.git(), head, other)?;
        if let Some(files) = conflicts {
            return Ok(Combined::Conflicted(files));
        }
        let git = committer(|| self.git())?.args(["commit-tree", "--no-gpg-sign", &tree]);
        let git = git.args(["-p", head.as_str(), "-p", other.as_str()]);
        git.input(clean_message(message)).text(&action)?.parse().map(Combined::Clean)
    }
}
