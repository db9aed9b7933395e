//! The public API, as the commands call it: across restarts, and with its pages joined.

mod background;
mod silence;
mod watch;

use std::cell::Cell;
use std::error::Error;
use std::mem;
use std::time::{Duration, Instant};

use anyhow::Result;
use retake_proto::v1::{
    GetCallerRequest, GetCurrentAttemptRequest, GetRunRequest, GetTaskRequest,
    ListExecutorsRequest, ListExecutorsResponse, ListRunsRequest, Run, Task, WaitReason,
    get_current_attempt_request::Position,
};
use retake_rpc::{
    Address, Backoff, Channel, Credentials, Namespace, RunClient, describe, is_transient,
};
use tonic::{Response, Status};
pub use watch::{Extent, Update};

use crate::data_dir::DataDir;
use crate::exit::{Exit, bad_input, refused, stop};
use crate::output;
use crate::view::model::RunView;
use crate::view::words::task_name;

/// How long a call waits for a server that has never answered.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// How long a call waits for a server that has answered before, and may be restarting.
const PATIENCE: Duration = Duration::from_secs(60);
/// The largest page that lists give.
pub const PAGE_SIZE: u32 = 1_000;

/// A way to one server.
#[derive(Clone)]
pub struct Api {
    channel: Channel,
    address: Address,
    /// Where to start a server if none answers.
    local: Option<DataDir>,
    reached: Cell<bool>,
    warned_of_silence: Cell<bool>,
    /// Whether a call waits for a server that is away.
    is_patient: bool,
}

/// A time during which the server does not answer.
struct Outage {
    since: Instant,
    backoff: Backoff,
    /// Whether the user has been told.
    is_told: bool,
}

impl Outage {
    fn new() -> Self {
        Self { since: Instant::now(), backoff: Backoff::default(), is_told: false }
    }
}

impl Api {
    /// The server at `address`.
    pub fn remote(address: Address, credentials: Credentials) -> Self {
        Self {
            channel: Channel::connect_with(&address, credentials),
            address,
            local: None,
            reached: Cell::new(false),
            warned_of_silence: Cell::new(false),
            is_patient: true,
        }
    }

    /// The server of a data directory, which is started whenever it is needed.
    pub fn local(data_dir: DataDir, namespace: Option<Namespace>) -> Self {
        let address = Address::Unix(data_dir.socket("scheduler"));
        let credentials = Credentials { namespace, ..Credentials::default() };
        Self { local: Some(data_dir), ..Self::remote(address, credentials) }
    }

    /// The same server, for calls that are not worth waiting for.
    pub fn impatient(&self) -> Self {
        Self { is_patient: false, ..self.clone() }
    }

    /// The data directory, if the server is its own.
    pub fn data_dir(&self) -> Option<&DataDir> {
        self.local.as_ref()
    }

    /// The data directory that holds the server's socket, whoever started that server.
    pub fn socket_dir(&self) -> Option<DataDir> {
        let Address::Unix(socket) = &self.address else { return None };
        DataDir::open(Some(socket.parent().filter(|dir| dir.is_dir())?)).ok()
    }

    /// Its plain client, which repeats nothing and starts no server.
    pub fn client(&self) -> RunClient {
        self.channel.runs()
    }

    /// The channel behind that client.
    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    /// Where the server is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Makes a call, and repeats it with the same request while the server is away.
    pub async fn call<Request: Clone, Reply>(
        &self,
        request: Request,
        method: impl AsyncFn(&mut RunClient, Request) -> Result<Response<Reply>, Status>,
    ) -> Result<Reply> {
        let mut outage = None;
        loop {
            match self.warning_of_silence(method(&mut self.client(), request.clone())).await {
                Ok(reply) => {
                    self.reached.set(true);
                    return Ok(reply.into_inner());
                }
                Err(status) => {
                    self.ride_out(&status, outage.get_or_insert_with(Outage::new)).await?
                }
            }
        }
    }

    /// Returns when a failed call is worth repeating, or else why it is not.
    async fn ride_out(&self, status: &Status, outage: &mut Outage) -> Result<()> {
        if !is_transient(status) {
            return Err(refused(status));
        }
        if is_answer(status) {
            self.reached.set(true);
        }
        let patience = if self.reached.get() { PATIENCE } else { FIRST_PATIENCE };
        if !self.is_patient || outage.since.elapsed() > patience {
            let message =
                format!("cannot reach the server at {}: {}", self.address, describe(status));
            return Err(stop(Exit::Unreachable, message));
        }
        if outage.since.elapsed() > FIRST_PATIENCE && !mem::replace(&mut outage.is_told, true) {
            output::warn(format!("waiting for the server: {}", describe(status)));
        }
        if let Err(error) = self.revive().await
            && !self.reached.get()
        {
            return Err(error);
        }
        outage.backoff.pause().await;
        Ok(())
    }

    /// Has the local server answer again. Any other is someone else's to start.
    async fn revive(&self) -> Result<()> {
        let Some(data_dir) = &self.local else { return Ok(()) };
        background::ensure(data_dir, async || self.answers().await).await?;
        self.reached.set(true);
        Ok(())
    }

