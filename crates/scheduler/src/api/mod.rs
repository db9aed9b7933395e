//! The public API. A handler converts, calls, and converts back.

mod activity;
mod change;
mod diffs;
mod errors;
mod executors;
mod forge;
mod logs;
mod read;
mod stats;
mod verify;
mod watch;

use std::sync::Arc;

pub(crate) use activity::Activity;
pub(crate) use errors::{in_use, missing, refused};
use retake_core::decide::{Action, Feedback};
use retake_proto::v1::run_service_server::RunService;
use retake_proto::v1::*;
use retake_rpc::Caller;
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

/// The gRPC service. It can reach a run only by way of a caller.
pub(crate) struct Front {
    pub(crate) runs: Arc<Runs>,
    pub(crate) activity: Activity,
}

impl Front {
    fn open<T>(&self, request: Request<T>) -> Result<(Api, T), Status> {
        let (caller, message) = Caller::of(request)?;
        Ok((Api { runs: self.runs.clone(), activity: self.activity.clone(), caller }, message))
    }
}

/// The API as one caller has it.
#[derive(Clone)]
struct Api {
    runs: Arc<Runs>,
    activity: Activity,
    caller: Caller,
}

impl Api {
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
                biased;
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
impl RunService for Front {
    type WatchRunStream = ReceiverStream<Result<WatchRunResponse, Status>>;
    type StreamLogsStream = ReceiverStream<Result<StreamLogsResponse, Status>>;

