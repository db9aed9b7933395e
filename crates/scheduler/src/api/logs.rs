//! Streaming a job's logs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use retake_core::JobId;
use retake_core::run::Run;
use retake_proto::v1::{
    JobKey, LogStream, ReadLogRequest, ReadLogResponse, StreamLogsRequest, StreamLogsResponse,
};
use tonic::Status;

use super::{Api, Feed};

const POLL: Duration = Duration::from_millis(100);
/// How long to wait for output that a result has promised. It travels apart, and may come later.
const PATIENCE: Duration = Duration::from_secs(10);

impl Api {
    pub(super) async fn logs(
        self,
        mut run: Arc<Run>,
        request: StreamLogsRequest,
        feed: Feed<StreamLogsResponse>,
    ) -> Result<(), Status> {
        let id = JobId(request.job_id);
        run.job(id).ok_or_else(|| Status::not_found(format!("the run has no job {id}")))?;
        let stream = request.stream().max(LogStream::Output);
        let job = Some(JobKey::new(run.id().as_str(), id.0));
        let mut read = ReadLogRequest { job, stream: stream.into(), offset: request.offset };
        let mut last_progress = Instant::now();
        loop {
            let ReadLogResponse { data, size } =
                self.runs.store().read_log(read.clone()).await?.into_inner();
            if !data.is_empty() {
                let offset = read.offset;
                read.offset += data.len() as u64;
                let _ = feed.send(Ok(StreamLogsResponse { offset, data, size })).await;
                last_progress = Instant::now();
                continue;
            }
            match &run[id].end {
                None if request.follow => last_progress = Instant::now(),
                Some(end)
                    if stream == LogStream::Output && read.offset < end.result.output_size =>
                {
                    if last_progress.elapsed() > PATIENCE {
                        let missing = end.result.output_size - read.offset;
                        return Err(Status::deadline_exceeded(format!(
                            "the last {missing} bytes of job {id}'s output are still on its executor"
                        )));
                    }
                }
                _ => return Ok(()),
            }
            tokio::time::sleep(POLL).await;
            run = self.runs.read(run.id()).await?;
        }
    }
}
