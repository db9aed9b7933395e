//! Making sure that a repository on this machine has all that Retake's refs in it lead to.
//!
//! `git gc --prune=now` deletes objects that no ref leads to yet, so it can take some from under a
//! push. The cache never deletes any, and puts them back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::command::Git;
use crate::config::quote;
use crate::remote::Remote;
use crate::{Cache, Commit, Error, Result, partial};

/// The refs that are the user's own, which git keeps whole.
const USERS_REFS: [&str; 4] = ["--exclude=retake/*", "--branches", "--tags", "--remotes"];
const OUR_REFS: [&str; 2] = ["--glob=refs/retake/*", "--branches=retake/*"];

/// A repository on this machine that the cache writes to.
pub(crate) struct Neighbour<'a> {
    cache: &'a Cache,
    common: PathBuf,
}

impl Cache {
    /// Mends Retake's refs in the exchange, unless all is there that `pushed` adds to `base`. Says
    /// whether any needed it.
    pub fn mend_exchange(&self, pushed: &Commit, base: Option<&Commit>) -> Result<bool> {
        let Some(exchange) = Neighbour::at(self, &self.exchange)? else { return Ok(false) };
        let Some(base) = base else { return exchange.mend() };
        if exchange.reaches(format!("{pushed}\n^{base}\n"))? { Ok(false) } else { exchange.mend() }
    }
}

impl<'a> Neighbour<'a> {
    pub fn at(cache: &'a Cache, remote: &Remote) -> Result<Option<Self>> {
        let common = remote.local()?.map(|dir| dir.common()).transpose()?;
        Ok(common.map(|common| Self { cache, common }))
    }

    /// Puts back what Retake's refs lack, as far as the cache has it. Says whether it did anything.
    pub fn mend(&self) -> Result<bool> {
        let tips = self.git().arg("rev-parse").args(OUR_REFS).text("list Retake's refs")?;
        if self.reaches(format!("{tips}\n"))? {
            return Ok(false);
        }
        let mut has_mended = false;
        for tip in tips.lines() {
            let tip: Commit = tip.parse()?;
            if !self.reaches(format!("{tip}\n"))? && self.cache.store.has(&[&tip])? {
                self.supply(&tip)?;
                has_mended = true;
            }
        }
        Ok(has_mended)
    }

    /// Writes all that `commit` adds to the user's own history as one new pack, which a `git gc`
    /// that is under way does not know of and so leaves alone.
    pub fn supply(&self, commit: &Commit) -> Result<()> {
        let action = format!("copy {commit} to {}", self.common.display());
        let known = self.git().arg("rev-parse").args(USERS_REFS).text(&action)?;
        let borrowed = quote(self.cache.store.path("objects").as_os_str().as_bytes());
        let git = self.git().env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsStr::from_bytes(&borrowed));
        git.args(["pack-objects", "--quiet", "--revs", "--non-empty"])
            .args(self.allow_missing())
            .arg(self.common.join("objects/pack/pack"))
            .input(format!("{commit}\n--not\n{known}\n"))
            .run(&action)?;
        if self.reaches(format!("{commit}\n"))? {
            return Ok(());
        }
        Err(Error::from_git(&action, "some of its objects are still missing there"))
    }

    /// Whether all is there that the `revisions`, one on each line, lead to.
    fn reaches(&self, revisions: String) -> Result<bool> {
        let git = self.git().args(["rev-list", "--objects", "--quiet"]).args(self.allow_missing());
        let git = git.args(["--stdin", "--not"]).args(USERS_REFS).input(revisions);
        Ok(git.output("look for missing objects")?.status.success())
    }

    fn allow_missing(&self) -> Option<&'static str> {
        partial::is_partial(&self.common).then_some("--missing=allow-promisor")
    }

    fn git(&self) -> Git {
        Git::on(&self.common).offline()
    }
}
