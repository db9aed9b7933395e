//! Draining pending results into the scheduler: on start, on arrival and on a timer.

use std::collections::HashSet;

use fail::fail_point;
use futures::StreamExt;
use prost::Message;
use retake_proto::v1::{
    DeliverRequest, JobKey, JobResult, PendingResult, QueryResultsRequest, RemoveResultRequest,
};
use retake_rpc::{Backoff, describe, is_transient};
use tonic::Status;

use crate::{Recovery, metrics, pause_after};

const AT_ONCE: usize = 64;

impl Recovery {
    pub(crate) async fn keep_draining(&self) {
        let mut backoff = Backoff::up_to(self.config.tick);
        let mut refused = HashSet::new();
        loop {
            match self.drain(&refused).await {
                Ok(still_refused) => {
                    refused = still_refused;
                    backoff.reset();
                    let _ = tokio::time::timeout(self.config.tick, self.arrived.notified()).await;
                }
                Err(status) => pause_after("deliver pending results", &status, &mut backoff).await,
            }
        }
    }

    /// Offers every pending result once, and gives those that the scheduler refused. They stay in the
    /// queue, since an upgrade or a repair may let them through, and hold up no other.
    async fn drain(&self, known: &HashSet<JobKey>) -> Result<HashSet<JobKey>, Status> {
        let mut refused = HashSet::new();
        let mut after = None;
        loop {
            let page = self.store.clone().query_results(QueryResultsRequest { after }).await?;
            let page = page.into_inner().results;
            let Some(last) = page.last() else { return Ok(refused) };
            after = last.job.clone();

            let mut deliveries = futures::stream::iter(page)
                .map(|pending| async {
                    (pending.job.clone().unwrap_or_default(), self.deliver(pending).await)
                })
                .buffer_unordered(AT_ONCE);
            while let Some((job, delivered)) = deliveries.next().await {
                match delivered {
                    Ok(()) => metrics::DELIVERIES.add("delivered", 1),
                    Err(status) if is_transient(&status) => return Err(status),
                    Err(status) => {
                        if !known.contains(&job) {
                            metrics::DELIVERIES.add("refused", 1);
                            tracing::error!(%job, "a result stays pending: {}", describe(&status));
                        }
                        refused.insert(job);
                    }
                }
            }
        }
    }

    async fn deliver(
        &self,
        PendingResult { job, presumed, result }: PendingResult,
    ) -> Result<(), Status> {
        // One that cannot be read has no outcome, which fails its job instead of leaving it in flight.
        let JobKey { run_id, job_id } = job.clone().unwrap_or_default();
        let result =
            JobResult { run_id, job_id, ..JobResult::decode(&*result).unwrap_or_default() };
        let request = DeliverRequest { result: Some(result), ..DeliverRequest::default() };
        self.scheduler.clone().deliver(request).await?;
        fail_point!("recovery.after-deliver");
        self.store.clone().remove_result(RemoveResultRequest { job, presumed }).await?;
        Ok(())
    }
}
