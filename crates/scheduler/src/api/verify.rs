//! Checking the store against a run's own log.

use prost::Message;
use retake_core::RunId;
use retake_core::audit::Audit;
use retake_core::run::Run;
use retake_proto::v1::query_jobs_request::Owner;
use retake_proto::v1::{self, JobRow, QueryJobsRequest, RunRow, VerifyRunResponse};
use retake_proto::view;
use tonic::{Code, Status};

use super::Api;
use crate::commit;
use crate::runs::log::Log;

impl Api {
    /// Replays the log from its start, trusting nothing that this replica has in memory.
    pub(super) async fn verify(&self, name: &str) -> Result<VerifyRunResponse, Status> {
        let row = self.find_row(name).await?;
        let id = RunId::from(row.run_id.as_str());
        let owner = Some(Owner::RunId(row.run_id.clone()));
        let jobs =
            self.runs.store().query_jobs(QueryJobsRequest { owner }).await?.into_inner().jobs;
        // The jobs can be compared only if the run stood still while they were read.
        let stood_still = self.find_row(id.as_str()).await?.version == row.version;

        let mut audit = Audit::default();
        let mut log = Log::after(self.runs.store(), &id, 0);
        let damage = match replay(&mut log, &mut audit, row.version).await {
            Err(status) if status.code() == Code::DataLoss => Some(status.message().to_owned()),
            replayed => replayed.map(|()| None)?,
        };
        let mut violations = audit.violations();
        match (damage, audit.run()) {
            (None, Some(run)) => {
                violations.extend(compare(run, &row, stood_still.then_some(&jobs)))
            }
            (damage, _) => violations.extend(damage),
        }
        violations.truncate(1_000);
        Ok(VerifyRunResponse { version: log.version, violations })
    }
}

async fn replay(log: &mut Log, audit: &mut Audit, until: u64) -> Result<(), Status> {
    while log.version < until {
        let events = log.next().await?.ok_or_else(|| log.damaged("its last events are missing"))?;
        audit.commit(&events).map_err(|error| log.damaged(error))?;
    }
    Ok(())
}

fn compare(run: &Run, row: &RunRow, jobs: Option<&[JobRow]>) -> Vec<String> {
    let mut violations = Vec::new();
    let current = RunRow { format: row.format, ..commit::row(run) };
    let summary = as_written(view::run(run), &row.summary).encode_to_vec();
    if *row != (RunRow { summary, ..current }) {
        violations.push("its summary row does not match its log".to_owned());
    }
    let logged = run.jobs_in_flight().map(|job| (job.id.0, job.executor.as_str(), job.stopping));
    let id = |row: &JobRow| row.job.as_ref().map_or(0, |key| key.job_id);
    let stored = jobs.map(|rows| rows.iter().map(|row| (id(row), &*row.executor_id, row.stopping)));
    if stored.is_some_and(|stored| stored.ne(logged)) {
        violations.push("the table of jobs in flight does not match its log".to_owned());
    }
    violations
}

/// A summary without those later fields that the `stored` one lacks, as an older Retake wrote it.
fn as_written(mut summary: v1::Run, stored: &[u8]) -> v1::Run {
    let stored = v1::Run::decode(stored).unwrap_or_default();
    if stored.base_branch.is_empty() && stored.end_time.is_none() {
        (summary.base_branch, summary.end_time) = (String::new(), None);
    }
    if stored.wanted_labels.is_empty() {
        summary.wanted_labels.clear();
    }
    if stored.progress.is_some_and(|progress| progress.stopped_positions == 0) {
        summary.progress.get_or_insert_default().stopped_positions = 0;
    }
    summary
}
