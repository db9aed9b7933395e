//! `events`.

use std::pin::pin;

use anyhow::Result;
use clap::Args;
use futures::TryStreamExt;
use retake_proto::v1::{Event, Run, WatchRunResponse};

use super::RunName;
use crate::api::{Extent, Update};
use crate::context::Context;
use crate::output;
use crate::view::event::describe;
use crate::view::line::{Line, Tone};
use crate::view::model::RunView;
use crate::view::words;

#[derive(Debug, Args)]
pub struct EventsArgs {
    #[command(flatten)]
    name: RunName,
    /// Go on until the run has ended. With --json, print one event to a line
    #[arg(long, short)]
    follow: bool,
    /// Only events after this version
    #[arg(long, value_name = "VERSION", default_value_t = 0)]
    after: u64,
}

pub async fn events(context: &Context, args: EventsArgs) -> Result<()> {
    let api = context.api()?;
    let id = api.find(&args.name.run).await?.id;
    let extent = if args.follow { Extent::End } else { Extent::History };
    let mut updates = pin!(api.watch(&id, args.after, extent));
    let mut merged = WatchRunResponse::default();
    while let Some(update) = updates.try_next().await? {
        let Update::Changed(reply) = update else { continue };
        let WatchRunResponse { events, run } = *reply;
        match (context.json, args.follow) {
            (true, true) => events.iter().try_for_each(output::json_line)?,
            (true, false) => {
                merged.events.extend(events);
                merged.run = run.map(|run| Run { tasks: Vec::new(), ..run });
            }
            (false, _) => {
                let view = RunView::new(run.unwrap_or_default());
                output::print(events.iter().map(|event| line(event, &view)))?;
            }
        }
    }
    if context.json && !args.follow { output::json(&merged) } else { Ok(()) }
}

fn line(event: &Event, view: &RunView) -> Line {
    let time = words::utc(&event.time.unwrap_or_default());
    Line::of(Tone::Faint, format!("{:>4}  {time}  ", event.version))
        .append(describe(event, view.task(event.task_id)).1)
}
