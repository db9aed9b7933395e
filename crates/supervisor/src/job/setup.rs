//! The plan's `setup`, and when a warm checkout can do without it.

use std::path::Path;
use std::time::Instant;

use retake_core::prompt;
use retake_git::Checkout;
use retake_home::SetUp;
use retake_proto::v1::Job;

use super::shell::{Ending, Failed, Script};
use super::{Step, Supervisor, copy, crashed, name_for, timed_out};
use crate::files;

/// How far `setup` has come in a checkout.
#[derive(Default)]
pub(super) enum Progress {
    /// The next job has to run it.
    #[default]
    Unknown,
    Done(SetUp),
    /// It may have left anything half made, so no other job gets the checkout.
    Failed,
}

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
        let failed = self.run_setup(dir, false)?;
        if failed.is_none() {
            files::replace(&done, b"").map_err(crashed)?;
        }
        Ok(failed)
    }

    fn set_up_checkout(&mut self, checkout: &Checkout) -> Step<Option<Failed>> {
        let job = self.job;
        let digest = self.git(|| digest(job, checkout))?;
        let is_there = |path: &Path| checkout.path().join(path).symlink_metadata().is_ok();
        if let Progress::Done(done) = &self.setup
            && Some(&done.digest) == digest.as_ref()
            && done.made.iter().all(|it| is_there(it))
        {
            self.note("`setup` is skipped: the checkout is warm, and `setup_inputs` are unchanged");
            return Ok(None);
        }
        self.setup = Progress::Failed;
        if let Some(failed) = self.run_setup(checkout.path(), checkout.is_warm())? {
            return Ok(Some(failed));
        }
        self.setup = self.git(|| match digest {
            // Its edits to tracked files are not kept for the next job, which so has to run it.
            Some(digest) if checkout.modified()?.is_empty() => {
                Ok(Progress::Done(SetUp { digest, made: checkout.untracked()? }))
            }
            _ => Ok(Progress::Unknown),
        })?;
        Ok(None)
    }

    /// One that runs out of time fails the job, unless a leftover such as a lock may have held it up.
    fn run_setup(&mut self, dir: &Path, is_warm: bool) -> Step<Option<Failed>> {
        let (text, deadline) = (&self.job.setup, self.setup_deadline);
        let failed = self.shell(Script { text, dir, deadline, output_file: None })?;
        if !is_warm && failed.as_ref().is_some_and(|failed| failed.ending == Ending::TimedOut) {
            return Err(timed_out("checkout and `setup` ran", self.setup_timeout, "setup_timeout"));
        }
        Ok(failed)
    }

    /// Says whether a failed `setup` is to be tried again, cold.
    pub(super) fn doubts_setup(&mut self, checkout: &Checkout) -> bool {
        let is_warm = checkout.is_warm();
        if is_warm {
            self.setup_deadline = Instant::now() + self.setup_timeout;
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

/// Stands for the `setup_inputs`, if there are any, with the command and the `copy` files.
pub(super) fn digest(job: &Job, checkout: &Checkout) -> retake_git::Result<Option<String>> {
    if job.setup_inputs.is_empty() {
        return Ok(None);
    }
    let inputs = checkout.digest_of(&job.setup_inputs)?;
    let source = Path::new(job.repository.as_ref().map_or("", |it| &it.url));
    let copied = copy::paths(job).iter().map(|it| source.join(it).metadata().ok()?.modified().ok());
    let copied = format!("{:?}", copied.collect::<Vec<_>>());
    Ok(inputs.map(|inputs| name_for(&[&job.setup, &job.workdir, &inputs, &copied])))
}
