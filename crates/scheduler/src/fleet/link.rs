//! The sending half of an executor's stream.

use retake_core::ExecutorId;
use retake_proto::v1::work_response::Message;
use retake_proto::v1::{Directions, WorkResponse};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tonic::Status;

type Outgoing = Result<WorkResponse, Status>;

/// One connection of one executor.
pub(crate) struct Link {
    pub(crate) executor: ExecutorId,
    pub(crate) connection: u64,
    /// It holds no more than the executor's slots and its own requests give cause for.
    outgoing: UnboundedSender<Outgoing>,
    closed: CancellationToken,
}

impl Link {
    pub(crate) fn new(
        executor: ExecutorId,
        connection: u64,
    ) -> (Self, UnboundedReceiver<Outgoing>) {
        let (outgoing, stream) = unbounded_channel();
        (Self { executor, connection, outgoing, closed: CancellationToken::new() }, stream)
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
            () = self.closed.cancelled() => {}
            () = self.outgoing.closed() => {}
        }
    }
}
