//! Streaming a job's logs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use retake_core::JobId;
use retake_core::outcome::JobResult;
use retake_core::run::Run;
use retake_proto::v1::{
    JobKey, LogStream, ReadLogRequest, ReadLogResponse, StreamLogsRequest, StreamLogsResponse,
};
use tonic::Status;

use super::{Api, Feed};

const POLL: Duration = Duration::from_millis(100);
/// How long to wait for a log that a result has promised. It travels apart, and may come later.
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
            let written = run[id].end.as_ref().map(|end| length_of(stream, &end.result));
            let missing = written.unwrap_or(0).saturating_sub(size);
            if !data.is_empty() {
                let offset = read.offset;
                read.offset += data.len() as u64;
                let _ = feed.send(Ok(StreamLogsResponse { offset, data, size, missing })).await;
                last_progress = Instant::now();
                continue;
            }
            match written {
                None if request.follow => last_progress = Instant::now(),
                Some(written) if read.offset < written => {
                    if last_progress.elapsed() > PATIENCE {
                        return Err(Status::deadline_exceeded(format!(
                            "job {id}'s {} is incomplete: its last {missing} bytes are still on its \
                             executor, or were lost with it",
                            name_of(stream)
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

/// How long a job says that one of its logs is.
pub(super) fn length_of(stream: LogStream, result: &JobResult) -> u64 {
    match stream {
        LogStream::Unspecified | LogStream::Output => result.output_size,
        LogStream::Prompt => result.prompt_size,
        LogStream::Diff => result.diff_size,
        LogStream::FixDiff => result.fix_diff_size,
    }
}

fn name_of(stream: LogStream) -> &'static str {
    match stream {
        LogStream::Unspecified | LogStream::Output => "output",
        LogStream::Prompt => "prompt",
        LogStream::Diff | LogStream::FixDiff => "patch",
    }
}
