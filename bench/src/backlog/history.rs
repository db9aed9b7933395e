//! A range of commits, and the files that any choice of them gives.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::weave::{Commits, Edit, Entry, Weave};
use crate::git::{Git, output};

pub struct Commit {
    /// Its task's key: the start of its id.
    pub key: String,
    pub subject: String,
}

impl Commit {
    /// Its task's title, and the message by which a builder sees that the task has landed.
    pub fn title(&self) -> String {
        format!("Replay {}", self.key)
    }
}

/// The first-parent line of a range. A merge is one change, and a commit with no change is left out.
pub struct History {
    pub git: Git,
    pub base: String,
    pub end: String,
    pub commits: Vec<Commit>,
    edits: BTreeMap<PathBuf, Vec<Edit>>,
}

/// Files with all their versions.
pub type Weaves<'a> = BTreeMap<&'a Path, Weave>;

impl History {
    pub fn read(git: Git, range: &str) -> Result<Self> {
        ensure!(range.contains("..") && !range.contains("..."), "write the range as FROM..TO");
        let format = "--format=%H %P%x00%s";
        let log = ["log", "--first-parent", "--reverse", format, "--end-of-options", range, "--"];
        let log = git.text(&log)?;
        let mut history = Self {
            git,
            base: String::new(),
            end: String::new(),
            commits: Vec::new(),
            edits: BTreeMap::new(),
        };
        for (ids, subject) in log.lines().filter_map(|line| line.split_once('\0')) {
            let [id, parent, ..] = ids.split_whitespace().collect::<Vec<_>>()[..] else {
                bail!("commit {ids}has no parent to start from; choose a later range");
            };
            if history.base.is_empty() {
                history.base = parent.into();
            }
            history.end = id.into();
            history.add(parent, id, subject)?;
        }
        ensure!(!history.commits.is_empty(), "no commit in {range} changes a file");
        Ok(history)
    }

    fn add(&mut self, parent: &str, id: &str, subject: &str) -> Result<()> {
        let raw = self.git.bytes(&["diff-tree", "-r", "-z", "--no-renames", parent, id])?;
        let mut fields = raw.split(|&byte| byte == 0);
        while let Some((header, path)) = fields.next().zip(fields.next()) {
            let header = String::from_utf8_lossy(header);
            let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_blob, new_blob, _] = words[..] else {
                bail!("git lists a change as `{header}`");
            };
            let entry = |mode: &str, blob: &str| {
                (mode != "000000").then(|| Entry { mode: mode.into(), blob: blob.into() })
            };
            let (old, new) = (entry(old_mode, old_blob), entry(new_mode, new_blob));
            let edits = self.edits.entry(OsStr::from_bytes(path).into()).or_default();
            edits.push(Edit { commit: self.commits.len(), old, new });
        }
        if !raw.is_empty() {
            self.commits
                .push(Commit { key: id.chars().take(10).collect(), subject: subject.into() });
        }
        Ok(())
    }

    /// The files that any of `commits` changes.
    pub fn weaves(&self, commits: &Commits) -> Result<Weaves<'_>> {
        let mut weaves = Weaves::new();
        for (path, edits) in &self.edits {
            if edits.iter().any(|edit| commits.contains(&edit.commit)) {
                let weave = Weave::new(&self.git, edits);
                weaves.insert(path, weave.with_context(|| format!("cannot replay {path:?}"))?);
            }
        }
        Ok(weaves)
    }

    /// Pairs of a commit and an earlier one, where a file of one has the name of a directory of the other.
    pub fn name_clashes(&self) -> Vec<(usize, usize, &Path)> {
        let mut clashes = Vec::new();
        for (path, edits) in &self.edits {
            let above = path.ancestors().skip(1).filter_map(|directory| self.edits.get(directory));
            for other in above.flatten().map(|edit| edit.commit) {
                let commits = edits.iter().map(|edit| edit.commit).filter(|&one| one != other);
                clashes.extend(commits.map(|one| (one.max(other), one.min(other), path.as_path())));
            }
        }
        clashes
    }
}

/// Gives these files of a checkout, and of its index, what they hold with only `commits` made.
pub fn write(checkout: &Git, weaves: &Weaves, commits: &Commits) -> Result<()> {
    let git = |args: &[&str], path: &Path| output(checkout.command(args).arg("--").arg(path));
    let files: Vec<_> = weaves.iter().map(|(path, weave)| (path, weave.with(commits))).collect();
    // Deletions go first, since a new file may take the name of a directory.
    for (path, _) in files.iter().filter(|(path, file)| file.is_none() && is_file(checkout, path)) {
        git(&["rm", "--quiet", "--force", "--ignore-unmatch"], path)?;
    }
    for (path, file) in &files {
        let Some((mode, content)) = file else { continue };
        let blob = checkout.store(content)?;
        let add = ["update-index", "--add", "--replace", "--cacheinfo", mode, &blob];
        output(checkout.command(&add).arg(path))?;
        git(&["checkout-index", "--force", "--index"], path)?;
    }
    Ok(())
}

fn is_file(checkout: &Git, path: &Path) -> bool {
    checkout.0.join(path).symlink_metadata().is_ok_and(|file| !file.is_dir())
}
