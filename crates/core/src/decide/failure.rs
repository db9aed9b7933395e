//! A job gives no result.
//!
//! | Failure | Costs one of `retries` |
//! |---|---|
//! | crashed, timed out, inconclusive, lost | yes |
//! | never started | every third in a row |
//! | rate limited | no, until the hundredth in a row; it pauses the program instead |
//! | stopped by Retake | no |
//! | permanent | the task fails at once |

use std::sync::Arc;
use std::time::Duration;

use super::{Decided, Decider};
use crate::event::Disposition;
use crate::outcome::{Failure, FailureKind, JobResult};
use crate::run::{Job, Phase, Step};
use crate::{Time, text};

const NEVER_STARTED_PER_RETRY: usize = 3;
const FREE_RATE_LIMITS: usize = 100;
/// The pause after a rate limit that names no end. It doubles while they keep coming.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const MAX_DOUBLINGS: usize = 6;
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
        let same_kind = |job: &&Job| job.failure().is_some_and(|other| other.kind == failure.kind);
        let in_a_row = 1 + earlier().take_while(same_kind).count();
        let charged =
            earlier().filter(|job| job.disposition() == Some(Disposition::Charged)).count();
        let excused = match failure.kind {
            FailureKind::NeverStarted => !in_a_row.is_multiple_of(NEVER_STARTED_PER_RETRY),
            FailureKind::RateLimited => in_a_row < FREE_RATE_LIMITS,
            FailureKind::Stopped => true,
            _ => false,
        };
        let pause_until =
            (failure.kind == FailureKind::RateLimited).then(|| self.pause_end(failure, in_a_row));
        let disposition = if excused { Disposition::Excused } else { Disposition::Charged };
        self.end_job(result, disposition, pause_until)?;

        let message = text::head(&failure.message, 4_096);
        match failure.kind {
            _ if excused => Ok(()),
            _ if step.phase() == Phase::Cleanup => self.abandon_deletion(&message),
            FailureKind::Permanent => self.fail(step.task, message),
            _ if charged < self.run.settings(step.task).retries as usize => Ok(()),
            _ => {
                let job = match self.run.evaluator_name(step) {
                    "" => format!("the {} job", step.phase()),
                    name => format!("evaluator `{name}`"),
                };
                let times =
                    if charged == 0 { String::new() } else { format!(" {} times", charged + 1) };
                self.fail(step.task, format!("{job} failed{times}: {message}"))
            }
        }
    }

    /// The jobs of a step since its task entered the phase.
    fn tries(&self, step: Step) -> impl DoubleEndedIterator<Item = &Job> {
        let jobs = self.run[step.task].stage_jobs().iter().map(|&id| &self.run[id]);
        jobs.filter(move |job| job.step == step)
    }

    fn pause_end(&self, failure: &Failure, in_a_row: usize) -> Time {
        let backoff = FIRST_PAUSE * (1 << (in_a_row - 1).min(MAX_DOUBLINGS));
        let reset = failure.reset_time.filter(|&reset| reset > self.now);
        reset.unwrap_or(self.now + backoff).min(self.now + LONGEST_PAUSE)
    }
}
