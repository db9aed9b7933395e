//! Calls that look at runs.

use std::sync::Arc;

use prost::Message;
use retake_core::attempt::ResolveError;
use retake_core::plan::AgentKind;
use retake_core::run::{Ask, Run, Stage, Task};
use retake_core::{RunId, TaskId, text};
use retake_proto::v1::get_current_attempt_request::Position;
use retake_proto::v1::{
    self, CountActiveSubagentsRequest, GetCurrentAttemptRequest, GetCurrentAttemptResponse,
    GetRunRequest, GetRunResponse, GetTaskRequest, GetTaskResponse, JobKey, ListRunsRequest,
    ListRunsResponse, ListSubagentContextsRequest, ListSubagentContextsResponse, QueryRunsRequest,
    QuerySubagentContextsRequest, RunRow,
};
use retake_proto::view;
use tonic::{Code, Status};

use super::errors::{bad_field, refused};
use super::{Api, MAX_REPLY};
use crate::runs::log::unknown_run;

const DEFAULT_TASKS_PER_PAGE: usize = 1_000;

impl Api {
    /// The run that a client means, as the store has it now.
    pub(super) async fn find(&self, name: &str) -> Result<Arc<Run>, Status> {
        // For other callers the store decides, so that a foreign run is never even loaded.
        if self.caller.scope().is_none() && RunId::is_valid(name) {
            match self.runs.read(&name.into()).await {
                Err(status) if status.code() == Code::NotFound => {}
                found => return found,
            }
        }
        self.runs.read(&self.find_row(name).await?.run_id.as_str().into()).await
    }

    /// The row of the run with this id, or with this prefix, or of the `last`.
    pub(super) async fn find_row(&self, name: &str) -> Result<RunRow, Status> {
        if name.is_empty() {
            return Err(bad_field("run_id", "name a run, or `last`"));
        }
        let (id_prefix, page_size) = if name == "last" { ("", 1) } else { (name, 2) };
        let query = ListRunsRequest { page_size, ..ListRunsRequest::default() };
        let request = self.search(query, id_prefix);
        let mut rows = self.runs.store().query_runs(request).await?.into_inner().runs;
        match &*rows {
            [] => Err(unknown_run(name)),
            [_] => Ok(rows.remove(0)),
            [one, other, ..] => Err(bad_field(
                "run_id",
                &format!(
                    "`{name}` could be {} or {}: give more of the id",
                    one.run_id, other.run_id
                ),
            )),
        }
    }

    /// Every search is within the caller's namespaces.
    fn search(&self, query: ListRunsRequest, id_prefix: &str) -> QueryRunsRequest {
        let namespaces = self.caller.scope().unwrap_or_default().to_vec();
        QueryRunsRequest { query: Some(query), id_prefix: id_prefix.to_owned(), namespaces }
    }

    pub(super) fn view(&self, run: &Run, task: &Task) -> v1::Task {
        let mut view = view::task(run, task, &self.runs.fleet);
        if self.caller.is_read_only() {
            view.actions.clear();
        }
        view
    }

    pub(super) async fn run_page(&self, request: GetRunRequest) -> Result<GetRunResponse, Status> {
        let run = self.find(&request.run_id).await?;
        let first = match request.page_token.as_str() {
            "" => TaskId::ROOT,
            token => TaskId(
                token.parse().map_err(|_| bad_field("page_token", "it is not from this call"))?,
            ),
        };
        let most = match request.page_size {
            0 => DEFAULT_TASKS_PER_PAGE,
            size => size as usize,
        };
        let mut page =
            v1::Run { active_subagents: self.active_subagents(&run).await?, ..view::run(&run) };
        let mut size = page.encoded_len();
        let mut next_page_token = String::new();
        for task in run.tasks_from(first) {
            let task = self.view(&run, task);
            size += task.encoded_len() + 8;
            if page.tasks.len() == most || (size > MAX_REPLY && !page.tasks.is_empty()) {
                next_page_token = task.id.to_string();
                break;
            }
            page.tasks.push(task);
        }
        Ok(GetRunResponse { run: Some(page), next_page_token })
    }

