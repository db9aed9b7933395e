//! Merging in the cache, without a checkout.

use std::collections::BTreeSet;

use tempfile::TempDir;

use crate::command::{Git, fields, join_fields, lossy};
use crate::error::on;
use crate::index::Index;
use crate::store::Store;
use crate::{Cache, Commit, Result};

/// A merge commit, whose parents are the head and the candidate, in that order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Nothing conflicted.
    Clean {
        /// The merge.
        commit: Commit,
        /// Whether its tree differs from the candidate's, so that no check has seen it.
        differs: bool,
    },
    /// Something conflicted.
    Conflicted {
        /// The merge, with markers wherever a conflict can have them.
        commit: Commit,
        /// Every file in conflict, marked or not, sorted.
        files: Vec<String>,
    },
}

impl Cache {
    /// Merges `candidate` into `head`. It never fast-forwards.
    pub fn merge(&self, head: &Commit, candidate: &Commit, message: &str) -> Result<Merge> {
        self.merge_as(head, &[head.as_str(), candidate.as_str()], head, candidate, message)
    }

    /// Merges only what `candidate` has changed since `base`.
    ///
    /// If `head` lacks `base`, it is the result's only parent. A history that had `base` without its
    /// changes would undo those wherever it was merged.
    pub fn merge_since(
        &self,
        base: &Commit,
        head: &Commit,
        candidate: &Commit,
        message: &str,
    ) -> Result<Merge> {
        if is_ancestor(self.store.git(), base, head)? {
            return self.merge(head, candidate, message);
        }
        // Git 2.39 cannot be told the base of a merge, so it is given a commit that implies it.
        let stand_in = self.commit(&format!("{head}^{{tree}}"), &[base.as_str()], message)?;
        self.merge_as(head, &[head.as_str()], &stand_in, candidate, message)
    }

    /// `stand_in` has the files of `head`, and the history that decides what has changed.
    fn merge_as(
        &self,
        head: &Commit,
        parents: &[&str],
        stand_in: &Commit,
        candidate: &Commit,
        message: &str,
    ) -> Result<Merge> {
        let action = format!("merge {candidate} into {head}");
        let attributes = self.merge_attributes(head)?;
        let mut git = self.store.git();
        if let Some(dir) = &attributes {
            git = git.work_tree(dir.path());
        }
        let (tree, conflicts) = merge_trees(git, stand_in, candidate)?;
        let commit = self.commit(&tree, parents, message)?;
        if let Some(files) = conflicts {
            return Ok(Merge::Conflicted { commit, files });
        }
        let git = self.store.git().args(["rev-parse", &format!("{candidate}^{{tree}}")]);
        Ok(Merge::Clean { commit, differs: git.text(&action)? != tree })
    }

    /// A directory with those `.gitattributes` of `commit` that bear on a merge, if it has any.
    /// Git reads them only from a working tree.
    fn merge_attributes(&self, commit: &Commit) -> Result<Option<TempDir>> {
        let files = self.store.attribute_files(commit, "(merge|binary|conflict-marker-size)")?;
        if files.is_empty() {
            return Ok(None);
        }
        let parent = self.store.path("");
        let dir = TempDir::with_prefix_in("merge-", &parent).map_err(on("write in", &parent))?;
        let index = Index::new(&self.store, dir.path(), dir.path().join(".retake-index"));
        let action = "read the attributes for a merge";
        index.git().args(["read-tree", commit.as_str()]).run(action)?;
        let git = index.git().args(["checkout-index", "-z", "--stdin"]);
        git.input(join_fields(files)).run(action)?;
        Ok(Some(dir))
    }
}

impl Store {
    /// The `.gitattributes` files of `commit` that match `pattern` outside a comment.
    pub fn attribute_files(&self, commit: &Commit, pattern: &str) -> Result<Vec<Vec<u8>>> {
        let found = self
            .git()
            .args(["grep", "--no-color", "-l", "-z", "-E", "-e", &format!("^[^#]*{pattern}")])
            .args([commit.as_str(), "--", ":(glob)**/.gitattributes"])
            .find(&format!("read the attributes of {commit}"))?;
        let prefix = format!("{commit}:");
        let found = found.unwrap_or_default();
        let paths = fields(&found).filter_map(|name| name.strip_prefix(prefix.as_bytes()));
        Ok(paths.map(Vec::from).collect())
    }
}

/// Whether `newer` is `older`, or has it in its history.
pub(crate) fn is_ancestor(git: Git, older: &Commit, newer: &Commit) -> Result<bool> {
    let git = git.args(["merge-base", "--is-ancestor", older.as_str(), newer.as_str()]);
    Ok(git.find(&format!("compare {older} with {newer}"))?.is_some())
}

/// Writes the tree that merges two commits. Returns its id and, after a conflict, the files in it.
pub(crate) fn merge_trees(
    git: Git,
    head: &Commit,
    other: &Commit,
) -> Result<(String, Option<Vec<String>>)> {
    let action = format!("merge {other} into {head}");
    let git = git.args(["merge-tree", "--write-tree", "--name-only", "-z"]);
    let output = git.args([head.as_str(), other.as_str()]).output(&action)?;
    let mut report = output.stdout.split(|&byte| byte == 0).map(lossy);
    let tree = report.next().unwrap_or_default();
    if tree.is_empty() || !matches!(output.status.code(), Some(0 | 1)) {
        return Err(output.failure(&action));
    }
    Ok((tree, (!output.status.success()).then(|| conflicted_files(report))))
}

/// Reads what follows the tree in the report of `merge-tree`: file names, an empty field, then
/// messages. Some conflicts, such as a directory renamed two ways, appear only in a message.
fn conflicted_files(mut report: impl Iterator<Item = String>) -> Vec<String> {
    let mut files: BTreeSet<_> = report.by_ref().take_while(|name| !name.is_empty()).collect();
    while let Some(count) = report.next().and_then(|count| count.parse().ok()) {
        let paths: Vec<_> = report.by_ref().take(count).collect();
        let (kind, _text) = (report.next(), report.next());
        if kind.is_some_and(|kind| kind.starts_with("CONFLICT")) {
            files.extend(paths);
        }
    }
    files.into_iter().collect()
}
