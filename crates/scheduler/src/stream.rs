//! One executor's Work stream, from its `Hello` to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;

use fail::fail_point;
use futures::StreamExt;
use futures::stream::{FuturesOrdered, FuturesUnordered};
use retake_proto::v1::work_request::Message as Incoming;
use retake_proto::v1::work_response::Message as Outgoing;
use retake_proto::v1::{
    Directions, Heartbeat, Hello, JobKey, JobRow, RenewLeaseRequest, RenewLeaseResponse,
    WorkRequest,
};
use retake_rpc::describe;
use tonic::{Status, Streaming};

use crate::fleet::{Abilities, Link};
use crate::runs::Runs;

/// How many heartbeats in a row may lack a job that is in flight. It may be on its way for a while.
const MAX_ABSENCES: u32 = 3;

/// Serves a stream until it ends, and says why it did. Whatever is unacknowledged then is pending,
/// and recovery settles it.
pub(crate) async fn serve(
    runs: &Arc<Runs>,
    link: &Arc<Link>,
    hello: Hello,
    mut incoming: Streaming<WorkRequest>,
) -> Result<Infallible, Status> {
    let abilities = Abilities::of(&hello);
    let first = hello.heartbeat.unwrap_or_default();
    runs.fleet.attach(link, abilities, &first.jobs);
    let mut offered = first.slots as usize;
    let mut roll_call = RollCall::new(link.connection, &first.jobs);
    let mut heartbeats = FuturesOrdered::from_iter([renew(runs, link, first)]);
    let mut results = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            () = link.ended() => return Err(Status::cancelled("the stream was closed")),
            Some(applied) = results.next() => {
                fail_point!("scheduler.before-acknowledge");
                // Whatever kept it from being applied, it is the stream's end that the executor acts on.
                let applied: Result<JobKey, Status> = applied;
                let job = applied.map_err(|why| Status::unavailable(describe(&why)))?;
                runs.fleet.settle_result(link, &job);
                link.send(Outgoing::Acknowledged(job));
            }
            Some(renewed) = heartbeats.next() => {
                let (heartbeat, lease) = renewed?;
                let reporting = runs.fleet.reporting(link);
                roll_call.take(heartbeat.jobs.iter().chain(&reporting).collect(), &lease.jobs)?;
                runs.fleet.set_slots(link, if lease.draining { 0 } else { offered });
                link.direct(directions(heartbeat, lease));
                runs.wake();
            }
            message = incoming.message() => match message?.map(|request| request.message) {
                Some(Some(Incoming::Heartbeat(heartbeat))) => {
                    // Fewer slots hold at once: the result that follows must not be answered with a job.
                    offered = heartbeat.slots as usize;
                    runs.fleet.limit_slots(link, offered);
                    heartbeats.push_back(renew(runs, link, heartbeat));
                }
                Some(Some(Incoming::Result(result))) => {
                    let job = result.key();
                    runs.fleet.hear_result(link, &job);
                    let applied = runs.apply(link.executor.to_string(), result);
                    results.push(async { applied.await.map(|()| job) });
                }
                Some(Some(Incoming::DiffAnswer(answer))) => link.hear_diff(answer),
                Some(Some(Incoming::Hello(_)) | None) => {}
                None => return Err(Status::cancelled("the executor left")),
            },
        }
    }
}

async fn renew(
    runs: &Runs,
    link: &Link,
    mut heartbeat: Heartbeat,
) -> Result<(Heartbeat, RenewLeaseResponse), Status> {
    let request = RenewLeaseRequest {
        executor_id: link.executor.to_string(),
        connection: link.connection,
        run_ids: std::mem::take(&mut heartbeat.run_ids),
    };
    Ok((heartbeat, runs.store().renew_lease(request).await?.into_inner()))
}

/// The answer to a heartbeat: what the executor should let go of.
fn directions(
    Heartbeat { mut jobs, slots, .. }: Heartbeat,
    lease: RenewLeaseResponse,
) -> Directions {
    let wanted = lease.jobs.into_iter().filter(|row| !row.stopping).filter_map(|row| row.job);
    let wanted: BTreeSet<JobKey> = wanted.collect();
    jobs.retain(|job| !wanted.contains(job));
    Directions {
        unwanted_jobs: jobs,
        deleted_run_ids: lease.deleted_run_ids,
        heard_slots: Some(slots),
    }
}

/// Notices a job that the store has in flight and its executor does not hold, as after the store has
/// lost the commit that ended it. Nobody else would, until the job's deadline.
struct RollCall {
    connection: u64,
    /// The jobs of older connections that the executor brought along. Recovery has seen to the rest.
    adopted: BTreeSet<JobKey>,
    /// How many heartbeats in a row have lacked each.
    absences: BTreeMap<JobKey, u32>,
}

impl RollCall {
    fn new(connection: u64, adopted: &[JobKey]) -> Self {
        Self { connection, adopted: adopted.iter().cloned().collect(), absences: BTreeMap::new() }
    }

    /// An error ends the stream, and so has the executor reconcile.
    fn take(&mut self, present: BTreeSet<&JobKey>, in_flight: &[JobRow]) -> Result<(), Status> {
        let expected = in_flight.iter().filter_map(|row| {
            let job = row.job.as_ref()?;
            (row.connection == self.connection || self.adopted.contains(job)).then_some(job)
        });
        let absent = expected.filter(|job| !present.contains(job));
        self.absences =
            absent.map(|job| (job.clone(), self.absences.get(job).unwrap_or(&0) + 1)).collect();
        match self.absences.iter().find(|&(_, &count)| count > MAX_ABSENCES) {
            Some((job, _)) => Err(Status::unavailable(format!("the executor lacks the job {job}"))),
            None => Ok(()),
        }
    }
}
