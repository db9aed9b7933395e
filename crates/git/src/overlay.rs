//! A checkout of one commit in which chosen paths are as another commit has them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::command::{as_path, fields, join_fields, lossy};
use crate::index::{Entry, Index};
use crate::{Cache, Checkout, Commit, Error, Result, files, ignore};

/// A file or a symbolic link in a commit.
#[derive(Clone, Debug)]
pub struct TrackedFile {
    /// From the top of the repository.
    pub path: PathBuf,
    /// Whether it is a link, whose content is its target.
    pub is_link: bool,
    id: String,
}

/// A file, link or submodule that differs between two commits.
#[derive(Clone, Debug)]
pub struct ChangedPath {
    /// From the top of the repository.
    pub path: PathBuf,
    /// Whether the checkout has a submodule there.
    pub is_submodule: bool,
    /// What the other commit has there.
    other: Entry,
}

impl Cache {
    /// Every file and link of `commit`.
    pub fn tracked_files(&self, commit: &Commit) -> Result<Vec<TrackedFile>> {
        let git = self.store.git().args(["ls-tree", "-r", "-z", commit.as_str()]);
        let list = git.run(&format!("list the files of {commit}"))?;
        let file = |field: &[u8]| {
            let tab = field.iter().position(|&byte| byte == b'\t')?;
            let header = lossy(&field[..tab]);
            let (mode, id) = header.split_once(" blob ")?;
            let path = as_path(&field[tab + 1..]).to_owned();
            Some(TrackedFile { path, is_link: mode == "120000", id: id.to_owned() })
        };
        Ok(fields(&list).filter_map(file).collect())
    }

    /// The text of the file at `path` in `commit`, which is empty if that cannot be had.
    pub fn text_at(&self, commit: &Commit, path: &Path) -> String {
        let name = format!("{commit}:{}", path.display());
        self.store.git().args(["cat-file", "blob", &name]).text("read a file").unwrap_or_default()
    }

    /// The content of each of `files`, as it was committed.
    pub fn contents(&self, files: &[&TrackedFile]) -> Result<Vec<Vec<u8>>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let ids: String = files.iter().map(|file| format!("{}\n", file.id)).collect();
        let git = self.store.git().args(["cat-file", "--batch=%(objectsize)"]);
        let output = git.input(ids).run("read files of a commit")?;
        let mut rest = output.as_slice();
        let mut next = || {
            let (size, after) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')?);
            let (content, after) = after[1..].split_at_checked(lossy(size).parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        let missing = |file: &TrackedFile| {
            Error::from_git("read files of a commit", &format!("unable to read {}", file.id))
        };
        files.iter().map(|file| next().ok_or_else(|| missing(file))).collect()
    }
}

impl Checkout {
    /// Where the commit that was checked out differs from `other`.
    pub fn changed_paths(&self, other: &Commit) -> Result<Vec<ChangedPath>> {
        let changes = self.index().changes_since(other.as_str())?.into_iter();
        let changed = |(other, ours): (Entry, Entry)| ChangedPath {
            path: as_path(&ours.path).to_owned(),
            is_submodule: ours.gitlink().is_some(),
            other,
        };
        Ok(changes.map(changed).collect())
    }

    /// Makes these paths on disk what the commit that they were compared with has. Call it on a new
    /// checkout that will not be snapshotted.
    ///
    /// The checkout's own git sees no change. So its diffs are those of HEAD, and neither
    /// `git stash` nor `git reset --hard` brings HEAD's files back.
    pub fn overlay(&self, paths: &[&ChangedPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let draft = self.index().draft()?;
        let head = draft.write_tree()?;
        draft.set(&paths.iter().map(|it| it.other.clone()).collect::<Vec<_>>())?;
        // More than `paths`, where a file takes the place of a directory.
        let changes = draft.changes_since(&head)?;
        let mixed = self.cache.commit(&draft.write_tree()?, &[], "Overlay")?;
        // Git would leave the files of a submodule that it drops.
        for (submodule, _) in changes.iter().filter(|(was, _)| was.gitlink().is_some()) {
            files::remove(&draft.on_disk(&submodule.path))?;
        }
        self.restore(&mixed)?;

        let visible = Index::new(&self.cache.store, self.path(), self.git_dir().join("index"));
        let originals: Vec<_> = changes.into_iter().map(|(was, _)| was).collect();
        visible.set(&originals)?;
        let tracked: HashSet<_> = visible.list(&["--cached"])?.into_iter().collect();
        let paths = originals.iter().map(|entry| &entry.path);
        let (replaced, added): (Vec<_>, Vec<_>) = paths.partition(|path| tracked.contains(*path));
        let git = visible.git().args(["update-index", "--skip-worktree", "-z", "--stdin"]);
        git.input(join_fields(replaced)).run("hide files from the checkout's git")?;
        added.into_iter().try_for_each(|path| self.hide_untracked(as_path(path)))
    }

    /// Has the checkout's own git ignore `path`. Snapshots take no notice of this.
    pub fn hide_untracked(&self, path: &Path) -> Result<()> {
        files::append(&self.git_dir().join("info/exclude"), &ignore::line_for(path))
    }
}
