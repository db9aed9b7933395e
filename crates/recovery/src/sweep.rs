//! Giving up on jobs that are overdue, and looking again at unfinished runs.

use retake_proto::time::from_duration;
use retake_proto::v1::{
    ListRunsRequest, PingRequest, QueryRunsRequest, RevisitRequest, RunState, SweepRequest,
};
use retake_rpc::{Backoff, describe, is_transient};
use tonic::Status;

use crate::{Recovery, metrics, pause_after, pending};

impl Recovery {
    pub(crate) async fn keep_sweeping(&self) {
        let mut reachable = true;
        loop {
            tokio::time::sleep(self.config.tick).await;
            let swept = self.sweep().await;
            match (&swept, reachable) {
                (Err(status), true) => {
                    tracing::warn!("leases and deadlines stand still: {}", describe(status));
                }
                (Ok(()), false) => tracing::info!("leases and deadlines count again"),
                _ => {}
            }
            reachable = swept.is_ok();
        }
    }

    /// Only a sweep moves the clock of leases and deadlines, by little more than a tick, and only if
    /// a scheduler answers. So neither an outage nor a sleeping machine expires anything.
    async fn sweep(&self) -> Result<(), Status> {
        self.scheduler.clone().ping(PingRequest {}).await?;
        let request = SweepRequest { max_step: Some(from_duration(self.config.tick * 3 / 2)) };
        let swept = self.store.clone().sweep(request).await?.into_inner();
        metrics::count_swept(&swept);
        let expired = pending::expired(swept);
        for job in expired.iter().filter_map(|pending| pending.job.as_ref()) {
            tracing::warn!(%job, "giving up on a job that is overdue or whose executor is gone");
        }
        self.queue(expired).await
    }

    /// Has the scheduler try every gate of every unfinished run, once.
    pub(crate) async fn revisit_unfinished_runs(&self) {
        let mut backoff = Backoff::up_to(self.config.tick);
        let mut page_token = Some(String::new());
        while let Some(token) = page_token.clone() {
            match self.revisit_page(token).await {
                Ok(next) => page_token = Some(next).filter(|next| !next.is_empty()),
                Err(status) => pause_after("list unfinished runs", &status, &mut backoff).await,
            }
        }
    }

    async fn revisit_page(&self, page_token: String) -> Result<String, Status> {
        let states = vec![RunState::Running.into(), RunState::Waiting.into()];
        let query = ListRunsRequest { states, page_token, ..ListRunsRequest::default() };
        let request = QueryRunsRequest { query: Some(query), ..QueryRunsRequest::default() };
        let page = self.store.clone().query_runs(request).await?.into_inner();
        for row in page.runs {
            let run = row.run_id;
            match self.scheduler.clone().revisit(RevisitRequest { run_id: run.clone() }).await {
                Err(status) if is_transient(&status) => return Err(status),
                Err(status) => tracing::error!(run, "cannot look at a run: {}", describe(&status)),
                Ok(_) => {}
            }
        }
        Ok(page.next_page_token)
    }
}
