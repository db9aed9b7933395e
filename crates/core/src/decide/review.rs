//! Verdicts come in, and are turned into one.

use super::{Decided, Decider};
use crate::TaskId;
use crate::event::{Rejection, RejectionCause};
use crate::outcome::{Finding, Verdict};
use crate::plan::Arbiter;
use crate::run::Phase;

impl Decider {
    /// An evaluator has given its verdict. Nothing follows until all have.
    pub(super) fn evaluated(&mut self, task: TaskId) -> Decided {
        let review = self.run.review(task);
        let all = review.evaluators.len();
        if self.run.evaluations(task).count() < all {
            return Ok(());
        }
        let against: Vec<_> = self.run.evaluations(task).filter(|(_, v)| !v.approved).collect();
        let is_clean = self.run.numbered_findings(task).next().is_none();
        let passes = match review.arbiter {
            Arbiter::Agent { only_for_findings: true, .. } if against.is_empty() && is_clean => {
                true
            }
            Arbiter::Agent { .. } => return self.enter(task, Phase::Arbitrate),
            Arbiter::All => against.is_empty(),
            Arbiter::Majority => against.len() * 2 < all,
        };
        if passes {
            return self.approved(task);
        }
        let names: Vec<_> = against.iter().map(|(name, _)| *name).collect();
        let findings =
            against.iter().flat_map(|(name, verdict)| verdict.findings_of(name)).collect();
        let reason = format!("rejected by {}", names.join(", "));
        self.reject(task, Rejection { cause: RejectionCause::Review, findings, reason })
    }

    /// An agent has arbitrated. A rejection carries what it upheld, and what it found itself.
    pub(super) fn arbitrated(&mut self, task: TaskId, verdict: &Verdict) -> Decided {
        if verdict.approved {
            return self.approved(task);
        }
        let is_upheld = |number| verdict.ruling_on(number).is_some_and(|ruling| ruling.upheld);
        let upheld = self.run.numbered_findings(task).filter(|(number, _)| is_upheld(*number));
        let findings: Vec<Finding> =
            upheld.map(|(_, finding)| finding).chain(verdict.findings_of("arbiter")).collect();
        let reason = match verdict.reason.trim() {
            "" => "rejected by the arbiter".to_owned(),
            reason => format!("rejected by the arbiter: {reason}"),
        };
        self.reject(task, Rejection { cause: RejectionCause::Review, findings, reason })
    }
}
