//! Git LFS: moving the large files that commits only point to.
//!
//! Between repositories on this machine the files are simply copied, because `git-lfs` would write
//! hooks and settings into the user's repository and sync nothing.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::command::Git;
use crate::config::Config;
use crate::error::on;
use crate::remote::Remote;
use crate::store::Store;
use crate::{Cache, Commit, Error, Result, files};

/// What `git lfs install` sets, which an executor's account may never have run.
pub(crate) const FILTER: &[(&str, &str)] = &[
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
];

/// How many objects one command line names.
const BATCH: usize = 500;

/// The large files of one commit.
pub(crate) struct LargeFiles<'a> {
    store: &'a Store,
    commit: &'a Commit,
    ids: BTreeSet<String>,
}

impl<'a> LargeFiles<'a> {
    /// `None` if `commit` does not use LFS.
    pub fn of(store: &'a Store, commit: &'a Commit) -> Result<Option<Self>> {
        if store.attribute_files(commit, "filter=lfs")?.is_empty() {
            return Ok(None);
        }
        let action = "list the LFS files";
        let list = store.git().args(["lfs", "ls-files", "--long", commit.as_str()]);
        let output = list.output(action)?;
        if output.stderr.contains("is not a git command") {
            return Err(Error::LfsMissing);
        }
        let ids = crate::command::lossy(&output.success(action)?)
            .lines()
            .filter_map(|line| line.get(..64))
            .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .map(str::to_owned)
            .collect();
        Ok(Some(Self { store, commit, ids }))
    }

    /// Gets them all into the store, from `sources` or from where those were cloned.
    pub fn fetch(&self, sources: &[&Remote]) -> Result<()> {
        let mut failure = None;
        for source in sources {
            failure = self.fetch_from(source).err().or(failure);
        }
        for source in sources {
            if self.missing().next().is_some() {
                failure = self.fetch_from_origin_of(source).err().or(failure);
            }
        }
        let Some(id) = self.missing().next() else { return Ok(()) };
        Err(failure.unwrap_or_else(|| {
            Error::Invalid(format!(
                "the LFS object {id} of commit {} is nowhere to be found; \
                 run `git lfs fetch` in the repository",
                self.commit
            ))
        }))
    }

    fn fetch_from(&self, source: &Remote) -> Result<()> {
        if self.missing().next().is_none() {
            return Ok(());
        }
        match source.local()? {
            Some(dir) => {
                let theirs = storage(&dir)?;
                self.missing().try_for_each(|id| copy(id, &theirs, &self.store.path("lfs")))
            }
            None => self.download(self.git(), source),
        }
    }

    /// A clone has only the large files that it has checked out.
    fn fetch_from_origin_of(&self, clone: &Remote) -> Result<()> {
        let Some(dir) = clone.local()? else { return Ok(()) };
        let config = dir.config()?;
        match (config.get("lfs.url"), config.get("remote.origin.url")) {
            (Some(server), _) => {
                let git = self.git().config(format!("lfs.url={server}"));
                self.download(git, &Remote::Url(server.to_owned()))
            }
            (None, Some(origin)) => self.fetch_from(&clone.resolve(origin)?),
            (None, None) => Ok(()),
        }
    }

    fn download(&self, git: Git, from: &Remote) -> Result<()> {
        let git = git.args(["lfs", "fetch", "--include=", "--exclude=", "--"]).arg(from.address());
        git.arg(self.commit.as_str()).run(&format!("fetch LFS files from {from}")).map(drop)
    }

    /// Gives `to` those that the store has and it lacks.
    fn send(&self, to: &Remote) -> Result<()> {
        let ours = self.store.path("lfs");
        let ids: Vec<_> = self.ids.iter().filter(|id| object(&ours, id).exists()).collect();
        if let Some(dir) = to.local()? {
            let theirs = storage(&dir)?;
            return ids.iter().try_for_each(|id| copy(id, &ours, &theirs));
        }
        for batch in ids.chunks(BATCH) {
            let git = self.git().args(["lfs", "push", "--object-id", "--"]).arg(to.address());
            git.args(batch).run(&format!("push LFS files to {to}"))?;
        }
        Ok(())
    }

    fn missing(&self) -> impl Iterator<Item = &String> {
        let ours = self.store.path("lfs");
        self.ids.iter().filter(move |id| !object(&ours, id).exists())
    }

    /// Git, told of the server in the commit's `.lfsconfig`, which a bare repository cannot see.
    fn git(&self) -> Git {
        let commit = self.store.addresses_from.as_ref().unwrap_or(self.commit);
        let file = format!("{commit}:.lfsconfig");
        let config = Config::read(self.store.git(), &["--blob", &file]).unwrap_or_default();
        let server = config.get("lfs.url").map(|url| format!("lfs.url={url}"));
        let git = self.store.git().config("lfs.locksverify=false");
        server.into_iter().fold(git, Git::config)
    }
}

impl Cache {
    pub(crate) fn send_lfs(&self, commit: &Commit, to: &Remote) -> Result<()> {
        LargeFiles::of(&self.store, commit)?.map_or(Ok(()), |large| large.send(to))
    }

    /// Gives `to` the large files that these commits have, from wherever the run keeps them.
    pub(crate) fn carry_lfs(&self, commits: &[Commit], to: &Remote) -> Result<()> {
        for commit in commits {
            if let Some(large) = LargeFiles::of(&self.store, commit)? {
                // What the exchange lacks was not made by the run, so `to` has it.
                let _ = large.fetch_from(&self.exchange);
                large.send(to)?;
            }
        }
        Ok(())
    }

    /// Gives the repository the large files of `commit` and of the commits that led to it, which
    /// so far went only to the exchange.
    pub(crate) fn publish_lfs(&self, commit: &Commit) -> Result<()> {
        if self.exchange == self.repo {
            return self.send_lfs(commit, &self.repo);
        }
        let Some(newest) = LargeFiles::of(&self.store, commit)? else { return Ok(()) };
        newest.fetch(&[&self.exchange, &self.repo])?;
        newest.send(&self.repo)?;
        let published = match self.pin(None) {
            Err(Error::NoCommits(_)) => None,
            head => Some(format!("^{}", head?)),
        };
        let walk = self.store.git().args(["rev-list", &format!("{commit}^@")]).args(published);
        let earlier = walk.arg("--").text("list the commits to publish")?;
        self.carry_lfs(&earlier.lines().map(str::parse).collect::<Result<Vec<_>>>()?, &self.repo)
    }
}

fn storage(repo: &crate::remote::GitDir) -> Result<PathBuf> {
    Ok(repo.common()?.join(repo.config()?.get("lfs.storage").unwrap_or("lfs")))
}

fn object(storage: &Path, id: &str) -> PathBuf {
    storage.join("objects").join(&id[..2]).join(&id[2..4]).join(id)
}

/// Copies an object from one storage directory to another, if the one has it and the other not.
fn copy(id: &str, from: &Path, to: &Path) -> Result<()> {
    let (from, to) = (object(from, id), object(to, id));
    if to.exists() || !from.exists() {
        return Ok(());
    }
    files::replace(&to, File::open(&from).map_err(on("read", &from))?)
}
