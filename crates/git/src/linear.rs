//! A run's history without its merges.
//!
//! Retake merges with the head as the first parent. So the first parents tell in which order work
//! landed, and each merge's tree is what the project was once its second parent had. That side's
//! commits are made again in the merge's place, and the last of them gets the merge's very tree.

use crate::command::join_fields;
use crate::export::{Original, committer};
use crate::handover::temporary;
use crate::{Commit, LocalRepo, Result};

/// Commits in a row.
struct Chain {
    /// The parent of the first.
    fork: Commit,
    /// Each with the commit whose author and message it has.
    links: Vec<(Commit, Original)>,
}

impl Chain {
    fn tip(&self) -> &Commit {
        self.links.last().map_or(&self.fork, |(commit, _)| commit)
    }
}

impl LocalRepo {
    /// A commit with the files of `head`, and no merge between it and `bases`, which are all the
    /// commits that the run has started from or was updated onto.
    pub fn linearise(&self, head: &Commit, bases: &[Commit]) -> Result<Commit> {
        Ok(self.chain(head, bases)?.tip().clone())
    }

    fn chain(&self, tip: &Commit, known: &[Commit]) -> Result<Chain> {
        let range = known.iter().map(|commit| format!("^{commit}"));
        let originals = self.originals(range.chain(["--first-parent".into(), tip.to_string()]))?;
        let fork = originals.first().and_then(|first| first.parents.first()).unwrap_or(tip);
        let mut chain = Chain { fork: fork.clone(), links: Vec::new() };
        for landing in originals {
            let (id, tree) = (landing.id.clone(), landing.tree.clone());
            let last = match &*landing.parents {
                [only] if only == chain.tip() => {
                    chain.links.push((id, landing));
                    continue;
                }
                [head, side, ..] => {
                    let mut side =
                        self.chain(side, &[known, std::slice::from_ref(head)].concat())?;
                    let last = side.links.pop();
                    for (commit, original) in side.links {
                        let tree = self.tree_with(head, &side.fork, &commit, &id)?;
                        self.extend(&mut chain, &tree, original)?;
                    }
                    last.map_or(landing, |(_, original)| original)
                }
                _ => landing,
            };
            self.extend(&mut chain, &tree, last)?;
        }
        Ok(chain)
    }

    fn extend(&self, chain: &mut Chain, tree: &str, like: Original) -> Result<()> {
        let git = committer(|| self.git())?;
        let commit = like.remake(git, "--no-gpg-sign", tree, [chain.tip()])?;
        chain.links.push((commit, like));
        Ok(())
    }

    /// The files of `head` with what `commit` has changed since `fork`. Where the two conflict, they
    /// are as in `resolved`.
    pub(crate) fn tree_with(
        &self,
        head: &Commit,
        fork: &Commit,
        commit: &Commit,
        resolved: &Commit,
    ) -> Result<String> {
        let (tree, conflicts) = self.merge_since(fork, head, commit)?;
        let Some(files) = conflicts.filter(|files| !files.is_empty()) else { return Ok(tree) };
        let dir = temporary()?;
        let git = || self.git().env("GIT_INDEX_FILE", dir.path().join("index"));
        let action = "take over a resolution";
        git().args(["read-tree", &tree]).run(action)?;
        git()
            .args(["--literal-pathspecs", "reset", "--quiet", "--no-refresh"])
            .args(["--pathspec-from-file=-", "--pathspec-file-nul", resolved.as_str()])
            .input(join_fields(files))
            .run(action)?;
        git().arg("write-tree").text(action)
    }
}
