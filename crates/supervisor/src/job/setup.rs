//! The plan's `setup`, and when a warm checkout can do without it.

use std::path::Path;

use retake_core::prompt;
use retake_git::Checkout;
use retake_home::SetUp;
use retake_proto::v1::Job;

use super::shell::{Ending, Failed, Script};
use super::{Step, Supervisor, copy, crashed, name_for, timed_out};
use crate::files;

impl Supervisor<'_> {
    /// Does `copy` and `setup` in `top`, and says how `setup` failed, if it did.
    pub(super) fn set_up(
        &mut self,
        top: &Path,
        checkout: Option<&Checkout>,
    ) -> Step<Option<Failed>> {
        copy::all(self.job, top)?;
        match checkout {
            _ if self.job.setup.is_empty() => Ok(None),
            Some(checkout) => self.set_up_checkout(checkout),
            None => self.set_up_once(top),
        }
    }

    /// A plain directory lasts.
    fn set_up_once(&mut self, dir: &Path) -> Step<Option<Failed>> {
        let done = dir.with_extension("set-up");
        if done.exists() {
            return Ok(None);
        }
        let failed = self.run_setup(dir)?;
        if failed.is_none() {
            files::replace(&done, b"").map_err(crashed)?;
        }
        Ok(failed)
    }

    fn set_up_checkout(&mut self, checkout: &Checkout) -> Step<Option<Failed>> {
        let job = self.job;
        let digest = self.git(|| digest(job, checkout))?;
        let is_there = |path: &Path| checkout.path().join(path).symlink_metadata().is_ok();
        self.done_setup.take_if(|done| {
            Some(&done.digest) != digest.as_ref() || !done.made.iter().all(|it| is_there(it))
        });
        if self.done_setup.is_some() {
            self.note("`setup` is skipped: the checkout is warm, and `setup_inputs` are unchanged");
            return Ok(None);
        }
        let failed = self.run_setup(checkout.path())?;
        if let (None, Some(digest)) = (&failed, digest) {
            // Its edits to tracked files are not kept for the next job, which so has to run it.
            self.done_setup = self.git(|| {
                let made = checkout.untracked()?;
                Ok(checkout.modified()?.is_empty().then_some(SetUp { digest, made }))
            })?;
        }
        Ok(failed)
    }

    fn run_setup(&mut self, dir: &Path) -> Step<Option<Failed>> {
        let (text, deadline) = (&self.job.setup, self.setup_deadline);
        let failed = self.shell(Script { text, dir, deadline, output_file: None })?;
        if failed.as_ref().is_some_and(|failed| failed.ending == Ending::TimedOut) {
            return Err(timed_out("checkout and `setup` ran", self.setup_timeout, "setup_timeout"));
        }
        Ok(failed)
    }

    /// Says whether a failed `setup` is to be tried again, cold.
    pub(super) fn doubts_setup(&mut self, checkout: &Checkout) -> bool {
        let is_warm = checkout.is_warm();
        if is_warm {
            self.note(
                "running it again in a cold checkout, in case an earlier job's files are the cause",
            );
        }
        is_warm
    }

    /// The candidate may be the cause, so its agent goes on, and is told.
    pub(super) fn tell_of_setup(&mut self, failed: &Failed) {
        self.note("`setup` failed, maybe for an earlier change: the agent may fix it");
        self.prompt_additions.push(prompt::setup_failed(&self.job.setup, &failed.output()));
    }
}

/// Stands for all that the plan says `setup` depends on, if it says.
pub(super) fn digest(job: &Job, checkout: &Checkout) -> retake_git::Result<Option<String>> {
    if job.setup_inputs.is_empty() {
        return Ok(None);
    }
    let inputs = checkout.digest_of(&job.setup_inputs)?;
    Ok(inputs.map(|inputs| name_for(&[&job.setup, &job.workdir, &inputs])))
}
