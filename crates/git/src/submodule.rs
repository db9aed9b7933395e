//! Submodules: checking them out, and noticing work in them that a snapshot would lose.
//!
//! Each has a store of its own, so it is downloaded once however many checkouts there are. Its git
//! directory is inside it, so it survives whatever happens to the outer one.

use std::os::unix::ffi::OsStrExt;

use crate::cache::Source;
use crate::command::{Git, as_path, fields, lossy};
use crate::config::{Config, ConfigText};
use crate::index::{Entry, Index, RepoPath};
use crate::remote::Remote;
use crate::setup::Setup;
use crate::store::Store;
use crate::{Cache, Commit, Error, Result, checkout, files};

/// The `.gitmodules` of a working tree.
pub(crate) struct Gitmodules(Config);

impl Gitmodules {
    pub fn read(index: &Index) -> Result<Self> {
        if !index.tree.join(".gitmodules").is_file() {
            return Ok(Self(Config::default()));
        }
        // It may be in conflict. The snapshot reports that, and until then it lists nothing.
        match Config::read(index.git(), &["--file", ".gitmodules"]) {
            Err(Error::Git { stderr, .. }) if stderr.contains("bad config") => {
                Ok(Self(Config::default()))
            }
            config => config.map(Self),
        }
    }

    pub fn lists(&self, path: &[u8]) -> bool {
        self.name(path).is_some()
    }

    fn name(&self, path: &[u8]) -> Option<&str> {
        let mut paths = self.0.each("submodule", "path");
        paths.find(|(_, listed)| as_path(listed.as_bytes()) == as_path(path)).map(|(name, _)| name)
    }
}

/// A repository as the holder of submodules: the run's own, or a submodule in its turn.
pub(crate) struct Superproject<'a> {
    cache: &'a Cache,
    store: Store,
    url: Remote,
    /// The user's own clone of it, which may have commits that were never pushed.
    clone: Option<Remote>,
}

impl<'a> Superproject<'a> {
    pub fn of(cache: &'a Cache) -> Self {
        let clone = cache.home().filter(|home| !home.is_bare()).map(|_| cache.repo.clone());
        Self { cache, store: cache.store.clone(), url: cache.repo.clone(), clone }
    }

    /// Checks out the submodules in `index`, and theirs.
    pub fn check_out_submodules(&self, index: &Index) -> Result<()> {
        let gitmodules = Gitmodules::read(index)?;
        if gitmodules.0.each("submodule", "path").next().is_none() {
            return Ok(());
        }
        for entry in index.entries()? {
            let Some(commit) = entry.gitlink() else { continue };
            let Some(name) = gitmodules.name(&entry.path) else { continue };
            if gitmodules.0.get(&format!("submodule.{name}.update")) == Some("none") {
                continue;
            }
            let check_out = || {
                let submodule = self.submodule(&gitmodules, name, &entry.path)?;
                submodule.check_out(&index.on_disk(&entry.path), &commit)?;
                let mut config = ConfigText::default();
                config.set(&format!("submodule.{name}.url"), submodule.url.address().as_bytes());
                files::append(&index.tree.join(".git/config"), config.as_bytes())
            };
            check_out().map_err(inside(&entry.path))?;
        }
        Ok(())
    }