    async fn submit_run(&self, request: Request<SubmitRunRequest>) -> Reply<SubmitRunResponse> {
        let (api, request) = self.open(request)?;
        let run = api.submit(request);
        api.reply(async { Ok(SubmitRunResponse { run: Some(run.await?) }) }).await
    }

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.run_page(request)).await
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.runs_page(request)).await
    }

    async fn get_stats(&self, request: Request<GetStatsRequest>) -> Reply<GetStatsResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.stats(request)).await
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (api, request) = self.open(request)?;
        api.reply(async {
            let run = api.find(&request.run_id).await?;
            Ok(api.stream(|api, feed| api.watch(run, request, feed)))
        })
        .await
    }

    async fn wait_run(&self, request: Request<WaitRunRequest>) -> Reply<WaitRunResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.wait(&request.run_id)).await
    }

    async fn get_task(&self, request: Request<GetTaskRequest>) -> Reply<GetTaskResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.task(request)).await
    }

    async fn get_current_attempt(
        &self,
        request: Request<GetCurrentAttemptRequest>,
    ) -> Reply<GetCurrentAttemptResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.current_attempt(request)).await
    }

    async fn stream_logs(
        &self,
        request: Request<StreamLogsRequest>,
    ) -> Reply<Self::StreamLogsStream> {
        let (api, request) = self.open(request)?;
        api.reply(async {
            let run = api.find(&request.run_id).await?;
            Ok(api.stream(|api, feed| api.logs(run, request, feed)))
        })
        .await
    }

    async fn list_changed_files(
        &self,
        request: Request<ListChangedFilesRequest>,
    ) -> Reply<ListChangedFilesResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.changed_files(request)).await
    }

    async fn get_patch(&self, request: Request<GetPatchRequest>) -> Reply<GetPatchResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.patch(request)).await
    }

    async fn get_caller(&self, request: Request<GetCallerRequest>) -> Reply<GetCallerResponse> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(GetCallerResponse {
            name: caller.name().unwrap_or_default().to_owned(),
            read_only: caller.is_read_only(),
            namespaces: caller.scope().unwrap_or_default().to_vec(),
        }))
    }

    async fn list_subagent_contexts(
        &self,
        request: Request<ListSubagentContextsRequest>,
    ) -> Reply<ListSubagentContextsResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.subagents_page(request)).await
    }

    async fn cancel_task(&self, request: Request<CancelTaskRequest>) -> Reply<CancelTaskResponse> {
        let (api, request) = self.open(request)?;
        let CancelTaskRequest { run_id, path, request_id, person } = request;
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        api.command(to, Action::Cancel, |run| CancelTaskResponse { run }).await
    }

    async fn skip_task(&self, request: Request<SkipTaskRequest>) -> Reply<SkipTaskResponse> {
        let (api, request) = self.open(request)?;
        let SkipTaskRequest { run_id, path, request_id, person, keep_dependents, reason } = request;
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        api.command(to, Action::Skip { reason, keep_dependents }, |run| SkipTaskResponse { run })
            .await
    }

    async fn retry_task(&self, request: Request<RetryTaskRequest>) -> Reply<RetryTaskResponse> {
        let (api, request) = self.open(request)?;
        let RetryTaskRequest {
            run_id,
            path,
            request_id,
            person,
            feedback,
            budget,
            agent,
            credentials_id,
        } = request;
        let budget = budget.unwrap_or_default().try_into().map_err(errors::bad_plan)?;
        let agent = Some(agent).filter(|agent| !agent.is_empty());
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        let action = Action::Retry { feedback, agent, budget, credentials_id };
        api.command(to, action, |run| RetryTaskResponse { run }).await
    }

    async fn answer_task(&self, request: Request<AnswerTaskRequest>) -> Reply<AnswerTaskResponse> {
        let (api, request) = self.open(request)?;
        let AnswerTaskRequest { run_id, path, request_id, person, wait_id, text } = request;
        let to = Address { run_id, path, request_id, person, wait_id };
        api.command(to, Action::Answer(text), |run| AnswerTaskResponse { run }).await
    }

    async fn approve_task(
        &self,
        request: Request<ApproveTaskRequest>,
    ) -> Reply<ApproveTaskResponse> {
        let (api, request) = self.open(request)?;
        let ApproveTaskRequest {
            run_id,
            path,
            request_id,
            person,
            wait_id,
            commit,
            override_rejection,
        } = request;
        let to = Address { run_id, path, request_id, person, wait_id };
        api.command(to, Action::Approve { commit, override_rejection }, |run| ApproveTaskResponse {
            run,
        })
        .await
    }

    async fn reject_task(&self, request: Request<RejectTaskRequest>) -> Reply<RejectTaskResponse> {
        let (api, request) = self.open(request)?;
        let RejectTaskRequest {
            run_id,
            path,
            request_id,
            person,
            wait_id,
            feedback,
            comments,
            commit,
        } = request;
        let comments = comments.into_iter().map(Into::into).collect();
        let feedback = Feedback { text: feedback, comments, commit };
        let to = Address { run_id, path, request_id, person, wait_id };
        api.command(to, Action::Reject(feedback), |run| RejectTaskResponse { run }).await
    }

    async fn tell_task(&self, request: Request<TellTaskRequest>) -> Reply<TellTaskResponse> {
        let (api, request) = self.open(request)?;
        let TellTaskRequest { run_id, path, request_id, person, text, interrupt } = request;
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        api.command(to, Action::Tell { text, interrupt }, |run| TellTaskResponse { run }).await
    }

    async fn add_tasks(&self, request: Request<AddTasksRequest>) -> Reply<AddTasksResponse> {
        let (api, request) = self.open(request)?;
        let AddTasksRequest { run_id, path, request_id, person, tasks, tasks_text } = request;
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        let tasks = change::read_tasks(tasks, &tasks_text)?;
        api.command(to, Action::Add(tasks), |run| AddTasksResponse { run }).await
    }

    async fn amend_task(&self, request: Request<AmendTaskRequest>) -> Reply<AmendTaskResponse> {
        let (api, request) = self.open(request)?;
        let AmendTaskRequest { run_id, path, request_id, person, changes } = request;
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        let changes = changes.unwrap_or_default().try_into().map_err(errors::bad_plan)?;
        api.command(to, Action::Amend(Box::new(changes)), |run| AmendTaskResponse { run }).await
    }

    async fn hand_back_task(
        &self,
        request: Request<HandBackTaskRequest>,
    ) -> Reply<HandBackTaskResponse> {
        let (api, request) = self.open(request)?;
        let HandBackTaskRequest { run_id, path, request_id, person, commit, summary } = request;
        let to = Address { run_id, path, request_id, person, wait_id: String::new() };
        api.command(to, Action::HandBack { commit, summary }, |run| HandBackTaskResponse { run })
            .await
    }

    async fn update_run(&self, request: Request<UpdateRunRequest>) -> Reply<UpdateRunResponse> {
        let (api, request) = self.open(request)?;
        let UpdateRunRequest { run_id, request_id, person, onto } = request;
        let to =
            Address { run_id, path: String::new(), request_id, person, wait_id: String::new() };
        let onto = Some(onto).filter(|onto| !onto.is_empty());
        api.command(to, Action::Update(onto), |run| UpdateRunResponse { run }).await
    }

    async fn open_pull_request(
        &self,
        request: Request<OpenPullRequestRequest>,
    ) -> Reply<OpenPullRequestResponse> {
        let (api, OpenPullRequestRequest { run_id, options }) = self.open(request)?;
        let run = api.ask_forge(&run_id, Some(options.unwrap_or_default().into()));
        api.reply(async { Ok(OpenPullRequestResponse { run: Some(run.await?) }) }).await
    }

    async fn sync_pull_request(
        &self,
        request: Request<SyncPullRequestRequest>,
    ) -> Reply<SyncPullRequestResponse> {
        let (api, request) = self.open(request)?;
        let run = api.ask_forge(&request.run_id, None);
        api.reply(async { Ok(SyncPullRequestResponse { run: Some(run.await?) }) }).await
    }

    async fn tend_run(&self, request: Request<TendRunRequest>) -> Reply<TendRunResponse> {
        let (api, request) = self.open(request)?;
        api.reply(async { Ok(TendRunResponse { run: Some(api.tend(request).await?) }) }).await
    }

    async fn split_run(&self, request: Request<SplitRunRequest>) -> Reply<SplitRunResponse> {
        let (api, request) = self.open(request)?;
        api.reply(async { Ok(SplitRunResponse { run: Some(api.split(request).await?) }) }).await
    }

    async fn delete_run(&self, request: Request<DeleteRunRequest>) -> Reply<DeleteRunResponse> {
        let (api, request) = self.open(request)?;
        let DeleteRunRequest { run_id, request_id, person, keep_refs } = request;
        let to =
            Address { run_id, path: String::new(), request_id, person, wait_id: String::new() };
        api.command(to, Action::Delete { keep_refs }, |run| DeleteRunResponse { run }).await
    }

    async fn verify_run(&self, request: Request<VerifyRunRequest>) -> Reply<VerifyRunResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.verify(&request.run_id)).await
    }

    async fn list_executors(
        &self,
        request: Request<ListExecutorsRequest>,
    ) -> Reply<ListExecutorsResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.executors_page(request)).await
    }

    async fn drain_executor(
        &self,
        request: Request<DrainExecutorRequest>,
    ) -> Reply<DrainExecutorResponse> {
        let (api, request) = self.open(request)?;
        api.reply(api.drain(request)).await
    }
}
