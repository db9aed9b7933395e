//! Calls that change something, each answered the same however often it is repeated.

use prost::Message as _;
use retake_core::RunId;
use retake_core::decide::{Action, Command};
use retake_core::event::Submission;
use retake_core::plan::{self, Plan, PlanError, TaskSpec};
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{self, CommitOutcome, CommitRequest, GetAnswerRequest, SubmitRunRequest};
use retake_proto::view;
use tonic::{Code, Status};

use super::errors::{bad_field, bad_plan};
use super::read::summary;
use super::{Api, Reply};
use crate::runs::{Message, Receipt};

const DEFAULT_NAMESPACE: &str = "default";
/// A plan of more bytes takes long enough to read that it must not hold up other runs.
const LARGE_PLAN: usize = 16 << 10;
const MAX_REQUEST_ID: usize = 128;

/// What every command has: whom it is for and from.
pub(super) struct Address {
    pub(super) run_id: String,
    pub(super) path: String,
    pub(super) request_id: String,
    pub(super) person: String,
    /// The wait that it answers, if it names one.
    pub(super) wait_id: String,
}

impl Api {
    pub(super) async fn submit(&self, request: SubmitRunRequest) -> Result<v1::Run, Status> {
        let SubmitRunRequest {
            source,
            request_id,
            namespace,
            run_id,
            person,
            credentials_id,
            check_only,
            after_run_id,
        } = request;
        let receipt = receipt(request_id, "submit".into())?;
        let namespace = self.namespace(namespace)?;
        if !run_id.is_empty() && self.caller.confinement().is_some() {
            // Being told that an id is taken would reveal another namespace's run.
            let refusal = "only a token for every namespace may choose a run_id: leave it out";
            return Err(Status::permission_denied(refusal));
        }
        let plan = if source.as_ref().is_some_and(|it| it.encoded_len() > LARGE_PLAN) {
            let plan = tokio::task::spawn_blocking(|| read_plan(source));
            plan.await.map_err(|error| Status::internal(error.to_string()))??
        } else {
            read_plan(source)?
        };
        let id = RunId::from(or_else(run_id, random_id).as_str());
        self.admit_notify(&namespace, &plan)?;
        let after = self.predecessor(&after_run_id, &namespace, &plan).await;
        let submission = after.map(|after| Submission {
            id: id.clone(),
            namespace: namespace.clone(),
            creator: self.person(person),
            credentials_id,
            check_only,
            after,
            plan,
        });
        let posted = async {
            self.runs.post(&id, Message::Submit(Box::new(submission?), receipt.clone())).await
        };
        match posted.await {
            Ok(run) => Ok(view::run(&run)),
            // A repeat is refused, and only then is it worth a read to look for the first answer.
            Err(status) => self.first_answers(&[namespace], &receipt).await?.pop().ok_or(status),
        }
    }

    fn admit_notify(&self, namespace: &str, plan: &Plan) -> Result<(), Status> {
        // Only a valid plan names its secrets safely.
        if !plan.notify.is_empty() {
            plan.validate().map_err(bad_plan)?;
        }
        plan.notify.iter().enumerate().try_for_each(|(index, notify)| {
            let refusal = |cause| bad_plan(PlanError::new(cause).item(index).under("notify"));
            let courier = self.runs.courier.as_ref();
            let courier = courier.ok_or_else(|| refusal("this server sends no notices".into()))?;
            courier.admit(namespace, notify).map_err(|error| refusal(error.to_string()))
        })
    }

    /// The run that a new one is to be queued after, if `name` is not empty.
    async fn predecessor(
        &self,
        name: &str,
        namespace: &str,
        plan: &Plan,
    ) -> Result<Option<RunId>, Status> {
        if name.is_empty() {
            return Ok(None);
        }
        let other = self.find(name).await?;
        if other.is_check_only()
            || (other.namespace(), &other.plan().repo) != (namespace, &plan.repo)
        {
            let cause =
                format!("run {} makes no result in this repository and namespace", other.id());
            return Err(bad_field("after_run_id", &cause));
        }
        Ok(Some(other.id().clone()))
    }

    pub(super) async fn command<T>(
        &self,
        to: Address,
        action: Action,
        wrap: impl FnOnce(Option<v1::Run>) -> T,
    ) -> Reply<T> {
        self.reply(async { Ok(wrap(Some(self.obey(to, action).await?))) }).await
    }

