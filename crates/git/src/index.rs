//! An index of Retake's own over a working tree.
//!
//! It is used with the cache as the git directory. So nothing that an agent did to the checkout's
//! `.git` matters, and every object that is written lands in the cache.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::{Git, as_path, fields, join_fields, lossy};
use crate::error::on;
use crate::store::Store;
use crate::{Commit, Result, files};

/// A path inside a working tree, as git prints it.
pub(crate) type RepoPath = Vec<u8>;

const READ: &str = "list the files of the checkout";
const WRITE: &str = "record the files of the checkout";

pub(crate) struct Index<'a> {
    store: &'a Store,
    pub tree: &'a Path,
    pub file: PathBuf,
}

/// What is at a path: its mode and object id, with a space between, both zero for nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    pub path: RepoPath,
    pub state: String,
}

impl Entry {
    /// Reads `<mode> <id> <stage>\t<path>`, as `ls-files --stage` prints it.
    pub fn parse(field: &[u8]) -> Option<Self> {
        let tab = field.iter().position(|&byte| byte == b'\t')?;
        let state = lossy(&field[..tab]).rsplit_once(' ')?.0.to_owned();
        Some(Self { path: field[tab + 1..].to_vec(), state })
    }

    pub fn to_field(&self) -> Vec<u8> {
        [self.state.as_bytes(), b" 0\t", &self.path].concat()
    }

    /// Nothing, at the same path.
    pub fn removed(&self) -> Self {
        Self { path: self.path.clone(), state: format!("0 {}", "0".repeat(self.id().len())) }
    }

    /// Other content, with the same path and mode.
    pub fn with_id(&self, id: &str) -> Self {
        let mode = self.state.split(' ').next().unwrap_or_default();
        Self { path: self.path.clone(), state: format!("{mode} {id}") }
    }

    pub fn id(&self) -> &str {
        self.state.rsplit(' ').next().unwrap_or_default()
    }

    pub fn exists(&self) -> bool {
        !self.state.starts_with('0')
    }

    pub fn is_regular_file(&self) -> bool {
        self.state.starts_with("100")
    }

    /// The commit, if this is a submodule.
    pub fn gitlink(&self) -> Option<Commit> {
        self.state.strip_prefix("160000 ")?.parse().ok()
    }
}

impl<'a> Index<'a> {
    pub fn new(store: &'a Store, tree: &'a Path, file: PathBuf) -> Self {
        Self { store, tree, file }
    }

    pub fn git(&self) -> Git {
        self.store.git().work_tree(self.tree).env("GIT_INDEX_FILE", &self.file)
    }

