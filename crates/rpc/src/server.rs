//! Serving a process's services, with health and reflection.

use std::convert::Infallible;
use std::time::Duration;

use futures::future::{Either, ready};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};
use tonic_reflection::server::Builder as Reflection;
use tower::{BoxError, Service};

use crate::listen::Socket;
use crate::{Channel, Listener, Token};

pub(crate) const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
pub(crate) const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);

/// The services that one process hosts.
pub struct Server {
    routes: Routes,
    health: HealthReporter,
    names: Vec<&'static str>,
}

impl Default for Server {
    fn default() -> Self {
        let (health, service) = health_reporter();
        let names = vec!["grpc.health.v1.Health"];
        Self { routes: Routes::new(service), health, names }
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
        self.health.set_service_status(S::NAME, ServingStatus::Serving).await;
    }

    /// A channel to the services added so far, for callers in this process.
    pub fn channel(&self) -> Channel {
        Channel::in_process(self.routes.clone().prepare())
    }

    /// Tells health checks whether the process as a whole can do its work.
    pub async fn set_healthy(&self, healthy: bool) {
        let status = if healthy { ServingStatus::Serving } else { ServingStatus::NotServing };
        self.health.set_service_status("", status).await;
    }

    /// Serves on `listener` until the future is dropped.
    pub async fn serve(&self, listener: Listener) -> Result<(), BoxError> {
        let routes = self
            .routes
            .clone()
            .add_service(self.reflection().build_v1()?)
            .add_service(self.reflection().build_v1alpha()?)
            .prepare();
        let server = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
            .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT));
        match listener.socket {
            Socket::Unix { listener, lock: _held } => {
                server.serve_with_incoming(routes, UnixListenerStream::new(listener)).await?;
            }
            Socket::Tcp { listener, token } => {
                // The server's own setting does not reach sockets that it did not open.
                let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                let guarded = tower::service_fn(move |request| guard(&token, &routes, request));
                server.serve_with_incoming(guarded, incoming).await?;
            }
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

/// Lets through calls that have the token, and health checks, since probes cannot send one.
fn guard(
    token: &Token,
    routes: &Routes,
    request: http::Request<Body>,
) -> impl Future<Output = Result<http::Response<Body>, Infallible>> + use<> {
    if token.is_in(request.headers()) || request.uri().path().starts_with("/grpc.health.v1.Health/")
    {
        return Either::Left(routes.clone().call(request));
    }
    let refusal = "the token is missing or wrong: set RETAKE_TOKEN or pass --token-file";
    Either::Right(ready(Ok(Status::unauthenticated(refusal).into_http())))
}
