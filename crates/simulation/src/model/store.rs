//! The real store's SQL, on a database that may be down, lose its answers, or lose its last commits.

use std::panic::resume_unwind;

use retake_proto::Timestamp;
use retake_proto::v1::store_service_server::{StoreService, StoreServiceServer};
use retake_proto::v1::*;
use retake_rpc::{Channel, Server};
use retake_store::{Database, Error};
use tonic::{Request, Response, Status};

use super::network::travel;
use super::processes::{Life, Part};
use crate::checkers::{self, Breach};
use crate::dice::Fault;
use crate::records::Key;
use crate::world::{LEASE, Millis, SECOND, World, with};

type Reply<T> = Result<Response<T>, Status>;
type Query<R, T> = fn(&mut Database, &R, Timestamp) -> Result<T, Error>;
/// Looks at a call that has succeeded.
type Observer<R, T> = fn(&mut World, Part, &R, &T);
/// Makes a write again.
type Redo = Box<dyn Fn(&mut World)>;

pub(crate) struct Store {
    pub(crate) database: Database,
    back_at: Millis,
    /// Until then the queue of results cannot be read.
    queue_stuck_until: Millis,
    /// If it may lose its last writes, a way to make each of them again.
    journal: Option<Vec<Redo>>,
    /// Once it has, few promises can hold.
    pub(crate) has_lost_commits: bool,
    /// Whether a scheduler was made to panic in a call to it.
    pub(super) has_caused_a_panic: bool,
}

impl Store {
    pub(crate) fn new(may_lose_commits: bool) -> Result<Self, Error> {
        Ok(Self {
            database: Database::in_memory()?,
            back_at: 0,
            queue_stuck_until: 0,
            journal: may_lose_commits.then(Vec::new),
            has_lost_commits: false,
            has_caused_a_panic: false,
        })
    }

    pub(super) fn may_lose_commits(&self) -> bool {
        self.journal.is_some()
    }
}

/// A process's way to the store.
pub(super) async fn channel(life: &Life) -> Channel {
    let mut server = Server::default();
    server.add(StoreServiceServer::new(Connection(life.clone()))).await;
    server.channel()
}

impl World {
    /// Goes on with a standby that lacks the last few writes.
    pub(super) fn fail_over(&mut self) {
        let (Some(mut journal), Ok(database)) = (self.store.journal.take(), Database::in_memory())
        else {
            return;
        };
        journal.truncate(journal.len().saturating_sub(self.dice.usize(1..20)));
        (self.store.database, self.store.has_lost_commits) = (database, true);
        self.records.runs.iter_mut().for_each(|run| (run.audit, run.deleted) = Default::default());
        journal.iter().for_each(|write| write(self));
        self.store.journal = Some(journal);
        self.note(format_args!("the standby has taken over"));
    }

    fn is_store_down(&mut self) -> bool {
        if self.now >= self.store.back_at && self.strikes(Fault::StoreOutage) {
            let downtime = self.downtime();
            self.store.back_at = self.now + downtime;
            self.disturb(downtime);
        }
        self.now < self.store.back_at
    }

    /// After [`Error::Unavailable`], the call may or may not have been made.
    fn query<R, T>(&mut self, request: &R, query: Query<R, T>) -> Result<T, Error> {
        if self.is_store_down() {
            return Err(Error::Unavailable("it is down".into()));
        }
        let now = self.timestamp();
        let answer = query(&mut self.store.database, request, now);
        if let Err(error) = &answer
            && !matches!(error, Error::NotFound(_) | Error::StaleConnection(_))
        {
            self.judge_always(Err(Breach::new("store", error)));
        }
        answer
    }

