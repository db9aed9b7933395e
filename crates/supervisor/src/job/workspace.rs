//! Where a job's commands run, and how that place is prepared.

use std::path::{Path, PathBuf};

use retake_git::Checkout;

use super::git::commit;
use super::shell::{Ending, Failed, Script};
use super::{Step, Supervisor, copy, crashed, given, timed_out};
use crate::files;

impl Supervisor<'_> {
    /// The directory that holds the run's checkouts, which exists.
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

    /// Does `work` in a checkout of `id` that is removed afterwards, or in the plain directory.
    pub(super) fn in_throwaway<T>(
        &mut self,
        id: &str,
        work: impl FnOnce(&mut Self, &Path) -> Step<T>,
    ) -> Step<T> {
        let Some(cache) = self.cache()? else { return work(self, &self.plain_dir()?) };
        let (run, dir) = (&self.job.run_id, self.dir.throwaway_checkout().map_err(crashed)?);
        let (wanted, base) = (commit(id)?, commit(given(&self.job.base_commit).unwrap_or(id))?);
        self.checkouts()?;
        let checkout = self.git(|| {
            cache.ensure(run, &[&wanted, &base])?;
            Checkout::create(&cache, &dir, &wanted)
        });
        let checkout = checkout.inspect_err(|_| self.remove_checkout(&dir))?;
        let result = work(self, checkout.path());
        self.retire(&checkout, &dir);
        result
    }

    /// Ends the use of the checkout in `dir`, and leaves its files for the next job if it can.
    pub(super) fn retire(&mut self, checkout: &Checkout, dir: &Path) {
        // No process of this job may go on writing to files that the next one gets.
        if self.watch.end_descendants().is_err() || self.git_saving(|| checkout.retire()).is_err() {
            self.remove_checkout(dir);
        }
    }

    /// What cannot be removed now goes with the run.
    pub(super) fn remove_checkout(&mut self, dir: &Path) {
        if let Err(error) = Checkout::remove(dir) {
            self.note(error);
        }
    }

    /// Does `copy` and `setup` in `dir`, and says how `setup` failed, if it did. A plain directory
    /// lasts, so it is set up only once.
    pub(super) fn set_up(&mut self, dir: &Path) -> Step<Option<Failed>> {
        if let Some(repository) = &self.job.repository {
            copy::all(Path::new(&repository.url), &repository.copy, dir)?;
        }
        let done = self.job.repository.is_none().then(|| dir.with_extension("set-up"));
        if self.job.setup.is_empty() || done.as_ref().is_some_and(|done| done.exists()) {
            return Ok(None);
        }
        let (text, deadline) = (&self.job.setup, self.setup_deadline);
        let failed = self.shell(Script { text, dir, deadline, output_file: None })?;
        if failed.as_ref().is_some_and(|failed| failed.ending == Ending::TimedOut) {
            return Err(timed_out("checkout and `setup` ran", self.setup_timeout, "setup_timeout"));
        }
        if let (None, Some(done)) = (&failed, done) {
            files::replace(&done, b"").map_err(crashed)?;
        }
        Ok(failed)
    }
}
