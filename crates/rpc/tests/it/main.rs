//! Listening and connecting, over real sockets.
#![cfg(test)]

use std::os::unix::fs::PermissionsExt;

use futures::StreamExt;
use retake_proto::v1::delivery_service_server::{DeliveryService, DeliveryServiceServer};
use retake_proto::v1::*;
use retake_rpc::{
    Address, Channel, Guard, ListenError, Listener, Privacy, Server, Token, Tokens, is_transient,
};
use tonic::{Code, Request, Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

struct Pong;

#[tonic::async_trait]
impl DeliveryService for Pong {
    async fn deliver(
        &self,
        _: Request<DeliverRequest>,
    ) -> Result<Response<DeliverResponse>, Status> {
        Err(Status::internal("refused"))
    }

    async fn revisit(
        &self,
        _: Request<RevisitRequest>,
    ) -> Result<Response<RevisitResponse>, Status> {
        Err(Status::internal("refused"))
    }

    async fn ping(&self, _: Request<PingRequest>) -> Result<Response<PingResponse>, Status> {
        Ok(Response::new(PingResponse {}))
    }
}

async fn serve(listener: Listener) -> Address {
    let address = listener.address().clone();
    let mut server = Server::default();
    server.add(DeliveryServiceServer::new(Pong)).await;
    tokio::spawn(async move { server.serve(listener).await });
    address
}

fn token(text: &str) -> Option<Token> {
    Some(text.parse().unwrap())
}

async fn tcp(address: &str) -> Result<Listener, ListenError> {
    let tokens = Tokens::single("right".parse().unwrap());
    Listener::tcp(address, Guard { tokens, privacy: Privacy::Loopback, max_calls: 8 }).await
}

async fn ping(address: &Address, token: Option<Token>) -> Result<(), Status> {
    Channel::connect(address, token).delivery().ping(PingRequest {}).await.map(drop)
}

#[tokio::test]
async fn tcp_takes_only_the_token_except_for_health() {
    let address = serve(tcp("127.0.0.1:0").await.unwrap()).await;
    ping(&address, token("right\n")).await.unwrap();
    for wrong in [None, token("wrong"), token("righter")] {
        assert_eq!(ping(&address, wrong).await.unwrap_err().code(), Code::Unauthenticated);
    }
    let mut health = HealthClient::new(Channel::connect(&address, None));
    health.check(HealthCheckRequest::default()).await.unwrap();
}

#[tokio::test]
async fn an_unsafe_tcp_listener_is_refused() {
    let exposed = tcp("0.0.0.0:0").await;
    assert!(matches!(exposed, Err(ListenError::NotLoopback(_))));
}

#[tokio::test]
async fn a_socket_is_private_has_one_server_and_may_lie_deep() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("déep ".repeat(30)).join("scheduler.sock");
    let address = serve(Listener::unix(&path).await.unwrap()).await;
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(Listener::unix(&path).await, Err(ListenError::InUse(_))));
    ping(&address, None).await.unwrap();
}

#[tokio::test]
async fn a_missing_server_is_transient_and_a_refusal_is_not() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("s.sock");
    let mut client = Channel::connect(&Address::Unix(path.clone()), None).delivery();
    assert!(is_transient(&client.ping(PingRequest {}).await.unwrap_err()));
    serve(Listener::unix(&path).await.unwrap()).await;
    assert!(!is_transient(&client.deliver(DeliverRequest::default()).await.unwrap_err()));
}

#[tokio::test]
async fn reflection_lists_only_what_is_hosted() {
    let dir = tempfile::tempdir().unwrap();
    let address = serve(Listener::unix(&dir.path().join("s.sock")).await.unwrap()).await;
    let request = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut client = ServerReflectionClient::new(Channel::connect(&address, None));
    let replies = client.server_reflection_info(tokio_stream::once(request)).await.unwrap();
    let reply = replies.into_inner().next().await.unwrap().unwrap().message_response;
    let Some(MessageResponse::ListServicesResponse(list)) = reply else { panic!("{reply:?}") };
    let names: Vec<_> = list.service.into_iter().map(|service| service.name).collect();
    assert_eq!(names, ["grpc.health.v1.Health", "retake.v1.DeliveryService"]);
}
