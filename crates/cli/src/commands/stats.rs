//! `stats`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use retake_proto::time::{from_micros, now, to_micros};
use retake_proto::v1::GetStatsRequest;
use retake_rpc::RunClient;

use crate::context::Context;
use crate::view::line::{Line, Tone};
use crate::view::stats::tables;
use crate::view::words::count;
use crate::{args, output};

#[derive(Debug, Args)]
pub struct StatsArgs {
    /// Only runs that changed within this time, such as 12h or 30d [default: all]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only runs with this label. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = args::label)]
    label: Vec<(String, String)>,
}

pub async fn stats(context: &Context, args: StatsArgs) -> Result<()> {
    let ago = |span: Duration| {
        let span = span.as_micros().try_into().unwrap_or(i64::MAX);
        from_micros(to_micros(&now()).saturating_sub(span).max(0))
    };
    let request = GetStatsRequest {
        labels: args.label.into_iter().collect(),
        min_update_time: args.since.map(ago),
        ..GetStatsRequest::default()
    };
    let api = context.api()?;
    let mut reply = api.call(request.clone(), RunClient::get_stats).await?;
    // One call counts only so many of an older Retake's runs.
    let mut left = u64::MAX;
    while (1..left).contains(&reply.uncounted_runs) {
        left = reply.uncounted_runs;
        reply = api.call(request.clone(), RunClient::get_stats).await?;
    }
    if reply.uncounted_runs > 0 {
        let runs = count(reply.uncounted_runs, "run");
        output::warn(format!("{runs} could not be counted: see `retake verify`"));
    }
    if context.json {
        return output::json(&reply);
    }
    let stats = reply.stats.unwrap_or_default();
    if stats.runs == 0 {
        output::note([Line::of(Tone::Faint, "No run matches.")]);
        return Ok(());
    }
    output::print(tables(&stats, output::width()))
}
