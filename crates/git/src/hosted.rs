//! A run's repository as its forge has it: the branches of pull requests, and their bases.

use std::fmt;
use std::path::Path;

use crate::cache::Source;
use crate::command::{Git, fields, lossy};
use crate::exchange::finish;
use crate::merge::{is_ancestor, merge_trees};
use crate::remote::Remote;
use crate::{Cache, Combined, Commit, Merge, Repository, Result};

/// The `Authorization` header for one server.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    /// The server, as `https://HOST[:PORT]`.
    pub origin: String,
    /// The header's value.
    pub authorization: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a login for {}", self.origin)
    }
}

impl Login {
    /// The header is in no argument and no file, and no redirect takes it to another server.
    pub(crate) fn present(&self, git: Git) -> Git {
        let origin = &self.origin;
        let git = if origin.starts_with("http:") {
            // A proxy would see it.
            git.config(format!("http.{origin}/.proxy="))
        } else {
            git
        };
        git.env("RETAKE_GIT_HEADER", format!("Authorization: {}", self.authorization))
            .arg(format!("--config-env=http.{origin}/.extraHeader=RETAKE_GIT_HEADER"))
            .config(format!("http.{origin}/.followRedirects=false"))
            .config(format!("credential.{origin}.helper="))
            .config("http.lowSpeedLimit=1")
            .config("http.lowSpeedTime=300")
    }
}

/// A cache of a run's repository that also reaches the forge.
#[derive(Clone, Debug)]
pub struct Hosted {
    cache: Cache,
    forge: Remote,
}

impl Hosted {
    /// For the repository at `url`, of which `repository` is a clone, or which it is.
    pub fn open(root: &Path, repository: &Repository, url: &str, login: Login) -> Result<Self> {
        let mut cache = Cache::open(root, repository)?;
        cache.store.login = Some(login);
        Ok(Self { cache, forge: Remote::parse(url)? })
    }

    /// See [`Cache::with_addresses_of`].
    pub fn with_addresses_of(self, base: Commit) -> Self {
        Self { cache: self.cache.with_addresses_of(base), ..self }
    }

    /// The cache itself.
    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Where these branches are on the forge, which is asked once. Their commits are fetched.
    pub fn tips<const N: usize>(&self, branches: [&str; N]) -> Result<[Option<Commit>; N]> {
        let names = branches.map(|branch| format!("refs/heads/{branch}"));
        let refs = self.cache.store.list(&self.forge, &names.each_ref().map(String::as_str))?;
        let tips = names.map(|name| refs.iter().find(|it| it.0 == name).map(|it| it.1.clone()));
        for tip in tips.iter().flatten() {
            self.cache.obtain_in(&self.cache.store, tip, &[Source::whole(&self.forge)])?;
        }
        Ok(tips)
    }

    /// Creates a branch on the forge, or moves it forward. It never drops a commit. `known` are
    /// commits that the forge has.
    pub fn push(&self, commit: &Commit, branch: &str, known: &[&Commit]) -> Result<()> {
        let new = self.walk(&["rev-list"], commit, known).text("list the commits to push")?;
        let new = new.lines().map(str::parse).collect::<Result<Vec<_>>>()?;
        self.cache.carry_lfs(&new, &self.forge)?;
        let push = self.cache.push_to(&self.forge, Some("--no-force"))?;
        finish(push.arg(format!("{commit}:refs/heads/{branch}")), &format!("push {branch}"))
    }

    /// Puts a commit where the jobs of `run` can start from it.
    pub fn offer_work(&self, commit: &Commit, run: &str) -> Result<()> {
        self.cache.push(commit, run, &format!("forge-{commit:.12}"))
    }

    /// Puts one of the forge's commits where `run` can take it as its base, which is in `repo` itself.
    pub fn offer_base(&self, commit: &Commit, run: &str) -> Result<()> {
        if self.cache.repo.local()?.is_none() {
            return Ok(());
        }
        let cache = Cache { exchange: self.cache.repo.clone(), ..self.cache.clone() };
        cache.push(commit, run, &format!("base-{commit:.12}"))
    }

    /// Whether `newer` is `older`, or has it in its history.
    pub fn is_ancestor(&self, older: &Commit, newer: &Commit) -> Result<bool> {
        is_ancestor(self.git(), older, newer)
    }

    /// Whether two commits have the same files.
    pub fn have_same_files(&self, one: &Commit, other: &Commit) -> Result<bool> {
        Ok(one == other || self.cache.changed_files(one, other)?.is_empty())
    }

    /// Whether merging two commits would conflict.
    pub fn conflict(&self, one: &Commit, other: &Commit) -> Result<bool> {
        Ok(merge_trees(self.git(), one, other)?.1.is_some())
    }

    /// Makes on top of `head` the change from `from` to `to`, as one commit.
    pub fn apply_change(
        &self,
        head: &Commit,
        (from, to): (&Commit, &Commit),
        message: &str,
    ) -> Result<Combined> {
        if head == from {
            return Ok(Combined::Clean(to.clone()));
        }
        let stand_in = self.with_files_of(head, &[from], message)?;
        Ok(match self.cache.merge(&stand_in, to, message)? {
            Merge::Conflicted { files, .. } => Combined::Conflicted(files),
            Merge::Clean { commit, .. } => {
                Combined::Clean(self.with_files_of(&commit, &[head], message)?)
            }
        })
    }

    /// A new commit with these parents, and the files of `commit`.
    pub fn with_files_of(
        &self,
        commit: &Commit,
        parents: &[&Commit],
        message: &str,
    ) -> Result<Commit> {
        let parents: Vec<_> = parents.iter().map(|parent| parent.as_str()).collect();
        self.cache.commit(&format!("{commit}^{{tree}}"), &parents, message)
    }

    /// The messages of the commits that lead to `commit`, and to none of `known`.
    pub fn messages(&self, commit: &Commit, known: &[&Commit]) -> Result<String> {
        self.walk(&["rev-list", "--format=%B"], commit, known).text("read the commits' messages")
    }

    /// The first of these files that `commit` has, whatever the case of its name.
    pub fn read_first(&self, commit: &Commit, paths: &[&str]) -> Result<Option<Vec<u8>>> {
        let git = self.git().args(["ls-tree", "-r", "-z", "--name-only", commit.as_str()]);
        let files = git.run(&format!("list the files of {commit}"))?;
        let named =
            |path: &&str| fields(&files).find(|it| it.eq_ignore_ascii_case(path.as_bytes()));
        let Some(path) = paths.iter().find_map(named).map(lossy) else { return Ok(None) };
        let git = self.git().args(["cat-file", "blob", &format!("{commit}:{path}")]);
        git.run(&format!("read {path}")).map(Some)
    }

    fn walk(&self, command: &[&str], commit: &Commit, known: &[&Commit]) -> Git {
        let ends = known.iter().map(|known| format!("^{known}"));
        self.git().args(command).arg(commit.as_str()).args(ends).arg("--")
    }

    fn git(&self) -> Git {
        self.cache.store.git()
    }
}
