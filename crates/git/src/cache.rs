//! One repository's objects on an executor, and how commits get there.

use std::path::{Path, PathBuf};

use crate::remote::{GitDir, Remote, resolve_revision, unknown};
use crate::repair::Requests;
use crate::store::{Locked, Store};
use crate::{Commit, Error, Identity, Result, files};

/// Where the cache records commits that came from the repository itself. They outlive any run.
const PINNED: &str = "refs/pinned/";

/// The repository that a run works on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// A URL, or the absolute path of a working tree or bare repository.
    pub url: String,
    /// Where unlanded commits travel, if not through `url`.
    pub exchange: Option<String>,
    /// The author of commits, if the user has said who they are.
    pub identity: Option<Identity>,
}

/// The objects of one repository, shared by every checkout of it and by any number of processes.
///
/// Call [`pin`](Self::pin) or [`ensure`](Self::ensure) before using a commit that was not made
/// here. Only [`repair`](Self::repair) removes objects.
#[derive(Clone, Debug)]
pub struct Cache {
    pub(crate) store: Store,
    pub(crate) repo: Remote,
    pub(crate) exchange: Remote,
    pub(crate) identity: Identity,
    pub(crate) requests: Requests,
}

impl Cache {
    /// The cache for `repository` under `caches_root`. This contacts nothing and runs no git.
    pub fn open(caches_root: &Path, repository: &Repository) -> Result<Self> {
        let repo = Remote::parse(&repository.url)?;
        let exchange = Remote::parse(repository.exchange.as_ref().unwrap_or(&repository.url))?;
        let root = files::absolute(caches_root)?;
        files::create_dir(&root)?;
        let identity = Identity::or_fallback(repository.identity.as_ref());
        let store = Store::new(&root, &[repo.address()]);
        Ok(Self { store, repo, exchange, identity, requests: Requests::default() })
    }

    /// The same, which contacts only the submodules and the LFS server that `base` names.
    pub fn with_addresses_of(mut self, base: Commit) -> Self {
        self.store.addresses_from = Some(base);
        self
    }

    /// The directories that git must be able to read in its checkouts.
    pub fn directories(&self) -> Vec<PathBuf> {
        self.store.lenders().chain([self.store.dir().to_owned()]).collect()
    }

    /// Resolves `base`, by default the repository's HEAD, and fetches that commit.
    ///
    /// `base` is a branch, tag or commit id; for a local repository, any revision.
    pub fn pin(&self, base: Option<&str>) -> Result<Commit> {
        let base = base.unwrap_or("HEAD");
        let commit = match self.repo.local()? {
            Some(dir) => resolve_revision(dir.git(), Path::new(self.repo.address()), base)?,
            None => self.resolve_remotely(base)?,
        };
        match self.obtain(&commit, None) {
            Err(Error::CommitMissing { .. }) => Err(unknown(&self.repo, base)),
            obtained => obtained.map(|()| commit),
        }
    }

    /// Fetches those of `commits` that the cache lacks, from the exchange or the repository.
    pub fn ensure(&self, run: &str, commits: &[&Commit]) -> Result<()> {
        let prefix = crate::exchange::run_prefix(run)?;
        if commits.len() > 1 && self.store.has(commits)? {
            commits.iter().for_each(|commit| self.requests.record(&self.store, commit, true));
            return Ok(());
        }
        commits.iter().try_for_each(|commit| self.obtain(commit, Some(&prefix)))
    }

    /// Makes `commit` whole. The exchange is asked only given the prefix of a run's refs.
    fn obtain(&self, commit: &Commit, run_prefix: Option<&str>) -> Result<()> {
        let from_run = run_prefix.map(|prefix| Source {
            remote: &self.exchange,
            keep: prefix,
            broadly: vec![format!("+{prefix}*:{prefix}all/*")],
        });
        let sources: Vec<_> = from_run.into_iter().chain([Source::whole(&self.repo)]).collect();
        self.obtain_in(&self.store, commit, &sources)
    }

