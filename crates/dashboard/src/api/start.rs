//! Starting a run from the page's form.

use std::fmt::Debug;

use axum::http::StatusCode;
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{SubmitRunRequest, SubmitRunResponse};
use serde::Deserialize;

use super::Json;
use crate::access::Viewer;
use crate::error::{Error, Result};

/// A plan as a person gave it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Draft {
    /// YAML or JSON.
    pub plan_text: String,
    /// Whether the page made it of a prompt and some settings.
    pub is_prompt: bool,
    namespace: String,
    request_id: String,
}

/// A person's own machine, which adds to a plan what the dashboard cannot know: a repository's defaults,
/// and the keys in their shell. Its methods may block.
pub trait Workplace: Debug + Send + Sync {
    /// The repository that they are in, if any.
    fn repository(&self) -> Option<String>;

    /// The request that submits a draft, or what is wrong with that.
    fn prepare(&self, draft: &Draft) -> Result<SubmitRunRequest, String>;
}

pub(super) async fn start(
    viewer: Viewer,
    Json(draft): Json<Draft>,
) -> Result<Json<SubmitRunResponse>> {
    let (namespace, request_id) = (draft.namespace.clone(), draft.request_id.clone());
    let prepared = match viewer.workplace.clone() {
        Some(workplace) => blocking(move || workplace.prepare(&draft))
            .await?
            .map_err(|why| Error::new(StatusCode::BAD_REQUEST, why))?,
        None => SubmitRunRequest {
            source: Some(Source::PlanText(draft.plan_text)),
            ..SubmitRunRequest::default()
        },
    };
    let person = viewer.person.clone();
    let request = viewer.request(SubmitRunRequest { namespace, request_id, person, ..prepared });
    Ok(Json(viewer.client.clone().submit_run(request).await?.into_inner()))
}

/// What the form starts with.
pub(super) async fn workplace(viewer: Viewer) -> Result<Json<serde_json::Value>> {
    let is_local = viewer.workplace.is_some();
    let repo = blocking(|| viewer.workplace?.repository()).await?;
    Ok(Json(serde_json::json!({ "isLocal": is_local, "repo": repo })))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}
