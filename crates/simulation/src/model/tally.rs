//! Counting what the production code was brought to do.

use retake_core::event::{Disposition, Event, EventKind, RejectionCause, WordKind};
use retake_core::format;
use retake_core::outcome::{FailureCause, FailureKind, Outcome};
use retake_core::run::{Ask, Phase, RunState, Stage};
use retake_proto::v1::SweepResponse;

use crate::world::World;

/// The name of whichever of the listed variants a value is.
macro_rules! variant {
    ($value:expr, $type:ident: $($name:ident)*) => {
        match $value { $($type::$name { .. } => stringify!($name),)* }
    };
}

fn name_of(cause: FailureCause) -> &'static str {
    variant!(cause, FailureCause: Outage ContextOverflow ShareSpent BadCredentials BudgetUsd
        BudgetTokens BudgetJobs MaxAttempts MaxConflicts Retries Unchanged Base Protected)
}

impl World {
    pub(crate) fn tally_event(&mut self, event: &Event) {
        let totals = &mut self.totals;
        let kind = variant!(&event.kind, EventKind: RunSubmitted RunStateChanged TaskStarted
            TaskMoved JobAssigned JobStopRequested JobEnded LateUsageCounted TaskRejected
            FixAttemptCreated TaskLanded SubtasksCreated WordGiven PlaceKept PlaceGivenUp
            ReviewNarrowed ChecksWaived BaseBlamed CatchUpDue CaughtUp PathsAllowed TaskAmended
            WorkGiven UpdateBegun PredecessorCompleted NoticeRaised NoticeDeferred NoticeSettled
            ForgeRecorded CommitAdopted);
        totals.count("events", kind);
        let (group, name) = match &event.kind {
            EventKind::JobAssigned(job) => {
                let terms = [
                    ("Batch", !job.companions.is_empty()),
                    ("OldFormat", job.format < format::NEWEST),
                    ("Share", job.share.is_some()),
                ];
                terms.iter().filter(|it| it.1).for_each(|it| totals.count("terms of jobs", it.0));
                let phase = variant!(job.phase, Phase: Prepare Build Check Evaluate Arbitrate Land
                    Publish Cleanup);
                ("jobs", phase)
            }
            EventKind::JobEnded { result, disposition, .. } => {
                if let Outcome::Failure(failure) = &result.outcome {
                    let kind = variant!(failure.kind, FailureKind: Crashed TimedOut Inconclusive
                        Lost NeverStarted Stopped RateLimited Permanent);
                    totals.count("failures", failure.cause.map_or(kind, name_of));
                }
                if let Outcome::Merged(merged) = &result.outcome {
                    for left_out in &merged.left_out {
                        totals.count("left out", left_out.behind.map_or("Conflict", |_| "Behind"));
                    }
                }
                ("results", variant!(disposition, Disposition: Accepted Charged Excused Dropped))
            }
            EventKind::TaskRejected(rejected) => (
                "rejections",
                variant!(rejected.rejection.cause, RejectionCause: Check Review Conflict MergedCheck Person),
            ),
            EventKind::WordGiven(word) => (
                "words",
                variant!(word.kind, WordKind: Answer Approve Reject Tell Retry Cancel Skip Delete
                    Add Amend HandBack Update),
            ),
            EventKind::TaskMoved(Stage::Waiting(ask)) => {
                ("waits", variant!(ask, Ask: Answer Approval SubtaskApproval))
            }
            EventKind::TaskMoved(Stage::Failed(halt)) => {
                ("failed tasks", halt.cause.map_or("Other", name_of))
            }
            _ => return,
        };
        totals.count(group, name);
    }

    pub(crate) fn tally_runs(&mut self) {
        for record in &self.records.runs {
            let end = record.stored().map_or("Deleted", |run| {
                variant!(run.state, RunState: Running Waiting Completed Failed Cancelled Deleting)
            });
            self.totals.count("runs", end);
        }
    }

    pub(super) fn tally_sweep(&mut self, swept: &SweepResponse) {
        swept.overdue_jobs.iter().for_each(|_| self.totals.count("expiries", "Overdue"));
        swept.orphaned_jobs.iter().for_each(|_| self.totals.count("expiries", "Orphaned"));
    }
}
