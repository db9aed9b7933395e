//! Leaving without losing work.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::local::STOP_LIMIT;
use crate::status::{Link, Status};

/// How long results wait for a scheduler that is away.
const AWAY_LIMIT: Duration = Duration::from_secs(10);
/// How much longer they wait for one that is there.
const REPORT_LIMIT: Duration = Duration::from_secs(120);

/// Returns once a drain has been asked for and has finished.
pub(crate) async fn finished(
    mut status: watch::Receiver<Status>,
    grace: Duration,
    stop_all: CancellationToken,
) {
    let status = &mut status;
    reaches(status, Duration::MAX, |it| it.draining).await;
    let running = status.borrow().running;
    if running > 0 {
        info!(jobs = running, ?grace, "draining: waiting for the jobs that are running");
    }
    let ended = |it: &Status| !it.unscanned && it.running == 0;
    if !reaches(status, grace, ended).await {
        info!("draining: stopping the jobs that are left, which saves their work");
        stop_all.cancel();
        reaches(status, STOP_LIMIT + AWAY_LIMIT, ended).await;
    }
    // A job that was assigned to an executor that has left would wait for its lease to run out.
    let done = |it: &Status| it.is_idle() && it.link != Link::Offering;
    reaches(status, AWAY_LIMIT, done).await;
    reaches(status, REPORT_LIMIT, |it| done(it) || it.link == Link::Away).await;
    let jobs = status.borrow().held;
    if jobs > 0 {
        warn!(jobs, "not all results and output were stored; the next start here sends them");
    }
}

async fn reaches(
    status: &mut watch::Receiver<Status>,
    limit: Duration,
    condition: impl FnMut(&Status) -> bool,
) -> bool {
    matches!(timeout(limit, status.wait_for(condition)).await, Ok(Ok(_)))
}
