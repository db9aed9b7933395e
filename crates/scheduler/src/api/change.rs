//! Calls that change something, each answered the same however often it is repeated.

use prost::Message as _;
use retake_core::RunId;
use retake_core::decide::{Action, Command};
use retake_core::event::Submission;
use retake_core::plan::{self, Plan};
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{self, GetAnswerRequest, SubmitRunRequest};
use retake_proto::view;
use tonic::Status;

use super::errors::{bad_field, bad_plan};
use super::{Api, Reply};
use crate::runs::Message;

const DEFAULT_NAMESPACE: &str = "default";
const MAX_REQUEST_ID: usize = 128;

/// What every command has: whom it is for and from.
pub(super) struct Address {
    pub(super) run_id: String,
    pub(super) path: String,
    pub(super) request_id: String,
    pub(super) person: String,
}

impl Api {
    pub(super) async fn submit(&self, request: SubmitRunRequest) -> Result<v1::Run, Status> {
        let SubmitRunRequest { source, request_id, namespace, run_id, person, credentials_id } =
            request;
        validate(&request_id)?;
        let namespace = self.namespace(namespace)?;
        if !run_id.is_empty() && self.caller.confinement().is_some() {
            // Being told that an id is taken would reveal another namespace's run.
            let refusal = "only a token for every namespace may choose a run_id: leave it out";
            return Err(Status::permission_denied(refusal));
        }
        // A large plan takes long enough to read that it must not hold up other runs.
        let plan = tokio::task::spawn_blocking(|| read_plan(source));
        let plan = plan.await.map_err(|error| Status::internal(error.to_string()))??;
        let id = RunId::from(or_else(run_id, random_id).as_str());
        let submission = Submission {
            id: id.clone(),
            namespace: namespace.clone(),
            creator: self.person(person),
            credentials_id,
            plan,
        };
        match self.runs.post(&id, Message::Submit(Box::new(submission), request_id.clone())).await {
            Ok(run) => Ok(view::run(&run)),
            Err(status) => self.first_answer(namespace, request_id).await.ok_or(status),
        }
    }

    pub(super) async fn command<T>(
        &self,
        to: Address,
        action: Action,
        wrap: impl FnOnce(Option<v1::Run>) -> T,
    ) -> Reply<T> {
        self.reply(async { Ok(wrap(Some(self.obey(to, action).await?))) }).await
    }

    async fn obey(&self, to: Address, action: Action) -> Result<v1::Run, Status> {
        let Address { run_id, path, request_id, person } = to;
        validate(&request_id)?;
        let run = match self.find(&run_id).await {
            Ok(run) => run,
            // The first of these requests may have deleted it.
            Err(status) => return self.last_word_on(&run_id, &request_id).await.ok_or(status),
        };
        let command = Command { person: self.person(person), path, action };
        match self.runs.post(run.id(), Message::Command(command, request_id.clone())).await {
            Ok(run) => Ok(view::run(&run)),
            Err(status) => {
                let first = self.first_answer(run.namespace().into(), request_id).await;
                first
                    .filter(|first| first.id == run.id().as_str() || run_id == "last")
                    .ok_or(status)
            }
        }
    }

    /// The first answer to a request about a run that is gone, whose namespace is thus unknown.
    async fn last_word_on(&self, run_id: &str, request_id: &str) -> Option<v1::Run> {
        for namespace in self.caller.scope().unwrap_or(&[DEFAULT_NAMESPACE.to_owned()]) {
            let first = self.first_answer(namespace.clone(), request_id.to_owned()).await;
            if let Some(first) = first.filter(|first| first.id.starts_with(run_id)) {
                return Some(first);
            }
        }
        None
    }

    /// A repeat is refused, by the store or by the state that the first request left. Only then is it
    /// worth a read to look for the first answer.
    async fn first_answer(&self, namespace: String, request_id: String) -> Option<v1::Run> {
        if request_id.is_empty() {
            return None;
        }
        let found = self.runs.store().get_answer(GetAnswerRequest { namespace, request_id }).await;
        v1::Run::decode(&*found.ok()?.into_inner().answer?.run).ok()
    }

    /// The namespace that a request means, if it may use it.
    fn namespace(&self, named: String) -> Result<String, Status> {
        let namespace = or_else(named, || match self.caller.scope() {
            Some([only]) => only.clone(),
            _ => DEFAULT_NAMESPACE.to_owned(),
        });
        self.caller.check(&namespace).map(|()| namespace)
    }

    /// A named token speaks only for itself.
    fn person(&self, claimed: String) -> String {
        self.caller.name().map_or_else(|| or_else(claimed, anonymous), str::to_owned)
    }
}

fn read_plan(source: Option<Source>) -> Result<Plan, Status> {
    let plan: Plan =
        match source.ok_or_else(|| bad_field("plan", "give a `plan` or a `plan_text`"))? {
            Source::Plan(plan) => plan.try_into(),
            Source::PlanText(text) => plan::parse(&text),
        }
        .map_err(bad_plan)?;
    for (field, remote) in [("repo", &plan.repo), ("exchange", &plan.exchange)] {
        if remote.as_ref().is_some_and(|path| plan::is_local_path(path) && !path.starts_with('/')) {
            let cause = "executors cannot see a relative path: give a URL, or an absolute path that they have";
            return Err(bad_field(field, cause));
        }
    }
    Ok(plan)
}

fn validate(request_id: &str) -> Result<(), Status> {
    if request_id.len() > MAX_REQUEST_ID || request_id.contains(char::is_control) {
        return Err(bad_field(
            "request_id",
            &format!("it is one line of at most {MAX_REQUEST_ID} bytes"),
        ));
    }
    Ok(())
}

fn or_else(given: String, default: impl FnOnce() -> String) -> String {
    if given.is_empty() { default() } else { given }
}

fn anonymous() -> String {
    "an API client".to_owned()
}

/// The first twelve digits of a UUID are all random.
fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()
}
