//! The jobs that only read and write refs.

use std::time::Instant;

use fail::fail_point;
use retake_core::outcome::Outcome;
use retake_home::SAVE_LIMIT;
use retake_proto::v1::{PrepareJob, PublishJob};

use super::git::{advise, commit};
use super::{Step, Supervisor, crashed, given};
use crate::files;

impl Supervisor<'_> {
    pub(super) fn prepare(&mut self, prepare: &PrepareJob) -> Step<Outcome> {
        let cache = self.required_cache()?;
        let base = self.git(|| cache.pin(given(&prepare.base)))?;
        self.push(&cache, &base)?;
        // After an update, `main` in a checkout is the new base too.
        files::remove(&self.file_of_names()?).map_err(crashed)?;
        self.fetch_names(&cache)?;
        Ok(Outcome::Prepared(base.as_str().into()))
    }

    pub(super) fn publish(&mut self, publish: &PublishJob) -> Step<Outcome> {
        let (cache, head, run) =
            (self.required_cache()?, commit(&publish.commit)?, &self.job.run_id);
        let has_mended = self.git(|| {
            cache.ensure(run, &[&head])?;
            cache.publish(&head, &publish.branch)
        });
        let has_mended = has_mended.map_err(|failure| {
            advise(failure, "The result is accepted all the same: `retake export` makes a branch of it in your clone, and with `--sign` signs its commits.")
        })?;
        if has_mended {
            self.warn_of_mending();
        }
        fail_point!("supervisor.after-publish");
        Ok(Outcome::Published(publish.branch.clone()))
    }

    pub(super) fn clean_up(&self) -> Step<Outcome> {
        let run = &self.job.run_id;
        if let Some(cache) = self.cache()? {
            self.git(|| cache.delete_refs(run))?;
        }
        Ok(Outcome::CleanedUp)
    }

    /// Deletes the refs that have landed. A failure leaves them to a later job.
    pub(super) fn prune(&mut self) {
        let Some(head) = given(&self.job.prune_below) else { return };
        let run = &self.job.run_id;
        let pruned = commit(head).and_then(|head| {
            let cache = self.required_cache()?;
            self.git_until(Instant::now() + SAVE_LIMIT, || {
                cache.ensure(run, &[&head])?;
                cache.prune(run, &head)
            })
        });
        if let Err(failure) = pruned {
            self.note(format_args!("refs that have landed are kept for now: {}", failure.message));
        }
    }
}
