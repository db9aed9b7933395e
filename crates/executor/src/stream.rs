//! One Work stream, from its `Hello` to its end.

use std::convert::Infallible;
use std::time::Duration;

use fail::fail_point;
use retake_proto::v1::{
    Directions, Heartbeat, Hello, JobResult, WorkRequest, WorkResponse, work_request, work_response,
};
use tokio::sync::mpsc;
use tokio::time::{self, Instant, MissedTickBehavior};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tracing::{debug, info};

use crate::connection::{Break, Connection};
use crate::status::Link;
use crate::supervisor::End;

/// How many heartbeats may go unanswered. They are counted, not timed, so that the time for which
/// this process was suspended is not held against the scheduler.
const UNANSWERED: u32 = 5;
/// However quick the heartbeats are, a scheduler has this long to answer.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Stream<'a> {
    connection: &'a mut Connection,
    /// Bounded by one result for each job, and by the heartbeats that may go unanswered.
    requests: mpsc::UnboundedSender<WorkRequest>,
    responses: Streaming<WorkResponse>,
    /// The slots in the latest heartbeat.
    offered: u32,
    /// The heartbeat intervals since the latest answer.
    silent: u32,
}

impl<'a> Stream<'a> {
    pub async fn open(connection: &'a mut Connection, number: u64) -> Result<Self, Break> {
        connection.runs.start_over();
        let heartbeat = heartbeat(connection);
        let (offered, adopted) = (heartbeat.slots, heartbeat.jobs.len());
        let hello = Hello {
            executor_id: connection.executor.id.clone(),
            connection: number,
            labels: connection.executor.labels.clone(),
            heartbeat: Some(heartbeat),
            job_format: retake_proto::JOB_FORMAT,
        };
        let (requests, outgoing) = mpsc::unbounded_channel();
        requests.send(WorkRequest { message: Some(work_request::Message::Hello(hello)) }).ok();
        let call = connection.scheduler.work(UnboundedReceiverStream::new(outgoing));
        let response = time::timeout(patience(connection.heartbeat), call).await;
        let responses =
            response.map_err(|_| Break::Silent)?.map_err(Break::scheduler)?.into_inner();
        info!(executor = connection.executor.name, slots = offered, adopted, "connected");
        connection.status.send_modify(|status| status.link = link(offered));
        Ok(Self { connection, requests, responses, offered, silent: 0 })
    }

    /// Handles it until it breaks. Nothing here waits for the disk.
    pub async fn handle(mut self) -> Result<Infallible, Break> {
        let (interval, slots) = (self.connection.heartbeat, self.connection.executor.slots);
        let mut ticks = time::interval_at(Instant::now() + interval, interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut status = self.connection.status.subscribe();
        loop {
            let offered = self.offered;
            let slots_changed =
                async { status.wait_for(|it| it.slots(slots) != offered).await.is_ok() };
            tokio::select! {
                response = self.responses.message() => {
                    self.receive(response.map_err(Break::scheduler)?.ok_or(Break::Closed)?);
                }
                end = self.connection.jobs.next_end() => match end {
                    End::Result(result) => self.report(*result),
                    End::Newer => return Err(Break::Unreadable),
                },
                true = slots_changed => self.beat(),
                _ = ticks.tick() => {
                    if interval * self.silent >= patience(interval) {
                        return Err(Break::Silent);
                    }
                    self.silent += 1;
                    self.beat();
                }
            }
        }
    }

    fn receive(&mut self, response: WorkResponse) {
        match response.message {
            Some(work_response::Message::Job(job)) => self.connection.jobs.start(job),
            Some(work_response::Message::Acknowledged(key)) => {
                self.connection.jobs.acknowledge(&key);
            }
            Some(work_response::Message::Directions(directions)) => self.follow(directions),
            None => debug!("skipped a message from a newer scheduler"),
        }
    }

    fn follow(&mut self, Directions { unwanted_jobs, deleted_run_ids, heard_slots }: Directions) {
        self.silent = 0;
        self.connection.jobs.stop(&unwanted_jobs);
        self.connection.jobs.stop_runs(&deleted_run_ids);
        self.connection.runs.delete(deleted_run_ids);
        if heard_slots == Some(self.offered) {
            self.set_link();
        }
    }

    fn report(&mut self, result: JobResult) {
        // A result frees a slot, which must not be filled if it has just been withdrawn.
        if slots(self.connection) != self.offered {
            let mut heartbeat = heartbeat(self.connection);
            heartbeat.jobs.push(result.key());
            self.send_heartbeat(heartbeat);
        }
        debug!(job = %result.key(), "ended");
        fail_point!("executor.before-result");
        self.send(work_request::Message::Result(result));
        fail_point!("executor.after-result");
    }

    fn beat(&mut self) {
        let heartbeat = heartbeat(self.connection);
        self.send_heartbeat(heartbeat);
    }

    fn send_heartbeat(&mut self, heartbeat: Heartbeat) {
        self.offered = heartbeat.slots;
        // An offer holds at once, and its withdrawal only when it has been answered.
        if self.offered > 0 {
            self.set_link();
        }
        self.send(work_request::Message::Heartbeat(heartbeat));
    }

    fn set_link(&self) {
        let link = link(self.offered);
        self.connection.status.send_if_modified(|it| std::mem::replace(&mut it.link, link) != link);
    }

    fn send(&self, message: work_request::Message) {
        // If the stream has ended, its other half says why.
        self.requests.send(WorkRequest { message: Some(message) }).ok();
    }
}

fn heartbeat(connection: &mut Connection) -> Heartbeat {
    Heartbeat {
        slots: slots(connection),
        jobs: connection.jobs.running(),
        run_ids: connection.runs.next_page(),
    }
}

fn slots(connection: &Connection) -> u32 {
    connection.status.borrow().slots(connection.executor.slots)
}

fn link(offered: u32) -> Link {
    if offered > 0 { Link::Offering } else { Link::Withdrawn }
}

fn patience(heartbeat: Duration) -> Duration {
    LEAST_PATIENCE.max(heartbeat * UNANSWERED)
}
