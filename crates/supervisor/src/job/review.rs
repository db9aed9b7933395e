//! The evaluate and arbitrate jobs: get a verdict on a candidate.

mod base_settings;
mod loaded;
mod references;

use retake_core::outcome::{Failure, FailureKind, Outcome};
use retake_git::Checkout;
use retake_proto::v1::ReviewJob;

use super::git::{commit, failure};
use super::{Step, Supervisor, crashed, given};
use crate::report::Reports;

impl Supervisor<'_> {
    /// Only a report is a verdict, and only from a reviewer that ended well: output may quote
    /// anything.
    pub(super) fn review(&mut self, review: &ReviewJob) -> Step<Outcome> {
        let agent = self.agent()?;
        let session = agent.call.session.as_ref();
        self.in_throwaway(&review.commit, |this, dir| {
            this.configure_reviewer()?;
            this.run_agent(&agent, dir, session)
        })?;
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

    /// Without a repository there is no base, and a reviewer shares the builder's directory.
    fn configure_reviewer(&mut self) -> Step<()> {
        let Some(cache) = self.cache()? else { return Ok(()) };
        let dir = self.dir.throwaway_checkout().map_err(crashed)?;
        let checkout = Checkout::open(&cache, &dir).map_err(failure)?;
        let checkout = checkout.ok_or_else(|| crashed("the reviewer's checkout is gone"))?;
        if let Some(base) = given(&self.job.base_commit) {
            self.use_base_settings(&cache, &checkout, &commit(base)?)?;
        }
        self.add_local_settings(&checkout).map(drop)
    }
}