    pub(super) async fn obey(&self, to: Address, action: Action) -> Result<v1::Run, Status> {
        let Address { run_id, path, request_id, person, wait_id } = to;
        let receipt = receipt(request_id, format!("{} {path}", verb(&action)))?;
        let everywhere = [String::new()];
        let first_answer = async || {
            let answers = self.first_answers(self.caller.scope().unwrap_or(&everywhere), &receipt);
            let is_meant = |run: &v1::Run| run_id == "last" || run.id.starts_with(&run_id);
            Ok::<_, Status>(answers.await?.into_iter().find(is_meant))
        };
        // First, since `last` or a prefix may by now mean another run.
        if let Some(first) = first_answer().await? {
            return Ok(first);
        }
        let command = Command { person: self.person(person), path, wait_id, action };
        match self.carry_out(&run_id, command, &receipt).await {
            // Its twin may have got in meanwhile.
            Err(status) => first_answer().await?.ok_or(status),
            done => done,
        }
    }

    async fn carry_out(
        &self,
        name: &str,
        command: Command,
        receipt: &Receipt,
    ) -> Result<v1::Run, Status> {
        let gives_up = command.action == Action::Delete { keep_refs: true };
        let run = match self.find(name).await {
            Err(status) if status.code() == Code::DataLoss && gives_up => {
                return self.discard(name, receipt).await;
            }
            found => found?,
        };
        let run = self.runs.post(run.id(), Message::Command(command, receipt.clone())).await?;
        Ok(view::run(&run))
    }

    /// Deletes a run whose log is damaged, so that nothing can be decided about it.
    async fn discard(&self, name: &str, receipt: &Receipt) -> Result<v1::Run, Status> {
        let row = self.find_row(name).await?;
        let request = CommitRequest {
            run: Some(row.clone()),
            expected_version: row.version,
            answers: receipt.answer(row.summary.clone()).into_iter().collect(),
            delete: true,
            ..CommitRequest::default()
        };
        match self.runs.store().commit(request).await?.into_inner().outcome() {
            CommitOutcome::Committed => Ok(summary(row)),
            _ => Err(Status::aborted("the run has changed meanwhile; try again")),
        }
    }

    /// What was answered to the same request in these namespaces, where an empty one stands for all.
    async fn first_answers(
        &self,
        namespaces: &[String],
        Receipt { request_id, purpose }: &Receipt,
    ) -> Result<Vec<v1::Run>, Status> {
        let mut runs = Vec::new();
        for namespace in namespaces.iter().filter(|_| !request_id.is_empty()).cloned() {
            let request = GetAnswerRequest { namespace, request_id: request_id.clone() };
            let answers = self.runs.store().get_answer(request).await?.into_inner().answers;
            let repeats = answers.iter().filter(|answer| answer.purpose == *purpose);
            runs.extend(repeats.filter_map(|answer| v1::Run::decode(&*answer.run).ok()));
        }
        Ok(runs)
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
    if plan.part.is_some() {
        return Err(bad_field("part", "only `SplitRun` sets this: leave it out"));
    }
    for (field, remote) in [("repo", &plan.repo), ("exchange", &plan.exchange)] {
        if remote.as_ref().is_some_and(|path| plan::is_local_path(path) && !path.starts_with('/')) {
            let cause = "executors cannot see a relative path: give a URL, or an absolute path that they have";
            return Err(bad_field(field, cause));
        }
    }
    Ok(plan)
}

/// The tasks of an `AddTasks` request: its messages, and then its text.
pub(super) fn read_tasks(messages: Vec<v1::TaskSpec>, text: &str) -> Result<Vec<TaskSpec>, Status> {
    let list = TaskSpec::try_from(v1::TaskSpec { tasks: messages, ..v1::TaskSpec::default() });
    let mut tasks = list.map_err(bad_plan)?.tasks;
    if !text.is_empty() {
        tasks.extend(plan::parse_tasks(text).map_err(bad_plan)?);
    }
    Ok(tasks)
}

fn receipt(request_id: String, purpose: String) -> Result<Receipt, Status> {
    if request_id.len() > MAX_REQUEST_ID || request_id.contains(char::is_control) {
        return Err(bad_field(
            "request_id",
            &format!("it is one line of at most {MAX_REQUEST_ID} bytes"),
        ));
    }
    Ok(Receipt { request_id, purpose })
}

/// Stored with answers, so it must not change.
fn verb(action: &Action) -> &'static str {
    match action {
        Action::Answer(_) => "answer",
        Action::Approve { .. } => "approve",
        Action::Reject(_) => "reject",
        Action::Tell { .. } => "tell",
        Action::Retry { .. } => "retry",
        Action::Cancel => "cancel",
        Action::Skip { .. } => "skip",
        Action::Add(_) => "add",
        Action::Amend(_) => "amend",
        Action::HandBack { .. } => "hand back",
        Action::Update(_) => "update",
        Action::Tend(_) => "tend",
        Action::Delete { .. } => "delete",
    }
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
