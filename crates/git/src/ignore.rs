//! Matching paths against patterns, as git reads them in `.gitignore`.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::command::{Git, as_path, fields, join_fields, lossy};
use crate::error::on;
use crate::index::RepoPath;
use crate::{Cache, Commit, Result, checkout, files};

const ACTION: &str = "match paths against patterns";

/// What a checkout holds that no commit of it would, with what is needed to judge that.
#[derive(Debug)]
pub struct Ignored {
    /// The working tree.
    pub tree: PathBuf,
    /// The outermost ignored files and directories, relative to it.
    pub paths: Vec<PathBuf>,
    /// The files that a commit would have.
    pub tracked: Vec<PathBuf>,
    prepared: Option<Metadata>,
}

impl Ignored {
    pub(crate) fn new(dir: &Path, paths: Vec<PathBuf>, tracked: Vec<PathBuf>) -> Self {
        Self { tree: checkout::tree_in(dir), paths, tracked, prepared: checkout::prepared(dir) }
    }

    /// As the agent's own git sees the checkout in `dir`. It changes nothing, so the agent may be at work.
    pub fn seen_by_agent(dir: &Path) -> Result<Self> {
        let tree = checkout::tree_in(dir);
        let list = |options: &[&str]| -> Result<Vec<PathBuf>> {
            let git = Git::on(&tree.join(".git")).work_tree(&tree);
            let git = git.args(["ls-files", "-z", "--exclude-standard", "--others"]).args(options);
            let listed = git.run("list the files of the checkout")?;
            Ok(fields(&listed).map(|path| as_path(path).components().collect()).collect())
        };
        Ok(Self::new(dir, list(&["--ignored", "--directory"])?, list(&["--cached"])?))
    }

    /// Whether a file was written after `copy` and `setup` had run.
    pub fn is_agents(&self, file: &Metadata) -> bool {
        self.prepared.as_ref().is_none_or(|mark| files::changed_before(mark, file))
    }
}

impl Cache {
    /// Those of `paths` that `patterns` would ignore, in a repository that has `commit`.
    pub fn matching(
        &self,
        commit: &Commit,
        patterns: &[String],
        paths: &[String],
    ) -> Result<Vec<String>> {
        if patterns.is_empty() || paths.is_empty() {
            return Ok(Vec::new());
        }
        // In an empty repository, no rule of the user's or the agent's has a say.
        let parent = self.store.path("");
        let dir = TempDir::with_prefix_in("match-", &parent).map_err(on("write in", &parent))?;
        Git::init(commit).arg("--").arg(dir.path()).run(ACTION)?;
        files::append(&dir.path().join(".gitignore"), patterns.join("\n").as_bytes())?;
        let git = Git::on(&dir.path().join(".git")).work_tree(dir.path());
        let matched = among(git.config("core.excludesFile=/dev/null"), paths)?;
        let matched: HashSet<_> = matched.iter().map(|path| lossy(path)).collect();
        Ok(paths.iter().filter(|&path| matched.contains(path)).cloned().collect())
    }
}

/// Those of `paths` that `git` ignores, or would if they were not tracked.
pub(crate) fn among(git: Git, paths: &[impl AsRef<[u8]>]) -> Result<HashSet<RepoPath>> {
    if paths.is_empty() {
        return Ok(HashSet::new());
    }
    // Without the dot, a name that starts with a colon would be read as an instruction.
    let input = join_fields(paths.iter().map(|path| [b"./", path.as_ref()].concat()));
    let git = git.args(["check-ignore", "--no-index", "-z", "--stdin"]).input(input);
    let ignored = git.find(ACTION)?.unwrap_or_default();
    Ok(fields(&ignored).filter_map(|path| path.strip_prefix(b"./")).map(Vec::from).collect())
}

/// A line of `.gitignore` that matches `path`, with a line break on either side.
pub(crate) fn line_for(path: &Path) -> Vec<u8> {
    let mut line = b"\n/".to_vec();
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}