    fn check_out(&self, tree: &std::path::Path, commit: &Commit) -> Result<()> {
        self.obtain(commit)?;
        self.cache.store.note_lender(&self.store)?;
        files::remove(tree)?;
        checkout::init(&self.store, tree, commit, &self.cache.identity)?;
        let mut config = ConfigText::default();
        config.set("remote.origin.url", self.url.address().as_bytes());
        config.set("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
        files::append(&tree.join(".git/config"), config.as_bytes())?;
        let index = Index::new(&self.store, tree, tree.join(".git/retake-index"));
        checkout::fill(&self.store, &index, commit, &self.sources())?;
        self.check_out_submodules(&index)
    }

    fn sources(&self) -> Vec<&Remote> {
        self.clone.iter().chain([&self.url]).collect()
    }

    fn obtain(&self, commit: &Commit) -> Result<()> {
        let sources: Vec<_> = self.sources().into_iter().map(Source::whole).collect();
        self.cache.obtain_in(&self.store, commit, &sources)
    }

    fn submodule(&self, gitmodules: &Gitmodules, name: &str, path: &[u8]) -> Result<Self> {
        let settings = match self.clone.as_ref().map(Remote::local).transpose()?.flatten() {
            Some(clone) => clone.config()?,
            None => Config::read(self.store.git(), &[])?,
        };
        let key = format!("submodule.{name}.url");
        self.check_address(&key, gitmodules.0.get(&key))?;
        let url = settings.get(&key).or(gitmodules.0.get(&key));
        let url = url.ok_or_else(|| Error::Invalid(".gitmodules gives it no url".to_owned()))?;
        let url = match settings.get("remote.origin.url") {
            _ if !url.starts_with("./") && !url.starts_with("../") => Remote::parse(url)?,
            Some(origin) => relative_to(&self.url.resolve(origin)?, url)?,
            None => relative_to(&self.url, url)?,
        };
        self.check_protocol(&url, &settings)?;
        let clone = match &self.clone {
            Some(Remote::Path(outer)) => Some(outer.join(as_path(path))),
            _ => None,
        };
        let clone = clone.filter(|dir| dir.join(".git").exists()).map(Remote::Path);
        Ok(Self { cache: self.cache, store: self.store.for_submodule(&url), url, clone })
    }

    /// Retake fetches submodules from outside any sandbox, so their addresses must not be a way out.
    fn check_address(&self, key: &str, address: Option<&str>) -> Result<()> {
        let Some(base) = &self.store.addresses_from else { return Ok(()) };
        let listed = Config::read(self.store.git(), &["--blob", &format!("{base}:.gitmodules")]);
        if listed.unwrap_or_default().get(key) == address {
            return Ok(());
        }
        Err(Error::Invalid(
            "its address is not the base's, and a task in a sandbox may not add or move a submodule: \
             commit that yourself, or run it with `sandbox: false`"
                .to_owned(),
        ))
    }

    /// Git's rule for an address that a repository chose and the user did not, except that a
    /// repository on this machine may name others on this machine.
    fn check_protocol(&self, url: &Remote, settings: &Config) -> Result<()> {
        let protocol = match url {
            Remote::Path(_) if self.clone.is_some() || matches!(self.url, Remote::Path(_)) => {
                return Ok(());
            }
            Remote::Path(_) => "file",
            Remote::Url(url) => match url.split_once(':') {
                Some((scheme, rest)) if rest.starts_with("//") || rest.starts_with(':') => scheme,
                _ => "ssh",
            },
        };
        let key = format!("protocol.{protocol}.allow");
        if matches!(protocol, "https" | "http" | "ssh" | "git")
            || settings.get(&key) == Some("always")
        {
            return Ok(());
        }
        Err(Error::Invalid(format!("git does not follow {url} unless {key} is set to \"always\"")))
    }

    /// Checks the submodules among `entries`, and returns those that are checked out. One that
    /// the agent turned into plain files is dropped from the index.
    pub fn keep_submodules(
        &self,
        index: &Index,
        gitmodules: &Gitmodules,
        entries: &[Entry],
        setup: &Setup,
    ) -> Result<Vec<RepoPath>> {
        let (mut kept, mut dissolved) = (Vec::new(), Vec::new());
        for entry in entries {
            let Some(commit) = entry.gitlink() else { continue };
            let dir = index.on_disk(&entry.path);
            if dir.is_symlink() || files::children(&dir).next().is_none() {
                continue;
            }
            if files::exists(&dir.join(".git")) {
                self.check_submodule(index, gitmodules, &entry.path, Some(&commit), setup)?;
                kept.push(entry.path.clone());
            } else if gitmodules.lists(&entry.path) {
                return Err(changed(&entry.path, "has files but no git directory".to_owned()));
            } else {
                dissolved.push(entry.path.clone());
            }
        }
        index.remove(&dissolved)?;
        Ok(kept)
    }

    /// Fails unless the submodule at `path` is clean, and at `recorded` or at another commit that
    /// others can fetch.
    pub fn check_submodule(
        &self,
        index: &Index,
        gitmodules: &Gitmodules,
        path: &[u8],
        recorded: Option<&Commit>,
        setup: &Setup,
    ) -> Result<()> {
        let Some(Status { head: Some(head), unclean }) = Status::of(index, path)? else {
            return Err(changed(path, "has no commit checked out".to_owned()));
        };
        if unclean.iter().any(|item| !setup.in_submodules.contains(item)) {
            return Err(changed(path, "has uncommitted changes".to_owned()));
        }
        if Some(&head) == recorded {
            return Ok(());
        }
        let unpushed = || changed(path, format!("is at {head}, a commit that its remote lacks"));
        let name = gitmodules.name(path).ok_or_else(unpushed)?;
        match self.submodule(gitmodules, name, path).and_then(|found| found.obtain(&head)) {
            Err(Error::CommitMissing { .. }) => Err(unpushed()),
            obtained => obtained.map_err(inside(path)),
        }
    }
}

/// The state of a submodule that is checked out.
pub(crate) struct Status {
    head: Option<Commit>,
    /// One item for each file that is not as HEAD has it, unique across submodules.
    pub unclean: Vec<Vec<u8>>,
}

impl Status {
    pub fn of(index: &Index, path: &[u8]) -> Result<Option<Self>> {
        let dir = index.on_disk(path);
        if !files::exists(&dir.join(".git")) {
            return Ok(None);
        }
        let report = Git::on(&dir.join(".git"))
            .work_tree(&dir)
            .args(["status", "--porcelain=v2", "-z", "--branch", "--no-renames"])
            .args(["--untracked-files=all", "--ignore-submodules=none"])
            .run("read its status")
            .map_err(inside(path))?;
        let head = fields(&report).find_map(|field| field.strip_prefix(b"# branch.oid "));
        let unclean = fields(&report).filter(|field| !field.starts_with(b"#"));
        Ok(Some(Self {
            head: head.and_then(|id| lossy(id).parse().ok()),
            unclean: unclean.map(|item| [path, b" ", item].concat()).collect(),
        }))
    }
}

fn changed(path: &[u8], change: String) -> Error {
    Error::SubmoduleChanged { path: lossy(path), change }
}

fn inside(path: &[u8]) -> impl FnOnce(Error) -> Error {
    move |cause| Error::Submodule { path: lossy(path), cause: Box::new(cause) }
}

/// Resolves a URL that starts with `./` or `../` as git does: as text, with `base` a directory.
fn relative_to(base: &Remote, mut url: &str) -> Result<Remote> {
    let base = base.address().to_string_lossy();
    let (mut start, mut separator) = (base.trim_end_matches('/'), "/");
    loop {
        if let Some(rest) = url.strip_prefix("./") {
            url = rest;
        } else if let Some(rest) = url.strip_prefix("../")
            && let Some(end) = start.rfind('/').or(start.rfind(':'))
        {
            (url, separator, start) = (rest, &start[end..=end], &start[..end]);
        } else {
            return Remote::parse(&format!("{start}{separator}{url}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_urls_resolve_as_in_git() {
        for (base, url, resolved) in [
            ("https://git.example/a/b.git/", "../c.git", "https://git.example/a/c.git"),
            ("git@git.example:a/b", "../../c/d", "git@git.example:c/d"),
            ("/srv/a", "./b", "/srv/a/b"),
            ("/a", "../b", "/b"),
        ] {
            let base = Remote::parse(base).unwrap();
            assert_eq!(relative_to(&base, url).unwrap().to_string(), resolved);
        }
    }
}
