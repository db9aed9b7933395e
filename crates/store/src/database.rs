//! The store's calls, made synchronously on one connection.

use retake_proto::Timestamp;
use retake_proto::v1::{self, query_jobs_request::Owner};

use crate::commit;
use crate::connection::Connection;
use crate::error::{Result, required};
use crate::group::write_alone;
use crate::location::{Location, Place};
use crate::tables::{
    answers, clock, events, executors, jobs, logs, pauses, results, run_search, run_texts, runs,
    stats, subagents,
};

/// Connects, and brings the tables up to date, also where a migration's SQL cannot.
pub(crate) fn open_connection(location: Location) -> Result<Connection> {
    let mut db = Connection::open(location)?;
    loop {
        let runs = run_texts::unfilled(&mut db)?;
        if runs.is_empty() {
            return Ok(db);
        }
        write_alone(&mut db, |db| {
            runs.iter().try_for_each(|(id, summary)| run_texts::rewrite(db, id, summary))
        })?;
    }
}

/// One connection to a database, with a method for each call of `StoreService`.
///
/// It runs the same code as [`Store`](crate::Store), with a transaction for each write. On SQLite
/// it starts no thread and reads no clock: `now` is the wall time. Its methods block, and on
/// PostgreSQL must not be called from asynchronous code.
pub struct Database {
    connection: Connection,
}

