//! All that a cache writes to other repositories: a run's refs, and its branch.

use std::collections::HashSet;

use crate::command::{Git, lossy};
use crate::remote::Remote;
use crate::whole::Neighbour;
use crate::{Cache, Commit, Error, Result, partial};

/// The receiving end of a push to a local path, which settings of the sending end do not reach.
/// It syncs, runs no hook, starts no housekeeping, and waits for other writers of refs.
const RECEIVE_PACK: &str = "--receive-pack=git -c core.fsync=committed,reference \
    -c core.hooksPath=/dev/null -c core.fsmonitor=false -c receive.autogc=false \
    -c receive.shallowUpdate=true -c receive.updateServerInfo=false \
    -c core.filesRefLockTimeout=10000 -c core.packedRefsTimeout=30000 receive-pack";

/// How many refs one command line names.
const BATCH: usize = 500;

/// What becomes of a ref that is there already.
#[derive(Clone, Copy)]
enum Existing {
    Replace,
    Keep,
}

impl Cache {
    /// Sets `refs/retake/<run>/<job>` in the exchange to `commit`, LFS objects first. Safe to
    /// repeat.
    pub fn push(&self, commit: &Commit, run: &str, job: &str) -> Result<()> {
        let name = format!("{}{}", run_prefix(run)?, component(job)?);
        self.send_lfs(commit, &self.exchange)?;
        let push = self.set_ref(&self.exchange, &name, commit, Existing::Replace)?;
        finish(push, &format!("push {name} to {}", self.exchange))
    }

    /// Creates `branch`, which is `retake/<name>`, in the repository. It is no error if the
    /// branch is already at `commit`; a branch that is elsewhere is never moved.
    ///
    /// On this machine it first makes sure that the commit is whole there, and says whether any of
    /// Retake's refs had to be mended. A server checks that itself.
    pub fn publish(&self, commit: &Commit, branch: &str) -> Result<bool> {
        let name = branch.strip_prefix("retake/").ok_or_else(|| {
            Error::Invalid(format!("the branch {branch:?} does not start with \"retake/\""))
        })?;
        let name = format!("refs/heads/retake/{}", component(name)?);
        self.publish_lfs(commit)?;
        let mut has_mended = false;
        if let Some(repo) = Neighbour::at(self, &self.repo)? {
            has_mended = repo.mend()?;
            repo.supply(commit)?;
        }
        let push = self.set_ref(&self.repo, &name, commit, Existing::Keep)?;
        let Err(error) = finish(push, &format!("create {branch} in {}", self.repo)) else {
            return Ok(has_mended);
        };
        let refs = self.store.list(&self.repo, &[&name]).unwrap_or_default();
        match refs.iter().find(|(found, _)| *found == name) {
            Some((_, at)) if at == commit => Ok(has_mended),
            Some(_) => Err(Error::BranchExists(branch.to_owned())),
            None => Err(error),
        }
    }

    /// Deletes the run's refs in the exchange whose commit is a strict ancestor of
    /// `accepted_head`, which must be in the cache. A failure loses nothing and may be ignored.
    pub fn prune(&self, run: &str, accepted_head: &Commit) -> Result<()> {
        let action = "find the refs that have landed";
        let mut refs = self.run_refs(&run_prefix(run)?)?;
        refs.retain(|(_, commit)| commit != accepted_head);
        if refs.is_empty() {
            return Ok(());
        }
        let tips: String = refs.iter().map(|(_, commit)| format!("{commit}\n")).collect();
        let check = self.store.git().offline().args(["rev-list", "--no-walk", "--ignore-missing"]);
        let known = check.args(["--missing=allow-any", "--stdin"]).input(tips).text(action)?;
        let walk = self.store.git().offline().args(["rev-list", "--stdin"]);
        let ahead = walk.input(format!("^{accepted_head}\n{known}\n")).text(action)?;
        let ahead: HashSet<_> = ahead.lines().collect();
        let landed: HashSet<_> = known.lines().filter(|id| !ahead.contains(id)).collect();
        refs.retain(|(_, commit)| landed.contains(commit.as_str()));
        self.delete(&refs)
    }

