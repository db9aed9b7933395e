//! One Work stream, from its `Hello` to its end.

use std::convert::Infallible;

use fail::fail_point;
use retake_proto::v1::{
    DiffAnswer, DiffQuery, Directions, Heartbeat, Hello, JobResult, WorkRequest, WorkResponse,
    work_request, work_response,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{self, Instant, MissedTickBehavior};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tracing::{debug, info};

use crate::connection::{Break, Connection, Peer};
use crate::runner::{End, Runner};
use crate::status::Link;

pub(crate) struct Stream<'a, R> {
    connection: &'a mut Connection<R>,
    /// Bounded by one result for each job, one answer for each query, and the heartbeats that may go unanswered.
    requests: mpsc::UnboundedSender<WorkRequest>,
    responses: Streaming<WorkResponse>,
    /// The slots in the latest heartbeat.
    offered: u32,
    /// The heartbeat intervals since the latest answer. They are counted, not timed, so that the time
    /// for which this process was suspended is not held against the scheduler.
    silent: u32,
    /// The queries about changes that are being answered. They end with the stream.
    readings: JoinSet<DiffAnswer>,
}

impl<'a, R: Runner> Stream<'a, R> {
    pub async fn open(connection: &'a mut Connection<R>, number: u64) -> Result<Self, Break> {
        let heartbeat = heartbeat(connection, true);
        let (offered, adopted) = (heartbeat.slots, heartbeat.jobs.len());
        let (isolation, isolation_lacks) = connection.runner.isolation();
        let hello = Hello {
            executor_id: connection.offer.id.clone(),
            connection: number,
            labels: connection.offer.labels.clone(),
            heartbeat: Some(heartbeat),
            job_format: connection.runner.format(),
            reads_diffs: true,
            isolation: isolation.into(),
            isolation_lacks,
        };
        let (requests, outgoing) = mpsc::unbounded_channel();
        requests.send(WorkRequest { message: Some(work_request::Message::Hello(hello)) }).ok();
        let mut scheduler = connection.scheduler.work();
        let call = scheduler.work(UnboundedReceiverStream::new(outgoing));
        let responses = Peer::Scheduler.answer(connection.pace, call).await?;
        info!(executor = connection.offer.name, slots = offered, adopted, "connected");
        connection.status.send_modify(|status| status.link = link(offered));
        Ok(Self { connection, requests, responses, offered, silent: 0, readings: JoinSet::new() })
    }

    /// Handles it until it breaks. Nothing here waits for the disk.
    pub async fn handle(mut self) -> Result<Infallible, Break> {
        let (interval, slots) = (self.connection.pace.heartbeat(), self.connection.offer.slots);
        let mut ticks = time::interval_at(Instant::now() + interval, interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut status = self.connection.status.subscribe();
        loop {
            let offered = self.offered;
            let slots_changed =
                async { status.wait_for(|it| it.slots(slots) != offered).await.is_ok() };
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    if interval * self.silent >= self.connection.pace.patience() {
                        return Err(Break::Silent(Peer::Scheduler));
                    }
                    self.silent += 1;
                    self.beat();
                }
                response = self.responses.message() => {
                    let response = response.map_err(|status| Break::Call(Peer::Scheduler, status));
                    self.receive(response?.ok_or(Break::Closed)?);
                }
                end = self.connection.jobs.next_end() => match end {
                    End::Result(result) => self.report(*result),
                    End::Newer => return Err(Break::Unreadable),
                },
                true = slots_changed => self.beat(),
                Some(Ok(answer)) = self.readings.join_next() => {
                    self.send(work_request::Message::DiffAnswer(answer));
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
            Some(work_response::Message::DiffQuery(query)) => self.read_diff(query),
            None => debug!("skipped a message from a newer scheduler"),
        }
    }

    fn read_diff(&mut self, query: DiffQuery) {
        let (runner, id) = (self.connection.runner.clone(), query.id);
        self.readings.spawn(async move {
            match runner.read_diff(query).await {
                Ok(answer) => DiffAnswer { id, ..answer },
                Err(error) => DiffAnswer { id, excerpt: None, error: error.to_string() },
            }
        });
    }

    fn follow(&mut self, Directions { unwanted_jobs, deleted_run_ids, heard_slots }: Directions) {
        (self.silent, self.connection.pace.silences) = (0, 0);
        self.connection.jobs.stop(&unwanted_jobs);
        self.connection.jobs.stop_runs(&deleted_run_ids);
        self.connection.runner.delete_runs(deleted_run_ids);
        if heard_slots == Some(self.offered) {
            self.set_link();
        }
    }

    fn report(&mut self, result: JobResult) {
        // A result frees a slot, which must not be filled if it has just been withdrawn.
        if slots(self.connection) != self.offered {
            let mut heartbeat = heartbeat(self.connection, false);
            heartbeat.jobs.push(result.key());
            self.send_heartbeat(heartbeat);
        }
        debug!(job = %result.key(), "ended");
        fail_point!("executor.before-result");
        self.send(work_request::Message::Result(result));
        fail_point!("executor.after-result");
    }

    fn beat(&mut self) {
        let heartbeat = heartbeat(self.connection, false);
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

fn heartbeat(connection: &Connection<impl Runner>, is_first: bool) -> Heartbeat {
    Heartbeat {
        slots: slots(connection),
        jobs: connection.jobs.running(),
        run_ids: connection.runner.runs_to_ask_about(is_first),
    }
}

fn slots<R>(connection: &Connection<R>) -> u32 {
    connection.status.borrow().slots(connection.offer.slots)
}

fn link(offered: u32) -> Link {
    if offered > 0 { Link::Offering } else { Link::Withdrawn }
}
