//! One run in memory: its latest known state, and its inbox.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use retake_core::RunId;
use retake_core::decide::{Command, Errand};
use retake_core::event::Submission;
use retake_core::outcome::JobResult;
use retake_core::run::Run;
use retake_proto::v1::Answer;
use retake_rpc::StoreClient;
use tokio::sync::{oneshot, watch};
use tonic::{Code, Status};

use super::log::Log;
use crate::lock;

/// The most results that share a commit.
const MAX_BATCH: usize = 256;

/// What can be posted to a run.
pub(crate) enum Message {
    /// Begin it.
    Submit(Box<Submission>, Receipt),
    /// A person's word.
    Command(Command, Receipt),
    /// A result, and how the id of the executor that it is from starts.
    Result(Box<JobResult>, String),
    /// This replica has got on with an errand.
    Errand(Errand),
    /// Try its gates.
    Revisit,
    /// The store may be ahead.
    Refresh,
    /// There may be a slot for it.
    Wake,
}

impl Message {
    /// Whether it may be refused, which must not refuse anything else.
    pub(super) fn goes_alone(&self) -> bool {
        matches!(self, Self::Submit(..) | Self::Command(..) | Self::Errand(_))
    }

    /// If it came from a client.
    pub(super) fn receipt(&self) -> Option<&Receipt> {
        match self {
            Self::Submit(_, receipt) | Self::Command(_, receipt) => Some(receipt),
            _ => None,
        }
    }
}

/// What a repeat of a client's request is known by.
#[derive(Clone)]
pub(crate) struct Receipt {
    /// Empty if the client gave none.
    pub(crate) request_id: String,
    pub(crate) purpose: String,
}

impl Receipt {
    /// What is stored for a repeat to find.
    pub(crate) fn answer(&self, run: Vec<u8>) -> Option<Answer> {
        let Self { request_id, purpose } = self.clone();
        (!request_id.is_empty()).then_some(Answer { request_id, purpose, run })
    }
}

pub(super) struct Letter {
    pub(super) message: Message,
    pub(super) reply: oneshot::Sender<Result<Arc<Run>, Status>>,
    /// The call that it came of.
    pub(super) span: tracing::Span,
}

pub(crate) struct Cell {
    pub(crate) id: RunId,
    /// Only ever a committed state. `None` if it is not loaded, or does not exist.
    state: watch::Sender<Option<Arc<Run>>>,
    /// `Some` while a task is emptying it.
    inbox: Mutex<Option<VecDeque<Letter>>>,
    /// Keeps many callers from each replaying a whole log.
    loading: tokio::sync::Mutex<()>,
    /// Held by the task that does its errands.
    pub(super) on_errands: Arc<tokio::sync::Mutex<()>>,
}

impl Cell {
    pub(super) fn new(id: RunId) -> Self {
        Self {
            id,
            state: watch::Sender::new(None),
            inbox: Mutex::default(),
            loading: Default::default(),
            on_errands: Arc::default(),
        }
    }

    /// The latest state that this replica knows. Another may have committed since.
    pub(crate) fn snapshot(&self) -> Option<Arc<Run>> {
        self.state.borrow().clone()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Option<Arc<Run>>> {
        self.state.subscribe()
    }

    /// Reads the events that this replica lacks.
    pub(crate) async fn catch_up(&self, store: StoreClient) -> Result<Arc<Run>, Status> {
        let loading = match self.snapshot() {
            None => Some(self.loading.lock().await),
            Some(_) => None,
        };
        let caught_up = self.read_on(store).await;
        if caught_up.as_ref().is_err_and(|it| it.code() == Code::NotFound) && loading.is_none() {
            self.forget();
        }
        caught_up
    }

    async fn read_on(&self, store: StoreClient) -> Result<Arc<Run>, Status> {
        if let Some(known) = self.snapshot() {
            if let Some(run) = Log::continue_from(store.clone(), known).await? {
                self.publish(&run);
                return Ok(run);
            }
            tracing::warn!(run = %self.id, "the store has lost commits: going on from what it has");
            let run = Log::replay(store, &self.id).await?;
            self.state.send_replace(Some(run.clone()));
            return Ok(run);
        }
        Log::replay(store, &self.id).await.inspect(|run| self.publish(run))
    }

    pub(super) fn publish(&self, run: &Arc<Run>) {
        self.state.send_if_modified(|state| {
            let is_newer = state.as_ref().is_none_or(|known| known.version < run.version);
            if is_newer {
                *state = Some(run.clone());
            }
            is_newer
        });
    }

    pub(super) fn forget(&self) {
        self.state.send_replace(None);
    }

    /// Adds a letter, and says whether the caller must start a task to empty the inbox.
    pub(super) fn push(&self, letter: Letter) -> bool {
        let mut inbox = lock(&self.inbox);
        let was_idle = inbox.is_none();
        inbox.get_or_insert_default().push_back(letter);
        was_idle
    }

    /// The letters for the next commit.
    pub(super) fn next_batch(&self) -> Option<Vec<Letter>> {
        let mut inbox = lock(&self.inbox);
        let Some(letters) = inbox.as_mut().filter(|letters| !letters.is_empty()) else {
            *inbox = None;
            return None;
        };
        let shared = letters.iter().take_while(|letter| !letter.message.goes_alone());
        let count = shared.take(MAX_BATCH).count().max(1);
        Some(letters.drain(..count).collect())
    }
}
