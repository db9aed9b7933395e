//! Deciding on a run's letters and committing what follows: recording results, advancing the
//! pipeline and assigning the next jobs are one commit.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use fail::fail_point;
use futures::FutureExt;
use prost::Message as _;
use retake_core::decide::{Decision, Input, Refusal, Remark, decide, submit};
use retake_core::event::{Event, EventKind};
use retake_core::run::Run;
use retake_core::{JobId, RunId, Time};
use retake_proto::v1::work_response::Message as Outgoing;
use retake_proto::v1::{CommitOutcome, CommitResponse, Directions, Job, JobKey};
use retake_proto::{assignment, view};
use retake_rpc::describe;
use retake_rpc::telemetry::traces;
use tonic::Status;
use tracing::Instrument;

use super::cell::Letter;
use super::log::unknown_run;
use super::ownership::is_job_of;
use super::{Cell, Message, Runs};
use crate::api::{in_use, refused};
use crate::fleet::Reservation;
use crate::{commit, telemetry};

/// How often a batch is decided again, because others committed first, before it gives up.
const MAX_TRIES: usize = 50;

/// The decisions on some letters, one after another.
struct Batch {
    now: Time,
    /// The time of the event before its own.
    previous: Option<Time>,
    run: Run,
    events: Vec<Event>,
    remarks: Vec<Remark>,
    deleted: bool,
}

/// A run after a batch.
#[derive(Clone)]
struct Settled {
    run: Arc<Run>,
    /// If not, it takes no slot until a poll has it read the store again.
    may_claim: bool,
}

impl Batch {
    fn add(&mut self, input: Input<'_>) -> Result<(), Refusal> {
        let Decision { events, run, remarks, deleted } = decide(&self.run, input, self.now)?;
        self.run = run;
        self.events.extend(events);
        self.remarks.extend(remarks);
        self.deleted |= deleted;
        Ok(())
    }
}

impl Runs {
    pub(super) async fn empty_inbox(self: Arc<Self>, cell: Arc<Cell>) {
        while let Some(letters) = cell.next_batch() {
            let cause = letters.iter().find_map(|letter| letter.span.id());
            let span = tracing::info_span!(target: traces::TARGET, parent: cause, "decide", run = %cell.id);
            // A panic must not leave the inbox with nobody to empty it. All that the run's task
            // shares is a cache, which the store sets right.
            let settling = AssertUnwindSafe(self.settle(&cell, &letters).instrument(span));
            let done = settling.catch_unwind().await.unwrap_or_else(|_| {
                tracing::error!(run = %cell.id, "a decision panicked, which is a bug in Retake");
                Err(Status::internal("the scheduler met a bug; its log says more"))
            });
            let is_request = letters.iter().any(|letter| letter.message.goes_alone());
            match &done {
                Ok(settled) => {
                    self.fleet
                        .claim(&cell.id, cell.snapshot().as_deref().filter(|_| settled.may_claim));
                    self.start_errands(&cell, &settled.run);
                }
                // A refusal changes nothing. After anything else, the next poll renews the claim.
                Err(_) if is_request => {}
                Err(status) => {
                    tracing::debug!(run = %cell.id, "not committed: {}", describe(status));
                    self.fleet.claim(&cell.id, None);
                }
            }
            self.wake();
            for letter in letters {
                let _ = letter.reply.send(done.clone().map(|settled| settled.run));
            }
        }
    }

    /// Decides and commits, again if the run turns out to have moved.
    async fn settle(&self, cell: &Cell, letters: &[Letter]) -> Result<Settled, Status> {
        let submits = matches!(letters, [Letter { message: Message::Submit(..), .. }]);
        // A commit proves that the state it was decided on was current. With nothing to commit, only
        // a read does, and only a wake can do without the proof.
        let mut current = submits || letters.iter().all(|l| matches!(l.message, Message::Wake));
        let mut run = cell.snapshot();
        for _ in 0..MAX_TRIES {
            if run.is_none() && !submits {
                (run, current) = (Some(cell.catch_up(self.store()).await?), true);
            }
            let decided = self.decide(&cell.id, run.take().as_deref(), letters);
            if !current && !decided.as_ref().is_ok_and(|(batch, _)| !batch.events.is_empty()) {
                continue;
            }
            let (batch, reservation) = decided?;
            let may_claim = !reservation.met_its_own_job;
            if batch.events.is_empty() {
                log_remarks(&batch);
                return Ok(Settled { run: Arc::new(batch.run), may_claim });
            }
            let reply = self.commit(&batch, &reservation, letters).await?;
            match reply.outcome() {
                CommitOutcome::Committed => {
                    return Ok(Settled {
                        run: self.carry_out(cell, batch, reservation),
                        may_claim,
                    });
                }
                CommitOutcome::RepeatedRequest => {
                    return Err(in_use(
                        "request",
                        "the request_id has been used for another request",
                    ));
                }
                CommitOutcome::VersionConflict if submits => return Err(id_in_use(&cell.id)),
                CommitOutcome::VersionConflict | CommitOutcome::Unspecified => {}
                CommitOutcome::Fenced => {
                    let fenced = |id: &str| reply.fenced_executor_ids.iter().any(|it| it == id);
                    for link in reservation.links().filter(|link| fenced(link.executor.as_str())) {
                        self.fleet
                            .detach(link, Status::aborted("the executor has connected again"));
                    }
                }
            }
        }
        Err(Status::aborted("other schedulers kept changing the run; try again"))
    }

