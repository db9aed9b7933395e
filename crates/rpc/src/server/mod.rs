//! Serving a process's services, with health and reflection, and leaving in good order.

mod connection;
mod gate;
mod limits;
mod reply;
mod scrape;

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};
use tonic_reflection::server::Builder as Reflection;
use tower::{BoxError, Service};

use self::gate::{Entry, Gate};
use crate::listen::Socket;
use crate::{Channel, Listener};

pub(crate) const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
pub(crate) const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the calls in flight have to finish when a server leaves.
const FAREWELL: Duration = Duration::from_secs(5);
/// The name under which health checks ask only whether the process answers.
const LIVENESS: &str = "liveness";

/// The services that one process hosts. A clone has those added so far, and shares all else.
#[derive(Clone)]
pub struct Server {
    routes: Routes,
    names: Vec<&'static str>,
    health: HealthReporter,
    ready: watch::Sender<bool>,
    leaving: CancellationToken,
    connections: TaskTracker,
}

impl Default for Server {
    fn default() -> Self {
        let (health, service) = health_reporter();
        Self {
            routes: Routes::new(service),
            names: vec!["grpc.health.v1.Health"],
            health,
            ready: watch::Sender::new(true),
            leaving: CancellationToken::new(),
            connections: TaskTracker::new(),
        }
    }
}

impl Server {
    /// Hosts a service.
    pub async fn add<S>(&mut self, service: S)
    where
        S: Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        self.routes = std::mem::take(&mut self.routes).add_service(service);
        self.names.push(S::NAME);
        self.report().await;
    }

    /// A channel to the services added so far, for callers in this process.
    pub fn channel(&self) -> Channel {
        Channel::in_process(self.routes.clone().prepare())
    }

    /// Whether health checks are told that the process can do its work.
    pub fn is_ready(&self) -> bool {
        *self.ready.borrow()
    }

    /// Says whether the process can do its work. One that is leaving never can.
    pub async fn set_ready(&self, ready: bool) {
        let ready = ready && !self.leaving.is_cancelled();
        if self.ready.send_if_modified(|was| std::mem::replace(was, ready) != ready) {
            self.report().await;
        }
    }

    async fn report(&self) {
        let status =
            if self.is_ready() { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in self.names.iter().chain([&""]) {
            self.health.set_service_status(name, status).await;
        }
    }

    /// Turns unready, accepts no more connections and ends streams. Returns when the other calls in
    /// flight have been answered, or have had their time.
    pub async fn leave(&self) {
        self.leaving.cancel();
        self.set_ready(false).await;
        self.connections.close();
        if tokio::time::timeout(FAREWELL, self.connections.wait()).await.is_err() {
            tracing::warn!("leaving with connections still open");
        }
    }

    /// Serves on `listener` until the future is dropped.
    pub async fn serve(&self, listener: Listener) -> Result<(), BoxError> {
        self.health.set_service_status(LIVENESS, ServingStatus::Serving).await;
        let routes = self
            .routes
            .clone()
            .add_service(self.reflection().build_v1()?)
            .add_service(self.reflection().build_v1alpha()?)
            .prepare();
        let gate = |entry| Gate::new(entry, routes, self.leaving.clone());
        match listener.socket {
            Socket::Unix { listener, lock: _held } => {
                self.serve_unix(listener, gate(Entry::Private)).await;
            }
            Socket::Tcp(listener, guard) => {
                self.serve_tcp(listener, gate(Entry::Guarded(guard))).await;
            }
            Socket::Health(listener) => {
                connection::serve_probes(listener, gate(Entry::Probes)).await;
            }
            Socket::Metrics(listener) => scrape::serve(listener).await,
        }
        Ok(())
    }

    fn reflection(&self) -> Reflection<'static> {
        let builder = Reflection::configure()
            .register_encoded_file_descriptor_set(retake_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        self.names.iter().fold(builder, |builder, name| builder.with_service_name(*name))
    }
}
