//! `check`: `setup` and the checks on the base, in a run that has no agent and is deleted afterwards.

use std::pin::pin;

use anyhow::Result;
use clap::Args;
use clap::builder::Resettable;
use futures::TryStreamExt;
use retake_core::plan::Plan;
use retake_proto::v1::CancelTaskRequest;
use retake_rpc::RunClient;

use super::start::{self, Scope};
use super::{steer, tidy};
use crate::api::{Api, Extent, Update, request_id};
use crate::context::{Context, person};
use crate::exit::Exit;
use crate::plan::{PlanArgs, Purpose};
use crate::view::check::Results;
use crate::view::line::Line;
use crate::view::model::has_ended;
use crate::{follow, output, view};

#[derive(Debug, Args)]
#[command(mut_arg("plan", |plan| plan
    .required_unless_present(Resettable::Reset)
    .help("A plan in YAML or JSON, or - for standard input [default: the flags and .retake.yaml]")))]
pub struct CheckArgs {
    #[command(flatten)]
    plan: PlanArgs,
}

pub async fn check(context: &Context, args: &CheckArgs) -> Result<Exit> {
    let plan = args.plan.load(Purpose::Check)?;
    let results = on_base(context, &plan, view::plan::checking(&plan)).await?;
    results.map_or(Ok(Exit::Interrupted), |results| show(context, &results))
}

/// Runs the plan's `setup` and checks, and says so with `heading`. `None` if a person interrupts it.
pub async fn on_base(context: &Context, plan: &Plan, heading: Line) -> Result<Option<Results>> {
    if context.is_local()? {
        crate::plan::find_means(plan).map_err(crate::exit::bad_input)?;
    }
    let (api, reply, mut interrupt) = start::hand_in(context, plan, Scope::OnlyChecks).await?;
    let run = reply.run.unwrap_or_default();
    let checking = async {
        output::note([heading]);
        results(&api, &run.id).await
    };
    let results = interrupt.unless_pressed(checking).await.transpose();
    let removed = interrupt.unless_pressed(discard(context, &api, &run.id)).await;
    if !matches!(removed, Some(Ok(()))) {
        let why = removed.and_then(Result::err).map(|error| format!(" ({error:#})"));
        let delete = context.hints.command(&format!("delete {}", run.id));
        let why = why.unwrap_or_default();
        output::warn(format!("the run that checked was left behind{why}; `{delete}` removes it"));
    }
    results
}

async fn results(api: &Api, id: &str) -> Result<Results> {
    follow::quietly(api, id).await?;
    let (mut history, mut events) = (pin!(api.watch(id, 0, Extent::History)), Vec::new());
    while let Some(update) = history.try_next().await? {
        if let Update::Changed(reply) = update {
            events.extend(reply.events);
        }
    }
    Ok(Results::of(&api.view(id).await?, &events))
}

fn show(context: &Context, results: &Results) -> Result<Exit> {
    if context.json { output::json(results) } else { output::print(results.lines()) }?;
    Ok(Exit::success_if(results.passed))
}

/// Stops the run if it goes on, and deletes it with its refs.
async fn discard(context: &Context, api: &Api, id: &str) -> Result<()> {
    if !has_ended(&api.find(id).await?) {
        let (run_id, path) = (id.into(), String::new());
        let request =
            CancelTaskRequest { run_id, path, request_id: request_id(), person: person() };
        // It is refused if the run has ended meanwhile.
        if let Err(error) = api.call(request, RunClient::cancel_task).await
            && !has_ended(&api.find(id).await?)
        {
            return Err(error);
        }
        steer::wait_for_jobs(api, id).await?;
    }
    tidy::remove(context, api, id, false, person()).await.map(drop)
}
