//! Calling a service, in this process or another.

use std::error::Error;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http::uri::{Scheme, Uri};
use hyper_util::rt::TokioIo;
use retake_proto::v1::delivery_service_client::DeliveryServiceClient;
use retake_proto::v1::recovery_service_client::RecoveryServiceClient;
use retake_proto::v1::run_service_client::RunServiceClient;
use retake_proto::v1::store_service_client::StoreServiceClient;
use retake_proto::v1::work_service_client::WorkServiceClient;
use tokio::net::UnixStream;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Endpoint;
use tonic::{Code, Status};
use tower::{BoxError, Service, ServiceExt};

use crate::listen::with_short_path;
use crate::server::{KEEPALIVE_INTERVAL, KEEPALIVE_TIMEOUT};
use crate::{Address, MAX_INTERNAL_MESSAGE, Token};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A client of the public API.
pub type RunClient = RunServiceClient<Channel>;
/// An executor's client of the scheduler.
pub type WorkClient = WorkServiceClient<Channel>;
/// Recovery's client of the scheduler.
pub type DeliveryClient = DeliveryServiceClient<Channel>;
/// An executor's client of recovery.
pub type RecoveryClient = RecoveryServiceClient<Channel>;
/// A client of the store.
pub type StoreClient = StoreServiceClient<Channel>;

/// A way to a server. It connects on first use, and again after a break. Clones share the
/// connection.
#[derive(Clone)]
pub struct Channel(Transport);

#[derive(Clone)]
enum Transport {
    /// Encoded as on the wire, but with no socket between.
    InProcess(Routes),
    Remote(tonic::transport::Channel, Option<Token>),
}

impl Channel {
    /// A channel to another process.
    pub fn connect(address: &Address, token: Option<Token>) -> Self {
        let channel = match address {
            Address::Tcp(authority) => {
                let uri = Uri::builder().scheme(Scheme::HTTP).authority(authority.clone());
                endpoint(uri.path_and_query("/").build().unwrap_or_default()).connect_lazy()
            }
            Address::Unix(path) => {
                let path = path.clone();
                let connect = tower::service_fn(move |_: Uri| {
                    let path = path.clone();
                    with_short_path(path, UnixStream::connect).map_ok(TokioIo::new)
                });
                endpoint(Uri::from_static("http://localhost")).connect_with_connector_lazy(connect)
            }
        };
        Self(Transport::Remote(channel, token))
    }

    pub(crate) fn in_process(routes: Routes) -> Self {
        Self(Transport::InProcess(routes))
    }

    /// The public API behind this channel.
    pub fn runs(&self) -> RunClient {
        RunClient::new(self.clone())
    }

    /// The scheduler behind this channel, for an executor.
    pub fn work(&self) -> WorkClient {
        WorkClient::new(self.clone()).max_decoding_message_size(MAX_INTERNAL_MESSAGE)
    }

    /// The scheduler behind this channel, for recovery.
    pub fn delivery(&self) -> DeliveryClient {
        DeliveryClient::new(self.clone())
    }

    /// The recovery service behind this channel.
    pub fn recovery(&self) -> RecoveryClient {
        RecoveryClient::new(self.clone())
    }

    /// The store behind this channel.
    pub fn store(&self) -> StoreClient {
        StoreClient::new(self.clone()).max_decoding_message_size(MAX_INTERNAL_MESSAGE)
    }
}

/// Pings end the calls to a peer that has frozen or vanished, so calls need no deadline of their own.
fn endpoint(uri: Uri) -> Endpoint {
    Endpoint::from(uri)
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT)
}

impl Service<http::Request<Body>> for Channel {
    type Response = http::Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        match &mut self.0 {
            Transport::InProcess(routes) => routes.call(request).err_into().boxed(),
            Transport::Remote(channel, token) => {
                if let Some(token) = token {
                    token.present(request.headers_mut());
                }
                channel.clone().oneshot(request).err_into().boxed()
            }
        }
    }
}

/// Whether a call failed because its server, or one behind it, could not be reached. It may or may
/// not have had its effect, and is worth repeating.
pub fn is_transient(status: &Status) -> bool {
    // A status that a server sent has no source; one made from a broken connection has.
    status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::Cancelled)
}

/// Why a call failed, in a line for people.
pub fn describe(status: &Status) -> String {
    let deepest = std::iter::successors(status.source(), |&error| error.source()).last();
    deepest.map_or_else(|| status.message().to_owned(), ToString::to_string)
}
