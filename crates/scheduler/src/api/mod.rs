//! The public API. A handler converts, calls, and converts back.

mod activity;
mod change;
mod errors;
mod logs;
mod read;
mod verify;
mod watch;

use std::sync::Arc;

pub(crate) use activity::Activity;
pub(crate) use errors::refused;
use retake_core::decide::Action;
use retake_proto::v1::run_service_server::RunService;
use retake_proto::v1::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use self::change::Address;
use self::errors::for_client;
use crate::runs::Runs;

/// How full a reply is made, leaving room under a default client's 4 MiB.
const MAX_REPLY: usize = 3_800 * 1024;

type Reply<T> = Result<Response<T>, Status>;
type Feed<T> = mpsc::Sender<Result<T, Status>>;

#[derive(Clone)]
pub(crate) struct Api {
    runs: Arc<Runs>,
    activity: Activity,
}

impl Api {
    pub(crate) fn new(runs: Arc<Runs>, activity: Activity) -> Self {
        Self { runs, activity }
    }

    async fn reply<T>(&self, answer: impl Future<Output = Result<T, Status>>) -> Reply<T> {
        let _busy = self.activity.enter();
        answer.await.map(Response::new).map_err(for_client)
    }

    /// Streams what `produce` feeds. It waits for a slow client, and is dropped when the client leaves.
    fn stream<T: Send + 'static, F: Future<Output = Result<(), Status>> + Send + 'static>(
        &self,
        produce: impl FnOnce(Self, Feed<T>) -> F,
    ) -> ReceiverStream<Result<T, Status>> {
        let (feed, stream) = mpsc::channel(1);
        let (busy, producing) = (self.activity.enter(), produce(self.clone(), feed.clone()));
        tokio::spawn(async move {
            let _busy = busy;
            tokio::select! {
                produced = producing => if let Err(status) = produced {
                    let _ = feed.send(Err(for_client(status))).await;
                },
                () = feed.closed() => {}
            }
        });
        stream.into()
    }
}

#[tonic::async_trait]
impl RunService for Api {
    type WatchRunStream = ReceiverStream<Result<WatchRunResponse, Status>>;
    type StreamLogsStream = ReceiverStream<Result<StreamLogsResponse, Status>>;

    async fn submit_run(&self, request: Request<SubmitRunRequest>) -> Reply<SubmitRunResponse> {
        let run = self.submit(request.into_inner());
        self.reply(async { Ok(SubmitRunResponse { run: Some(run.await?) }) }).await
    }

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        self.reply(self.run_page(request.into_inner())).await
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        self.reply(self.runs_page(request.into_inner())).await
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let request = request.into_inner();
        self.reply(async {
            let run = self.find(&request.run_id).await?;
            Ok(self.stream(|api, feed| api.watch(run, request, feed)))
        })
        .await
    }

    async fn wait_run(&self, request: Request<WaitRunRequest>) -> Reply<WaitRunResponse> {
        self.reply(self.wait(&request.get_ref().run_id)).await
    }

    async fn get_task(&self, request: Request<GetTaskRequest>) -> Reply<GetTaskResponse> {
        self.reply(self.task(request.into_inner())).await
    }

    async fn get_current_attempt(
        &self,
        request: Request<GetCurrentAttemptRequest>,
    ) -> Reply<GetCurrentAttemptResponse> {
        self.reply(self.current_attempt(request.into_inner())).await
    }

    async fn stream_logs(
        &self,
        request: Request<StreamLogsRequest>,
    ) -> Reply<Self::StreamLogsStream> {
        let request = request.into_inner();
        self.reply(async {
            let run = self.find(&request.run_id).await?;
            Ok(self.stream(|api, feed| api.logs(run, request, feed)))
        })
        .await
    }

    async fn list_subagent_contexts(
        &self,
        request: Request<ListSubagentContextsRequest>,
    ) -> Reply<ListSubagentContextsResponse> {
        self.reply(self.subagents_page(request.into_inner())).await
    }

    async fn cancel_task(&self, request: Request<CancelTaskRequest>) -> Reply<CancelTaskResponse> {
        let CancelTaskRequest { run_id, path, request_id, person } = request.into_inner();
        let to = Address { run_id, path, request_id, person };
        self.command(to, Action::Cancel, |run| CancelTaskResponse { run }).await
    }

    async fn retry_task(&self, request: Request<RetryTaskRequest>) -> Reply<RetryTaskResponse> {
        let RetryTaskRequest { run_id, path, request_id, person, feedback, budget, agent } =
            request.into_inner();
        let budget = budget.unwrap_or_default().try_into().map_err(errors::bad_plan)?;
        let agent = Some(agent).filter(|agent| !agent.is_empty());
        let to = Address { run_id, path, request_id, person };
        self.command(to, Action::Retry { feedback, agent, budget }, |run| RetryTaskResponse { run })
            .await
    }

    async fn answer_task(&self, request: Request<AnswerTaskRequest>) -> Reply<AnswerTaskResponse> {
        let AnswerTaskRequest { run_id, path, request_id, person, text } = request.into_inner();
        let to = Address { run_id, path, request_id, person };
        self.command(to, Action::Answer(text), |run| AnswerTaskResponse { run }).await
    }

    async fn approve_task(
        &self,
        request: Request<ApproveTaskRequest>,
    ) -> Reply<ApproveTaskResponse> {
        let ApproveTaskRequest { run_id, path, request_id, person, commit, override_rejection } =
            request.into_inner();
        let to = Address { run_id, path, request_id, person };
        self.command(to, Action::Approve { commit, override_rejection }, |run| {
            ApproveTaskResponse { run }
        })
        .await
    }

    async fn reject_task(&self, request: Request<RejectTaskRequest>) -> Reply<RejectTaskResponse> {
        let RejectTaskRequest { run_id, path, request_id, person, feedback } = request.into_inner();
        let to = Address { run_id, path, request_id, person };
        self.command(to, Action::Reject(feedback), |run| RejectTaskResponse { run }).await
    }

    async fn tell_task(&self, request: Request<TellTaskRequest>) -> Reply<TellTaskResponse> {
        let TellTaskRequest { run_id, path, request_id, person, text, interrupt } =
            request.into_inner();
        let to = Address { run_id, path, request_id, person };
        self.command(to, Action::Tell { text, interrupt }, |run| TellTaskResponse { run }).await
    }

    async fn delete_run(&self, request: Request<DeleteRunRequest>) -> Reply<DeleteRunResponse> {
        let DeleteRunRequest { run_id, request_id, person, keep_refs } = request.into_inner();
        let to = Address { run_id, path: String::new(), request_id, person };
        self.command(to, Action::Delete { keep_refs }, |run| DeleteRunResponse { run }).await
    }

    async fn verify_run(&self, request: Request<VerifyRunRequest>) -> Reply<VerifyRunResponse> {
        self.reply(self.verify(&request.get_ref().run_id)).await
    }

    async fn list_executors(
        &self,
        request: Request<ListExecutorsRequest>,
    ) -> Reply<ListExecutorsResponse> {
        let query = QueryExecutorsRequest { query: Some(request.into_inner()) };
        self.reply(async {
            Ok(self
                .runs
                .store()
                .query_executors(query)
                .await?
                .into_inner()
                .page
                .unwrap_or_default())
        })
        .await
    }

    async fn drain_executor(
        &self,
        request: Request<DrainExecutorRequest>,
    ) -> Reply<DrainExecutorResponse> {
        self.reply(self.drain(request.into_inner())).await
    }
}
