//! `run`, `submit`, `wait` and `validate`.

use anyhow::{Context as _, Result};
use clap::Args;
use retake_core::plan::{Notify, Plan, Target};
use retake_home::Home;
use retake_home::environment::credentials_id;
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{self, SubmitRunRequest, SubmitRunResponse};
use retake_rpc::RunClient;

use crate::api::{Api, random_id, request_id};
use crate::context::{Context, person};
use crate::exit::{Exit, stop};
use crate::follow::{Interrupt, follow};
use crate::plan::{PlanArgs, Purpose};
use crate::view::line::{Line, Tone};
use crate::{forge, output, view};

#[derive(Debug, Args)]
pub struct StartArgs {
    /// Wait until that run has completed, and start from its result
    #[arg(long, value_name = "RUN", conflicts_with = "base")]
    after: Option<String>,
    #[command(flatten)]
    plan: PlanArgs,
}

impl From<PlanArgs> for StartArgs {
    fn from(plan: PlanArgs) -> Self {
        Self { after: None, plan }
    }
}

pub async fn run(context: &Context, args: &StartArgs) -> Result<Exit> {
    let (api, reply, interrupt) = start(context, args).await?;
    output::note([Line::default()]);
    follow(context, &api, &reply.run.unwrap_or_default().id, 0, interrupt).await
}

pub async fn submit(context: &Context, args: &StartArgs) -> Result<Exit> {
    let (_, reply, _) = start(context, args).await?;
    if context.json {
        output::json(&reply)?;
    } else {
        output::print([Line::of(Tone::Plain, reply.run.unwrap_or_default().id)])?;
    }
    Ok(Exit::Success)
}

pub async fn wait(context: &Context, name: &str) -> Result<Exit> {
    let api = context.api()?;
    let run = api.find(name).await?;
    follow(context, &api, &run.id, run.version, Interrupt::catch()?).await
}

pub fn validate(context: &Context, args: &PlanArgs) -> Result<()> {
    let mut plan = args.load(Purpose::Validate)?;
    forge::read_issue(context, &mut plan)?;
    if context.json {
        return output::json(&v1::Plan::from(&plan));
    }
    let valid = Line::of(Tone::Good, "The plan is valid.");
    let parts = [view::plan::tree(&plan), view::plan::in_force(&plan), vec![valid]];
    output::print(parts.join(&Line::default()))
}

async fn start(context: &Context, args: &StartArgs) -> Result<(Api, SubmitRunResponse, Interrupt)> {
    let mut plan = args.plan.load(Purpose::to_run(context)?)?;
    forge::read_issue(context, &mut plan)?;
    let Some(other) = &args.after else { return launch(context, &plan).await };
    let other = context.api()?.find(other).await?;
    (plan.base, plan.base_branch) = (None, Some(other.base_branch).filter(|it| !it.is_empty()));
    output::note(view::plan::in_force(&plan));
    hand_in(context, &plan, Scope::After(&other.id)).await
}

/// Shows the settings in force, and submits the plan.
pub async fn launch(context: &Context, plan: &Plan) -> Result<(Api, SubmitRunResponse, Interrupt)> {
    output::note(view::plan::in_force(plan));
    hand_in(context, plan, Scope::Whole).await
}

/// How much of a plan is to be run, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope<'a> {
    Whole,
    /// All of it, on the result of this run.
    After(&'a str),
    OnlyChecks,
}

/// Submits the plan. From then on, Ctrl-C is the caller's to handle.
pub async fn hand_in(
    context: &Context,
    plan: &Plan,
    scope: Scope<'_>,
) -> Result<(Api, SubmitRunResponse, Interrupt)> {
    if scope != Scope::OnlyChecks {
        forge::check_access(context, plan)?;
    }
    let api = context.api()?;
    // A local run's environment is filed under its id beforehand. Another server chooses for itself.
    let id = api.data_dir().map(|_| random_id()).unwrap_or_default();
    // Only a server that has answered can have taken the run.
    api.greet().await?;
    let uses_forge = plan.pull_request.is_some() || plan.issue.is_some();
    if scope != Scope::Whole || !plan.notify.is_empty() || uses_forge {
        api.refuse_old_server("check a plan, queue a run, `notify` or use a forge").await?;
    }
    let mut interrupt = Interrupt::catch()?;
    let in_doubt = || {
        let look = if id.is_empty() { "list".to_owned() } else { format!("status {id}") };
        format!("the run may have started; `{}` tells", context.hints.command(&look))
    };
    match interrupt.unless_pressed(send(&api, &id, plan, scope)).await {
        Some(Ok(reply)) => Ok((api, reply, interrupt)),
        Some(Err(error)) if Exit::of(&error) == Exit::Unreachable => Err(error.context(in_doubt())),
        Some(Err(error)) => Err(error),
        None => Err(stop(Exit::Interrupted, in_doubt())),
    }
}

async fn send(api: &Api, id: &str, plan: &Plan, scope: Scope<'_>) -> Result<SubmitRunResponse> {
    let home = leave_environment(api, id)?;
    // Only a local run gets this shell's keys.
    let keys = home.is_some().then(std::env::vars_os);
    let credentials_id = keys.map(credentials_id).unwrap_or_default();
    let submit = |plan: &Plan| {
        let request = SubmitRunRequest {
            source: Some(Source::Plan(plan.into())),
            after_run_id: if let Scope::After(other) = scope {
                other.into()
            } else {
                String::new()
            },
            request_id: request_id(),
            run_id: id.into(),
            person: person(),
            credentials_id: credentials_id.clone(),
            check_only: scope == Scope::OnlyChecks,
            ..Default::default()
        };
        api.call(request, RunClient::submit_run)
    };
    let mut reply = submit(plan).await;
    // Settings that are meant for a person's own machine must not keep them from a team's server.
    let is_command = |notify: &Notify| matches!(notify.target, Target::Command(_));
    if reply.as_ref().is_err_and(|error| Exit::of(error) == Exit::BadInput)
        && plan.notify.iter().any(is_command)
    {
        let notify = plan.notify.iter().filter(|it| !is_command(it)).cloned().collect();
        reply = submit(&Plan { notify, ..plan.clone() }).await.inspect(|_| {
            output::warn("a shared server runs no `notify` command, so only webhooks are told");
        });
    }
    if let (Some(home), Err(error)) = (home, &reply)
        && Exit::of(error) != Exit::Unreachable
    {
        // If this fails, the executor removes what belongs to no run.
        let _ = home.remove_run(id);
    }
    reply
}

/// Gives a local run's jobs this shell's PATH and keys.
pub fn leave_environment(api: &Api, id: &str) -> Result<Option<Home>> {
    let Some(data_dir) = api.data_dir() else { return Ok(None) };
    let home = Home::new(data_dir.executor())?;
    home.write_environment(id, std::env::vars_os())
        .context("cannot leave this shell's environment for the run")?;
    Ok(Some(home))
}
