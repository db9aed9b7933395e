//! What recovery serves to executors.

use fail::fail_point;
use retake_proto::time::from_duration;
use retake_proto::v1::recovery_service_server::RecoveryService;
use retake_proto::v1::{
    ConnectExecutorRequest, ReconcileRequest, ReconcileResponse, RegisterRequest, RegisterResponse,
    RenewLeaseRequest,
};
use tonic::{Request, Response, Status};

use crate::Recovery;
use crate::pending::{Reconciled, reconcile};

#[tonic::async_trait]
impl RecoveryService for Recovery {
    async fn register(
        &self,
        request: Request<RegisterRequest>,
    ) -> Result<Response<RegisterResponse>, Status> {
        let RegisterRequest { executor, restarted } = request.into_inner();
        let request =
            ConnectExecutorRequest { executor, lease: Some(from_duration(self.lease)), restarted };
        let connection =
            self.store.clone().connect_executor(request).await?.into_inner().connection;
        fail_point!("recovery.after-register");
        Ok(Response::new(RegisterResponse { connection }))
    }

    async fn reconcile(
        &self,
        request: Request<ReconcileRequest>,
    ) -> Result<Response<ReconcileResponse>, Status> {
        let request = request.into_inner();
        let executor = request.executor_id.clone();
        // This also refuses evidence from any connection but the newest.
        let renewal = RenewLeaseRequest {
            executor_id: executor.clone(),
            connection: request.connection,
            run_ids: Vec::new(),
        };
        let in_flight = self.store.clone().renew_lease(renewal).await?.into_inner().jobs;
        let Reconciled { results, unwanted } = reconcile(request, &in_flight);
        tracing::info!(
            executor,
            in_flight = in_flight.len(),
            pending = results.len(),
            "reconciled"
        );

        fail_point!("recovery.before-queue");
        self.queue(results).await?;
        fail_point!("recovery.after-queue");
        Ok(Response::new(ReconcileResponse { unwanted_jobs: unwanted }))
    }
}
