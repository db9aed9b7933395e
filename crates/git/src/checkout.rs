//! A working tree for one agent.
//!
//! ```text
//! <dir>/<name>/    the files, and a git directory that is the agent's to use or ruin
//! <dir>/index      the files as Retake wrote them
//! <dir>/last       the files as the last snapshot found them
//! <dir>/setup      what was put there before the agent started
//! <dir>/leftovers  the ignored paths that an earlier job left
//! <dir>/ready      written last, and removed first
//! ```

use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::Git;
use crate::config::{ConfigText, quote};
use crate::index::Index;
use crate::lfs::{self, LargeFiles};
use crate::remote::Remote;
use crate::store::Store;
use crate::submodule::Superproject;
use crate::{Cache, Commit, Error, Identity, Result, files};

/// What the first release called every working tree.
const FIRST_TREE: &str = "tree";
pub(crate) const INDEX: &str = "index";
const LAST: &str = "last";
const SETUP: &str = "setup";
pub(crate) const READY: &str = "ready";

/// A file in each git directory that Retake made, which tells it from one that an agent made.
const OUR_MARK: &str = "retake";

/// A working tree with a git directory of its own, which borrows objects from a [`Cache`].
///
/// One process at a time may use it.
#[derive(Debug)]
pub struct Checkout {
    pub(crate) cache: Cache,
    pub(crate) dir: PathBuf,
    tree: PathBuf,
}

impl Checkout {
    /// Checks out `commit`, with its submodules and LFS files, on a detached HEAD.
    ///
    /// The files go in [`path`](Self::path), below `dir`. A half-made checkout in `dir` is
    /// replaced. A whole one may hold work, so it is an error: [`remove`](Self::remove) it first.
    pub fn create(cache: &Cache, dir: &Path, commit: &Commit) -> Result<Self> {
        let checkout = Self::at(cache, dir)?;
        if checkout.dir.join(READY).exists() {
            return Err(Error::Invalid(format!("{} already holds a checkout", dir.display())));
        }
        files::remove(&checkout.dir)?;
        let checkout = Self::at(cache, dir)?;
        files::create_dir(&checkout.dir)?;
        checkout.write_files(commit)?;
        checkout.mark_ready().map(|()| checkout)
    }

    pub(crate) fn write_files(&self, commit: &Commit) -> Result<()> {
        let cache = &self.cache;
        let exclude = match cache.home() {
            Some(home) => files::read_or_empty(&home.common()?.join("info/exclude"))?,
            None => Vec::new(),
        };
        init(&cache.store, &self.tree, commit, &cache.identity)?;
        files::update(&cache.store.path("info/exclude"), &exclude)?;
        files::append(&self.git_dir().join("info/exclude"), &exclude)?;
        self.fill(&self.index(), commit)
    }

    pub(crate) fn mark_ready(&self) -> Result<()> {
        files::sync(&self.index().file)?;
        files::replace(&self.dir.join(READY), std::io::empty())
    }

    /// The checkout in `dir`, as it was left. `None` if there is none, or only part of one.
    ///
    /// Nothing may be running in it: the lock files of a killed git are cleared for the next agent.
    pub fn open(cache: &Cache, dir: &Path) -> Result<Option<Self>> {
        let checkout = Self::at(cache, dir)?;
        if !checkout.dir.join(READY).exists() || !checkout.tree.is_dir() {
            return Ok(None);
        }
        if checkout.has_our_git_dir() {
            files::remove_git_locks(&checkout.git_dir())?;
        }
        Ok(Some(checkout))
    }

    /// Removes `dir` with all that is in it, read-only directories too. It need not exist.
    pub fn remove(dir: &Path) -> Result<()> {
        if dir.join(READY).exists() {
            files::remove(&dir.join(READY))?;
        }
        files::remove(dir)
    }

    /// The working tree: an absolute path, and the directory to run an agent in.
    pub fn path(&self) -> &Path {
        &self.tree
    }

    /// Makes the files those of an earlier snapshot, as staged changes. HEAD stays where it is.
    ///
    /// Call it on a new checkout, before `setup`: it overwrites changes to tracked files.
    pub fn restore(&self, saved: &Commit) -> Result<()> {
        let index = self.index();
        let draft = index.draft()?;
        files::remove(&self.last_snapshot().file)?;
        self.fill(&draft, saved)?;
        index.replace_with(&draft)
    }

    fn fill(&self, index: &Index, commit: &Commit) -> Result<()> {
        let cache = &self.cache;
        let mut sources = vec![&cache.exchange, &cache.repo];
        sources.dedup();
        fill(&cache.store, index, commit, &sources)?;
        Superproject::of(cache).check_out_submodules(index)
    }