impl Database {
    /// Opens a database, and creates or migrates its tables.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        Ok(Self { connection: open_connection(location.into())? })
    }

    /// Opens an empty SQLite database that lasts as long as the value.
    pub fn in_memory() -> Result<Self> {
        Self::open(Location(Place::Memory))
    }

    pub(crate) fn lazy(location: Location) -> Self {
        Self { connection: Connection::lazy(location) }
    }

    /// Checks that the database answers.
    pub fn ping(&mut self) -> Result<()> {
        self.read(clock::read).map(drop)
    }

    /// Appends a run's events and writes the rows that follow from them: all or nothing.
    pub fn commit(&mut self, request: &v1::CommitRequest) -> Result<v1::CommitResponse> {
        self.write(|db| commit::commit(db, request))
    }

    /// Reads a run's events.
    pub fn read_events(
        &mut self,
        request: &v1::ReadEventsRequest,
    ) -> Result<v1::ReadEventsResponse> {
        self.read(|db| events::read(db, request))
    }

    /// Lists runs' rows, newest first.
    pub fn query_runs(&mut self, request: &v1::QueryRunsRequest) -> Result<v1::QueryRunsResponse> {
        self.read(|db| run_search::query(db, request))
    }

    /// Adds up the stats that are stored with runs.
    pub fn sum_stats(&mut self, request: &v1::SumStatsRequest) -> Result<v1::SumStatsResponse> {
        self.read(|db| stats::sum(db, request))
    }

    /// Finds the first answer to a request.
    pub fn get_answer(&mut self, request: &v1::GetAnswerRequest) -> Result<v1::GetAnswerResponse> {
        let answers = self.read(|db| answers::find(db, &request.namespace, &request.request_id))?;
        Ok(v1::GetAnswerResponse { answers })
    }

    /// Reads the runs with ready jobs, the rate limits in force and the available executors.
    pub fn read_backlog(
        &mut self,
        _request: &v1::ReadBacklogRequest,
        now: Timestamp,
    ) -> Result<v1::ReadBacklogResponse> {
        self.read(|db| {
            Ok(v1::ReadBacklogResponse {
                ready_runs: runs::ready(db)?,
                pauses: pauses::in_force(db, now)?,
                available_executor_ids: executors::available(db)?,
            })
        })
    }

    /// Lists jobs in flight.
    pub fn query_jobs(&mut self, request: &v1::QueryJobsRequest) -> Result<v1::QueryJobsResponse> {
        let jobs = match required(&request.owner, "owner")? {
            Owner::ExecutorId(id) => self.read(|db| jobs::of_executor(db, id))?,
            Owner::RunId(id) => self.read(|db| jobs::of_run(db, id))?,
        };
        Ok(v1::QueryJobsResponse { jobs })
    }

    /// Gives an executor its next connection number and a new lease.
    pub fn connect_executor(
        &mut self,
        request: &v1::ConnectExecutorRequest,
        now: Timestamp,
    ) -> Result<v1::ConnectExecutorResponse> {
        self.write(|db| executors::connect(db, request, now))
    }

    /// Extends a lease.
    pub fn renew_lease(
        &mut self,
        request: &v1::RenewLeaseRequest,
        now: Timestamp,
    ) -> Result<v1::RenewLeaseResponse> {
        self.write(|db| executors::renew_lease(db, request, now))
    }

    /// Lists executors, by id.
    pub fn query_executors(
        &mut self,
        request: &v1::QueryExecutorsRequest,
        now: Timestamp,
    ) -> Result<v1::QueryExecutorsResponse> {
        self.read(|db| executors::query(db, request, now))
    }

    /// Marks an executor as draining.
    pub fn mark_draining(
        &mut self,
        request: &v1::MarkDrainingRequest,
        now: Timestamp,
    ) -> Result<v1::MarkDrainingResponse> {
        self.write(|db| executors::mark_draining(db, request, now))
    }

    /// Queues pending results.
    pub fn queue_results(
        &mut self,
        request: &v1::QueueResultsRequest,
    ) -> Result<v1::QueueResultsResponse> {
        self.write(|db| results::queue(db, request))
    }

    /// Lists pending results, by run and job.
    pub fn query_results(
        &mut self,
        request: &v1::QueryResultsRequest,
    ) -> Result<v1::QueryResultsResponse> {
        self.read(|db| results::query(db, request))
    }

    /// Removes a delivered result, unless another has displaced it.
    pub fn remove_result(
        &mut self,
        request: &v1::RemoveResultRequest,
    ) -> Result<v1::RemoveResultResponse> {
        self.write(|db| results::remove(db, request))
    }

    /// Advances the service clock, and lists the jobs that are then overdue.
    pub fn sweep(
        &mut self,
        request: &v1::SweepRequest,
        now: Timestamp,
    ) -> Result<v1::SweepResponse> {
        self.write(|db| clock::sweep(db, request, now))
    }

    /// Appends to a log.
    pub fn append_log(&mut self, request: &v1::AppendLogRequest) -> Result<v1::AppendLogResponse> {
        self.write(|db| logs::append(db, request))
    }

    /// Reads from a log.
    pub fn read_log(&mut self, request: &v1::ReadLogRequest) -> Result<v1::ReadLogResponse> {
        self.read(|db| logs::read(db, request))
    }

    /// Merges frames into subagent contexts. A frame with no time gets `now`.
    pub fn upsert_subagent_contexts(
        &mut self,
        request: &v1::UpsertSubagentContextsRequest,
        now: Timestamp,
    ) -> Result<v1::UpsertSubagentContextsResponse> {
        self.write(|db| subagents::upsert(db, request, now))
    }

    /// Lists subagent contexts.
    pub fn query_subagent_contexts(
        &mut self,
        request: &v1::QuerySubagentContextsRequest,
    ) -> Result<v1::QuerySubagentContextsResponse> {
        self.read(|db| subagents::query(db, request))
    }

    /// Counts the unsettled subagents of some jobs.
    pub fn count_active_subagents(
        &mut self,
        request: &v1::CountActiveSubagentsRequest,
    ) -> Result<v1::CountActiveSubagentsResponse> {
        self.read(|db| subagents::count_active(db, request))
    }

    fn read<T>(&mut self, call: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        self.connection.reconnecting(call)
    }

    fn write<T>(&mut self, call: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        write_alone(&mut self.connection, call)
    }
}
