//! Calls about pull requests. The scheduler only keeps the record: the forge service does the work.

use std::sync::Arc;

use retake_core::decide::{Action, Tending};
use retake_core::plan::{Part, PullRequest, is_commit_id};
use retake_core::run::Stage;
use retake_proto::v1::tend_run_request::Step;
use retake_proto::v1::{self, ForgeState, SplitRunRequest, TendRunRequest};
use retake_proto::{forge, view};
use tonic::{Code, Status};

use super::Api;
use super::change::Address;
use super::errors::{bad_field, bad_plan, refused};
use crate::runs::{Message, Receipt};

/// A run's summary holds its record, and a page of a list holds many summaries.
const MAX_STATE: usize = 512 << 10;
/// How often a record is read and written again, because the service wrote it in between.
const MAX_TRIES: usize = 20;

impl Api {
    /// Marks a run as due. With `options`, it need not have been asked for a pull request before.
    pub(super) async fn ask_forge(
        &self,
        name: &str,
        options: Option<PullRequest>,
    ) -> Result<v1::Run, Status> {
        let mut tries = 0;
        loop {
            let run = self.find(name).await?;
            let state = forge::state(&run).or(options.as_ref().map(|_| ForgeState::default()));
            let mut state = state.ok_or_else(|| {
                Status::failed_precondition(
                    "the run has no pull request: `retake pr open` opens one",
                )
            })?;
            let earlier = PullRequest::from(state.options.unwrap_or_default());
            let options = options.clone().unwrap_or_default().or(earlier.clone());
            run.validate_pull_request(&options).map_err(bad_plan)?;
            if options.per_task != earlier.per_task && !state.pushed_commit.is_empty() {
                return Err(bad_field("per_task", "the run already has one pull request for all"));
            }
            (state.options, state.due) = (Some((&options).into()), true);
            let record = Arc::new((&state).into());
            let action = Action::Tend(Tending { version: run.version, record, step: None });
            tries += 1;
            match self.obey(root_of(run.id().to_string(), String::new()), action).await {
                Err(status) if status.code() == Code::FailedPrecondition && tries < MAX_TRIES => {}
                done => return done,
            }
        }
    }

    pub(super) async fn tend(&self, request: TendRunRequest) -> Result<v1::Run, Status> {
        let mut to = root_of(request.run_id.clone(), request.person.clone());
        if let Some(Step::Answer(answer)) = &request.step {
            (to.path, to.wait_id) = (answer.path.clone(), answer.wait_id.clone());
        }
        let tending = Tending::try_from(request)
            .map_err(|error| Status::invalid_argument(format!("the request is bad: {error}")))?;
        if tending.record.encoded.len() > MAX_STATE {
            return Err(bad_field("state", "it is larger than 512 KiB"));
        }
        self.obey(to, Action::Tend(tending)).await
    }

    pub(super) async fn split(&self, request: SplitRunRequest) -> Result<v1::Run, Status> {
        let part = Part::try_from(request.part.unwrap_or_default());
        let part = part.map_err(|error| bad_plan(error.under("part")))?;
        if !is_commit_id(&request.base_commit) {
            return Err(bad_field("base_commit", "give the full id of a commit"));
        }
        let whole = self.find(part.run.as_str()).await?;
        let task = whole.find(&part.path).and_then(|anchor| whole.current(anchor));
        let task = task.map_err(|error| refused(error.into()))?;
        if task.stage != Stage::Completed || whole.lineage(task.id).count() != 2 {
            return Err(Status::failed_precondition("this is no top-level task that has landed"));
        }
        let (part, options) = (Part { run: whole.id().clone(), ..part }, request.options);
        let base = request.base_commit.as_str().into();
        let submission = whole.split(task.anchor, part, &base, options.unwrap_or_default().into());
        let id = submission.id.clone();
        let receipt = Receipt { request_id: String::new(), purpose: String::new() };
        match self.runs.post(&id, Message::Submit(Box::new(submission), receipt)).await {
            Ok(run) => Ok(view::run(&run)),
            Err(status) => {
                let first = self.find(id.as_str()).await.ok();
                let first = first.filter(|it| it.plan().part.is_some());
                first.map(|run| view::run(&run)).ok_or(status)
            }
        }
    }
}

fn root_of(run_id: String, person: String) -> Address {
    let (path, request_id, wait_id) = Default::default();
    Address { run_id, path, request_id, person, wait_id }
}
