//! Turning whatever an agent left into one commit.
//!
//! The files on disk are the work. The agent's git directory is asked only what files cannot say:
//! which ignored files it tracks, and which a sparse checkout hides. It may be in any state.
//!
//! Wherever the commit is not what is on disk, the snapshot says so with a [`Difference`].

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use crate::command::{Git, as_path, fields, join_fields};
use crate::index::{Entry, Index, RepoPath};
use crate::submodule::{Gitmodules, Superproject};
use crate::survey::{Known, Survey, make_readable};
use crate::{Checkout, Commit, Difference, Error, Fate, Ignored, Result, files, markers};

/// Entries that are new or changed, each as it was and as it is.
type Changes = Vec<(Entry, Entry)>;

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
    /// Values, each of one line, that the change may not add to any file.
    pub secrets: &'a [Vec<u8>],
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
    /// Where the commit is not what is on disk, in the order of the paths.
    pub differences: Vec<Difference>,
}

impl Checkout {
    /// Makes one unsigned commit of the files in the tree, running no hook. Safe to repeat.
    pub fn snapshot(&self, snapshot: Snapshot<'_>) -> Result<Candidate> {
        if !self.path().is_dir() {
            return Err(Error::Invalid(format!("{} has been deleted", self.path().display())));
        }
        let Snapshot { origin, amend, base, message, secrets } = snapshot;
        let trees = [base, origin].map(|commit| format!("{commit}^{{tree}}"));
        let git = self.cache.store.git().arg("rev-parse").args(trees);
        let about = git.arg(format!("{origin}^@")).text(&format!("read {origin}"))?;
        let mut about = about.lines();
        let [base_tree, origin_tree] = [(); 2].map(|()| about.next().unwrap_or_default());
        let parents = if amend { about.collect() } else { vec![origin.as_str()] };

        let draft = self.index().draft()?;
        let (changes, mut differences) = self.stage(&draft)?;
        differences.extend(self.cache.apply_clones_filters(&draft, &changes)?);
        differences.extend(self.cache.mask_secrets(&draft, origin, secrets, base)?);
        differences.sort_by(|one, other| one.path.cmp(&other.path));
        let tree = draft.write_tree()?;
        let unresolved = markers::added(&draft, base, &tree)?;
        let changed = tree != origin_tree;
        let commit = match changed {
            false => origin.clone(),
            true if amend && tree == base_tree => base.clone(),
            true => self.cache.commit(&tree, &parents, message)?,
        };
        self.last_snapshot().replace_with(&draft)?;
        Ok(Candidate { commit, changed, unresolved, differences })
    }

    /// What `candidate`, which is the last snapshot, leaves out as ignored.
    pub fn ignored(&self, candidate: &Candidate) -> Result<Ignored> {
        let ignored = candidate.differences.iter().filter(|it| it.fate == Fate::Ignored);
        let paths: Vec<_> = ignored.map(|it| it.path.clone()).collect();
        let tracked = if paths.is_empty() { Vec::new() } else { self.last_snapshot().list(&[])? };
        let tracked = tracked.iter().map(|path| as_path(path).to_owned()).collect();
        Ok(Ignored::new(&self.dir, paths, tracked))
    }

    /// Puts the files into `index`. Gives what that changed, and where it is not what is on disk.
    fn stage(&self, index: &Index) -> Result<(Changes, Vec<Difference>)> {
        for path in [self.path(), &self.git_dir(), &self.path().join(".gitmodules")] {
            make_readable(path);
        }
        let (setup, theirs, ours) = (&self.setup()?, &self.tracked_by_agent()?, &index.entries()?);
        let gitmodules = &Gitmodules::read(index)?;
        let Survey { mut new_files, new_submodules, respelled, mut differences } =
            Survey::take(&Known { index, ours, theirs, gitmodules, setup })?;

        let superproject = Superproject::of(&self.cache);
        for path in &new_submodules {
            superproject.check_submodule(index, gitmodules, path, None, setup)?;
        }
        new_files.extend(new_submodules);
        new_files.extend(superproject.keep_submodules(index, gitmodules, ours, setup)?);
        let refused: Vec<_> =
            differences.iter().filter(|it| matches!(it.fate, Fate::Refused(_))).collect();
        let is_refused =
            |path: &&RepoPath| refused.iter().any(|it| as_path(path).starts_with(&it.path));
        let kept: Vec<_> = ours.iter().map(|entry| &entry.path).filter(is_refused).collect();
        index.update_tracked_except(&kept)?;
        if self.has_our_git_dir() {
            untrack_as_agent_did(index, ours, theirs)?;
        }
        index.remove(&respelled)?;
        index.add(&new_files)?;
        setup.undo_changes(index)?;

        let before: HashMap<_, _> = ours.iter().map(|entry| (&entry.path, entry)).collect();
        let staged = index.entries()?;
        let taken: HashSet<_> = staged.iter().map(|entry| &entry.path).collect();
        let passed_over = new_files.iter().filter(|path| !taken.contains(path));
        differences.extend(passed_over.map(|path| Difference::at(path, Fate::Unstorable)));
        let changes = staged.iter().map(|now| {
            (before.get(&now.path).map_or_else(|| now.removed(), |&it| it.clone()), now.clone())
        });
        let changes = changes.filter(|(before, now)| before != now).collect();
        Ok((self.without_untouched(index, changes)?, differences))
    }

    /// Takes back the `changes` to files that nobody has touched. Git finds those when a file is not
    /// stored as its attributes say, or when the attributes have changed.
    fn without_untouched(&self, index: &Index, mut changes: Changes) -> Result<Changes> {
        let mark = self.ready_mark();
        let old_inode = |entry: &Entry| {
            let found = index.on_disk(&entry.path).symlink_metadata().ok()?;
            let is_old = entry.is_regular_file() && files::changed_before(&found, mark.as_ref()?);
            is_old.then(|| found.ino() as u32)
        };
        if changes.iter().all(|(before, _)| old_inode(before).is_none()) {
            return Ok(changes);
        }
        // A file keeps that time when a directory above it is renamed, so it must be the same file too.
        let inodes = self.index().inodes()?;
        let is_untouched = |(before, _): &mut (Entry, Entry)| {
            old_inode(before).is_some_and(|inode| inodes.get(&before.path) == Some(&inode))
        };
        let untouched: Vec<_> = changes.extract_if(.., is_untouched).map(|it| it.0).collect();
        index.set(&untouched).map(|()| changes)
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
            // A pointer is committed as its large file is, and no server of the agent's choice is asked.
            let git = git().env("GIT_LFS_SKIP_SMUDGE", "1");
            let git = git.args(["checkout-index", "--ignore-skip-worktree-bits"]);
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

/// Whether `path` is a file or link of the tree itself, reached through no link.
fn is_file(index: &Index, path: &[u8]) -> bool {
    let file = index.on_disk(path);
    let mut dirs = file.ancestors().skip(1).take_while(|dir| *dir != index.tree);
    file.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
        && !dirs.any(|dir| dir.is_symlink())
}
