//! `delete` and `gc`.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clap::Args;
use futures::StreamExt;
use retake_home::{Home, Pool, PoolSize};
use retake_proto::time::{from_micros, now, to_micros};
use retake_proto::v1::{DeleteRunRequest, DeleteRunResponse, ListRunsRequest, RunState};
use retake_rpc::{Backoff, RunClient};

use super::{RunName, list};
use crate::api::{Api, request_id};
use crate::context::{Context, person};
use crate::exit::{Exit, if_found};
use crate::view::line::{Line, Tone};
use crate::view::words::count;
use crate::{full_disk, output};

/// How long to wait for an executor to remove a run's refs.
const REMOVAL_WAIT: Duration = Duration::from_secs(120);
/// How many runs `gc` deletes at once.
const AT_ONCE: usize = 8;

#[derive(Debug, Args)]
pub struct DeleteArgs {
    #[command(flatten)]
    name: RunName,
    /// Leave the run's refs, as when its repository cannot be reached
    #[arg(long)]
    keep_refs: bool,
}

#[derive(Debug, Args)]
pub struct GcArgs {
    /// Only runs and warm checkouts that last changed longer ago than this, such as 12h or 30d
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Also failed and cancelled runs, whose unlanded work is then lost
    #[arg(long)]
    all: bool,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub async fn delete(context: &Context, args: DeleteArgs) -> Result<()> {
    let api = context.api()?;
    let reply = remove(context, &api, &args.name.run, args.keep_refs, person()).await?;
    if context.json {
        return output::json(&reply);
    }
    let run = reply.run.unwrap_or_default();
    let kept = if run.branch.is_empty() {
        String::new()
    } else {
        format!(" Branch {} stays.", run.branch)
    };
    output::print([Line::of(Tone::Plain, format!("Deleted run {}.{kept}", run.id))])
}

pub async fn gc(context: &Context, args: GcArgs) -> Result<Exit> {
    use RunState::{Cancelled, Completed, Deleting, Failed};
    let api = context.api()?;
    let age = i64::try_from(args.older_than.as_micros()).unwrap_or(i64::MAX);
    let filter = ListRunsRequest {
        states: [Completed, Failed, Cancelled, Deleting].map(Into::into).into(),
        max_update_time: Some(from_micros(to_micros(&now()).saturating_sub(age).max(1))),
        ..Default::default()
    };
    let (mut runs, spared): (Vec<_>, Vec<_>) = (api.runs(filter, usize::MAX).await?.into_iter())
        .partition(|run| args.all || !matches!(run.state(), Failed | Cancelled));
    // Deleting one would end its tending.
    runs.retain(|run| !crate::forge::is_tended(run));
    let chosen = runs.len();
    if !args.dry_run {
        let (api, person) = (&api, &person());
        let removals = futures::stream::iter(runs).map(async |run| {
            let removed = if_found(remove(context, api, &run.id, false, person.clone()).await);
            removed.inspect_err(output::error).ok().map(|_| run)
        });
        runs = removals.buffered(AT_ONCE).filter_map(async |run| run).collect().await;
    }
    if context.json {
        output::json_list("runs", &runs)?;
    } else {
        let table =
            if runs.is_empty() { Vec::new() } else { list::table(&runs, &now(), output::width()) };
        let verb = if args.dry_run { "Would delete" } else { "Deleted" };
        let total = Line::of(Tone::Plain, format!("{verb} {}.", count(runs.len(), "run")));
        output::print(table.into_iter().chain([total]))?;
    }
    if let Some(data_dir) = api.data_dir() {
        remove_warm_checkouts(&Home::new(data_dir.executor())?.pool(), &args)?;
    }
    if !spared.is_empty() {
        let runs = count(spared.len(), "failed or cancelled run");
        let remark =
            format!("Spared {runs}, for the work that never landed; --all deletes those too.");
        output::note([Line::of(Tone::Faint, remark)]);
    }
    Ok(Exit::success_if(runs.len() == chosen))
}

fn remove_warm_checkouts(pool: &Pool, args: &GcArgs) -> Result<()> {
    let size = pool.size(args.older_than)?;
    if !args.dry_run {
        pool.remove_older(args.older_than)?;
    }
    if size.checkouts > 0 {
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        output::note([Line::of(Tone::Plain, format!("{verb} {}.", warm_checkouts(size)))]);
    }
    Ok(())
}

/// Such as "3 warm checkouts (120 MiB)".
pub fn warm_checkouts(size: PoolSize) -> String {
    format!("{} ({} MiB)", count(size.checkouts, "warm checkout"), size.bytes.div_ceil(1 << 20))
}

/// Deletes a run, and waits until it is gone.
pub async fn remove(
    context: &Context,
    api: &Api,
    name: &str,
    keep_refs: bool,
    person: String,
) -> Result<DeleteRunResponse> {
    let request =
        DeleteRunRequest { run_id: name.into(), request_id: request_id(), person, keep_refs };
    full_disk::with_room(api, async {
        let reply = api.call(request, RunClient::delete_run).await?;
        wait_until_gone(context, api, reply.run.as_ref().map_or(name, |run| &run.id)).await?;
        Ok(reply)
    })
    .await
}

async fn wait_until_gone(context: &Context, api: &Api, id: &str) -> Result<()> {
    let stuck = |why: &str| {
        let command = context.hints.command(&format!("delete {id} --keep-refs"));
        anyhow!("run {id}: {why}\n`{command}` deletes it and leaves its refs")
    };
    let (deadline, mut backoff) = (Instant::now() + REMOVAL_WAIT, Backoff::default());
    while let Some(run) = if_found(api.find(id).await)? {
        if run.state() != RunState::Deleting {
            return Err(stuck(&run.reason));
        }
        if Instant::now() > deadline {
            return Err(stuck("no executor has removed its refs yet"));
        }
        backoff.pause().await;
    }
    Ok(())
}
