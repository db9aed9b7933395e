//! The evaluate and arbitrate jobs: get a verdict on a candidate.

use retake_core::outcome::{Failure, FailureKind, Outcome};
use retake_proto::v1::ReviewJob;

use super::{Step, Supervisor};
use crate::report::Reports;

impl Supervisor<'_> {
    /// Only a report is a verdict, and only from a reviewer that ended well: output may quote
    /// anything.
    pub(super) fn review(&mut self, review: &ReviewJob) -> Step<Outcome> {
        let agent = self.agent()?;
        let session = agent.call.session.as_ref();
        self.in_throwaway(&review.commit, |this, dir| this.run_agent(&agent, dir, session))?;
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
}
