//! What the scheduler serves to executors.

use std::collections::HashSet;
use std::sync::Arc;

use fail::fail_point;
use futures::StreamExt;
use futures::stream::{FuturesOrdered, FuturesUnordered};
use retake_core::{JobId, format};
use retake_proto::v1::work_request::Message as Incoming;
use retake_proto::v1::work_response::Message as Outgoing;
use retake_proto::v1::work_service_server::WorkService;
use retake_proto::v1::*;
use retake_proto::view;
use retake_rpc::{Caller, describe, relayed};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::fleet::Link;
use crate::runs::Runs;
use crate::telemetry;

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
        let (link, outgoing) = Link::new(caller, &hello.executor_id, hello.connection);
        tokio::spawn(async move {
            let link = Arc::new(link);
            let Err(why) = serve(&runs, &link, hello, incoming).await;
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

/// Serves a stream until it ends, and says why it did. Whatever is unacknowledged then is pending,
/// and recovery settles it.
async fn serve(
    runs: &Arc<Runs>,
    link: &Arc<Link>,
    hello: Hello,
    mut incoming: Streaming<WorkRequest>,
) -> Result<std::convert::Infallible, Status> {
    let first = hello.heartbeat.unwrap_or_default();
    runs.fleet.attach(link, hello.labels, hello.job_format.max(format::FIRST), &first.jobs);
    let mut offered = first.slots as usize;
    let mut heartbeats = FuturesOrdered::from_iter([renew(runs, link, first)]);
    let mut results = FuturesUnordered::new();
    loop {
        tokio::select! {
            message = incoming.message() => match message?.map(|request| request.message) {
                Some(Some(Incoming::Heartbeat(heartbeat))) => {
                    // Fewer slots hold at once: the result that follows must not be answered with a job.
                    offered = heartbeat.slots as usize;
                    runs.fleet.limit_slots(link, offered);
                    heartbeats.push_back(renew(runs, link, heartbeat));
                }
                Some(Some(Incoming::Result(result))) => {
                    let key = result.key();
                    runs.fleet.release(link, &key);
                    let applied = runs.apply_from(link.caller.executor_prefix(), result);
                    results.push(async { applied.await.map(|()| key) });
                }
                Some(Some(Incoming::Hello(_)) | None) => {}
                None => return Err(Status::cancelled("the executor left")),
            },
            Some(applied) = results.next() => {
                fail_point!("scheduler.before-acknowledge");
                // Whatever kept it from being applied, it is the stream's end that the executor acts on.
                link.send(Outgoing::Acknowledged(applied.map_err(|why| Status::unavailable(describe(&why)))?));
            }
            Some(renewed) = heartbeats.next() => {
                let (draining, directions) = renewed?;
                runs.fleet.set_slots(link, if draining { 0 } else { offered });
                link.direct(directions);
                runs.wake();
            }
            () = link.ended() => return Err(Status::cancelled("the stream was closed")),
        }
    }
}

/// Renews a lease, and says whether the executor is draining and what it should let go of.
async fn renew(
    runs: &Runs,
    link: &Link,
    heartbeat: Heartbeat,
) -> Result<(bool, Directions), Status> {
    let Heartbeat { mut jobs, run_ids, slots } = heartbeat;
    let request = RenewLeaseRequest {
        executor_id: link.executor.to_string(),
        connection: link.connection,
        run_ids,
    };
    let lease = runs.store().renew_lease(request).await?.into_inner();
    let wanted = lease.jobs.into_iter().filter(|row| !row.stopping).filter_map(|row| row.job);
    let wanted: HashSet<JobKey> = wanted.collect();
    jobs.retain(|job| !wanted.contains(job));
    let directions = Directions {
        unwanted_jobs: jobs,
        deleted_run_ids: lease.deleted_run_ids,
        heard_slots: Some(slots),
    };
    Ok((lease.draining, directions))
}
