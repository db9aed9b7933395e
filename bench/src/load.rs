//! Clients that submit runs and wait for them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{
    GetRunRequest, Plan, Progress, Run, RunState, SubmitRunRequest, WaitRunRequest,
};
use retake_rpc::RunClient;

use crate::lab::median;

/// A story is twice a build, four evaluators and an arbiter.
pub const PHASES: usize = 12;

/// One task with the standard review, which the stand-in rejects once and then approves.
pub fn story() -> Result<Plan> {
    // An arbiter that is named is also called when the evaluators agree.
    plan("prompt: Tell a story.\nreview: {preset: standard, arbiter: {agent: script}}")
}

/// A plan whose agent is a command.
pub fn plan(text: &str) -> Result<Plan> {
    let text = format!("{text}\nagent: script\nagents: {{script: {{command: 'true'}}}}");
    Ok((&retake_core::plan::parse(&text)?).into())
}

pub async fn submit(client: &mut RunClient, plan: Plan) -> Result<String> {
    let request = SubmitRunRequest { source: Some(Source::Plan(plan)), ..Default::default() };
    Ok(client.submit_run(request).await?.into_inner().run.context("no run")?.id)
}

/// Submits a plan and waits until its run has completed.
pub async fn complete(client: &mut RunClient, plan: Plan) -> Result<Run> {
    let run_id = submit(client, plan).await?;
    let run =
        client.wait_run(WaitRunRequest { run_id }).await?.into_inner().run.context("no run")?;
    ensure!(run.state() == RunState::Completed, "a run did not complete: {}", run.reason);
    Ok(run)
}

/// All zeros while the server does not answer.
pub async fn progress(client: &RunClient, run_id: &str) -> Progress {
    let request = GetRunRequest { run_id: run_id.to_owned(), page_size: 1, ..Default::default() };
    let run = client.clone().get_run(request).await.ok().and_then(|reply| reply.into_inner().run);
    run.and_then(|run| run.progress).unwrap_or_default()
}

pub struct Timing {
    pub elapsed: Duration,
    pub median: Duration,
    runs: usize,
}

impl Timing {
    pub fn phases_per_s(&self) -> u64 {
        ((self.runs * PHASES) as f64 / self.elapsed.as_secs_f64()) as u64
    }
}

/// Completes `runs` of a plan, `in_flight` at a time, spread over the clients. Each must take `jobs` jobs.
pub async fn many(
    clients: &[RunClient],
    (plan, jobs): (&Plan, usize),
    runs: usize,
    in_flight: usize,
) -> Result<Timing> {
    let left = Cell::new(runs);
    let user = async |mut client: RunClient| -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        while let Some(rest) = left.get().checked_sub(1) {
            left.set(rest);
            let start = Instant::now();
            let done = complete(&mut client, plan.clone()).await?.progress.unwrap_or_default();
            times.push(start.elapsed());
            ensure!(done.agent_jobs == jobs as u64, "a run took {} jobs", done.agent_jobs);
        }
        Ok(times)
    };
    let start = Instant::now();
    let times = try_join_all(clients.iter().cycle().take(in_flight).cloned().map(&user)).await?;
    Ok(Timing { elapsed: start.elapsed(), median: median(times.concat()), runs })
}

pub async fn stories(clients: &[RunClient], count: usize, in_flight: usize) -> Result<Timing> {
    many(clients, (&story()?, PHASES), count, in_flight).await
}
