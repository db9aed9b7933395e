//! The gRPC service: hands each call to the writer or to a reader.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use retake_proto::time::now;
use retake_proto::v1::{self, store_service_server::StoreService};
use tonic::{Request, Response, Status};

use crate::connection::Connection;
use crate::database::Database;
use crate::error::Result;
use crate::location::Location;
use crate::tables::{clock, executors, logs, results, subagents};
use crate::workers::Priority::{self, Bulk, Urgent};
use crate::workers::Workers;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

type Reply<T> = Result<Response<T>, Status>;

/// The store service. Concurrent writes share a transaction and a sync, and reads pass them by.
///
/// Clones share their connections, which close after the last is dropped.
#[derive(Clone)]
pub struct Store {
    workers: Arc<Workers>,
}

impl Store {
    /// Opens a database, and creates or migrates its tables.
    pub async fn open(location: impl Into<Location>) -> Result<Self> {
        Ok(Self { workers: Arc::new(Workers::start(location.into()).await?) })
    }

    /// Whether the database answers a small read in time.
    pub async fn is_healthy(&self) -> bool {
        let probe = tokio::time::timeout(PROBE_TIMEOUT, self.workers.read(Database::ping));
        matches!(probe.await, Ok(Ok(())))
    }

    async fn write<R: Message + 'static, T: Send + 'static>(
        &self,
        priority: Priority,
        request: Request<R>,
        call: fn(&mut Connection, &R) -> Result<T>,
    ) -> Reply<T> {
        let write =
            self.workers.write(priority, request.into_inner(), move |db, commits, request| {
                commits.flush(db)?;
                call(db, request)
            });
        Ok(Response::new(write.await?))
    }

    async fn read<R: Send + 'static, T: Send + 'static>(
        &self,
        request: Request<R>,
        call: fn(&mut Database, &R) -> Result<T>,
    ) -> Reply<T> {
        let request = request.into_inner();
        Ok(Response::new(self.workers.read(move |db| call(db, &request)).await?))
    }
}

#[tonic::async_trait]
impl StoreService for Store {
    async fn commit(&self, request: Request<v1::CommitRequest>) -> Reply<v1::CommitResponse> {
        let write = self
            .workers
            .write(Urgent, request.into_inner(), |db, commits, request| commits.add(db, request));
        Ok(Response::new(write.await?))
    }

    async fn read_events(
        &self,
        request: Request<v1::ReadEventsRequest>,
    ) -> Reply<v1::ReadEventsResponse> {
        self.read(request, Database::read_events).await
    }

    async fn query_runs(
        &self,
        request: Request<v1::QueryRunsRequest>,
    ) -> Reply<v1::QueryRunsResponse> {
        self.read(request, Database::query_runs).await
    }

    async fn sum_stats(
        &self,
        request: Request<v1::SumStatsRequest>,
    ) -> Reply<v1::SumStatsResponse> {
        self.read(request, Database::sum_stats).await
    }

    async fn get_answer(
        &self,
        request: Request<v1::GetAnswerRequest>,
    ) -> Reply<v1::GetAnswerResponse> {
        self.read(request, Database::get_answer).await
    }

    async fn read_backlog(
        &self,
        request: Request<v1::ReadBacklogRequest>,
    ) -> Reply<v1::ReadBacklogResponse> {
        self.read(request, |db, request| db.read_backlog(request, now())).await
    }

    async fn query_jobs(
        &self,
        request: Request<v1::QueryJobsRequest>,
    ) -> Reply<v1::QueryJobsResponse> {
        self.read(request, Database::query_jobs).await
    }

    async fn connect_executor(
        &self,
        request: Request<v1::ConnectExecutorRequest>,
    ) -> Reply<v1::ConnectExecutorResponse> {
        self.write(Urgent, request, |db, request| executors::connect(db, request, now())).await
    }

    async fn renew_lease(
        &self,
        request: Request<v1::RenewLeaseRequest>,
    ) -> Reply<v1::RenewLeaseResponse> {
        self.write(Urgent, request, |db, request| executors::renew_lease(db, request, now())).await
    }

    async fn query_executors(
        &self,
        request: Request<v1::QueryExecutorsRequest>,
    ) -> Reply<v1::QueryExecutorsResponse> {
        self.read(request, |db, request| db.query_executors(request, now())).await
    }

    async fn mark_draining(
        &self,
        request: Request<v1::MarkDrainingRequest>,
    ) -> Reply<v1::MarkDrainingResponse> {
        self.write(Urgent, request, |db, request| executors::mark_draining(db, request, now()))
            .await
    }

    async fn queue_results(
        &self,
        request: Request<v1::QueueResultsRequest>,
    ) -> Reply<v1::QueueResultsResponse> {
        self.write(Urgent, request, results::queue).await
    }

    async fn query_results(
        &self,
        request: Request<v1::QueryResultsRequest>,
    ) -> Reply<v1::QueryResultsResponse> {
        self.read(request, Database::query_results).await
    }

    async fn remove_result(
        &self,
        request: Request<v1::RemoveResultRequest>,
    ) -> Reply<v1::RemoveResultResponse> {
        self.write(Urgent, request, results::remove).await
    }

    async fn sweep(&self, request: Request<v1::SweepRequest>) -> Reply<v1::SweepResponse> {
        self.write(Urgent, request, |db, request| clock::sweep(db, request, now())).await
    }

    async fn append_log(
        &self,
        request: Request<v1::AppendLogRequest>,
    ) -> Reply<v1::AppendLogResponse> {
        self.write(Bulk, request, logs::append).await
    }

    async fn read_log(&self, request: Request<v1::ReadLogRequest>) -> Reply<v1::ReadLogResponse> {
        self.read(request, Database::read_log).await
    }

    async fn upsert_subagent_contexts(
        &self,
        request: Request<v1::UpsertSubagentContextsRequest>,
    ) -> Reply<v1::UpsertSubagentContextsResponse> {
        self.write(Bulk, request, |db, request| subagents::upsert(db, request, now())).await
    }

    async fn query_subagent_contexts(
        &self,
        request: Request<v1::QuerySubagentContextsRequest>,
    ) -> Reply<v1::QuerySubagentContextsResponse> {
        self.read(request, Database::query_subagent_contexts).await
    }

    async fn count_active_subagents(
        &self,
        request: Request<v1::CountActiveSubagentsRequest>,
    ) -> Reply<v1::CountActiveSubagentsResponse> {
        self.read(request, Database::count_active_subagents).await
    }
}
