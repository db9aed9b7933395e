//! What the pages call. Every call is a `POST` of JSON, so that the browser names its origin.
//!
//! Those named as in `RunService` are that call, in protobuf's JSON mapping.

mod log;
mod log_search;
mod outline;
pub(crate) mod start;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use retake_proto::v1::{self, GetCallerRequest, GetCallerResponse};
use retake_rpc::Channel;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::access::{self, Gate, Viewer};
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct Api {
    gate: Arc<Gate>,
    scheduler: Channel,
}

/// Passes a call on as it is.
macro_rules! look {
    ($method:ident, $request:ty) => {
        post(async |viewer: Viewer, Json(message): Json<$request>| -> Result<_> {
            Ok(Json(viewer.client.clone().$method(viewer.request(message)).await?.into_inner()))
        })
    };
}

/// Passes a call on in the viewer's name, whatever name the page gave.
macro_rules! word {
    ($method:ident, $request:ty) => {
        post(async |viewer: Viewer, Json(mut message): Json<$request>| -> Result<_> {
            message.person.clone_from(&viewer.person);
            Ok(Json(viewer.client.clone().$method(viewer.request(message)).await?.into_inner()))
        })
    };
}

pub(crate) fn router(gate: Gate, scheduler: Channel) -> Router {
    Router::new()
        .route("/session", post(session))
        .route("/sign-in", post(sign_in))
        .route("/sign-out", post(sign_out))
        .route("/outline", post(outline::page))
        .route("/changes", post(outline::changes))
        .route("/log", post(log::window))
        .route("/log-search", post(log_search::search))
        .route("/log-file", post(log::download))
        .route("/workplace", post(start::workplace))
        .route("/start", post(start::start))
        .route("/caller", post(caller))
        .route("/ListChangedFiles", post(changed_files))
        .route("/GetPatch", look!(get_patch, v1::GetPatchRequest))
        .route("/ListRuns", look!(list_runs, v1::ListRunsRequest))
        .route("/GetStats", look!(get_stats, v1::GetStatsRequest))
        .route("/GetTask", look!(get_task, v1::GetTaskRequest))
        .route("/ListExecutors", look!(list_executors, v1::ListExecutorsRequest))
        .route(
            "/ListSubagentContexts",
            look!(list_subagent_contexts, v1::ListSubagentContextsRequest),
        )
        .route("/OpenPullRequest", look!(open_pull_request, v1::OpenPullRequestRequest))
        .route("/SyncPullRequest", look!(sync_pull_request, v1::SyncPullRequestRequest))
        .route("/AnswerTask", word!(answer_task, v1::AnswerTaskRequest))
        .route("/ApproveTask", word!(approve_task, v1::ApproveTaskRequest))
        .route("/RejectTask", word!(reject_task, v1::RejectTaskRequest))
        .route("/TellTask", word!(tell_task, v1::TellTaskRequest))
        .route("/RetryTask", word!(retry_task, v1::RetryTaskRequest))
        .route("/SkipTask", word!(skip_task, v1::SkipTaskRequest))
        .route("/CancelTask", word!(cancel_task, v1::CancelTaskRequest))
        .route("/AddTasks", word!(add_tasks, v1::AddTasksRequest))
        .route("/AmendTask", word!(amend_task, v1::AmendTaskRequest))
        .route("/HandBackTask", word!(hand_back_task, v1::HandBackTaskRequest))
        .route("/UpdateRun", word!(update_run, v1::UpdateRunRequest))
        .with_state(Api { gate: Arc::new(gate), scheduler })
}

/// Only a scheduler with an executor can read every change. So after one that could not, the page's next
/// try goes to another replica.
async fn changed_files(
    State(api): State<Api>,
    viewer: Viewer,
    Json(message): Json<v1::ListChangedFilesRequest>,
) -> Result<Json<v1::ListChangedFilesResponse>> {
    let reply = viewer.client.clone().list_changed_files(viewer.request(message)).await;
    let has_fallen_short = reply.as_ref().map_or_else(
        |status| status.code() == tonic::Code::FailedPrecondition,
        |reply| !reply.get_ref().shortfall.is_empty(),
    );
    if has_fallen_short {
        api.scheduler.move_on();
    }
    Ok(Json(reply?.into_inner()))
}

/// How people get in.
async fn session(State(api): State<Api>) -> impl IntoResponse {
    Json(json!({ "signsIn": matches!(*api.gate, Gate::Tokens) }))
}

/// Who the viewer is, by the name under which their word is recorded.
async fn caller(viewer: Viewer) -> Result<Json<GetCallerResponse>> {
    let request = viewer.request(GetCallerRequest {});
    let caller = viewer.client.clone().get_caller(request).await?.into_inner();
    let name = if caller.name.is_empty() { viewer.person } else { caller.name };
    Ok(Json(GetCallerResponse { name, ..caller }))
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

async fn sign_in(
    State(api): State<Api>,
    headers: HeaderMap,
    Json(SignIn { token }): Json<SignIn>,
) -> Result<impl IntoResponse> {
    if !matches!(*api.gate, Gate::Tokens) {
        return Err(Error::new(StatusCode::NOT_FOUND, "this dashboard takes no tokens"));
    }
    caller(Viewer::with_token(api.scheduler.runs(), token.trim())?).await?;
    Ok(([(header::SET_COOKIE, access::cookie(Some(token.trim()), &headers))], Json(json!({}))))
}

async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    ([(header::SET_COOKIE, access::cookie(None, &headers))], Json(json!({})))
}

impl FromRequestParts<Api> for Viewer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        api.gate.viewer(api.scheduler.runs(), &parts.headers)
    }
}

/// A body of JSON. A request's may have 2 MB.
struct Json<T>(T);

impl<T: DeserializeOwned> FromRequest<Api> for Json<T> {
    type Rejection = Error;

    async fn from_request(request: Request, api: &Api) -> Result<Self> {
        let body = Bytes::from_request(request, api).await;
        let body = body.map_err(|refusal| Error::new(refusal.status(), refusal))?;
        let value = serde_json::from_slice(&body);
        value.map(Self).map_err(|error| Error::new(StatusCode::BAD_REQUEST, error))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_vec(&self.0) {
            Ok(body) => ([(header::CONTENT_TYPE, "application/json")], body).into_response(),
            Err(error) => Error::new(StatusCode::INTERNAL_SERVER_ERROR, error).into_response(),
        }
    }
}
