//! What the scheduler serves to executors.

use std::sync::Arc;

use retake_core::JobId;
use retake_proto::v1::work_request::Message as Incoming;
use retake_proto::v1::work_service_server::WorkService;
use retake_proto::v1::*;
use retake_proto::view;
use retake_rpc::{Caller, describe, relayed};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::fleet::Link;
use crate::runs::Runs;
use crate::{stream, telemetry};

pub(crate) struct Work(pub(crate) Arc<Runs>);

#[tonic::async_trait]
impl WorkService for Work {
    type WorkStream = UnboundedReceiverStream<Result<WorkResponse, Status>>;

    async fn work(
        &self,
        request: Request<Streaming<WorkRequest>>,
    ) -> Result<Response<Self::WorkStream>, Status> {
        let (caller, mut incoming) = Caller::of(request)?;
        let Some(Incoming::Hello(hello)) =
            incoming.message().await?.and_then(|first| first.message)
        else {
            return Err(Status::invalid_argument("a Work stream opens with a Hello"));
        };
        let runs = self.0.clone();
        if !runs.fleet.is_informed() {
            // Until then, a job might be assigned in spite of a rate limit from before a restart.
            runs.poll().await.map_err(relayed)?;
        }
        let (link, outgoing) = Link::new(caller, &hello);
        tokio::spawn(async move {
            let link = Arc::new(link);
            let Err(why) = stream::serve(&runs, &link, hello, incoming).await;
            tracing::info!(executor = %link.executor, "a stream ended: {}", describe(&why));
            runs.fleet.detach(&link, relayed(why));
        });
        Ok(Response::new(outgoing.into()))
    }

    async fn append_output(
        &self,
        request: Request<AppendOutputRequest>,
    ) -> Result<Response<AppendOutputResponse>, Status> {
        let (caller, AppendOutputRequest { job, stream, offset, data }) = Caller::of(request)?;
        if caller.name().is_some() {
            self.0.run_of(&caller.executor_prefix(), &job.clone().unwrap_or_default()).await?;
        }
        let request = AppendLogRequest { job, stream, offset, data };
        let appended = self.0.store().append_log(request).await.map_err(relayed)?;
        Ok(Response::new(AppendOutputResponse { size: appended.into_inner().size }))
    }

    async fn record_subagent_frames(
        &self,
        request: Request<RecordSubagentFramesRequest>,
    ) -> Result<Response<RecordSubagentFramesResponse>, Status> {
        let (caller, RecordSubagentFramesRequest { job, frames, backfill }) = Caller::of(request)?;
        let key = job.unwrap_or_default();
        let run = match caller.name() {
            Some(_) => self.0.run_of(&caller.executor_prefix(), &key).await?,
            None => self.0.read(&key.run_id.as_str().into()).await?,
        };
        let job = run.job(JobId(key.job_id));
        let record = job.map(|job| view::job(&run, job)).unwrap_or_default();
        let upsert = UpsertSubagentContextsRequest {
            task_session_id: record.task_session_id,
            agent_execution_id: key.to_string(),
            task_id: job.map_or(0, |job| job.step.task.0),
            turn_id: record.turn_id,
            backfill,
            frames,
        };
        let attempted = upsert.frames.len();
        let stored =
            self.0.store().upsert_subagent_contexts(upsert).await.map(Response::into_inner);
        telemetry::record_frames(&key, attempted, stored.as_ref().ok());
        stored?;
        Ok(Response::new(RecordSubagentFramesResponse {}))
    }
}
