//! Connections, from their arrival to their end.

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::task::JoinSet;
use tonic::body::Body;

use super::gate::Gate;
use super::limits::{Lobby, Visitor};
use super::{KEEPALIVE_INTERVAL, KEEPALIVE_TIMEOUT, Server};
use crate::Backoff;
use crate::dial::Wire;

/// How long a connection stays with a server that is not ready, before it is sent to find another.
const UNREADY_STAY: Duration = Duration::from_secs(1);

impl Server {
    pub(super) async fn serve_unix(&self, listener: UnixListener, gate: Arc<Gate>) {
        let mut open = JoinSet::new();
        let next = || accept(|| listener.accept());
        while let Some((stream, _)) = self.leaving.run_until_cancelled(next()).await {
            let leaving = self.leaving.clone().cancelled_owned();
            let talk = talk(Box::new(stream), gate.clone(), Arc::default(), leaving);
            spawn(&mut open, self.connections.track_future(talk));
        }
        drop(listener);
        pending().await
    }

    pub(super) async fn serve_tcp(&self, listener: TcpListener, gate: Arc<Gate>) {
        let (mut open, mut lobby) = (JoinSet::new(), Lobby::default());
        while let Some(stream) = self.leaving.run_until_cancelled(accept_tcp(&listener)).await {
            let (visitor, gate, dismissed) = (lobby.enter(), gate.clone(), self.dismissal());
            let visit = visitor.clone().until_displaced(async move {
                match gate.secure(stream).await {
                    Ok(wire) => talk(wire, gate, visitor, dismissed).await,
                    Err(error) => tracing::debug!("a TLS handshake failed: {error}"),
                }
            });
            spawn(&mut open, self.connections.track_future(visit));
        }
        drop(listener);
        pending().await
    }

    /// Completes when clients would do better with another replica.
    fn dismissal(&self) -> impl Future<Output = ()> + use<> {
        let (mut ready, leaving) = (self.ready.subscribe(), self.leaving.clone());
        let unready = async move {
            while ready.wait_for(|ready| !ready).await.is_ok() {
                tokio::time::sleep(UNREADY_STAY).await;
                if !*ready.borrow() {
                    break;
                }
            }
        };
        leaving.run_until_cancelled_owned(unready).map(drop)
    }
}

/// Probes are answered to the last.
pub(super) async fn serve_probes(listener: TcpListener, gate: Arc<Gate>) {
    serve_strangers(listener, |tcp| talk(Box::new(tcp), gate.clone(), Arc::default(), pending()))
        .await;
}

/// Serves a port that asks for no token.
pub(super) async fn serve_strangers<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    serve: impl Fn(TcpStream) -> F,
) {
    let (mut open, mut lobby) = (JoinSet::new(), Lobby::default());
    loop {
        let stream = accept_tcp(&listener).await;
        spawn(&mut open, lobby.enter().until_displaced(serve(stream)));
    }
}

/// Answers a connection's calls. Once `dismissed`, it finishes those that it has and takes no more.
async fn talk(
    wire: Box<dyn Wire>,
    gate: Arc<Gate>,
    visitor: Arc<Visitor>,
    dismissed: impl Future<Output = ()>,
) {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEPALIVE_INTERVAL)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT)
        .max_concurrent_streams(gate.max_streams());
    let service = service_fn(move |request: http::Request<hyper::body::Incoming>| {
        gate.answer(&visitor, request.map(Body::new)).map(Ok::<_, Infallible>)
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(wire), service));
    let ended = tokio::select! {
        ended = connection.as_mut() => ended,
        () = dismissed => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!("a connection broke: {error}");
    }
}

fn spawn(open: &mut JoinSet<()>, connection: impl Future<Output = ()> + Send + 'static) {
    while open.try_join_next().is_some() {}
    open.spawn(connection);
}

async fn accept_tcp(listener: &TcpListener) -> TcpStream {
    let (stream, _) = accept(|| listener.accept()).await;
    // It fails only on a connection that has already broken.
    let _ = stream.set_nodelay(true);
    stream
}

/// Waits out a lack of file descriptors, which passes as connections end.
async fn accept<T, F: Future<Output = io::Result<T>>>(next: impl Fn() -> F) -> T {
    let mut backoff = Backoff::default();
    loop {
        match next().await {
            Ok(accepted) => return accepted,
            Err(error) if backoff.is_fresh() => {
                tracing::warn!("cannot accept a connection: {error}")
            }
            Err(_) => {}
        }
        backoff.pause().await;
    }
}
