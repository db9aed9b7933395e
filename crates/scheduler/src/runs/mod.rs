//! The runs that this replica has in memory, and the way in to each.
//!
//! All that happens to a run is posted to its inbox. One task at a time empties the inbox, so results
//! that arrive during one commit share the next.

mod batch;
mod cell;
mod errands;
pub(crate) mod log;
mod ownership;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use cell::{Cell, Message, Receipt};
use retake_core::RunId;
use retake_core::run::Run;
use retake_notify::Courier;
use retake_proto::v1::{JobResult, ReadBacklogRequest};
use retake_rpc::StoreClient;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tonic::{Code, Status};

use self::cell::Letter;
use crate::fleet::Fleet;
use crate::{Clock, lock};

/// How long a run that nobody uses stays in memory, if it has ended and if it has not.
const KEEP_ENDED: Duration = Duration::from_secs(5);
const KEEP_UNFINISHED: Duration = Duration::from_secs(3_600);
/// How many runs that have ended are kept so.
const MAX_CACHED_ENDED: usize = 256;
/// How many events the runs that nobody uses may have between them.
const MAX_CACHED_EVENTS: u64 = 2_000_000;

pub(crate) struct Runs {
    store: StoreClient,
    clock: Clock,
    pub(crate) courier: Option<Courier>,
    pub(crate) fleet: Fleet,
    cells: Mutex<BTreeMap<RunId, (Arc<Cell>, Instant)>>,
}

impl Runs {
    pub(crate) fn new(store: StoreClient, clock: Clock, courier: Option<Courier>) -> Self {
        Self { store, clock, courier, fleet: Fleet::new(clock), cells: Mutex::default() }
    }

    pub(crate) fn store(&self) -> StoreClient {
        self.store.clone()
    }

    pub(crate) fn cell(&self, id: &RunId) -> Arc<Cell> {
        let mut cells = lock(&self.cells);
        let (cell, used) = cells
            .entry(id.clone())
            .or_insert_with(|| (Arc::new(Cell::new(id.clone())), Instant::now()));
        *used = Instant::now();
        cell.clone()
    }

    /// A run as the store has it now.
    pub(crate) async fn read(&self, id: &RunId) -> Result<Arc<Run>, Status> {
        self.cell(id).catch_up(self.store()).await
    }

    /// Posts a message at once. The future gives the run once what follows from it is committed.
    pub(crate) fn post(
        self: &Arc<Self>,
        id: &RunId,
        message: Message,
    ) -> impl Future<Output = Result<Arc<Run>, Status>> + use<> {
        let (reply, answer) = oneshot::channel();
        let cell = self.cell(id);
        if cell.push(Letter { message, reply, span: tracing::Span::current() }) {
            // On a task of its own, so that a caller who leaves cannot cut a commit short.
            tokio::spawn(self.clone().empty_inbox(cell));
        }
        async { answer.await.unwrap_or_else(|_| Err(Status::internal("the run's task ended"))) }
    }

    /// The one path for results, from a stream or from recovery. On success the result is applied or
    /// dropped for good, and may be acknowledged. The id of its job's executor must start with `from`.
    pub(crate) fn apply(
        self: &Arc<Self>,
        from: String,
        result: JobResult,
    ) -> impl Future<Output = Result<(), Status>> + use<> {
        let key = result.key();
        let applied =
            self.post(&key.run_id.as_str().into(), Message::Result(Box::new(result.into()), from));
        async move {
            match applied.await {
                Err(status) if status.code() == Code::NotFound => {
                    tracing::error!(
                        run = key.run_id,
                        job = key.job_id,
                        "dropped a result for an unknown run"
                    );
                    Ok(())
                }
                applied => applied.map(drop),
            }
        }
    }

    /// Tells the runs that free slots are due to.
    pub(crate) fn wake(self: &Arc<Self>) {
        for id in self.fleet.due() {
            drop(self.post(&id, Message::Wake));
        }
    }

    /// Learns what other replicas have done, and what was left when this one started.
    pub(crate) async fn poll(self: &Arc<Self>) -> Result<(), Status> {
        let backlog = self.store().read_backlog(ReadBacklogRequest {}).await?.into_inner();
        self.fleet.pause(backlog.pauses);
        self.fleet.set_available(&backlog.available_executor_ids);
        for id in self.fleet.stale_claims(&backlog.ready_runs) {
            drop(self.post(&id, Message::Refresh));
        }
        self.wake();
        Ok(())
    }

    /// Keeps the cache within its bounds, dropping first what was used longest ago.
    pub(crate) fn trim(&self) {
        let mut cells = lock(&self.cells);
        let mut unused: Vec<_> = (cells.iter())
            .filter(|(_, (cell, _))| Arc::strong_count(cell) == 1)
            .map(|(id, (cell, used))| (used.elapsed(), id.clone(), cell.snapshot()))
            .collect();
        unused.sort_by_key(|(idle, ..)| *idle);
        let (mut events, mut ended) = (0, 0);
        for (idle, id, run) in &unused {
            let keep = run.as_ref().is_some_and(|run| {
                let is_recent = if run.state.has_ended() {
                    ended += 1;
                    *idle < KEEP_ENDED && ended <= MAX_CACHED_ENDED
                } else {
                    *idle < KEEP_UNFINISHED
                };
                events += if is_recent { run.version } else { 0 };
                is_recent && events <= MAX_CACHED_EVENTS.max(run.version)
            });
            if !keep {
                cells.remove(id);
            }
        }
        // Before the runs themselves, which can take a while to free.
        drop(cells);
    }
}
