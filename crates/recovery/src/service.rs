//! What recovery serves to executors.

use fail::fail_point;
use retake_proto::time::from_duration;
use retake_proto::v1::recovery_service_server::RecoveryService;
use retake_proto::v1::{
    ConnectExecutorRequest, ConnectExecutorResponse, DeliverRequest, Executor, JobKey, JobResult,
    JobRow, ReconcileRequest, ReconcileResponse, RegisterRequest, RegisterResponse,
    RenewLeaseRequest,
};
use retake_rpc::{Caller, describe, is_transient, relayed};
use tonic::{Request, Response, Status};

use crate::pending::{Reconciled, reconcile};
use crate::{Recovery, metrics};

#[tonic::async_trait]
impl RecoveryService for Recovery {
    async fn register(
        &self,
        request: Request<RegisterRequest>,
    ) -> Result<Response<RegisterResponse>, Status> {
        let (caller, RegisterRequest { executor, restarted }) = Caller::of(request)?;
        let executor = executor.filter(|executor| !executor.id.is_empty());
        let executor =
            executor.ok_or_else(|| Status::invalid_argument("the executor has no id"))?;
        let executor = Some(Executor {
            id: caller.executor_prefix() + &executor.id,
            namespaces: caller.scope().unwrap_or_default().to_vec(),
            ..executor
        });
        let lease = Some(from_duration(self.config.lease));
        let request = ConnectExecutorRequest { executor, lease, restarted };
        let connected = self.store.clone().connect_executor(request).await.map_err(relayed)?;
        let ConnectExecutorResponse { connection, store_id } = connected.into_inner();
        fail_point!("recovery.after-register");
        Ok(Response::new(RegisterResponse { connection, store_id, lease }))
    }

    async fn reconcile(
        &self,
        request: Request<ReconcileRequest>,
    ) -> Result<Response<ReconcileResponse>, Status> {
        let (caller, mut request) = Caller::of(request)?;
        request.executor_id.insert_str(0, &caller.executor_prefix());
        let executor = request.executor_id.clone();
        // This also refuses evidence from any connection but the newest.
        let renewal = RenewLeaseRequest {
            executor_id: executor.clone(),
            connection: request.connection,
            run_ids: Vec::new(),
        };
        let in_flight =
            self.store.clone().renew_lease(renewal).await.map_err(relayed)?.into_inner().jobs;
        self.deliver_unproven(&caller, &mut request, &in_flight).await?;
        let connection = request.connection;
        let Reconciled { results, unwanted } = reconcile(request, &in_flight);
        metrics::record_reconciled(&in_flight, connection, &results);
        tracing::info!(
            executor,
            in_flight = in_flight.len(),
            pending = results.len(),
            "reconciled"
        );

        fail_point!("recovery.before-queue");
        self.queue(results).await.map_err(relayed)?;
        fail_point!("recovery.after-queue");
        Ok(Response::new(ReconcileResponse { unwanted_jobs: unwanted }))
    }
}

impl Recovery {
    /// Takes out of the evidence the results of jobs that are not in flight on this executor, and
    /// hands them to the scheduler, which knows whose jobs they were. In the queue, a result for
    /// another's job would keep out the true one, so only the owner's may wait there if it is refused.
    async fn deliver_unproven(
        &self,
        caller: &Caller,
        request: &mut ReconcileRequest,
        in_flight: &[JobRow],
    ) -> Result<(), Status> {
        let unproven = request.evidence.extract_if(.., |evidence| {
            evidence.result.is_some() && in_flight.iter().all(|row| row.job != evidence.job)
        });
        for evidence in unproven.collect::<Vec<_>>() {
            let job = evidence.job.clone().unwrap_or_default();
            let JobKey { run_id, job_id } = job.clone();
            let result =
                evidence.result.clone().map(|result| JobResult { run_id, job_id, ..result });
            let delivery =
                DeliverRequest { result, executor_id_prefix: request.executor_id.clone() };
            match self.scheduler.clone().deliver(delivery).await.map_err(relayed) {
                Ok(_) => {}
                Err(status) if is_transient(&status) => return Err(status),
                // A run that takes no result must not keep the executor from all others.
                Err(status) if caller.name().is_some() => {
                    tracing::error!(%job, "dropped a late result: {}", describe(&status));
                }
                Err(_) => request.evidence.push(evidence),
            }
        }
        Ok(())
    }
}
