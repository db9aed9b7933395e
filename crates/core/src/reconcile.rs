//! Judging the jobs of an executor that has connected again, or that has not.

use crate::outcome::{Failure, FailureKind};

/// What an executor's disk shows of a job that was assigned under an older connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Its result is written.
    Result,
    /// Its supervisor lives.
    Alive,
    /// It has a task directory, with neither.
    Abandoned,
    /// It has no task directory.
    Absent,
}

/// What becomes of such a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Judgement {
    /// Its result is queued, and then acknowledged.
    QueueResult,
    /// It stays running.
    Adopt,
    /// This failure is queued in place of a result.
    Fail(Failure),
}

/// The evidence table.
pub fn judge(evidence: Evidence) -> Judgement {
    match evidence {
        Evidence::Result => Judgement::QueueResult,
        Evidence::Alive => Judgement::Adopt,
        Evidence::Abandoned => {
            Judgement::Fail(left_behind(FailureKind::Lost, "its supervisor ended without a result"))
        }
        Evidence::Absent => Judgement::Fail(Failure::new(
            FailureKind::NeverStarted,
            "it never reached its executor",
        )),
    }
}

/// The failure of a job that is past its deadline.
pub fn overdue() -> Failure {
    left_behind(FailureKind::TimedOut, "it gave no result within its time allowance")
}

/// The failure of a job whose executor's lease ran out.
pub fn orphaned() -> Failure {
    left_behind(FailureKind::Lost, "its executor stopped answering")
}

/// Nobody saved the job's work, so if there is any, it is in the checkout.
fn left_behind(kind: FailureKind, message: &str) -> Failure {
    Failure { checkout_kept: true, ..Failure::new(kind, message) }
}
