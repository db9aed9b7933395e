//! The scheduler's metrics, and the log of what it commits.

use std::sync::{Arc, LazyLock};

use retake_core::event::{Assignment, Event, EventKind};
use retake_core::run::Run;
use retake_proto::v1::{CommitOutcome, JobKey, UpsertSubagentContextsResponse};
use retake_rpc::telemetry::metrics::{Counter, Counters, Readings, gauge};
use tracing::{info, warn};

use crate::fleet::Fleet;
use crate::runs::Runs;

struct Metrics {
    commits: Counters,
    assigned: Counters,
    ended: Counters,
    attempted: Counter,
    skipped: Counter,
    persisted: Counter,
    failed: Counter,
    anomalies: Counter,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let outcomes = ["committed", "repeated", "conflict", "fenced", "failed"];
    let frames = |name, help| Counter::new(&format!("subagent_frames_{name}"), help);
    Metrics {
        commits: Counters::new("commits", "Commits sent to the store", "outcome", &outcomes),
        assigned: Counters::new("jobs_assigned", "Jobs given to executors", "phase", &[]),
        ended: Counters::new("jobs_ended", "Jobs whose end was recorded", "phase", &[]),
        attempted: frames("attempted", "Subagent frames offered to the store"),
        skipped: frames("skipped", "Subagent frames with no task session, task or tool call"),
        persisted: frames("persisted", "Subagent frames that were written"),
        failed: frames("failed", "Subagent frames whose write failed"),
        anomalies: frames("anomalies", "Subagent frames with a negative metric"),
    }
});

pub(crate) fn register(runs: &Arc<Runs>) {
    LazyLock::force(&METRICS);
    let of_fleet = |name, help, read: fn(&Fleet) -> Readings| {
        let runs = Arc::downgrade(runs);
        gauge(name, help, move || runs.upgrade().map(|runs| read(&runs.fleet)).unwrap_or_default());
    };
    of_fleet("queued_jobs", "Jobs that wait for a slot on any replica", Fleet::queued_jobs);
    of_fleet("paused_jobs", "Jobs that wait for a rate limit to end", Fleet::paused_jobs);
    of_fleet("slots", "The slots of this replica's executors", Fleet::slots);
    of_fleet("busy_slots", "The slots of this replica's executors in use", Fleet::busy_slots);
}

/// `None` if the store did not answer.
pub(crate) fn count_commit(outcome: Option<CommitOutcome>) {
    let outcome = match outcome {
        Some(CommitOutcome::Committed) => "committed",
        Some(CommitOutcome::RepeatedRequest) => "repeated",
        Some(CommitOutcome::VersionConflict) => "conflict",
        Some(CommitOutcome::Fenced) => "fenced",
        Some(CommitOutcome::Unspecified) | None => "failed",
    };
    METRICS.commits.add(outcome, 1);
}

/// Logs and counts events that are on disk. It gives only ids and names, never anyone's text.
pub(crate) fn record_events(state: &Run, events: &[Event]) {
    let run = state.id();
    for event in events {
        let task = &state.position(event.task).path;
        match &event.kind {
            EventKind::RunSubmitted(it) => {
                info!(%run, namespace = it.namespace, creator = it.creator, "began a run");
            }
            EventKind::JobAssigned(Assignment { job, phase, executor, .. }) => {
                METRICS.assigned.add(phase.name(), 1);
                info!(%run, %task, %job, phase = phase.name(), %executor, "assigned a job");
            }
            EventKind::JobEnded { result, disposition, .. } => {
                let (job, phase) = (result.job, state[result.job].step.phase().name());
                METRICS.ended.add(phase, 1);
                info!(%run, %task, %job, phase, ?disposition, "a job ended");
            }
            _ => {}
        }
    }
}

/// With no `counts`, the store did not answer, and all of the frames failed.
pub(crate) fn record_frames(
    job: &JobKey,
    attempted: usize,
    counts: Option<&UpsertSubagentContextsResponse>,
) {
    METRICS.attempted.add(attempted);
    let Some(&UpsertSubagentContextsResponse { skipped, persisted, failed, anomalies }) = counts
    else {
        return METRICS.failed.add(attempted);
    };
    METRICS.skipped.add(skipped as usize);
    METRICS.persisted.add(persisted as usize);
    METRICS.failed.add(failed as usize);
    METRICS.anomalies.add(anomalies as usize);
    if skipped + failed + anomalies > 0 {
        warn!(%job, skipped, persisted, failed, anomalies, "some subagent frames were bad");
    }
}