    fn write<R: 'static, T: 'static>(
        &mut self,
        (caller, request): (Part, R),
        query: Query<R, T>,
        observe: Observer<R, T>,
    ) -> Result<T, Error> {
        let (answer, then) = (self.query(&request, query)?, self.timestamp());
        observe(self, caller, &request, &answer);
        if let Some(journal) = &mut self.store.journal {
            journal.push(Box::new(move |world| {
                if let Ok(answer) = query(&mut world.store.database, &request, then) {
                    observe(world, caller, &request, &answer);
                }
            }));
        }
        Ok(answer)
    }
}

struct Connection(Life);

impl Connection {
    async fn call<T>(&self, make: impl FnOnce(&mut World) -> Result<T, Error>) -> Reply<T> {
        self.0.step().await;
        travel().await;
        let answer = with(make);
        travel().await;
        self.0.step().await;
        if with(|world| world.strikes(Fault::AnswerLost)) {
            return Err(Status::unavailable("the store did not answer"));
        }
        Ok(Response::new(answer?))
    }

    async fn read<R, T>(&self, request: Request<R>, query: Query<R, T>) -> Reply<T> {
        self.call(move |world| world.query(request.get_ref(), query)).await
    }

    async fn write<R: 'static, T: 'static>(
        &self,
        request: Request<R>,
        query: Query<R, T>,
        observe: Observer<R, T>,
    ) -> Reply<T> {
        let call = (self.0.part, request.into_inner());
        self.call(move |world| world.write(call, query, observe)).await
    }
}

/// Implements the service. Nothing watches the calls in the list, and they change no run.
macro_rules! store_service {
    (plain { $($name:ident($request:ty) -> $response:ty $(, $now:ident)?;)* } $($watched:tt)*) => {
        #[tonic::async_trait]
        impl StoreService for Connection {
            $(async fn $name(&self, request: Request<$request>) -> Reply<$response> {
                self.read(request, |db, request, _now| {
                    $(let $now = _now;)?
                    db.$name(request $(, $now)?)
                })
                .await
            })*
            $($watched)*
        }
    };
}

