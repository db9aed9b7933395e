//! Counts of what recovery finds.

use std::collections::HashSet;
use std::sync::LazyLock;

use retake_proto::v1::{JobRow, PendingResult, SweepResponse};
use retake_rpc::telemetry::metrics::Counters;

static JOBS: LazyLock<Counters> = LazyLock::new(|| {
    let outcomes = ["result", "adopted", "lost", "overdue", "orphaned"];
    Counters::new("recovery_jobs", "Jobs judged after a break", "outcome", &outcomes)
});

pub(crate) static DELIVERIES: LazyLock<Counters> = LazyLock::new(|| {
    let help = "Pending results offered to a scheduler";
    Counters::new("recovery_deliveries", help, "outcome", &["delivered", "refused"])
});

pub(crate) fn register() {
    LazyLock::force(&JOBS);
    LazyLock::force(&DELIVERIES);
}

/// A job of an older connection for which nothing is queued goes on.
pub(crate) fn record_reconciled(in_flight: &[JobRow], connection: u64, queued: &[PendingResult]) {
    let settled: HashSet<_> = queued.iter().map(|pending| &pending.job).collect();
    let adopted =
        in_flight.iter().filter(|it| it.connection < connection && !settled.contains(&it.job));
    let queued = queued.iter().map(|it| (&it.job, if it.presumed { "lost" } else { "result" }));
    for (job, outcome) in queued.chain(adopted.map(|row| (&row.job, "adopted"))) {
        JOBS.add(outcome, 1);
        tracing::info!(job = %job.clone().unwrap_or_default(), outcome, "judged a job");
    }
}

pub(crate) fn count_swept(swept: &SweepResponse) {
    JOBS.add("overdue", swept.overdue_jobs.len());
    JOBS.add("orphaned", swept.orphaned_jobs.len());
}
