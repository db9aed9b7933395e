//! Partial clones as a source of commits, and as the place for refs.
//!
//! A partial clone cannot serve a fetch without first downloading what it left out. So the cache
//! copies the objects that it does have, and becomes a partial clone of the same upstream.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::{Git, lossy};
use crate::config::{Config, ConfigText, quote};
use crate::remote::Remote;
use crate::store::{Locked, Store};
use crate::{Commit, Result, files};

/// A configuration file in the store, there only if it is partial: who has the missing objects.
pub(crate) const PROMISORS: &str = "promisors";

impl Store {
    pub fn promisors(&self) -> PathBuf {
        self.path(PROMISORS)
    }
}

impl Locked<'_> {
    /// Copies `revisions` if `from` is a partial clone on this machine, and says whether it is one.
    pub fn copy_from_partial_clone(&self, from: &Remote, revisions: &[&str]) -> Result<bool> {
        let Some(clone) = from.local()? else { return Ok(false) };
        let common = clone.common()?;
        if !is_partial(&common) {
            return Ok(false);
        }
        files::update(&self.store.promisors(), promisors(from, &clone.config()?)?.as_bytes())?;
        self.adopt_shallow(&common)?;

        let action = format!("copy commits from {from}");
        let borrowed = quote(common.join("objects").as_os_str().as_bytes());
        let git = || {
            let git = self.store.git().offline();
            git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsStr::from_bytes(&borrowed))
        };
        let present = git()
            .args(["rev-list", "--objects", "--missing=allow-any"])
            .args(["--stdin", "--not", "--all", "--"])
            .input(revisions.iter().map(|it| format!("{it}\n")).collect::<String>())
            .run(&action)?;
        let pack = git().args(["pack-objects", "--quiet", "--non-empty"]);
        let names = pack.arg(self.store.path("objects/pack/pack")).input(present).text(&action)?;
        for name in names.lines() {
            let promise = self.store.path(&format!("objects/pack/pack-{name}.promisor"));
            files::replace(&promise, std::io::empty())?;
        }
        Ok(true)
    }

    /// Ends history where the clone in `common` does, as a fetch would.
    fn adopt_shallow(&self, common: &Path) -> Result<()> {
        let ours = self.store.path("shallow");
        let both = [files::read_or_empty(&ours)?, files::read_or_empty(&common.join("shallow"))?];
        let both = lossy(&both.concat());
        let ends: BTreeSet<_> = both.split_inclusive('\n').collect();
        files::update(&ours, String::from_iter(ends).as_bytes())
    }
}

/// Git in `remote`, if that is a partial clone on this machine which has `commit` already.
pub(crate) fn clone_that_has(remote: &Remote, commit: &Commit) -> Result<Option<Git>> {
    let Some(clone) = remote.local()? else { return Ok(None) };
    let common = clone.common()?;
    if !is_partial(&common) {
        return Ok(None);
    }
    let git = || Git::on(&common).offline();
    let found = git()
        .args(["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any"])
        .args([commit.as_str(), "--"])
        .text(&format!("look for {commit} in {remote}"))?;
    Ok((!found.is_empty()).then(git))
}

pub(crate) fn is_partial(common: &Path) -> bool {
    let is_promise = |file: PathBuf| file.extension().is_some_and(|end| end == "promisor");
    files::children(&common.join("objects/pack")).any(is_promise)
}

fn promisors(clone: &Remote, config: &Config) -> Result<ConfigText> {
    let mut text = ConfigText::default();
    for (name, url) in config.each("remote", "url") {
        if config.get(&format!("remote.{name}.promisor")) == Some("true")
            || config.get("extensions.partialclone") == Some(name)
        {
            let remote = format!("remote.promisor-{name}");
            text.set(&format!("{remote}.url"), clone.resolve(url)?.address().as_bytes())
                .set(&format!("{remote}.promisor"), "true")
                .set(&format!("{remote}.partialCloneFilter"), "blob:none");
        }
    }
    Ok(text)
}