store_service! {
    plain {
        read_events(ReadEventsRequest) -> ReadEventsResponse;
        query_runs(QueryRunsRequest) -> QueryRunsResponse;
        sum_stats(SumStatsRequest) -> SumStatsResponse;
        get_answer(GetAnswerRequest) -> GetAnswerResponse;
        read_backlog(ReadBacklogRequest) -> ReadBacklogResponse, now;
        query_jobs(QueryJobsRequest) -> QueryJobsResponse;
        query_executors(QueryExecutorsRequest) -> QueryExecutorsResponse, now;
        mark_draining(MarkDrainingRequest) -> MarkDrainingResponse, now;
        append_log(AppendLogRequest) -> AppendLogResponse;
        read_log(ReadLogRequest) -> ReadLogResponse;
        upsert_subagent_contexts(UpsertSubagentContextsRequest) -> UpsertSubagentContextsResponse, now;
        query_subagent_contexts(QuerySubagentContextsRequest) -> QuerySubagentContextsResponse;
        count_active_subagents(CountActiveSubagentsRequest) -> CountActiveSubagentsResponse;
    }

    async fn commit(&self, request: Request<CommitRequest>) -> Reply<CommitResponse> {
        self.0.step().await;
        let query: Query<_, _> = |db, request, _| db.commit(request);
        let faults = [Fault::CommitLost, Fault::CommitLate, Fault::SchedulerPanic];
        match faults.into_iter().find(|&fault| with(|world| world.strikes(fault))) {
            None => return self.write(request, query, committed).await,
            Some(Fault::CommitLate) => with(|world| {
                let (call, longest) = ((self.0.part, request.into_inner()), world.dice.pick([300, 5 * SECOND]));
                let delay = world.dice.u64(..longest);
                world.after(delay, move |world| drop(world.write(call, query, committed)));
            }),
            Some(Fault::SchedulerPanic) => {
                with(|world| world.store.has_caused_a_panic = true);
                // This passes by the hook that reports real panics.
                resume_unwind(Box::new(()));
            }
            Some(_) => {}
        }
        Err(Status::unavailable("the store did not answer"))
    }

    async fn connect_executor(
        &self,
        request: Request<ConnectExecutorRequest>,
    ) -> Reply<ConnectExecutorResponse> {
        self.write(request, Database::connect_executor, connected).await
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Reply<RenewLeaseResponse> {
        self.write(request, Database::renew_lease, renewed).await
    }

    async fn sweep(&self, request: Request<SweepRequest>) -> Reply<SweepResponse> {
        self.write(request, Database::sweep, swept).await
    }

    async fn queue_results(&self, request: Request<QueueResultsRequest>) -> Reply<QueueResultsResponse> {
        self.write(request, |db, request, _| db.queue_results(request), queued).await
    }

    async fn remove_result(&self, request: Request<RemoveResultRequest>) -> Reply<RemoveResultResponse> {
        self.write(request, |db, request, _| db.remove_result(request), |_, _, _, _| {}).await
    }

    async fn query_results(&self, request: Request<QueryResultsRequest>) -> Reply<QueryResultsResponse> {
        self.call(move |world| read_queue(world, request.get_ref())).await
    }
}

fn committed(world: &mut World, by: Part, request: &CommitRequest, response: &CommitResponse) {
    let (outcome, run) = (response.outcome(), request.run.as_ref());
    let (id, version) = run.map_or(("", 0), |run| (&run.run_id, run.version));
    world.note(format_args!("{by:?} takes {id} to version {version}: {outcome:?}"));
    world.totals.count("commits", outcome.as_str_name().trim_start_matches("COMMIT_OUTCOME_"));
    if outcome == CommitOutcome::Committed {
        let checked = checkers::committed(world, request);
        world.judge_always(checked);
    }
}

fn connected(
    world: &mut World,
    _: Part,
    request: &ConnectExecutorRequest,
    response: &ConnectExecutorResponse,
) {
    let id = request.executor.as_ref().map_or("", |executor| &executor.id);
    world.note(format_args!("{id} is registered as connection {}", response.connection));
    world.records.renewals.insert(id.into(), world.records.sweeps);
}

fn renewed(world: &mut World, by: Part, request: &RenewLeaseRequest, _: &RenewLeaseResponse) {
    let id = request.executor_id.as_str();
    world.records.renewals.insert(id.into(), world.records.sweeps);
    if matches!(by, Part::Scheduler(_)) {
        world.records.reconciled.insert(id.into(), request.connection);
    }
}

fn swept(world: &mut World, _: Part, _: &SweepRequest, swept: &SweepResponse) {
    world.records.sweeps += 1;
    world.tally_sweep(swept);
    let checked = checkers::agents::swept(&mut world.records, swept, world.tick * 3 / 2);
    world.judge(checked.and_then(|()| checkers::bounds::swept(&world.records, swept)));
    // The queue may be backed up, so that a job's own result meets its presumed failure there.
    let is_first = world.store.queue_stuck_until == 0;
    if is_first && *swept != SweepResponse::default() && world.dice.bool() {
        world.store.queue_stuck_until = world.now + world.dice.u64(..2 * LEASE);
    }
}

fn queued(world: &mut World, _: Part, request: &QueueResultsRequest, _: &QueueResultsResponse) {
    for PendingResult { job, presumed, .. } in &request.results {
        let key = Key::from(&job.clone().unwrap_or_default());
        world.note(format_args!("{key} is pending, presumed: {presumed}"));
        world.records.update(key, |job| job.queued |= !presumed);
    }
}

fn read_queue(
    world: &mut World,
    request: &QueryResultsRequest,
) -> Result<QueryResultsResponse, Error> {
    if world.now < world.store.queue_stuck_until {
        return Err(Error::Unavailable("the queue is backed up".into()));
    }
    let queue = world.query(request, |db, request, _| db.query_results(request))?;
    for pending in &queue.results {
        world.judge(checkers::durable::offered(&world.records, pending));
    }
    Ok(queue)
}
