//! Pull requests, to and from their messages.

use std::sync::Arc;

use prost::Message;
use retake_core::decide::{ForgeStep, Tending};
use retake_core::event::ForgeRecord;
use retake_core::plan::{ForgeKind, Part, PlanError, PullRequest};
use retake_core::run::Run;

use crate::convert::{Malformed, commit, enums};
use crate::plan::given;
use crate::v1::tend_run_request::Step;
use crate::v1::{self, ForgeState};

enums!(ForgeKind: Github, Gitlab, Gitea);

/// What a run has on its forge, if it was asked for a pull request.
pub fn state(run: &Run) -> Option<ForgeState> {
    let planned = || {
        let options = Some(run.plan().pull_request.as_ref()?.into());
        Some(ForgeState { options, ..ForgeState::default() })
    };
    run.forge_record().map(ForgeState::from).or_else(planned)
}

impl From<&ForgeState> for ForgeRecord {
    fn from(state: &ForgeState) -> Self {
        Self { has_access: !state.repository_url.is_empty(), encoded: state.encode_to_vec() }
    }
}

impl From<&ForgeRecord> for ForgeState {
    fn from(record: &ForgeRecord) -> Self {
        Self::decode(&*record.encoded).unwrap_or_default()
    }
}

impl TryFrom<v1::TendRunRequest> for Tending {
    type Error = Malformed;

    fn try_from(request: v1::TendRunRequest) -> Result<Self, Malformed> {
        let from = commit(&request.from_commit)?;
        let step = match request.step {
            None => None,
            Some(Step::Refusal(why)) => Some(ForgeStep::Refuse(why)),
            Some(Step::Feedback(feedback)) => Some(ForgeStep::Change { feedback, from }),
            Some(Step::OntoCommit(onto)) => {
                Some(ForgeStep::Update { onto: commit(&onto)?.ok_or(Malformed::Commit)?, from })
            }
            Some(Step::Answer(answer)) => Some(ForgeStep::Answer(answer.text)),
        };
        let state = request.state.ok_or(Malformed::Missing("state"))?;
        Ok(Self { version: request.version, record: Arc::new((&state).into()), step })
    }
}

impl From<&PullRequest> for v1::PullRequestOptions {
    fn from(options: &PullRequest) -> Self {
        Self {
            forge: options.forge.map(v1::ForgeKind::from).unwrap_or_default().into(),
            base: options.base.clone().unwrap_or_default(),
            draft: options.draft,
            labels: options.labels.clone(),
            reviewers: options.reviewers.clone(),
            per_task: options.per_task,
            max_rounds: options.max_rounds,
        }
    }
}

impl From<v1::PullRequestOptions> for PullRequest {
    fn from(options: v1::PullRequestOptions) -> Self {
        Self {
            forge: options.forge().try_into().ok(),
            base: given(options.base),
            draft: options.draft,
            labels: options.labels,
            reviewers: options.reviewers,
            per_task: options.per_task,
            max_rounds: options.max_rounds,
        }
    }
}

impl From<&Part> for v1::Part {
    fn from(part: &Part) -> Self {
        Self {
            run_id: part.run.to_string(),
            path: part.path.clone(),
            commit: part.commit.to_string(),
            summary: part.summary.clone(),
            need_run_ids: part.needs.iter().map(ToString::to_string).collect(),
        }
    }
}

impl TryFrom<v1::Part> for Part {
    type Error = PlanError;

    fn try_from(part: v1::Part) -> Result<Self, PlanError> {
        let refusal = || PlanError::new("give the full id of a commit").under("commit");
        Ok(Self {
            run: part.run_id.as_str().into(),
            path: part.path,
            commit: commit(&part.commit).ok().flatten().ok_or_else(refusal)?,
            summary: part.summary,
            needs: part.need_run_ids.iter().map(|id| id.as_str().into()).collect(),
        })
    }
}
