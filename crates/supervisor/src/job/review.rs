//! The evaluate and arbitrate jobs: get a verdict on a candidate.

mod base_settings;
mod loaded;
mod references;

use retake_core::outcome::{Failure, FailureKind, Outcome};
use retake_git::{Checkout, Start};
use retake_proto::v1::ReviewJob;

use super::git::commit;
use super::{Step, Supervisor, copy, crashed, given};
use crate::files;
use crate::report::Reports;

impl Supervisor<'_> {
    /// Only a report is a verdict, and only from a reviewer that ended well: output may quote
    /// anything.
    pub(super) fn review(&mut self, review: &ReviewJob) -> Step<Outcome> {
        let agent = self.agent()?;
        let session = agent.call.session.as_ref();
        for start in [Start::Warm, Start::Cold] {
            let has_run = self.in_throwaway(&review.commit, start, |this, dir, checkout| {
                // Without a repository there is no base, and a reviewer shares the builder's directory.
                if !checkout.map_or(Ok(true), |it| this.prepare_for_reviewer(it, &review.commit))? {
                    return Ok(false);
                }
                this.run_agent(&agent, dir, session).map(|_| true)
            })?;
            if has_run {
                break;
            }
        }
        let inconclusive = |why: String| Failure::new(FailureKind::Inconclusive, why);
        let verdict = Reports::read(self.dir).and_then(|reports| reports.verdict(review));
        match verdict {
            Ok(Some(verdict)) => Ok(Outcome::Verdict(verdict)),
            Ok(None) => Err(inconclusive(
                "the reviewer ended without a verdict. It must call the tool `report_verdict`, \
                 or run `retake report verdict`."
                    .to_owned(),
            )),
            Err(error) => Err(inconclusive(format!("the verdict cannot be used: {error}"))),
        }
    }

    /// Says whether the checkout is ready, or `setup` must be tried again in a cold one.
    ///
    /// `setup` runs the candidate's code, so all by which that could sway the review is undone.
    fn prepare_for_reviewer(&mut self, checkout: &Checkout, id: &str) -> Step<bool> {
        let (cache, candidate) = (self.required_cache()?, commit(id)?);
        if let Some(failed) = self.set_up(checkout.path(), Some(checkout))? {
            if self.doubts_setup(checkout) {
                return Ok(false);
            }
            self.tell_of_setup(&failed);
        }
        files::remove(&self.dir.reports()).map_err(crashed)?;
        if !self.job.setup.is_empty() {
            let names = self.file_of_names()?;
            self.git_saving(|| {
                checkout.renew(&candidate).and_then(|()| checkout.add_names(&names))
            })?;
        }
        if let Some(base) = given(&self.job.base_commit) {
            self.use_base_settings(&cache, checkout, &commit(base)?)?;
        }
        copy::all(self.job, checkout.path())?;
        self.add_local_settings(checkout).map(|_| true)
    }
}
