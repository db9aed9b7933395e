//! The sending half of an executor's stream.

use std::collections::BTreeMap;
use std::sync::Mutex;

use retake_core::ExecutorId;
use retake_proto::v1::work_response::Message;
use retake_proto::v1::{DiffAnswer, DiffQuery, Directions, Hello, PatchExcerpt, WorkResponse};
use retake_rpc::Caller;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::lock;

type Outgoing = Result<WorkResponse, Status>;

/// The most queries about changes that one executor may owe an answer to.
const MAX_QUERIES: usize = 64;

/// One connection of one executor.
pub(crate) struct Link {
    pub(crate) executor: ExecutorId,
    pub(crate) connection: u64,
    pub(crate) caller: Caller,
    /// It holds no more than the executor's slots and its own requests give cause for.
    outgoing: UnboundedSender<Outgoing>,
    closed: CancellationToken,
    /// `None` if the executor is too old to answer any.
    queries: Option<Mutex<Queries>>,
}

/// The queries about changes that have no answer yet.
#[derive(Default)]
struct Queries {
    last_id: u64,
    askers: BTreeMap<u64, oneshot::Sender<DiffAnswer>>,
}

impl Link {
    pub(crate) fn new(caller: Caller, hello: &Hello) -> (Self, UnboundedReceiver<Outgoing>) {
        let executor = (caller.executor_prefix() + &hello.executor_id).as_str().into();
        let (outgoing, stream) = unbounded_channel();
        let (closed, queries) = (CancellationToken::new(), hello.reads_diffs.then(Mutex::default));
        (Self { executor, connection: hello.connection, caller, outgoing, closed, queries }, stream)
    }

    /// Whether it may have that namespace's jobs.
    pub(crate) fn serves(&self, namespace: &str) -> bool {
        self.caller.sees(namespace)
    }

    /// A message to a stream that has ended is dropped: its executor reconciles.
    pub(crate) fn send(&self, message: Message) {
        let _ = self.outgoing.send(Ok(WorkResponse { message: Some(message) }));
    }

    pub(crate) fn direct(&self, directions: Directions) {
        self.send(Message::Directions(directions));
    }

    /// Has the executor read part of a change, or tells why it did not.
    pub(crate) async fn read_diff(&self, query: DiffQuery) -> Result<PatchExcerpt, String> {
        let queries = self.queries.as_ref().ok_or("it is too old: upgrade it")?;
        let (asker, answer) = oneshot::channel();
        {
            let Queries { last_id, askers } = &mut *lock(queries);
            if askers.len() >= MAX_QUERIES {
                return Err("it has too many to read: try again".into());
            }
            *last_id += 1;
            askers.insert(*last_id, asker);
            self.send(Message::DiffQuery(DiffQuery { id: *last_id, ..query }));
        }
        tokio::select! {
            biased;
            Ok(answer) = answer => answer.excerpt.ok_or(answer.error),
            () = self.ended() => Err("its connection broke".into()),
        }
    }

    pub(crate) fn hear_diff(&self, answer: DiffAnswer) {
        let asker = self.queries.as_ref().and_then(|it| lock(it).askers.remove(&answer.id));
        // Its caller may have left.
        asker.map(|asker| asker.send(answer));
    }

    pub(super) fn close(&self, why: Status) {
        let _ = self.outgoing.send(Err(why));
        self.closed.cancel();
    }

    /// Waits until either side has ended the stream.
    pub(crate) async fn ended(&self) {
        tokio::select! {
            biased;
            () = self.closed.cancelled() => {}
            () = self.outgoing.closed() => {}
        }
    }
}
