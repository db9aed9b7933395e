//! The user's own repository, as the command line reads it.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::command::{Git, as_path, fields, line_as_path, lossy};
use crate::config::Config;
use crate::remote::resolve_revision;
use crate::{Commit, DiffOptions, Identity, Result, diff, files};

/// A repository on this machine. Merges add objects to it, and only [`export`](Self::export) adds a
/// ref.
#[derive(Clone, Debug)]
pub struct LocalRepo {
    root: PathBuf,
    is_bare: bool,
}

impl LocalRepo {
    /// The repository that holds `dir`, if there is one.
    pub fn discover(dir: &Path) -> Result<Option<Self>> {
        if !dir.is_dir() {
            return Ok(None);
        }
        let action = format!("find the repository of {}", dir.display());
        let dir = files::absolute(dir)?;
        let ask = |question| Git::within(&dir).args(["rev-parse", question]).output(&action);
        let mut answer = ask("--show-toplevel")?;
        if answer.stderr.contains("not a git repository") {
            return Ok(None);
        }
        let is_bare = answer.stderr.contains("must be run in a work tree");
        if is_bare {
            answer = ask("--absolute-git-dir")?;
        }
        Ok(Some(Self { root: line_as_path(&answer.success(&action)?).to_owned(), is_bare }))
    }

    /// The top of the working tree, or the repository itself if it is bare. It is absolute.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<Commit> {
        resolve_revision(self.git().offline(), &self.root, revision)
    }

    /// What differs from HEAD, relative to the root: edited, staged and untracked paths.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        if self.is_bare {
            return Ok(Vec::new());
        }
        let git = self.git().args(["status", "--porcelain", "-z", "--no-renames"]);
        let report = git.arg("--untracked-files=normal").run("look for uncommitted changes")?;
        let paths = fields(&report).filter_map(|field| field.get(3..));
        Ok(paths.map(|path| as_path(path).to_owned()).collect())
    }

    /// The outermost ignored files and directories, relative to the root.
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        if self.is_bare {
            return Ok(Vec::new());
        }
        let git = self.git().args(["ls-files", "-z", "--others", "--directory", "--ignored"]);
        let list = git.arg("--exclude-standard").run("list the ignored files")?;
        Ok(fields(&list).map(|path| as_path(path).components().collect()).collect())
    }

    /// The content of the file at `path` in `commit`, if there is one.
    pub fn read(&self, commit: &Commit, path: &str) -> Result<Option<Vec<u8>>> {
        let git = self.git().args(["cat-file", "blob", &format!("{commit}:{path}")]);
        let output = git.output(&format!("read {path}"))?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// The paths of the files in `commit`.
    pub fn files(&self, commit: &Commit) -> Result<Vec<String>> {
        let git = self.git().args(["ls-tree", "-r", "-z", "--name-only", commit.as_str()]);
        Ok(fields(&git.run(&format!("list the files of {commit}"))?).map(lossy).collect())
    }

    /// Its `user.name` and `user.email`, if both are set.
    pub fn identity(&self) -> Result<Option<Identity>> {
        let config = Config::read(self.git(), &[])?;
        let get = |key| config.get(key).filter(|value| !value.is_empty()).map(str::to_owned);
        Ok(get("user.name").zip(get("user.email")).map(|(name, email)| Identity { name, email }))
    }

    /// The address of the remote that it pushes to: the default one, or `origin`, or its only one.
    pub fn remote_url(&self) -> Result<Option<String>> {
        let config = Config::read(self.git(), &[])?;
        let url = |name: &str| config.get(&format!("remote.{name}.url"));
        let all: Vec<_> = config.each("remote", "url").collect();
        let only = if let [(_, url)] = *all { Some(url) } else { None };
        let named = config.get("remote.pushdefault").and_then(url).or_else(|| url("origin"));
        Ok(named.or(only).map(str::to_owned))
    }

    /// As [`Cache::diff`](crate::Cache::diff), for commits that this repository has.
    pub fn diff(
        &self,
        from: &Commit,
        to: &Commit,
        options: DiffOptions,
        out: &mut dyn Write,
    ) -> Result<()> {
        diff::write(self.git(), from, to, options, out)
    }

    pub(crate) fn git(&self) -> Git {
        self.aim(Git::within(&self.root))
    }

    pub(crate) fn git_as_user(&self) -> Git {
        self.aim(Git::as_user(&self.root))
    }

    fn aim(&self, git: Git) -> Git {
        if self.is_bare { git.arg("--git-dir").arg(&self.root) } else { git }
    }
}