    pub fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.tree.join(as_path(path))
    }

    /// Copies it to `file`, over whatever a killed git left there.
    pub fn copy_to(&self, file: PathBuf) -> Result<Self> {
        files::remove(&file.with_added_extension("lock"))?;
        copy_index(&self.file, &file)?;
        Ok(Self { file, ..*self })
    }

    /// A copy to work on, so that an interruption leaves this one as it was.
    pub fn draft(&self) -> Result<Self> {
        self.copy_to(self.file.with_added_extension("new"))
    }

    pub fn replace_with(&self, draft: &Self) -> Result<()> {
        files::sync(&draft.file)?;
        files::rename(&draft.file, &self.file)
    }

    /// Makes the index and the files those of `commit`.
    pub fn check_out(&self, commit: &Commit) -> Result<()> {
        let git = self.git().args(["read-tree", "--reset", "-u", commit.as_str()]);
        git.run(&format!("check out {commit}")).map(drop)
    }

    /// Makes these files on disk what it says they are.
    pub fn write_files(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let paths = join_fields(paths.iter().map(|path| path.as_os_str().as_bytes()));
        let git = self.git().args(["checkout-index", "--force", "--index", "-z", "--stdin"]);
        git.input(paths).run("restore tracked files").map(drop)
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        let list = self.git().args(["ls-files", "--stage", "-z"]).run(READ)?;
        Ok(fields(&list).filter_map(Entry::parse).collect())
    }

    /// The paths that `ls-files` gives with `options`. A nested repository's ends in a slash.
    pub fn list(&self, options: &[&str]) -> Result<Vec<RepoPath>> {
        let list = self.git().args(["ls-files", "-z"]).args(options).run(READ)?;
        Ok(fields(&list).map(Vec::from).collect())
    }

    /// The entries that differ from those of `tree`: as they are there, and as they are here.
    pub fn changes_since(&self, tree: &str) -> Result<Vec<(Entry, Entry)>> {
        let git = self.git().args(["diff-index", "--cached", "--raw", "-z", "--no-renames"]);
        Ok(changes_in(&git.args(["--ignore-submodules=none", tree, "--"]).run(READ)?))
    }

    /// The filter that the attributes name for each of `paths` that has one.
    pub fn filters_of(&self, paths: &[&[u8]]) -> Result<HashMap<RepoPath, String>> {
        filters_in(self.git(), paths)
    }

    /// The inode that each file had when it was written, cut to git's 32 bits.
    pub fn inodes(&self) -> Result<HashMap<RepoPath, u32>> {
        let report = self.git().args(["ls-files", "--debug", "-z"]).run(READ)?;
        let (mut inodes, mut rest) = (HashMap::new(), &report[..]);
        // Each path is followed by five lines.
        while let Some(end) = memchr::memchr(0, rest)
            && let Some(last) = memchr::memchr_iter(b'\n', &rest[end..]).nth(4)
        {
            let facts = lossy(&rest[end..end + last]);
            let inode = facts.split_whitespace().skip_while(|word| *word != "ino:").nth(1);
            inodes.extend(inode.and_then(|it| Some((rest[..end].to_vec(), it.parse().ok()?))));
            rest = &rest[end + last + 1..];
        }
        Ok(inodes)
    }

    /// [`update_tracked`](Self::update_tracked), but for these paths.
    pub fn update_tracked_except(&self, paths: &[&RepoPath]) -> Result<()> {
        self.assume_unchanged(paths)?;
        self.update_tracked()
    }

    /// Has git no longer look at these paths on disk.
    pub fn assume_unchanged(&self, paths: &[&RepoPath]) -> Result<()> {
        self.update(&["--assume-unchanged", "--stdin"], join_fields(paths))
    }

    /// Takes in every change to a file that it already lists.
    pub fn update_tracked(&self) -> Result<()> {
        self.git().args(["add", "--update"]).run(WRITE).map(drop)
    }

    /// Makes these paths what they are on disk, ignored or not.
    pub fn add(&self, paths: &[RepoPath]) -> Result<()> {
        self.update(&["--add", "--remove", "--replace", "--stdin"], join_fields(paths))
    }

    /// Drops these paths, whatever is on disk.
    pub fn remove(&self, paths: &[RepoPath]) -> Result<()> {
        self.update(&["--force-remove", "--stdin"], join_fields(paths))
    }

    /// Sets these entries, whatever is on disk.
    pub fn set(&self, entries: &[Entry]) -> Result<()> {
        self.update(&["--index-info"], join_fields(entries.iter().map(Entry::to_field)))
    }

    fn update(&self, options: &[&str], input: Vec<u8>) -> Result<()> {
        if !input.is_empty() {
            self.git().args(["update-index", "-z"]).args(options).input(input).run(WRITE)?;
        }
        Ok(())
    }

    pub fn write_tree(&self) -> Result<String> {
        self.git().arg("write-tree").text(WRITE)
    }
}

pub(crate) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        fs::copy(from, to)?;
        // Git trusts a file's size and time only if the index is younger than the file.
        File::options().write(true).open(to)?.set_modified(from.metadata()?.modified()?)
    };
    copy().map_err(on("write", to))
}

/// Reads `--raw -z --no-renames`: each entry as it was, and as it is.
pub(crate) fn changes_in(report: &[u8]) -> Vec<(Entry, Entry)> {
    let report: Vec<_> = fields(report).collect();
    let changes = report.as_chunks().0.iter().filter_map(|[header, path]| {
        let header = lossy(header.strip_prefix(b":")?);
        let [old_mode, new_mode, old_id, new_id, _] = header.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let entry = |mode, id| Entry { path: path.to_vec(), state: format!("{mode} {id}") };
        Some((entry(old_mode, old_id), entry(new_mode, new_id)))
    });
    changes.collect()
}

/// As [`Index::filters_of`], for any `git`.
pub(crate) fn filters_in(git: Git, paths: &[&[u8]]) -> Result<HashMap<RepoPath, String>> {
    if paths.is_empty() {
        return Ok(HashMap::new());
    }
    let git = git.args(["check-attr", "-z", "--stdin", "filter"]).input(join_fields(paths));
    let report = git.run(READ)?;
    let report: Vec<_> = report.split(|&byte| byte == 0).collect();
    let named = report.as_chunks().0.iter().map(|[path, _, value]| (path.to_vec(), lossy(value)));
    Ok(named.filter(|(_, name)| !["", "unspecified", "unset", "set"].contains(&&**name)).collect())
}
