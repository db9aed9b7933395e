//! A job gives no result.
//!
//! | Failure | Costs one of `retries` |
//! |---|---|
//! | crashed, timed out, inconclusive, lost | yes |
//! | never started | every third in a row |
//! | rate limited | no, until the hundredth in a row; it pauses the program instead |
//! | an outage at the provider | no; it pauses the program, and the fiftieth in a row fails the task |
//! | stopped by Retake, or at the end of its share of the budget | no |
//! | any, of a batch | no; the task then lands alone |
//! | permanent | the task fails at once |

use std::sync::Arc;
use std::time::Duration;

use super::{Decided, Decider};
use crate::event::Disposition;
use crate::outcome::{Failure, FailureCause, FailureKind, JobResult};
use crate::run::{Job, Phase, Step};
use crate::{Money, Time, text};

const NEVER_STARTED_PER_RETRY: usize = 3;
const FREE_RATE_LIMITS: usize = 100;
/// The pause after a rate limit that names no end. It doubles while they keep coming.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const MAX_DOUBLINGS: usize = 6;
/// An outage is tried more often, as it ends without notice: at least every eight minutes.
const MAX_OUTAGE_DOUBLINGS: usize = 4;
/// That many tries in a row take over six hours.
const OUTAGE_TRIES: usize = 50;
/// The longest pause. Past a weekly limit, a reset time is more likely wrong than right.
const LONGEST_PAUSE: Duration = Duration::from_secs(8 * 24 * 3_600);

impl Decider {
    /// Ends a job as failed. Its step is then ready again, unless the task fails.
    pub(super) fn job_failed(
        &mut self,
        step: Step,
        result: &Arc<JobResult>,
        failure: &Failure,
    ) -> Decided {
        let earlier = || self.tries(step).rev().filter(|job| job.id != result.job);
        let is_alike = |it: &Failure| (it.kind, it.cause) == (failure.kind, failure.cause);
        // A fallback's failures say nothing of the agent that it stands in for.
        let agents_own = earlier().filter(|job| job.agent() == self.run[result.job].agent());
        let in_a_row = 1 + agents_own.take_while(|job| job.failure().is_some_and(is_alike)).count();
        let charged =
            earlier().filter(|job| job.disposition() == Some(Disposition::Charged)).count();
        let job = &self.run[result.job];
        let excused = match (failure.kind, failure.cause) {
            _ if !job.companions.is_empty() && failure.kind != FailureKind::NeverStarted => true,
            // Each such job spends some of the budget, which so bounds them.
            (_, Some(FailureCause::ShareSpent)) => {
                job.share.is_some() && result.usage.cost > Some(Money(0))
            }
            (_, Some(FailureCause::Outage)) => in_a_row < OUTAGE_TRIES,
            (FailureKind::NeverStarted, _) => !in_a_row.is_multiple_of(NEVER_STARTED_PER_RETRY),
            (FailureKind::RateLimited, _) => in_a_row < FREE_RATE_LIMITS,
            (kind, _) => kind == FailureKind::Stopped,
        };
        let subject = match &job.evaluator {
            None => format!("the {} job", step.phase()),
            Some(name) => format!("evaluator `{name}`"),
        };
        let pause_until =
            (failure.kind == FailureKind::RateLimited).then(|| self.pause_end(failure, in_a_row));
        let disposition = if excused { Disposition::Excused } else { Disposition::Charged };
        self.end_job(result, disposition, pause_until)?;

        let (task, cause, message) =
            (step.task, failure.cause, text::head(&failure.message, 4_096));
        match failure.kind {
            _ if excused => Ok(()),
            _ if step.phase() == Phase::Cleanup => self.abandon_deletion(&message),
            FailureKind::Permanent => self.fail(task, cause, &message),
            _ if cause == Some(FailureCause::Outage) => {
                self.fail(task, cause, &format!("the outage has lasted for hours: {message}"))
            }
            _ if charged < self.run.settings(task).retries as usize => Ok(()),
            _ => {
                let times =
                    if charged == 0 { String::new() } else { format!(" {} times", charged + 1) };
                let cause = cause.or(Some(FailureCause::Retries));
                self.fail(task, cause, &format!("{subject} failed{times}: {message}"))
            }
        }
    }

    /// The jobs of a step since its task entered the phase.
    fn tries(&self, step: Step) -> impl DoubleEndedIterator<Item = &Job> {
        let jobs = self.run[step.task].stage_jobs().iter().map(|&id| &self.run[id]);
        jobs.filter(move |job| job.step == step)
    }

    fn pause_end(&self, failure: &Failure, in_a_row: usize) -> Time {
        let is_outage = failure.cause == Some(FailureCause::Outage);
        let most = if is_outage { MAX_OUTAGE_DOUBLINGS } else { MAX_DOUBLINGS };
        let backoff = FIRST_PAUSE * (1 << (in_a_row - 1).min(most));
        let reset = failure.reset_time.filter(|&reset| reset > self.now);
        reset.unwrap_or(self.now + backoff).min(self.now + LONGEST_PAUSE)
    }
}
