//! What the scheduler serves to recovery.

use std::sync::Arc;

use retake_proto::v1::delivery_service_server::DeliveryService;
use retake_proto::v1::{
    DeliverRequest, DeliverResponse, PingRequest, PingResponse, RevisitRequest, RevisitResponse,
};
use retake_rpc::relayed;
use tonic::{Request, Response, Status};

use crate::runs::{Message, Runs};

pub(crate) struct Delivery(pub(crate) Arc<Runs>);

#[tonic::async_trait]
impl DeliveryService for Delivery {
    async fn deliver(
        &self,
        request: Request<DeliverRequest>,
    ) -> Result<Response<DeliverResponse>, Status> {
        let DeliverRequest { result, executor_id_prefix } = request.into_inner();
        self.0.apply(executor_id_prefix, result.unwrap_or_default()).await.map_err(relayed)?;
        Ok(Response::new(DeliverResponse {}))
    }

    async fn revisit(
        &self,
        request: Request<RevisitRequest>,
    ) -> Result<Response<RevisitResponse>, Status> {
        let id = request.get_ref().run_id.as_str().into();
        self.0.post(&id, Message::Revisit).await.map_err(relayed)?;
        Ok(Response::new(RevisitResponse {}))
    }

    async fn ping(&self, _: Request<PingRequest>) -> Result<Response<PingResponse>, Status> {
        Ok(Response::new(PingResponse {}))
    }
}
