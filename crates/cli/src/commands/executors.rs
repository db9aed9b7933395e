//! `executors`.

use anyhow::Result;
use clap::{Args, Subcommand};
use retake_proto::Timestamp;
use retake_proto::v1::{DrainExecutorRequest, Executor, ListExecutorsResponse};
use retake_rpc::RunClient;

use crate::context::Context;
use crate::view::line::{Line, Tone};
use crate::view::table::Table;
use crate::view::words;
use crate::{full_disk, output};

#[derive(Debug, Args)]
pub struct ExecutorsArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Have an executor take no new jobs, until it is restarted
    Drain {
        /// Its name or id
        name: String,
        /// Have it take jobs again
        #[arg(long)]
        undo: bool,
    },
}

pub async fn executors(context: &Context, args: ExecutorsArgs) -> Result<()> {
    let api = context.api()?;
    let Some(Action::Drain { name, undo }) = args.action else {
        full_disk::warn(context, &api);
        let fleet = api.fleet().await?;
        if context.json {
            return output::json(&fleet);
        }
        return output::print(describe(&fleet, &retake_proto::time::now()));
    };
    let reply =
        api.call(DrainExecutorRequest { executor: name, undo }, RunClient::drain_executor).await?;
    if context.json {
        return output::json(&reply);
    }
    let Executor { name, running_jobs, .. } = reply.executor.unwrap_or_default();
    let jobs = words::count(running_jobs, "job");
    let takes = if undo { "takes jobs again" } else { "takes no new jobs" };
    output::print([Line::of(Tone::Plain, format!("{name} {takes}. It has {jobs} in flight."))])
}

fn describe(fleet: &ListExecutorsResponse, now: &Timestamp) -> Vec<Line> {
    let mut table = Table::headed(["NAME", "STATE", "JOBS", "SEEN", "LABELS", "ID"]);
    for executor in &fleet.executors {
        table.row([
            Line::of(Tone::Strong, &executor.name),
            match (executor.live, executor.draining) {
                (false, _) => Line::of(Tone::Bad, "gone"),
                (true, true) => Line::of(Tone::Attention, "draining"),
                (true, false) if executor.slots == 0 => Line::of(Tone::Attention, "no slots"),
                (true, false) => Line::of(Tone::Good, "live"),
            },
            Line::of(Tone::Plain, format!("{}/{}", executor.running_jobs, executor.slots)),
            Line::of(Tone::Plain, words::ago(executor.heartbeat_time.as_ref(), now)),
            Line::of(Tone::Plain, executor.labels.join(",")),
            Line::of(Tone::Faint, &executor.id),
        ]);
    }
    let pauses = fleet.pauses.iter().map(|pause| {
        let left = words::between(now, &pause.end_time.unwrap_or(*now));
        Line::of(Tone::Attention, format!("Rate limited for {left}: ")).plain(&pause.key)
    });
    table.lines().into_iter().chain(pauses).collect()
}
