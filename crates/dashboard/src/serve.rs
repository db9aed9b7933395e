//! Listening, and which request goes where.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use retake_rpc::Channel;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::access::{Access, Gate};
use crate::guard::{self, Hosts, Origin};
use crate::{api, assets};

const MAX_CONNECTIONS: usize = 512;
/// How long a connection may stay open without a request.
const IDLE: Duration = Duration::from_secs(20);

/// How a dashboard is reached, and by whom.
#[derive(Clone, Debug)]
pub struct Config {
    /// `HOST:PORT`.
    pub listen: String,
    /// Who may use it.
    pub access: Access,
    /// Whether it may listen beyond loopback, although it speaks no TLS.
    pub plaintext: bool,
    /// The address that people open, if that is a proxy's.
    pub url: Option<Origin>,
}

impl Config {
    /// Where a dashboard listens unless it is told otherwise.
    pub const USUAL_ADDRESS: &str = "127.0.0.1:7421";
}

/// Why a dashboard cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// One person's rights would be offered to a network.
    #[error(
        "{0} is not a loopback address, so people must sign in with their own tokens: \
         use `retake serve dashboard --scheduler https://HOST:PORT`"
    )]
    OwnerOnNetwork(String),
    /// Tokens would cross a network in the clear.
    #[error(
        "{0} is not a loopback address, and the dashboard speaks no TLS: \
         put a proxy with TLS in front of it, and pass --plaintext"
    )]
    Unencrypted(String),
    /// The system refused.
    #[error("the dashboard cannot listen on {0}: {1}")]
    Io(String, io::Error),
}

/// A dashboard that has its port.
pub struct Dashboard {
    listener: TcpListener,
    address: String,
    router: Router,
}

impl Dashboard {
    /// Takes the port. `scheduler` is its way to the public API.
    pub async fn bind(config: Config, scheduler: Channel) -> Result<Self, StartError> {
        let Config { listen, access, plaintext, url } = config;
        let failed = |error| StartError::Io(listen.clone(), error);
        let candidates: Vec<SocketAddr> =
            tokio::net::lookup_host(&listen).await.map_err(failed)?.collect();
        let hosts = match (&access, url) {
            (_, url) if candidates.iter().all(|it| it.ip().is_loopback()) => Hosts::Known(url),
            (Access::Owner { .. }, _) => return Err(StartError::OwnerOnNetwork(listen)),
            (Access::Tokens, _) if !plaintext => return Err(StartError::Unencrypted(listen)),
            (Access::Tokens, None) => Hosts::Any,
            (Access::Tokens, url) => Hosts::Known(url),
        };
        let listener = TcpListener::bind(&*candidates).await.map_err(failed)?;
        let (bound, gate) = (listener.local_addr().map_err(failed)?, Gate::new(access));
        let address = match &gate {
            // Browsers send a fragment to no server, so it is in no log.
            Gate::Secret { secret, .. } => format!("http://{bound}/#secret={secret}"),
            Gate::Tokens => format!("http://{bound}/"),
        };
        Ok(Self { listener, address, router: router(hosts, gate, scheduler) })
    }

    /// What to open in a browser. With [`Access::Owner`] it holds the secret.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Serves until it is dropped.
    pub async fn serve(self) -> Infallible {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    match accepted {
                        Ok((stream, _)) => drop(connections.spawn(converse(stream, self.router.clone()))),
                        Err(error) => {
                            tracing::warn!(%error, "the dashboard cannot accept a connection");
                            tokio::time::sleep(Duration::from_secs(1)).await;
                        }
                    }
                }
            }
        }
    }
}

async fn converse(stream: TcpStream, router: Router) {
    // Without it, replies are only slower.
    let _ = stream.set_nodelay(true);
    let connection = (http1::Builder::new().timer(TokioTimer::new()).header_read_timeout(IDLE))
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    if let Err(error) = connection.await {
        tracing::debug!(%error, "a browser's connection broke");
    }
}

fn router(hosts: Hosts, gate: Gate, scheduler: Channel) -> Router {
    Router::new()
        .nest("/api", api::router(gate, scheduler))
        .fallback(get(assets::asset))
        .layer(from_fn_with_state(Arc::new(hosts), guard::admit))
        // After the guard, so outside it: a probe knows no host name.
        .route("/healthz", get(async || "ok"))
        .layer(map_response(guard::harden))
}
