//! Where a job's commands run: a checkout from the executor's pool, or a plain directory.

use std::path::{Path, PathBuf};

use retake_core::agent_files::is_agent_setting;
use retake_core::run::Phase;
use retake_git::{Cache, Checkout, Commit, Start};
use retake_home::Offer;
use retake_proto::v1::job::Work;

use super::git::{commit, failure};
use super::setup::{self, Progress};
use super::{Step, Supervisor, copy, crashed, given, name_for, permanent};
use crate::{environment, files};

impl Supervisor<'_> {
    /// The directory that holds the run's links to checkouts, which exists.
    pub(super) fn checkouts(&self) -> Step<PathBuf> {
        let dir = self.dir.home().checkouts(&self.job.run_id).map_err(crashed)?;
        files::create_dir(&dir).map_err(crashed)?;
        Ok(dir)
    }

    /// Where a job leaves all that its failed check printed, for the fix attempt.
    pub(super) fn check_output_of(&self, job_id: u32) -> Step<PathBuf> {
        Ok(self.checkouts()?.join(format!("check-output-{job_id}")))
    }

    /// Without a repository, where every phase and attempt of the task's position works.
    pub(super) fn plain_dir(&self) -> Step<PathBuf> {
        let dir = self.checkouts()?.join(format!("position-{}", self.job.anchor_id));
        files::create_dir(&dir).map_err(crashed)?;
        Ok(dir)
    }

    /// Where commands start in the tree at `top`. It is created, since that may be the task.
    pub(super) fn workdir(&self, top: &Path) -> Step<PathBuf> {
        let Some(name) = given(&self.job.workdir) else { return Ok(top.to_owned()) };
        if !copy::make_dirs(top, Path::new(name)).map_err(crashed)? {
            return Err(permanent(format!(
                "`workdir` is {name:?}, which this commit has as a file or a link: name a directory"
            )));
        }
        Ok(top.join(name))
    }

    /// Does `work` in a checkout of `id` whose changes are not kept, or in the plain directory.
    pub(super) fn in_throwaway<T>(
        &mut self,
        id: &str,
        start: Start,
        work: impl FnOnce(&mut Self, &Path, Option<&Checkout>) -> Step<T>,
    ) -> Step<T> {
        let Some(cache) = self.cache()? else { return work(self, &self.plain_dir()?, None) };
        let (run, link) = (&self.job.run_id, self.dir.throwaway_checkout().map_err(crashed)?);
        let (wanted, base) = (commit(id)?, commit(given(&self.job.base_commit).unwrap_or(id))?);
        self.git(|| cache.ensure(run, &[&wanted, &base]))?;
        let checkout = self.new_checkout(&cache, &link, &wanted, start)?;
        let result = work(self, checkout.path(), Some(&checkout));
        match result {
            Ok(_) => self.retire(&checkout, &link, false),
            // Something in it was cut short, and a reviewer that goes on must find no other's files there.
            Err(_) => self.remove_checkout(&link),
        }
        result
    }

    /// A checkout of `commit` for `link`, in place of any that it held. On failure there is none.
    pub(super) fn new_checkout(
        &mut self,
        cache: &Cache,
        link: &Path,
        commit: &Commit,
        start: Start,
    ) -> Step<Checkout> {
        let (pool, names) = (self.dir.home().pool(), self.fetch_names(cache)?);
        pool.discard(link).map_err(crashed)?;
        let (dir, offer) = pool.take(link, self.kind_of_checkout().as_deref()).map_err(crashed)?;
        let made = self.git(|| {
            let checkout = Checkout::reuse(cache, &dir, commit, start)?;
            checkout.add_names(&names).map(|()| checkout)
        });
        let checkout = made.inspect_err(|_| self.remove_checkout(link))?;
        let done = offer.set_up.filter(|_| checkout.is_warm());
        self.setup = done.map_or(Progress::Unknown, Progress::Done);
        Ok(checkout)
    }

    /// The checkout that `link` holds, if it holds a whole one.
    pub(super) fn held_checkout(&self, cache: &Cache, link: &Path) -> Step<Option<Checkout>> {
        let Some(dir) = self.dir.home().pool().held_by(link) else { return Ok(None) };
        let checkout = Checkout::open(cache, &dir).map_err(failure)?;
        // A supervisor that was killed has not done this.
        checkout.iter().try_for_each(|it| self.disarm(it.path())).map(|()| checkout)
    }

    /// The file that has the run's branches and tags.
    pub(super) fn file_of_names(&self) -> Step<PathBuf> {
        Ok(self.checkouts()?.join("names"))
    }

    /// Fills that file, and gives it. An executor may have no way to the
    /// repository but the `exchange`, so the job goes on without them if need be.
    pub(super) fn fetch_names(&mut self, cache: &Cache) -> Step<PathBuf> {
        let file = self.file_of_names()?;
        if let Err(error) = self.git(|| Ok(cache.note_names(&file)))? {
            self.note(format_args!("the checkout has no branches or tags: {error}"));
            files::remove(&file).map_err(crashed)?;
        }
        Ok(file)
    }

    /// Jobs share checkouts only with their like, so a judge never sees what the judged has left.
    fn kind_of_checkout(&self) -> Option<String> {
        let repository = self.job.repository.as_ref().filter(|_| self.job.warm)?;
        let role = match self.job.work {
            Some(Work::Build(_)) => Phase::Build,
            Some(Work::Evaluate(_) | Work::Arbitrate(_)) => Phase::Evaluate,
            _ => Phase::Check,
        };
        // In a directory that was moved or copied, what was built names the old paths.
        let home = self.dir.home().path().to_string_lossy();
        let umask = std::env::var(environment::UMASK).unwrap_or_default();
        let mut parts = vec![role.name(), &self.job.namespace, &repository.url, &home, &umask];
        // What a sandboxed job built must never run outside one.
        parts.extend(self.is_sandboxed().then_some("/sandboxed"));
        parts.extend(repository.copy.iter().map(String::as_str));
        Some(name_for(&parts))
    }

    /// Ends the use of a checkout, and leaves it for a later job if it can.
    pub(super) fn retire(&mut self, checkout: &Checkout, link: &Path, is_reserved: bool) {
        let done_setup = match std::mem::take(&mut self.setup) {
            Progress::Failed => return self.remove_checkout(link),
            Progress::Done(done) => Some(done),
            Progress::Unknown => None,
        };
        let job = self.job;
        // No process of this job may go on writing to files that the next one gets.
        let kind = self.kind_of_checkout().filter(|_| self.watch.end_descendants().is_ok());
        let Some(kind) = kind else { return self.remove_checkout(link) };
        let offer = self.git_saving(|| {
            // A builder that has changed the inputs may also have installed what they now say.
            let digest = setup::digest(job, checkout)?;
            let set_up = done_setup.filter(|it| Some(&it.digest) == digest.as_ref());
            checkout.remove_untracked(copy::paths(job))?;
            let is_kept = checkout.retire(|path| is_agent_setting(&path.to_string_lossy()))?;
            Ok(is_kept.then_some(Offer { kind, is_reserved, set_up }))
        });
        // A checkout that cannot be scrubbed is simply not kept.
        let pool = self.dir.home().pool();
        if offer.ok().flatten().is_none_or(|offer| pool.give_back(link, offer).is_err()) {
            self.remove_checkout(link);
        }
    }

    /// What cannot be removed now goes with the run.
    pub(super) fn remove_checkout(&mut self, link: &Path) {
        if let Err(error) = self.dir.home().pool().discard(link) {
            self.note(error);
        }
    }
}
