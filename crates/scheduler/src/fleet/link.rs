//! The sending half of an executor's stream.

use retake_core::ExecutorId;
use retake_proto::v1::work_response::Message;
use retake_proto::v1::{Directions, WorkResponse};
use retake_rpc::Caller;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tonic::Status;

type Outgoing = Result<WorkResponse, Status>;

/// One connection of one executor.
pub(crate) struct Link {
    pub(crate) executor: ExecutorId,
    pub(crate) connection: u64,
    pub(crate) caller: Caller,
    /// It holds no more than the executor's slots and its own requests give cause for.
    outgoing: UnboundedSender<Outgoing>,
    closed: CancellationToken,
}

impl Link {
    /// `id` is what the executor calls itself.
    pub(crate) fn new(
        caller: Caller,
        id: &str,
        connection: u64,
    ) -> (Self, UnboundedReceiver<Outgoing>) {
        let executor = (caller.executor_prefix() + id).as_str().into();
        let (outgoing, stream) = unbounded_channel();
        (Self { executor, connection, caller, outgoing, closed: CancellationToken::new() }, stream)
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