    /// Makes `commit` whole in `store`, which is this cache's own or a submodule's.
    pub(crate) fn obtain_in(&self, store: &Store, commit: &Commit, from: &[Source]) -> Result<()> {
        let obtained = obtain(store, commit, from);
        self.requests.record(store, commit, obtained.is_ok());
        obtained
    }

    fn resolve_remotely(&self, base: &str) -> Result<Commit> {
        if let Ok(commit) = base.parse() {
            return Ok(commit);
        }
        // In git's order of precedence, and each tag's commit before the tag itself.
        let names: Vec<_> = ["", "refs/", "refs/tags/", "refs/heads/"]
            .iter()
            .flat_map(|prefix| [format!("{prefix}{base}^{{}}"), format!("{prefix}{base}")])
            .collect();
        let refs = self.store.list(&self.repo, &[&names[0], &names[1], "HEAD"])?;
        let named = names.iter().find_map(|wanted| refs.iter().find(|(name, _)| name == wanted));
        let may_be_id = base.len() >= 4 && base.bytes().all(|byte| byte.is_ascii_hexdigit());
        match (named, refs.first()) {
            (Some((_, commit)), _) => Ok(commit.clone()),
            (None, Some((_, like))) if may_be_id => {
                let locked = self.store.lock(Some(like))?;
                locked.fetch(&self.repo, &Source::whole(&self.repo).broadly)?;
                let repo = self.repo.to_string();
                resolve_revision(self.store.git(), Path::new(&repo), base)
            }
            _ => Err(unknown(&self.repo, base)),
        }
    }

    /// The user's repository, if it is on this machine and still there.
    pub(crate) fn home(&self) -> Option<GitDir> {
        self.repo.local().ok().flatten()
    }
}

/// A place to look for a commit.
pub(crate) struct Source<'a> {
    remote: &'a Remote,
    /// The ref prefix under which the cache records what it got.
    keep: &'a str,
    /// What to fetch from a server that will not hand out a commit by its id.
    broadly: Vec<String>,
}

impl<'a> Source<'a> {
    /// A repository with all its branches and tags.
    pub fn whole(remote: &'a Remote) -> Self {
        let all = |kind| format!("+refs/{kind}/*:refs/upstream/{kind}/*");
        Self { remote, keep: PINNED, broadly: vec![all("heads"), all("tags")] }
    }

    /// Whether the commit is now whole. An error means that the source gave no answer.
    fn provide(&self, locked: &Locked, commit: &Commit) -> Result<bool> {
        match locked.fetch_commit(self.remote, commit, self.keep) {
            Ok(()) => {}
            Err(error) => match self.remote.local()? {
                // On this machine a fetch by id is always allowed, so the failure is the answer.
                Some(dir) => {
                    let path = Path::new(self.remote.address());
                    let is_there = resolve_revision(dir.git(), path, commit.as_str()).is_ok();
                    return if is_there { Err(error) } else { Ok(false) };
                }
                None => locked.fetch(self.remote, &self.broadly)?,
            },
        }
        locked.store.has(&[commit])
    }
}

/// Makes `commit` whole in `store`, from the first of `sources` that has it.
fn obtain(store: &Store, commit: &Commit, sources: &[Source]) -> Result<()> {
    if store.has(&[commit])? {
        return Ok(());
    }
    let locked = store.lock(Some(commit))?;
    // Whoever held the lock may have been fetching the same commit.
    if store.has(&[commit])? {
        return Ok(());
    }
    let mut failures = Vec::new();
    for source in sources {
        match source.provide(&locked, commit) {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(error) => failures.push(error),
        }
    }
    // While one source may yet answer, trying again can help.
    Err(failures.into_iter().min_by_key(Error::is_permanent).unwrap_or_else(|| {
        let mut searched: Vec<_> = sources.iter().map(|source| source.remote.to_string()).collect();
        searched.dedup();
        Error::CommitMissing { commit: commit.clone(), searched: searched.join(" or ") }
    }))
}