    /// Returns once the server has answered.
    pub async fn greet(&self) -> Result<()> {
        let request = ListRunsRequest { page_size: 1, ..Default::default() };
        self.call(request, RunClient::list_runs).await.map(drop)
    }

    /// A server of the first release would overlook a request's newer fields, and so fail to do `what`
    /// without a word. It is known by its lack of a call that came later.
    pub async fn refuse_old_server(&self, what: &str) -> Result<()> {
        let answer = self.client().get_caller(GetCallerRequest {}).await;
        let is_old = answer.is_err_and(|status| status.code() == tonic::Code::Unimplemented);
        anyhow::ensure!(!is_old, "the server is too old to {what}: upgrade it");
        Ok(())
    }

    /// A run without its tasks. `name` may be a prefix of its id, or `last`.
    pub async fn find(&self, name: &str) -> Result<Run> {
        let request = GetRunRequest { run_id: name.into(), page_size: 1, ..Default::default() };
        let reply = self.call(request, RunClient::get_run).await?;
        Ok(Run { tasks: Vec::new(), ..reply.run.unwrap_or_default() })
    }

    /// A run with all its tasks. Later pages may be newer than its version, never older.
    pub async fn run(&self, name: &str) -> Result<Run> {
        let mut request = GetRunRequest { run_id: name.into(), ..Default::default() };
        let first = self.call(request.clone(), RunClient::get_run).await?;
        let mut run = first.run.unwrap_or_default();
        (request.run_id, request.page_token) = (run.id.clone(), first.next_page_token);
        while !request.page_token.is_empty() {
            let page = self.call(request.clone(), RunClient::get_run).await?;
            run.tasks.extend(page.run.unwrap_or_default().tasks);
            request.page_token = page.next_page_token;
        }
        Ok(run)
    }

    /// A run with all its tasks, and with whatever they want a person to approve.
    pub async fn view(&self, name: &str) -> Result<RunView> {
        let mut run = self.run(name).await?;
        for task in &mut run.tasks {
            if task.waiting.as_ref().is_some_and(|it| it.reason() == WaitReason::SubtaskApproval) {
                let request = GetTaskRequest { run_id: run.id.clone(), task_id: task.id };
                let whole = self.call(request, RunClient::get_task).await?.task;
                task.proposed_subtasks = whole.unwrap_or_default().proposed_subtasks;
            }
        }
        Ok(RunView::new(run))
    }

    /// The task that stands in a position now.
    pub async fn current_attempt(&self, run: &str, path: &str) -> Result<Task> {
        let position = Some(Position::Path(path.into()));
        let request = GetCurrentAttemptRequest { run_id: run.into(), position };
        Ok(self.call(request, RunClient::get_current_attempt).await?.task.unwrap_or_default())
    }

    /// The attempt with this number at a position, or else the current one.
    pub async fn attempt(&self, run: &str, path: &str, number: Option<u32>) -> Result<Task> {
        let current = self.current_attempt(run, path).await?;
        let Some(number) = number else { return Ok(current) };
        let mut tasks = self.run(run).await?.tasks.into_iter();
        tasks.find(|it| it.anchor_id == current.anchor_id && it.attempt == number).ok_or_else(
            || {
                let (name, last) = (task_name(&current.path), current.attempt);
                bad_input(format!("{name} has no attempt {number}; its last is {last}"))
            },
        )
    }

    /// The newest runs that match `filter`, at most `limit` of them.
    pub async fn runs(&self, mut filter: ListRunsRequest, limit: usize) -> Result<Vec<Run>> {
        filter.page_size = PAGE_SIZE.min(limit.try_into().unwrap_or(PAGE_SIZE));
        let mut runs = Vec::new();
        loop {
            let page = self.call(filter.clone(), RunClient::list_runs).await?;
            runs.extend(page.runs);
            if page.next_page_token.is_empty() || runs.len() >= limit {
                runs.truncate(limit);
                return Ok(runs);
            }
            filter.page_token = page.next_page_token;
        }
    }

    /// Every executor, and the rate limits in force.
    pub async fn fleet(&self) -> Result<ListExecutorsResponse> {
        // A local server that has only just started answers before its executor has joined.
        let (deadline, mut backoff) = (Instant::now() + FIRST_PATIENCE, Backoff::default());
        loop {
            let fleet = self.executors().await?;
            let is_complete = self.local.is_none() || fleet.executors.iter().any(|it| it.live);
            if is_complete || Instant::now() > deadline {
                return Ok(fleet);
            }
            backoff.pause().await;
        }
    }

    async fn executors(&self) -> Result<ListExecutorsResponse> {
        let request = |page_token| ListExecutorsRequest { page_size: PAGE_SIZE, page_token };
        let mut all = self.call(request(String::new()), RunClient::list_executors).await?;
        while !all.next_page_token.is_empty() {
            let page = self.call(request(all.next_page_token), RunClient::list_executors).await?;
            all.executors.extend(page.executors);
            all.next_page_token = page.next_page_token;
        }
        Ok(all)
    }
}

/// Whether a server sent this status, as opposed to a broken connection's.
fn is_answer(status: &Status) -> bool {
    status.source().is_none()
}

/// What makes the repeat of a call harmless.
pub fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Ten random hexadecimal digits.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string().chars().take(10).collect()
}
