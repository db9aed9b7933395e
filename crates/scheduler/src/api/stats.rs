//! Stats over many runs. The store has those of the runs at rest, and the others are counted here.

use futures::{StreamExt, stream};
use retake_proto::stats::{self, Sum};
use retake_proto::v1::{GetStatsRequest, GetStatsResponse, Stats, SumStatsRequest};
use tonic::{Code, Status};

use super::Api;
use crate::commit;

const MAX_ROWS: usize = 500;
const MAX_CHECKS: usize = 100;
/// How many logs are read at once.
const AT_ONCE: usize = 16;

impl Api {
    pub(super) async fn stats(&self, query: GetStatsRequest) -> Result<GetStatsResponse, Status> {
        if !query.namespace.is_empty() {
            self.caller.check(&query.namespace)?;
        }
        let namespaces = self.caller.scope().unwrap_or_default().to_vec();
        let request = SumStatsRequest { query: Some(query), namespaces };
        let stored = self.runs.store().sum_stats(request).await?.into_inner();

        let (mut sum, mut uncounted_runs) = (Sum::default(), stored.uncounted_runs);
        sum.add(stored.stats.unwrap_or_default());
        let counts = stream::iter(stored.uncounted_run_ids).map(|id| self.count(id));
        let mut counts = counts.buffer_unordered(AT_ONCE);
        while let Some(counted) = counts.next().await {
            match counted {
                Ok(stats) => sum.add(stats),
                // It was deleted meanwhile.
                Err(status) if status.code() == Code::NotFound => {}
                // One log that is damaged, or too new, must not hide the others.
                Err(it) if matches!(it.code(), Code::DataLoss | Code::FailedPrecondition) => {
                    continue;
                }
                Err(status) => return Err(status),
            }
            uncounted_runs -= 1;
        }
        let mut stats = sum.top(MAX_ROWS);
        stats.flaky_checks.truncate(MAX_CHECKS);
        Ok(GetStatsResponse { stats: Some(stats), uncounted_runs })
    }

    /// Counts a run from its log, and stores the count if the run is at rest.
    async fn count(&self, id: String) -> Result<Stats, Status> {
        let run = self.runs.read(&id.as_str().into()).await?;
        let request = commit::unchanged(&run);
        let Some(stats) = request.stats.clone() else { return Ok(stats::of(&run)) };
        // If this fails, or the run has moved on, the next call counts it again.
        let _ = self.runs.store().commit(request).await;
        Ok(stats)
    }
}