    pub(crate) fn at(cache: &Cache, dir: &Path) -> Result<Self> {
        let dir = files::absolute(dir)?;
        Ok(Self { cache: cache.clone(), tree: tree_in(&dir), dir })
    }

    pub(crate) fn index(&self) -> Index<'_> {
        Index::new(&self.cache.store, &self.tree, self.dir.join(INDEX))
    }

    /// Later snapshots do not start from this index, or a file that the agent has since ignored
    /// would stay tracked with no way for the agent to see it.
    pub(crate) fn last_snapshot(&self) -> Index<'_> {
        Index::new(&self.cache.store, &self.tree, self.dir.join(LAST))
    }

    /// The files as Retake last knew them.
    pub(crate) fn latest_index(&self) -> Index<'_> {
        Some(self.last_snapshot()).filter(|last| last.file.exists()).unwrap_or_else(|| self.index())
    }

    /// A file that is younger than all that Retake has written in the tree.
    pub(crate) fn ready_mark(&self) -> Option<Metadata> {
        self.dir.join(READY).metadata().ok()
    }

    /// Whether `.git` is still the one that the checkout was created with.
    pub(crate) fn has_our_git_dir(&self) -> bool {
        !self.git_dir().is_symlink() && self.git_dir().join(OUR_MARK).exists()
    }

    pub(crate) fn git_dir(&self) -> PathBuf {
        self.tree.join(".git")
    }

    pub(crate) fn setup_file(&self) -> PathBuf {
        self.dir.join(SETUP)
    }
}

/// The working tree of the checkout in `dir`. It has the name of `dir` too, since tools such as Docker
/// Compose tell projects apart by that.
pub(crate) fn tree_in(dir: &Path) -> PathBuf {
    let (tree, first) = (dir.join(dir.file_name().unwrap_or_default()), dir.join(FIRST_TREE));
    if !files::exists(&tree) && first.is_dir() { first } else { tree }
}

/// A file that was written when the checkout in `dir` was ready for its agent.
pub(crate) fn prepared(dir: &Path) -> Option<Metadata> {
    dir.join(SETUP).metadata().or_else(|_| dir.join(READY).metadata()).ok()
}

/// Gives `tree` a git directory at `commit` that borrows from `store`. It has no remote, so a
/// careless `git push` goes nowhere.
pub(crate) fn init(store: &Store, tree: &Path, commit: &Commit, who: &Identity) -> Result<()> {
    if !store.exists() {
        let searched = "the cache; fetch it first".to_owned();
        return Err(Error::CommitMissing { commit: commit.clone(), searched });
    }
    Git::init(commit).arg("--").arg(tree).run("create a checkout")?;
    let mut config = ConfigText::default();
    config.set("user.name", &who.name).set("user.email", &who.email);
    // Nobody is there to unlock a key, and a daemon would outlive the job.
    for key in ["commit.gpgSign", "tag.gpgSign", "core.fsmonitor", "maintenance.auto"] {
        config.set(key, "false");
    }
    for (key, value) in lfs::FILTER {
        config.set(key, value);
    }
    config.set("gc.auto", "0").include(&store.promisors());

    let git_dir = tree.join(".git");
    let write = |name: &str, content: &[u8]| files::append(&git_dir.join(name), content);
    write("config", config.as_bytes())?;
    write("objects/info/alternates", &alternates(&store.path("objects")))?;
    write(OUR_MARK, b"")?;
    files::remove(&git_dir.join("HEAD"))?;
    write("HEAD", format!("{commit}\n").as_bytes())?;
    let shallow = files::read_or_empty(&store.path("shallow"))?;
    if shallow.is_empty() { Ok(()) } else { write("shallow", &shallow) }
}

/// Writes the files of `commit`, and tells the tree's own git directory of them.
pub(crate) fn fill(store: &Store, index: &Index, commit: &Commit, from: &[&Remote]) -> Result<()> {
    if let Some(large) = LargeFiles::of(store, commit)? {
        large.fetch(from)?;
    }
    index.check_out(commit)?;
    index.copy_to(index.tree.join(".git/index")).map(drop)
}

/// Quoted only if it must be, since not every program that reads git directories unquotes.
fn alternates(objects: &Path) -> Vec<u8> {
    let path = objects.as_os_str().as_bytes();
    let mut line = if path.contains(&b'\n') { quote(path) } else { path.to_vec() };
    line.push(b'\n');
    line
}
