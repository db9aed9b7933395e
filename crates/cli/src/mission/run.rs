//! `mission run` and `mission sync`.

use std::path::Path;

use anyhow::{Context as _, Result};
use retake_core::plan::Plan;
use retake_mission::{LABEL, MissionPlan};
use retake_proto::v1::{ListRunsRequest, RunState};
use serde_json::json;

use super::scribe::Scribe;
use super::{from_mission, open, read};
use crate::api::{Api, PAGE_SIZE};
use crate::commands::start::launch;
use crate::context::Context;
use crate::exit::{Exit, bad_input, if_found};
use crate::follow::{Interrupt, attend, conclude};
use crate::output;
use crate::plan::{self, Flags, Purpose};
use crate::view::hints::quote;
use crate::view::line::{Line, Tone};
use crate::view::model::has_ended;
use crate::view::words::count;

pub async fn run(context: &Context, dir: &Path, flags: &Flags) -> Result<Exit> {
    let mission = open(dir)?;
    let MissionPlan { plan, warnings, unfinished_run } = mission.plan().map_err(from_mission)?;
    if plan.root.tasks.is_empty() {
        output::note([Line::of(Tone::Plain, "No work package is open.")]);
        return read::gate(context, dir);
    }
    warnings.into_iter().for_each(output::warn);
    let mut plan = plan::in_repository(plan, flags, mission.dir(), "a mission runs in one")?;
    plan.labels.insert(LABEL.into(), mission.slug().into());
    Purpose::to_run(context)?.admit(&plan)?;
    refuse_second_run(context, dir, &plan, unfinished_run).await?;

    let (api, reply, interrupt) = launch(context, &plan).await?;
    output::note([Line::default()]);
    let id = reply.run.unwrap_or_default().id;
    accompany(context, &api, dir, &id, 0, interrupt).await
}

pub async fn sync(context: &Context, dir: &Path, name: &str, follow: bool) -> Result<Exit> {
    open(dir)?;
    let api = context.api()?;
    let id = api.find(name).await?.id;
    let mut scribe = Scribe::new(&api, dir, &id);
    scribe.catch_up().await?;
    if follow {
        return accompany(context, &api, dir, &id, scribe.version(), Interrupt::catch()?).await;
    }
    if context.json {
        output::json(&json!({ "runId": id, "eventsAdded": scribe.events }))?;
    } else {
        let added = format!("Added {} to the mission's log.", count(scribe.events, "event"));
        output::print([Line::of(Tone::Plain, added)])?;
    }
    let run = api.find(&id).await?;
    if run.version != scribe.version() || !has_ended(&run) {
        output::note(how_to_go_on(context, dir, &id));
    }
    Ok(Exit::Success)
}

/// After an interruption the same command comes easily, and would pay for all the work again.
async fn refuse_second_run(
    context: &Context,
    dir: &Path,
    plan: &Plan,
    in_log: Option<String>,
) -> Result<()> {
    let api = context.api()?;
    let filter = ListRunsRequest {
        labels: plan.labels.clone().into_iter().filter(|(key, _)| key == LABEL).collect(),
        states: vec![RunState::Running.into(), RunState::Waiting.into()],
        ..Default::default()
    };
    let mut runs = api.runs(filter, PAGE_SIZE as usize).await?;
    if let Some(id) = in_log {
        runs.extend(if_found(api.find(&id).await)?.filter(has_ended));
    }
    let Some(run) = runs.iter().find(|run| Some(&run.repo) == plan.repo.as_ref()) else {
        return Ok(());
    };
    let sync = context.hints.command(&sync_command(dir, &run.id));
    Err(bad_input(format!("this mission already has a run; catch up with it first: `{sync}`")))
}

/// Follows a run while keeping the log in step, and ends with the gate.
async fn accompany(
    context: &Context,
    api: &Api,
    dir: &Path,
    id: &str,
    mut version: u64,
    mut interrupt: Interrupt,
) -> Result<Exit> {
    let mut scribe = Scribe::new(api, dir, id);
    let behind = || {
        let sync = context.hints.command(&sync_command(dir, id));
        format!("the mission's log lacks some of run {id}; `{sync}` adds it")
    };
    let view = loop {
        let attended = tokio::select! {
            view = attend(context, api, id, version, &mut interrupt) => view,
            never = scribe.keep_up() => never,
        };
        let caught_up = match attended.with_context(behind)? {
            Some(view) => interrupt.unless_pressed(scribe.catch_up()).await.map(|it| (view, it)),
            None => None,
        };
        let Some((view, result)) = caught_up else {
            output::note(how_to_go_on(context, dir, id));
            return Ok(Exit::Interrupted);
        };
        result.with_context(behind)?;
        version = view.run().version;
        // Otherwise a rejection in the log has reopened it.
        if scribe.version() <= version {
            break view;
        }
    };
    let exit = conclude(context, view)?;
    let status = open(dir)?.status().map_err(from_mission)?;
    if exit != Exit::Success {
        output::note(how_to_go_on(context, dir, id));
    }
    if exit == Exit::Success || !status.gate_findings.is_empty() {
        output::note([Line::default()].into_iter().chain(read::findings(&status)));
    }
    Ok(if exit == Exit::Success { Exit::success_if(status.gate_findings.is_empty()) } else { exit })
}

fn how_to_go_on(context: &Context, dir: &Path, id: &str) -> Vec<Line> {
    context.hints.list([(sync_command(dir, id), "record what the run does next")])
}

fn sync_command(dir: &Path, id: &str) -> String {
    format!("mission sync {} {id} --follow", quote(&dir.to_string_lossy()))
}
