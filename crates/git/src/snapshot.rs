//! Turning whatever an agent left into one commit.
//!
//! The files on disk are the work. The agent's git directory is asked only what files cannot say:
//! which ignored files it tracks, and which a sparse checkout hides. It may be in any state.

use std::collections::HashSet;

use crate::command::{Git, fields, join_fields};
use crate::index::{Entry, Index, RepoPath};
use crate::setup::Setup;
use crate::submodule::{Gitmodules, Superproject};
use crate::{Checkout, Commit, Error, Result, files, markers};

/// What to make of a checkout's files.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    /// The commit that the work started from, and the new commit's parent.
    pub origin: &'a Commit,
    /// Replace `origin`: take its parents instead, so that it is not in the history.
    pub amend: bool,
    /// The commit that the task's change is measured from.
    pub base: &'a Commit,
    /// The commit message.
    pub message: &'a str,
}

/// The result of a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The commit, in the cache. It is the origin itself if nothing changed, and the base if all of a
    /// replaced commit was undone.
    pub commit: Commit,
    /// Whether the files differ from the origin's.
    pub changed: bool,
    /// The files to which the change since the base adds conflict markers.
    pub unresolved: Vec<String>,
}

impl Checkout {
    /// Makes one unsigned commit of the files in the tree, running no hook. Safe to repeat.
    pub fn snapshot(&self, snapshot: Snapshot<'_>) -> Result<Candidate> {
        if !self.path().is_dir() {
            return Err(Error::Invalid(format!("{} has been deleted", self.path().display())));
        }
        let Snapshot { origin, amend, base, message } = snapshot;
        let trees = [base, origin].map(|commit| format!("{commit}^{{tree}}"));
        let git = self.cache.store.git().arg("rev-parse").args(trees);
        let about = git.arg(format!("{origin}^@")).text(&format!("read {origin}"))?;
        let mut about = about.lines();
        let [base_tree, origin_tree] = [(); 2].map(|()| about.next().unwrap_or_default());
        let parents = if amend { about.collect() } else { vec![origin.as_str()] };

        let draft = self.index().draft()?;
        self.stage(&draft)?;
        let tree = draft.write_tree()?;
        let unresolved = markers::added(&draft, base, &tree)?;
        let changed = tree != origin_tree;
        let commit = match changed {
            false => origin.clone(),
            true if amend && tree == base_tree => base.clone(),
            true => self.cache.commit(&tree, &parents, message)?,
        };
        self.last_snapshot().replace_with(&draft)?;
        Ok(Candidate { commit, changed, unresolved })
    }

    fn stage(&self, index: &Index) -> Result<()> {
        let setup = self.setup()?;
        let theirs = self.tracked_by_agent()?;
        let ours = index.entries()?;
        let gitmodules = Gitmodules::read(index)?;
        let superproject = Superproject::of(&self.cache);

        let mut additions = superproject.keep_submodules(index, &gitmodules, &ours, &setup)?;
        if self.has_our_git_dir() {
            untrack_as_agent_did(index, &ours, &theirs)?;
        }
        index.update_tracked()?;
        for path in untracked(index, &gitmodules, &setup)? {
            match path.strip_suffix(b"/") {
                Some(added) => {
                    superproject.check_submodule(index, &gitmodules, added, None, &setup)?;
                    additions.push(added.to_vec());
                }
                None => additions.push(path),
            }
        }
        let known: HashSet<_> = ours.iter().map(|entry| &entry.path).chain(&additions).collect();
        let forced: Vec<_> = theirs
            .into_iter()
            .filter(|path| !known.contains(path) && !setup.created(path) && is_file(index, path))
            .collect();
        additions.extend(forced);
        index.add(&additions)?;
        setup.undo_changes(index)
    }

    /// The paths in the agent's index, or failing that in its HEAD, or failing that none. Files
    /// that a sparse checkout hides are put back on disk, or they would count as deleted.
    fn tracked_by_agent(&self) -> Result<HashSet<RepoPath>> {
        let action = "read the agent's index";
        let git = || Git::on(&self.git_dir()).work_tree(self.path());
        let listed = git().args(["ls-files", "-t", "-z"]).output(action)?;
        if !listed.status.success() || listed.stdout.is_empty() {
            let head = git().args(["ls-tree", "-r", "--name-only", "-z", "HEAD"]).output(action)?;
            return Ok(fields(&head.stdout).map(Vec::from).collect());
        }
        let index = self.index();
        let skipped = fields(&listed.stdout).filter_map(|field| field.strip_prefix(b"S "));
        let hidden = join_fields(skipped.filter(|path| !files::exists(&index.on_disk(path))));
        if !hidden.is_empty() {
            let git = git().args(["checkout-index", "--ignore-skip-worktree-bits"]);
            git.args(["-z", "--stdin"]).input(hidden).run("undo the agent's sparse checkout")?;
        }
        Ok(fields(&listed.stdout).filter_map(|field| field.get(2..)).map(Vec::from).collect())
    }
}

/// Follows an agent that ignored files and ran `git rm --cached` on them. If it also lost track of
/// files that are not ignored, its index is damaged and says nothing about what it meant.
fn untrack_as_agent_did(index: &Index, ours: &[Entry], theirs: &HashSet<RepoPath>) -> Result<()> {
    let paths = ours.iter().map(|entry| &entry.path);
    let dropped: Vec<_> =
        paths.filter(|path| !theirs.contains(*path) && is_file(index, path)).cloned().collect();
    if dropped.is_empty() || theirs.is_empty() {
        return Ok(());
    }
    let ignored = index.list(&["--cached", "--ignored", "--exclude-standard"])?;
    let ignored: HashSet<_> = ignored.iter().collect();
    if dropped.iter().all(|path| ignored.contains(path)) { index.remove(&dropped) } else { Ok(()) }
}

/// The new files that are not ignored, and the new submodules, which end in a slash.
///
/// Any other nested repository counts as plain files. Git looks inside one only if the index lists
/// something there, so each gets a stand-in entry for a while.
fn untracked(index: &Index, gitmodules: &Gitmodules, setup: &Setup) -> Result<Vec<RepoPath>> {
    let mut stand_ins = Vec::new();
    loop {
        let mut paths = index.list(&["--others", "--exclude-standard"])?;
        paths.retain(|path| !setup.created(path));
        let nested: Vec<_> = paths
            .iter()
            .filter_map(|path| path.strip_suffix(b"/"))
            .filter(|dir| !gitmodules.lists(dir))
            .map(|dir| [dir, b"/.retake-stand-in"].concat())
            .filter(|stand_in| !stand_ins.contains(stand_in))
            .collect();
        if nested.is_empty() {
            index.remove(&stand_ins)?;
            return Ok(paths);
        }
        let empty = index.git().args(["hash-object", "--stdin"]).text("hash an empty file")?;
        let entry =
            |path: &RepoPath| Entry { path: path.clone(), state: format!("100644 {empty}") };
        index.set(&nested.iter().map(entry).collect::<Vec<_>>())?;
        stand_ins.extend(nested);
    }
}

/// Whether `path` is a file or link of the tree itself, reached through no link.
fn is_file(index: &Index, path: &[u8]) -> bool {
    let file = index.on_disk(path);
    let mut dirs = file.ancestors().skip(1).take_while(|dir| *dir != index.tree);
    file.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
        && !dirs.any(|dir| dir.is_symlink())
}
