//! Calling a service, in this process or another.

use std::error::Error;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use retake_proto::v1::delivery_service_client::DeliveryServiceClient;
use retake_proto::v1::recovery_service_client::RecoveryServiceClient;
use retake_proto::v1::run_service_client::RunServiceClient;
use retake_proto::v1::store_service_client::StoreServiceClient;
use retake_proto::v1::work_service_client::WorkServiceClient;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::{Code, Status};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

use crate::access::Call;
use crate::dial::Dialer;
use crate::telemetry::{Observed, traces};
use crate::{Address, Caller, ClientTls, MAX_INTERNAL_MESSAGE, Namespace, Token};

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

/// What a client shows of itself, and whom it trusts.
#[derive(Clone, Default)]
pub struct Credentials {
    /// Sent with every call.
    pub token: Option<Token>,
    /// Narrows every call to one namespace.
    pub namespace: Option<Namespace>,
    /// For `https://` addresses.
    pub tls: ClientTls,
}

/// A way to a server. It connects on first use, and again after a break. Clones share the
/// connection.
#[derive(Clone)]
pub struct Channel(Transport);

#[derive(Clone)]
enum Transport {
    /// Encoded as on the wire, but with no socket between.
    InProcess(Routes),
    Remote(Arc<Dialer>, Credentials),
    Custom(BoxCloneSyncService<http::Request<Body>, http::Response<Body>, BoxError>),
}

impl Channel {
    /// A channel to another process, with at most a token.
    pub fn connect(address: &Address, token: Option<Token>) -> Self {
        Self::connect_with(address, Credentials { token, ..Credentials::default() })
    }

    /// A channel to another process.
    pub fn connect_with(address: &Address, credentials: Credentials) -> Self {
        Self(Transport::Remote(
            Arc::new(Dialer::new(address, credentials.tls.clone())),
            credentials,
        ))
    }

    /// A channel whose calls `carry` takes to their server, as a simulated network does.
    pub fn through<F>(
        carry: impl Fn(http::Request<Body>) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<http::Response<Body>, BoxError>> + Send + 'static,
    {
        Self(Transport::Custom(BoxCloneSyncService::new(tower::service_fn(carry))))
    }

    /// Leaves a replica that does not answer: later calls, also those of clones, go to the next.
    pub fn move_on(&self) {
        if let Transport::Remote(dialer, _) = &self.0 {
            dialer.hang_up();
        }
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

impl Service<http::Request<Body>> for Channel {
    type Response = http::Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        traces::inject(request.headers_mut());
        match &mut self.0 {
            Transport::InProcess(routes) => {
                request.extensions_mut().insert(Caller::OWNER);
                let observed = Observed::begin(Call::at(request.uri().path()), request.headers());
                observed.until(routes.call(request).map(|Ok(answer)| answer)).map(Ok).boxed()
            }
            Transport::Remote(dialer, Credentials { token, namespace, .. }) => {
                if let Some(token) = token {
                    token.present(request.headers_mut());
                }
                if let Some(namespace) = namespace {
                    namespace.present(request.headers_mut());
                }
                dialer.channel().oneshot(request).err_into().boxed()
            }
            Transport::Custom(carry) => carry.call(request),
        }
    }
}

/// Whether a call failed because its server, or one behind it, could not be reached. It may or may
/// not have had its effect, and is worth repeating.
pub fn is_transient(status: &Status) -> bool {
    // A status that a server sent has no source; one made from a broken connection has.
    status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::Cancelled)
}

/// A failure of a service's own call, as the caller that caused it should see it. An executor
/// that is refused gives up, which it must not do over another's token.
pub fn relayed(status: Status) -> Status {
    match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => {
            Status::unavailable(format!("a service's own token was refused: {}", status.message()))
        }
        // A source does not cross the wire, and a broken connection may have any code.
        _ if status.source().is_some() => Status::unavailable(describe(&status)),
        _ => status,
    }
}

/// Why a call failed, in a line for people.
pub fn describe(status: &Status) -> String {
    let deepest = std::iter::successors(status.source(), |&error| error.source()).last();
    deepest.map_or_else(|| status.message().to_owned(), ToString::to_string)
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_broken_connection_is_still_worth_a_repeat_when_it_is_passed_on() {
        let broken = Status::from_error(io::Error::from(io::ErrorKind::BrokenPipe).into());
        let sent = relayed(broken);
        assert!(is_transient(&Status::new(sent.code(), sent.message())));
    }
}
