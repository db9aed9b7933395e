//! An executor with a named token speaks only for the jobs that were assigned under that token.

use std::sync::Arc;

use futures::future::Either;
use retake_core::JobId;
use retake_core::run::Run;
use retake_proto::v1::{JobKey, JobResult};
use tonic::{Code, Status};

use super::Runs;

impl Runs {
    /// The run of a job whose executor's id has this prefix. Any other job is as good as missing.
    pub(crate) async fn run_of(&self, prefix: &str, key: &JobKey) -> Result<Arc<Run>, Status> {
        let cell = self.cell(&key.run_id.as_str().into());
        let is_own = |run: &Arc<Run>| {
            run.job(JobId(key.job_id)).is_some_and(|job| job.executor.as_str().starts_with(prefix))
        };
        // A job never changes hands, so any state that has it will do.
        if let Some(run) = cell.snapshot().filter(is_own) {
            return Ok(run);
        }
        match cell.catch_up(self.store()).await {
            Ok(run) if is_own(&run) => Ok(run),
            Err(status) if status.code() != Code::NotFound => Err(status),
            _ => Err(Status::not_found("this executor has no such job")),
        }
    }

    /// Applies a result, or drops it for good if the id of its job's executor lacks this prefix.
    pub(crate) fn apply_from(
        self: &Arc<Self>,
        prefix: String,
        result: JobResult,
    ) -> impl Future<Output = Result<(), Status>> + use<> {
        if prefix.is_empty() {
            return Either::Left(self.apply(result));
        }
        let runs = self.clone();
        Either::Right(async move {
            let job = result.key();
            match runs.run_of(&prefix, &job).await {
                Ok(_) => runs.apply(result).await,
                Err(status) if status.code() == Code::NotFound => {
                    tracing::warn!(%job, from = prefix, "dropped a result for a job that is not its sender's");
                    Ok(())
                }
                Err(status) => Err(status),
            }
        })
    }
}
