//! Recovery's replicas: they register and reconcile executors, sweep, and drain the pending queue.

use std::time::Duration;

use prost::Message as _;
use retake_core::ExecutorId;
use retake_proto::time::from_duration;
use retake_proto::v1::{
    self, ConnectExecutorRequest, JobRow, PendingResult, QueryResultsRequest, QueueResultsRequest,
    ReconcileRequest, RemoveResultRequest, RenewLeaseRequest, SweepRequest,
};
use retake_recovery::pending::{Reconciled, expired, reconcile};
use retake_store::Error;

use super::Part;
use super::scheduler::{Answer, Message};
use crate::checkers;
use crate::records::{Key, RunNumber};
use crate::world::{LEASE, MAX_STEP, TICK, World};

impl World {
    pub(super) fn start_recovery(&mut self, at: usize) {
        for run in (0..self.records.runs.len()).map(RunNumber) {
            let to = self.replica(Part::Scheduler);
            self.send(Part::Scheduler(to), move |world| {
                world.post(to, run, Message::Revisit, |_, _| {})
            });
        }
        self.drain(at);
        self.every(Part::Recovery(at), TICK, move |world| {
            world.drain(at);
            world.sweep(at);
        });
    }

    /// Gives an executor its next connection number.
    pub(super) fn register(&mut self, id: &ExecutorId) -> Result<u64, Error> {
        let executor = v1::Executor { id: id.to_string(), ..v1::Executor::default() };
        let lease = Some(from_duration(Duration::from_millis(LEASE)));
        let request = ConnectExecutorRequest { executor: Some(executor), lease, restarted: false };
        self.store(|world, now| {
            let connection = world.database.connect_executor(&request, now)?.connection;
            world.records.renewals.insert(id.clone(), world.records.sweeps);
            world.note(format_args!("{id} is registered as connection {connection}"));
            Ok(connection)
        })
    }

    /// Gives the executor's jobs in flight.
    pub(super) fn renew_lease(
        &mut self,
        id: &ExecutorId,
        connection: u64,
    ) -> Result<Vec<JobRow>, Error> {
        let request =
            RenewLeaseRequest { executor_id: id.to_string(), connection, run_ids: Vec::new() };
        self.store(|world, now| {
            let jobs = world.database.renew_lease(&request, now)?.jobs;
            world.records.renewals.insert(id.clone(), world.records.sweeps);
            Ok(jobs)
        })
    }

    /// Judges an executor's evidence, and replies with the unwanted jobs once all is queued.
    pub(super) fn reconcile(
        &mut self,
        at: usize,
        request: ReconcileRequest,
        reply: impl FnOnce(&mut Self, Vec<Key>) + 'static,
    ) {
        let (id, connection) = (request.executor_id.as_str().into(), request.connection);
        let Ok(in_flight) = self.renew_lease(&id, connection) else { return };
        self.tally_evidence(&request, &in_flight);
        let Reconciled { results, unwanted } = reconcile(request, &in_flight);
        self.queue(at, results, move |world| {
            let newest = world.records.reconciled.entry(id).or_default();
            *newest = connection.max(*newest);
            reply(world, unwanted.iter().map(Key::from).collect());
        });
    }

    fn sweep(&mut self, at: usize) {
        if !(0..2).any(|scheduler| self.process(Part::Scheduler(scheduler)).up) {
            return;
        }
        let request =
            SweepRequest { max_step: Some(from_duration(Duration::from_millis(MAX_STEP))) };
        let swept = self.store(|world, now| {
            let swept = world.database.sweep(&request, now)?;
            world.records.sweeps += 1;
            world.tally_sweep(&swept);
            let checked = checkers::agents::swept(&mut world.records, &swept);
            world.judge(checked.and_then(|()| checkers::bounds::swept(&world.records, &swept)));
            Ok(swept)
        });
        let failures = swept.map(expired).unwrap_or_default();
        // The queue may be backed up, so that a job's own result meets its presumed failure there.
        if !failures.is_empty() && self.dice.bool() {
            self.drains_resume_at = self.now + self.dice.u64(..2 * LEASE);
        }
        self.queue(at, failures, |_| {});
    }

    fn queue(
        &mut self,
        at: usize,
        results: Vec<PendingResult>,
        then: impl FnOnce(&mut Self) + 'static,
    ) {
        if results.is_empty() {
            return then(self);
        }
        let (request, delay) = (QueueResultsRequest { results }, self.latency());
        self.after(Part::Recovery(at), delay, move |world| {
            let queued = world.store(|world, _| {
                world.database.queue_results(&request)?;
                for pending in &request.results {
                    let (key, presumed) = (key_of(pending), pending.presumed);
                    world.note(format_args!("{key} is pending, presumed: {presumed}"));
                    world.records.update(key, |job| job.queued |= !presumed);
                }
                Ok(())
            });
            if queued.is_ok() {
                then(world);
                let delay = world.latency();
                world.after(Part::Recovery(at), delay, move |world| world.drain(at));
            }
        });
    }

    fn drain(&mut self, at: usize) {
        if self.now < self.drains_resume_at {
            return;
        }
        let read =
            self.store(|world, _| world.database.query_results(&QueryResultsRequest::default()));
        for pending in read.unwrap_or_default().results {
            let key = key_of(&pending);
            let result = v1::JobResult::decode(&*pending.result).unwrap_or_default().into();
            self.judge(checkers::durable::offered(&self.records, key, &result));
            let removal = RemoveResultRequest { job: pending.job, presumed: pending.presumed };
            let to = self.replica(Part::Scheduler);
            self.send(Part::Scheduler(to), move |world| {
                world.post(to, key.run, Message::Result(Box::new(result)), move |world, answer| {
                    if matches!(answer, Answer::Done | Answer::UnknownRun) {
                        world.send(Part::Recovery(at), move |world| {
                            world.store(|world, _| world.database.remove_result(&removal)).ok();
                        });
                    }
                });
            });
        }
    }
}

fn key_of(pending: &PendingResult) -> Key {
    Key::from(&pending.job.clone().unwrap_or_default())
}
