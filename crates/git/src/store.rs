//! The bare repository behind a cache, and the lock that its writers of refs take.
//!
//! Objects are added without the lock and go only with a damaged store, so a reader needs no lock
//! either. Refs only record which history is whole, which keeps fetches and checks short.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::command::Git;
use crate::config::ConfigText;
use crate::error::on;
use crate::remote::Remote;
use crate::{Commit, Result, files};

/// A directory in the store, with an empty file named for each store of a submodule.
const LENDERS: &str = "lenders";

const SETTINGS: &[(&str, &str)] = &[
    // After a power cut, an empty object file would pass for the object.
    ("core.fsync", "committed,reference"),
    ("core.fsyncMethod", "batch"),
    ("core.logAllRefUpdates", "false"),
    ("fetch.writeCommitGraph", "false"),
    // Checkouts borrow objects that no ref here leads to. These hold for a git run by hand, too.
    ("gc.auto", "0"),
    ("gc.pruneExpire", "never"),
    ("maintenance.auto", "false"),
    // Otherwise git-lfs writes this itself, from many processes at once.
    ("lfs.repositoryformatversion", "0"),
    ("lfs.storage", "lfs"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Store {
    dir: PathBuf,
    /// What git presents to one server.
    pub login: Option<crate::Login>,
    /// The only commit that may say where submodules and large files come from, if not each for itself.
    pub addresses_from: Option<Commit>,
}

/// A store that exists, and whose refs nobody else is writing.
pub(crate) struct Locked<'a> {
    pub store: &'a Store,
    _lock: File,
}

impl Store {
    /// The store for `key` under `root`. It is created when first locked.
    pub fn new(root: &Path, key: &[&OsStr]) -> Self {
        let key = key.join(OsStr::new("\0"));
        let hash = Sha256::digest(key.as_encoded_bytes());
        let name: String = hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Self { dir: root.join(name).with_extension("git"), login: None, addresses_from: None }
    }

    /// The store for one of this repository's submodules.
    pub fn for_submodule(&self, url: &Remote) -> Self {
        let root = self.dir.parent().unwrap_or(&self.dir);
        Self::new(root, &[self.dir.file_name().unwrap_or_default(), url.address()])
    }

    /// Notes that checkouts of this repository also borrow from `other`.
    pub fn note_lender(&self, other: &Self) -> Result<()> {
        files::append(&self.path(LENDERS).join(other.dir.file_name().unwrap_or_default()), b"")
    }

    /// The directories of those stores.
    pub fn lenders(&self) -> impl Iterator<Item = PathBuf> {
        let notes = files::children(&self.path(LENDERS));
        notes.filter_map(|note| Some(self.dir.with_file_name(note.file_name()?)))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn exists(&self) -> bool {
        self.dir.is_dir()
    }

    pub fn git(&self) -> Git {
        self.login.iter().fold(Git::on(&self.dir), |git, login| login.present(git))
    }

    /// Whether these commits are here with all that they lead to. An interrupted fetch can leave
    /// a commit without its files.
    pub fn has(&self, commits: &[&Commit]) -> Result<bool> {
        if !self.exists() {
            return Ok(false);
        }
        let output = self
            .walk()
            .args(commits.iter().map(|commit| format!("{commit}^{{commit}}")))
            .args(["--not", "--all", "--"])
            .output("look in the cache")?;
        Ok(output.status.success())
    }

    /// A git that fails unless all is here that the revisions in its further arguments lead to.
    pub fn walk(&self) -> Git {
        let git = self.git().offline().args(["rev-list", "--objects", "--quiet"]);
        git.args(self.promisors().exists().then_some("--missing=allow-promisor"))
    }

    /// The refs of `remote` that match `patterns`, each with the object that it names.
    pub fn list(&self, remote: &Remote, patterns: &[&str]) -> Result<Vec<(String, Commit)>> {
        remote.local()?;
        let git = self.git().args(["ls-remote", "--"]).arg(remote.address()).args(patterns);
        let list = git.text(&format!("list the refs of {remote}"))?;
        let refs = list.lines().filter_map(|line| line.split_once('\t'));
        refs.map(|(id, name)| Ok((name.to_owned(), id.parse()?))).collect()
    }

    /// Creates the store, for ids such as `like`, unless it exists.
    pub fn create(&self, like: &Commit) -> Result<()> {
        if self.exists() { Ok(()) } else { self.lock(Some(like)).map(drop) }
    }

    /// Waits for the lock, and repairs what a killed holder left. With `like`, creates the store.
    pub fn lock(&self, like: Option<&Commit>) -> Result<Locked<'_>> {
        let lock = self.wait_for_lock()?;
        match like {
            Some(like) if !self.exists() => self.init(like)?,
            _ => self.remove_stale_locks()?,
        }
        Ok(Locked { store: self, _lock: lock })
    }

    /// Removes the store, at once as far as others can tell, if `is_damaged` says so under the lock.
    pub fn discard_if(&self, is_damaged: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let _lock = self.wait_for_lock()?;
        if !is_damaged()? {
            return Ok(false);
        }
        let discarded = self.dir.with_extension("damaged");
        files::remove(&discarded)?;
        files::rename(&self.dir, &discarded)?;
        files::remove(&discarded).map(|()| true)
    }

    fn wait_for_lock(&self) -> Result<File> {
        let path = self.dir.with_extension("lock");
        path.parent().map_or(Ok(()), files::create_dir)?;
        let lock = File::create(&path).map_err(on("create", &path))?;
        lock.lock().map_err(on("lock", &path))?;
        Ok(lock)
    }

    fn init(&self, like: &Commit) -> Result<()> {
        let draft = self.dir.with_extension("new");
        files::remove(&draft)?;
        Git::init(like).args(["--bare", "--"]).arg(&draft).run("create the cache")?;
        let mut config = ConfigText::default();
        for (key, value) in SETTINGS.iter().chain(crate::lfs::FILTER) {
            config.set(key, value);
        }
        config.include(Path::new(crate::partial::PROMISORS));
        files::append(&draft.join("config"), config.as_bytes())?;
        files::sync(&draft.join("config"))?;
        files::sync(&draft.join("HEAD"))?;
        files::rename(&draft, &self.dir)
    }

    fn remove_stale_locks(&self) -> Result<()> {
        files::remove(&self.path("packed-refs.new"))?;
        files::remove_git_locks(&self.dir)
    }
}

impl Locked<'_> {
    /// Fetches `commit`, and records it under the ref prefix `keep`.
    pub fn fetch_commit(&self, from: &Remote, commit: &Commit, keep: &str) -> Result<()> {
        let name = format!("{keep}{commit}");
        if self.copy_from_partial_clone(from, &[&format!("{commit}^{{commit}}")])? {
            let git = self.store.git().args(["update-ref", &name, commit.as_str()]);
            return git.run("write a ref in the cache").map(drop);
        }
        self.fetch(from, &[format!("+{commit}:{name}")])
    }

    pub fn fetch(&self, from: &Remote, refspecs: &[String]) -> Result<()> {
        from.local()?;
        self.store
            .git()
            .args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow"])
            .args(["--prune", "--no-recurse-submodules", "--"])
            .arg(from.address())
            .args(refspecs)
            .run(&format!("fetch from {from}"))
            .map(drop)
    }

    /// Deletes the refs that start with `prefix`. Their objects stay.
    pub fn forget(&self, prefix: &str) -> Result<()> {
        let action = "delete refs in the cache";
        let list = self.store.git().args(["for-each-ref", "--format=delete %(refname)", prefix]);
        let deletions = list.run(action)?;
        if !deletions.is_empty() {
            self.store.git().args(["update-ref", "--stdin"]).input(deletions).run(action)?;
        }
        Ok(())
    }
}
