//! Counting what the production code was brought to do.

use retake_core::decide::{Decision, Remark};
use retake_core::event::{Disposition, Event, EventKind, RejectionCause, WordKind};
use retake_core::outcome::{FailureKind, Outcome};
use retake_core::run::{Ask, Phase, RunState, Stage};
use retake_proto::v1::{JobRow, ReconcileRequest, SweepResponse};

use crate::world::World;

/// The name of whichever of the listed variants a value is.
macro_rules! variant {
    ($value:expr, $type:ident: $($name:ident)*) => {
        match $value { $($type::$name { .. } => stringify!($name),)* }
    };
}

impl World {
    pub(crate) fn tally_event(&mut self, event: &Event) {
        let totals = &mut self.totals;
        let kind = variant!(&event.kind, EventKind: RunSubmitted RunStateChanged TaskStarted
            TaskMoved JobAssigned JobStopRequested JobEnded LateUsageCounted TaskRejected
            FixAttemptCreated TaskLanded SubtasksCreated WordGiven);
        totals.count("events", kind);
        let (group, name) = match &event.kind {
            EventKind::JobAssigned { phase, .. } => (
                "jobs",
                variant!(phase, Phase: Prepare Build Check Evaluate Arbitrate Land Publish Cleanup),
            ),
            EventKind::JobEnded { result, disposition, .. } => {
                if let Outcome::Failure(failure) = &result.outcome {
                    let kind = variant!(failure.kind, FailureKind: Crashed TimedOut Inconclusive
                        Lost NeverStarted Stopped RateLimited Permanent);
                    totals.count("failures", kind);
                }
                ("results", variant!(disposition, Disposition: Accepted Charged Excused Dropped))
            }
            EventKind::TaskRejected(rejected) => (
                "rejections",
                variant!(rejected.rejection.cause, RejectionCause: Check Review Conflict MergedCheck Person),
            ),
            EventKind::WordGiven(word) => (
                "words",
                variant!(word.kind, WordKind: Answer Approve Reject Tell Retry Cancel Delete),
            ),
            EventKind::TaskMoved(Stage::Waiting(ask)) => {
                ("waits", variant!(ask, Ask: Answer Approval SubtaskApproval))
            }
            EventKind::TaskMoved(Stage::Failed(reason)) => {
                let bounds = ["budget", "max_attempts", "max_conflicts", "changed nothing"];
                let spent = bounds.into_iter().find(|bound| reason.contains(bound));
                ("failed tasks", spent.unwrap_or("failed jobs"))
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

    pub(super) fn tally_remarks(&mut self, decision: &Decision) {
        for remark in &decision.remarks {
            let name = variant!(remark, Remark: RepeatedResult LateResult UnknownJob GateShut);
            self.totals.count("remarks", name);
        }
    }

    pub(super) fn tally_evidence(&mut self, request: &ReconcileRequest, in_flight: &[JobRow]) {
        for row in in_flight {
            let name = match request.evidence.iter().find(|evidence| evidence.job == row.job) {
                Some(evidence) if evidence.result.is_some() => "Result",
                Some(evidence) if evidence.alive => "Alive",
                Some(_) => "Abandoned",
                None => "Absent",
            };
            self.totals.count("evidence", name);
        }
    }

    pub(super) fn tally_sweep(&mut self, swept: &SweepResponse) {
        swept.overdue_jobs.iter().for_each(|_| self.totals.count("expiries", "Overdue"));
        swept.orphaned_jobs.iter().for_each(|_| self.totals.count("expiries", "Orphaned"));
    }
}
