//! The network: calls whose requests or answers are held up or lost, and streams, which keep their
//! order until they break.

use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use retake_rpc::Channel;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tower::{BoxError, ServiceExt};

use super::processes::{Life, Part, Process};
use crate::dice::Fault;
use crate::world::{LEASE, Millis, World, sleep, with};

/// A way from a process to the two replicas of a service.
pub(super) fn channel(from: &Life, to: fn(usize) -> Part) -> Channel {
    let from = from.clone();
    Channel::through(move |request| call(from.clone(), to, request))
}

async fn call(
    client: Life,
    to: fn(usize) -> Part,
    request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    client.step().await;
    // A request that is on its way arrives, whatever becomes of its caller.
    let answer = tokio::spawn(deliver(client.clone(), to, request)).await?;
    travel().await;
    client.step().await;
    answer
        .filter(|_| !with(|world| world.strikes(Fault::MessageLost)))
        .ok_or_else(|| broken().into())
}

async fn deliver(
    client: Life,
    to: fn(usize) -> Part,
    request: Request<Body>,
) -> Option<Response<Body>> {
    let Process { life: server, server: services, .. } = with(|world| world.replica(to))?;
    travel().await;
    let services = services.filter(|_| !with(|world| world.strikes(Fault::MessageLost)))?;
    let cut = request.uri().path().ends_with("/Work").then(CancellationToken::new);
    let carry = |body, from: &Life, to: &Life| match &cut {
        Some(cut) => pipe(body, from.clone(), to.clone(), cut.clone()),
        None => body,
    };
    let serving = async {
        server.step().await;
        let answer = services.oneshot(request.map(|body| carry(body, &client, &server))).await;
        server.step().await;
        answer.ok()
    };
    let answer = server.ended.run_until_cancelled(serving).await.flatten()?;
    Some(answer.map(|body| carry(body, &server, &client)))
}

/// One direction of a stream. When either is `cut`, both are, and each end finds out in its own time.
fn pipe(mut body: Body, sender: Life, receiver: Life, cut: CancellationToken) -> Body {
    let (frames, carried) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let carry = async {
            while let Some(frame) = body.frame().await {
                sender.step().await;
                if with(|world| world.strikes(Fault::StreamBroken)) {
                    return;
                }
                travel().await;
                receiver.step().await;
                frames.send(frame).ok();
            }
        };
        tokio::select! {
            biased;
            () = cut.cancelled() => {}
            () = sender.ended.cancelled() => {}
            () = receiver.ended.cancelled() => {}
            () = frames.closed() => {}
            () = carry => {}
        }
        cut.cancel();
        sleep(with(World::time_to_notice)).await;
        frames.send(Err(broken())).ok();
    });
    Body::new(StreamBody::new(UnboundedReceiverStream::new(carried)))
}

/// The time that a message takes.
pub(super) async fn travel() {
    sleep(with(World::latency)).await;
}

fn broken() -> Status {
    Status::unavailable("the connection broke")
}

impl World {
    fn latency(&mut self) -> Millis {
        if !self.strikes(Fault::MessageDelayed) {
            return self.dice.u64(1..30);
        }
        let delay = self.dice.u64(1..LEASE / 3);
        self.disturb(delay);
        delay
    }

    fn time_to_notice(&mut self) -> Millis {
        let longest = if self.is_calm() { 50 } else { self.dice.pick([50, 50, LEASE / 4]) };
        let delay = self.dice.u64(..longest);
        self.disturb(delay);
        delay
    }

    /// One of two replicas that is up, as behind a load balancer.
    fn replica(&mut self, part: fn(usize) -> Part) -> Option<Process> {
        let at = self.dice.usize(..2);
        self.processes.get(&part(at)).or(self.processes.get(&part(1 - at))).cloned()
    }
}
