//! An executor that runs nothing, and answers each job at once over the real Work stream.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use retake_proto::v1::job::Work;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::work_request::Message as Up;
use retake_proto::v1::work_response::Message as Down;
use retake_proto::v1::{
    Built, Decision, Executor, Finding, Heartbeat, Hello, Job, JobResult, ReconcileRequest,
    RegisterRequest, Verdict, WorkRequest,
};
use retake_rpc::{Address, Channel};
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::lab::until;

#[derive(clap::Args)]
pub struct StandIn {
    scheduler: Address,
    recovery: Address,
    /// How many executors to be, each on a connection of its own
    #[arg(long, default_value_t = 1)]
    executors: usize,
    #[arg(long, default_value_t = 1_000)]
    slots: u32,
    #[arg(long)]
    label: Vec<String>,
    /// Keep every job running instead of answering it
    #[arg(long)]
    hold: bool,
}

impl StandIn {
    pub async fn run(self) -> Result<()> {
        let recovery = Channel::connect(&self.recovery, None);
        try_join_all((0..self.executors).map(|index| self.work(&recovery, index))).await.map(drop)
    }

    async fn work(&self, recovery: &Channel, index: usize) -> Result<()> {
        let executor_id = format!("stand-in-{}-{index}", std::process::id());
        let executor =
            Executor { id: executor_id.clone(), slots: self.slots, ..Executor::default() };
        let register = RegisterRequest { executor: Some(executor), ..RegisterRequest::default() };
        let mut connection = 0;
        until("recovery", async || {
            let registered = recovery.recovery().register(register.clone()).await;
            registered.map(|reply| connection = reply.into_inner().connection).is_ok()
        })
        .await?;
        let evidence =
            ReconcileRequest { executor_id: executor_id.clone(), connection, evidence: vec![] };
        recovery.recovery().reconcile(evidence).await?;

        let (sender, requests) = unbounded_channel();
        let send = |message| {
            let sent = sender.send(WorkRequest { message: Some(message) });
            sent.ok().context("the stream has ended")
        };
        let mut heartbeat = Heartbeat { slots: self.slots, ..Heartbeat::default() };
        let labels = self.label.clone();
        send(Up::Hello(Hello {
            reads_diffs: false,
            executor_id,
            connection,
            labels,
            heartbeat: Some(heartbeat.clone()),
            job_format: retake_proto::JOB_FORMAT,
            ..Default::default()
        }))?;
        let mut scheduler = Channel::connect(&self.scheduler, None).work();
        let mut stream = scheduler.work(UnboundedReceiverStream::new(requests)).await?.into_inner();
        let mut ticks = tokio::time::interval(Duration::from_secs(5));
        loop {
            tokio::select! {
                _ = ticks.tick() => send(Up::Heartbeat(heartbeat.clone()))?,
                reply = stream.message() => match reply?.map(|reply| reply.message) {
                    Some(Some(Down::Job(job))) if self.hold => heartbeat.jobs.push(job.key()),
                    Some(Some(Down::Job(job))) => send(Up::Result(answer(job)))?,
                    Some(_) => {}
                    None => bail!("the scheduler ended the stream"),
                },
            }
        }
    }
}

/// Every reviewer rejects a first attempt, and approves any other.
fn answer(job: Job) -> JobResult {
    let outcome = match job.work {
        Some(Work::Build(_)) => {
            Outcome::Built(Built { summary: "Done.".into(), ..Built::default() })
        }
        _ if job.attempt > 1 => {
            Outcome::Verdict(Verdict { decision: Decision::Approve.into(), ..Verdict::default() })
        }
        _ => Outcome::Verdict(Verdict {
            decision: Decision::Reject.into(),
            findings: vec![Finding { text: "Once more.".into(), ..Finding::default() }],
            ..Verdict::default()
        }),
    };
    JobResult {
        run_id: job.run_id,
        job_id: job.job_id,
        outcome: Some(outcome),
        ..JobResult::default()
    }
}
