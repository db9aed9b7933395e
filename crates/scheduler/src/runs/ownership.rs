//! An executor speaks only for the jobs that were assigned to it.

use std::sync::Arc;

use retake_core::JobId;
use retake_core::run::Run;
use retake_proto::v1::JobKey;
use tonic::{Code, Status};

use super::Runs;

/// Whether a run has this job, on an executor whose id has this prefix.
pub(super) fn is_job_of(prefix: &str, run: &Run, job: JobId) -> bool {
    run.job(job).is_some_and(|job| job.executor.as_str().starts_with(prefix))
}

impl Runs {
    /// The run of a job whose executor's id has this prefix. Any other job is as good as missing.
    pub(crate) async fn run_of(&self, prefix: &str, key: &JobKey) -> Result<Arc<Run>, Status> {
        let cell = self.cell(&key.run_id.as_str().into());
        let is_own = |run: &Arc<Run>| is_job_of(prefix, run, JobId(key.job_id));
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
}