    async fn active_subagents(&self, run: &Run) -> Result<u32, Status> {
        let agent_execution_ids: Vec<_> = (run.jobs_in_flight())
            .filter(|job| view::agent_kind(run, job).is_some_and(|kind| kind != AgentKind::Command))
            .map(|job| JobKey::new(run.id().as_str(), job.id.0).to_string())
            .collect();
        if agent_execution_ids.is_empty() {
            return Ok(0);
        }
        let request =
            CountActiveSubagentsRequest { run_id: run.id().to_string(), agent_execution_ids };
        Ok(self.runs.store().count_active_subagents(request).await?.into_inner().count)
    }

    pub(super) async fn runs_page(
        &self,
        mut query: ListRunsRequest,
    ) -> Result<ListRunsResponse, Status> {
        if query.has_forge {
            query.labels.insert(crate::commit::FORGE_LABEL.into(), String::new());
        }
        if !query.namespace.is_empty() {
            self.caller.check(&query.namespace)?;
        }
        let request = self.search(query, "");
        let page = self.runs.store().query_runs(request).await?.into_inner();
        Ok(ListRunsResponse {
            runs: page.runs.into_iter().map(summary).collect(),
            next_page_token: page.next_page_token,
        })
    }

    pub(super) async fn task(&self, request: GetTaskRequest) -> Result<GetTaskResponse, Status> {
        let (run, id) = (self.find(&request.run_id).await?, TaskId(request.task_id));
        let mut task =
            self.view(&run, run.task(id).ok_or_else(|| unresolved(ResolveError::Unknown(id)))?);
        if run[id].stage == Stage::Waiting(Ask::SubtaskApproval) {
            let proposed = run[id].built.iter().flat_map(|built| &built.subtasks);
            task.proposed_subtasks = proposed.map(Into::into).collect();
        }
        let prompt = &run.position(id).spec.prompt;
        let (settings, copy) = (run.settings(id), run.plan().copy.clone());
        let preparation = v1::Preparation {
            copy,
            setup: settings.setup.to_string(),
            workdir: settings.directory(),
        };
        let spent = run.spent_budget(id);
        let mut reply = GetTaskResponse {
            task: None,
            preparation: Some(preparation),
            checks: settings.checks.iter().map(|check| check.command.clone()).collect(),
            agents: run.plan().agent_names().map(str::to_owned).collect(),
            spent_budget: (!spent.is_unlimited()).then(|| (&spent).into()),
        };
        let room = MAX_REPLY.saturating_sub(task.encoded_len() + reply.encoded_len());
        task.abridged |= prompt.len() > room;
        task.prompt = text::head(prompt, room);
        reply.task = Some(task);
        Ok(reply)
    }

    pub(super) async fn current_attempt(
        &self,
        request: GetCurrentAttemptRequest,
    ) -> Result<GetCurrentAttemptResponse, Status> {
        let run = self.find(&request.run_id).await?;
        let anchor = match request.position {
            None => TaskId::ROOT,
            Some(Position::TaskId(id)) => TaskId(id),
            Some(Position::Path(path)) => run.find(&path).map_err(unresolved)?,
        };
        let current = run.current(anchor).map_err(unresolved)?;
        Ok(GetCurrentAttemptResponse { task: Some(self.view(&run, current)) })
    }

    pub(super) async fn subagents_page(
        &self,
        mut query: ListSubagentContextsRequest,
    ) -> Result<ListSubagentContextsResponse, Status> {
        // The ids of task sessions and turns begin with their run's.
        let named = [&query.run_id, &query.task_session_id, &query.turn_id];
        let name = named.into_iter().find(|id| !id.is_empty()).and_then(|id| id.split('.').next());
        query.run_id = self.find_row(name.unwrap_or_default()).await?.run_id;
        let request = QuerySubagentContextsRequest { query: Some(query) };
        let page = self.runs.store().query_subagent_contexts(request).await?.into_inner().page;
        Ok(page.unwrap_or_default())
    }
}

/// One damaged row must not hide the other runs, so its columns stand in for it.
pub(super) fn summary(row: RunRow) -> v1::Run {
    v1::Run::decode(&*row.summary).unwrap_or_else(|_| v1::Run {
        id: row.run_id,
        state: row.state,
        reason: "its summary is damaged: see `retake verify`".into(),
        ..v1::Run::default()
    })
}

fn unresolved(error: ResolveError) -> Status {
    refused(error.into())
}
