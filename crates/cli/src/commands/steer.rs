//! `retry` and `cancel`.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use retake_home::Home;
use retake_home::environment::credentials_id;
use retake_proto::v1::{Budget, CancelTaskRequest, RetryTaskRequest, Task, TaskState, WaitReason};
use retake_rpc::{Backoff, RunClient};

use super::{RunName, start, word};
use crate::api::{Api, request_id};
use crate::context::{Context, person};
use crate::exit::Exit;
use crate::follow::{Interrupt, follow};
use crate::view::hints::quote;
use crate::view::line::{Line, Tone};
use crate::view::model::has_stopped;
use crate::view::words::count;
use crate::{args, full_disk, output};

/// How long `cancel` waits for jobs to stop.
const STOP_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug, Args)]
pub struct RetryArgs {
    #[command(flatten)]
    name: RunName,
    /// Only this task and its subtasks [default: the whole run]
    path: Option<String>,
    /// Guidance. With it, a task builds again instead of going on where it stopped
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    feedback: Option<String>,
    /// A new total for the budget, in US dollars
    #[arg(long, value_name = "USD", value_parser = args::dollars)]
    budget: Option<f64>,
    /// A new total for the budget, in tokens
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// A new total for the budget, in agents' jobs
    #[arg(long, value_name = "N")]
    budget_jobs: Option<u64>,
    /// Use this agent from now on
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Do not follow the run
    #[arg(long, short)]
    detach: bool,
}

#[derive(Debug, Args)]
pub struct CancelArgs {
    #[command(flatten)]
    name: RunName,
    /// Only this task and its subtasks [default: the whole run]
    path: Option<String>,
}

pub async fn retry(context: &Context, args: RetryArgs) -> Result<Exit> {
    let api = context.api()?;
    let before = api.run(&args.name.run).await?;
    let home = api.data_dir().map(|dir| Home::new(dir.executor())).transpose()?;
    let earlier =
        home.as_ref().map(|home| home.left_environment(&before.id)).transpose()?.flatten();
    let budget = Budget { usd: args.budget, tokens: args.budget_tokens, jobs: args.budget_jobs };
    let budget = Some(budget).filter(|budget| *budget != Budget::default());
    let is_paused =
        |task: &Task| task.waiting.as_ref().is_some_and(|it| it.reason() == WaitReason::RateLimit);
    // A run with nothing to reopen keeps the environment that it is using, unless new keys are all
    // that the retry can be about.
    let takes_environment = before.tasks.iter().any(has_stopped)
        || (budget.is_none() && before.tasks.iter().any(is_paused));
    let has_new_keys = takes_environment && start::leave_environment(&api, &before.id)?.is_some();
    let request = RetryTaskRequest {
        run_id: before.id.clone(),
        path: args.path.unwrap_or_default(),
        request_id: request_id(),
        person: person(),
        feedback: args.feedback.unwrap_or_default(),
        budget,
        agent: args.agent.unwrap_or_default(),
        credentials_id: has_new_keys.then(|| credentials_id(std::env::vars_os())),
    };
    let reply = api.call(request, RunClient::retry_task).await;
    // So does one that refuses.
    if reply.as_ref().is_err_and(|error| Exit::of(error) == Exit::BadInput)
        && let Some((home, earlier)) = home.zip(earlier)
    {
        home.write_environment(&before.id, earlier)?;
    }
    let reply = reply?;
    if args.detach {
        word::confirm(context, &before.id, &reply, format!("Run {} goes on.", before.id))?;
        return Ok(Exit::Success);
    }
    follow(context, &api, &before.id, before.version, Interrupt::catch()?).await
}

pub async fn cancel(context: &Context, args: CancelArgs) -> Result<()> {
    let api = context.api()?;
    full_disk::with_room(&api, cancel_and_wait(context, &api, args)).await
}

async fn cancel_and_wait(context: &Context, api: &Api, args: CancelArgs) -> Result<()> {
    let id = api.find(&args.name.run).await?.id;
    let request = CancelTaskRequest {
        run_id: id.clone(),
        path: args.path.clone().unwrap_or_default(),
        request_id: request_id(),
        person: person(),
    };
    let reply = api.call(request, RunClient::cancel_task).await?;
    if let running @ 1.. = wait_for_jobs(api, &id).await? {
        output::warn(format!("{} may take a little longer to stop", count(running, "job")));
    }
    if context.json {
        return output::json(&reply);
    }
    let (what, at) = match args.path.filter(|path| path != ".") {
        Some(path) => (format!("{path} in run {id}"), format!("{id} {}", quote(&path))),
        None => (format!("run {id}"), id),
    };
    let done = Line::of(Tone::Plain, format!("Cancelled {what}. Its work is kept."));
    let retry = context.hints.list([(format!("retry {at}"), "go on from where it stopped")]);
    output::print([done].into_iter().chain(retry))
}

/// How many jobs of cancelled tasks are still in flight after a short wait.
pub async fn wait_for_jobs(api: &Api, id: &str) -> Result<usize> {
    let (deadline, mut backoff) = (Instant::now() + STOP_WAIT, Backoff::default());
    loop {
        let tasks = api.run(id).await?.tasks;
        let cancelled = tasks.iter().filter(|task| task.state() == TaskState::Cancelled);
        let jobs = cancelled.flat_map(|task: &Task| &task.jobs);
        let running = jobs.filter(|job| job.end_time.is_none()).count();
        if running == 0 || Instant::now() > deadline {
            return Ok(running);
        }
        backoff.pause().await;
    }
}