    /// Deletes all of `refs/retake/<run>/` in the exchange and the cache, and never a branch.
    pub fn delete_refs(&self, run: &str) -> Result<()> {
        let prefix = run_prefix(run)?;
        match self.run_refs(&prefix) {
            Err(Error::RepositoryMissing(_)) => {}
            refs => self.delete(&refs?)?,
        }
        if self.store.exists() { self.store.lock(None)?.forget(&prefix) } else { Ok(()) }
    }

    fn run_refs(&self, prefix: &str) -> Result<Vec<(String, Commit)>> {
        let mut refs = self.store.list(&self.exchange, &[&format!("{prefix}*")])?;
        // A pattern also matches the end of a longer name, such as a branch's.
        refs.retain(|(name, _)| name.starts_with(prefix));
        Ok(refs)
    }

    fn delete(&self, refs: &[(String, Commit)]) -> Result<()> {
        for batch in refs.chunks(BATCH) {
            self.store.create(&batch[0].1)?;
            let deletions = batch.iter().map(|(name, _)| format!(":{name}"));
            let push = self.push_to(&self.exchange, None)?.args(deletions);
            finish(push, &format!("delete refs in {}", self.exchange))?;
        }
        Ok(())
    }

    /// The command that sets a ref in `remote`, and brings the commit there if need be.
    fn set_ref(&self, remote: &Remote, name: &str, to: &Commit, existing: Existing) -> Result<Git> {
        let (overwrite, old_value) = match existing {
            Existing::Replace => ("--force".to_owned(), None),
            Existing::Keep => (format!("--force-with-lease={name}:"), Some("")),
        };
        // `git receive-pack` never ends if it is pushed a commit that came from its upstream.
        if let Some(git) = partial::clone_that_has(remote, to)? {
            let git = git.config("core.fsync=reference").config("core.filesRefLockTimeout=10000");
            return Ok(git.args(["update-ref", name, to.as_str()]).args(old_value));
        }
        Ok(self.push_to(remote, Some(&overwrite))?.arg(format!("{to}:{name}")))
    }

    /// `git push`, up to its refspecs. One that sends commits says how it may `overwrite`.
    pub(crate) fn push_to(&self, remote: &Remote, overwrite: Option<&str>) -> Result<Git> {
        // A thin pack would make a partial clone download the objects that it builds on.
        let locally = remote.local()?.map(|_| [RECEIVE_PACK, "--no-thin"]);
        let git = self.store.git().config("push.pushOption=");
        // Otherwise all history is sent again once the remote's branches have moved on.
        let git = git.config(format!("push.negotiate={}", overwrite.is_some()));
        Ok(git
            .args(["push", "--porcelain", "--no-verify", "--no-signed", "--no-follow-tags"])
            .arg("--recurse-submodules=no")
            .args(locally.into_iter().flatten().chain(overwrite))
            .arg("--")
            .arg(remote.address()))
    }
}

/// Runs a push, which gives the reason for a rejection on its standard output.
pub(crate) fn finish(push: Git, action: &str) -> Result<()> {
    let mut output = push.output(action)?;
    let report = lossy(&output.stdout);
    output.stderr.extend(report.split_inclusive('\n').find(|line| line.starts_with('!')));
    output.success(action).map(drop)
}

pub(crate) fn run_prefix(run: &str) -> Result<String> {
    Ok(format!("refs/retake/{}/", component(run)?))
}

/// `name`, if it can be one level of a ref and no more than that.
fn component(name: &str) -> Result<&str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let has_bad_dot = name.split('.').any(str::is_empty) || name.ends_with(".lock");
    if name.chars().all(is_plain) && !has_bad_dot {
        Ok(name)
    } else {
        Err(Error::Invalid(format!("{name:?} cannot be part of the name of a git ref")))
    }
}