    fn decide(
        &self,
        id: &RunId,
        run: Option<&Run>,
        letters: &[Letter],
    ) -> Result<(Batch, Reservation<'_>), Status> {
        let now = (self.clock)();
        let mut batch = match (letters, run) {
            ([Letter { message: Message::Submit(submission, _), .. }], _) => {
                let Decision { events, run, remarks, deleted } =
                    submit((**submission).clone(), now).map_err(refused)?;
                Batch { now, previous: None, run, events, remarks, deleted }
            }
            (_, Some(run)) => {
                let (previous, (events, remarks)) = (Some(run.update_time), Default::default());
                Batch { now, previous, run: run.clone(), events, remarks, deleted: false }
            }
            (_, None) => return Err(unknown_run(id.as_str())),
        };
        for letter in letters {
            let input = match &letter.message {
                Message::Command(command, _) => Input::Command(command.clone()),
                Message::Result(result, from) if is_job_of(from, &batch.run, result.job) => {
                    Input::Result((**result).clone())
                }
                Message::Result(result, _) => {
                    batch.remarks.push(Remark::UnknownJob(result.job));
                    continue;
                }
                Message::Errand(errand) => Input::Errand(errand.clone()),
                Message::Revisit => Input::Revisit,
                Message::Submit(..) | Message::Refresh | Message::Wake => continue,
            };
            batch.add(input).map_err(refused)?;
        }
        // A rate limit holds from the moment it is known, whether or not this commit succeeds.
        self.fleet.pause(batch.events.iter().filter_map(|event| commit::pause(&batch.run, event)));
        // A retry must not pass over the executor that has just been left with its files.
        let ended = batch.events.iter().filter(|it| matches!(it.kind, EventKind::JobEnded { .. }));
        self.fleet.presume_available(ended.filter_map(|it| batch.run[it.task].home.as_ref()));
        let mut reservation = self.fleet.reserve(&batch.run);
        if !batch.deleted && batch.run.ready_count() > 0 {
            batch.add(Input::Assign(&mut reservation)).map_err(refused)?;
        }
        Ok((batch, reservation))
    }

    async fn commit(
        &self,
        batch: &Batch,
        reservation: &Reservation<'_>,
        letters: &[Letter],
    ) -> Result<CommitResponse, Status> {
        let mut request = commit::request(&batch.run, batch.previous, &batch.events, |executor| {
            let link = reservation.links().find(|link| link.executor == *executor);
            link.map_or(0, |link| link.connection)
        });
        request.delete = batch.deleted;
        let receipts = letters.iter().filter_map(|letter| letter.message.receipt());
        request
            .answers
            .extend(receipts.filter_map(|it| it.answer(view::run(&batch.run).encode_to_vec())));

        fail_point!("scheduler.before-commit");
        let reply = self.store().commit(request).await;
        fail_point!("scheduler.after-commit");
        telemetry::count_commit(reply.as_ref().ok().map(|reply| reply.get_ref().outcome()));
        reply.map(tonic::Response::into_inner).inspect_err(|status| {
            // The jobs may or may not have been assigned. Their executors find out by reconciling.
            let doubt = Status::unavailable(describe(status));
            reservation.links().for_each(|link| self.fleet.detach(link, doubt.clone()));
        })
    }

    /// Acts on what is now on disk.
    fn carry_out(&self, cell: &Cell, batch: Batch, reservation: Reservation<'_>) -> Arc<Run> {
        log_remarks(&batch);
        telemetry::record_events(&batch.run, &batch.events);
        let run = Arc::new(batch.run);
        cell.publish(&run);
        for (link, job) in reservation.confirm() {
            let job = assignment(&run, JobId(job.job_id));
            link.send(Outgoing::Job(Job { traceparent: traces::traceparent(), ..job }));
        }
        fail_point!("scheduler.after-assign");
        // An executor on another replica hears of these in answer to its next heartbeat.
        for event in &batch.events {
            if let EventKind::JobStopRequested(job) = event.kind
                && let Some(link) = self.fleet.link(&run[job].executor)
            {
                let unwanted_jobs = vec![JobKey::new(run.id().as_str(), job.0)];
                link.direct(Directions { unwanted_jobs, ..Directions::default() });
            }
        }
        if batch.deleted {
            cell.forget();
            let gone =
                Directions { deleted_run_ids: vec![run.id().to_string()], ..Directions::default() };
            for link in self.fleet.links().iter().filter(|link| link.serves(run.namespace())) {
                link.direct(gone.clone());
            }
        }
        run
    }
}

fn id_in_use(id: &RunId) -> Status {
    in_use("run", &format!("the id {id} belongs to another run, or to a deleted one"))
}

fn log_remarks(batch: &Batch) {
    let run = batch.run.id();
    for remark in &batch.remarks {
        match remark {
            Remark::RepeatedResult(job) => {
                tracing::info!(%run, %job, "dropped a result for a job that had ended")
            }
            Remark::LateResult(job) => {
                tracing::info!(%run, %job, "dropped a result for a phase that had moved on")
            }
            Remark::UnknownJob(job) => {
                tracing::warn!(%run, %job, "dropped a result for a job that is not its sender's")
            }
            Remark::GateShut(error) => tracing::error!(%run, "a gate stays shut: {error}"),
        }
    }
}
