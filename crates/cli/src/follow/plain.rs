//! Following without a terminal: a line for each event that matters.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use retake_proto::v1::{Run, RunState, WatchRunResponse};

use crate::api::{Api, Extent, Update};
use crate::output;
use crate::view::event::{Weight, describe};
use crate::view::line::{Line, Tone};
use crate::view::model::{RunView, has_ended};
use crate::view::{report, words};

/// After this long without an event, a run that nothing works on says why.
const SILENCE: Duration = Duration::from_secs(5);

/// Returns when the run has ended, or can only go on with a person's word.
pub async fn follow(
    api: &Api,
    id: &str,
    mut version: u64,
    say: impl Fn(Vec<Line>) -> Result<()>,
) -> Result<()> {
    let mut updates = pin!(api.watch(id, version, Extent::End));
    let (mut is_away, mut may_be_stalled, mut has_spoken) = (false, true, false);
    loop {
        let Ok(update) = tokio::time::timeout(SILENCE, updates.try_next()).await else {
            if std::mem::take(&mut may_be_stalled) && !is_away {
                let view = api.run(id).await.map(RunView::new).ok();
                output::note(view.as_ref().and_then(report::stall));
            }
            continue;
        };
        match update? {
            Some(Update::Away(reason)) => {
                if !std::mem::replace(&mut is_away, true) {
                    output::note([super::away(&reason)]);
                }
            }
            Some(Update::Changed(reply)) => {
                if std::mem::take(&mut is_away) {
                    output::note([Line::of(Tone::Plain, "The server is back.")]);
                }
                version = reply.events.last().map_or(version, |event| event.version);
                let (run, lines) = narrate(*reply);
                has_spoken |= !lines.is_empty();
                say(lines)?;
                if version >= run.version && (has_ended(&run) || run.state() == RunState::Waiting) {
                    break;
                }
                may_be_stalled = run.progress.is_some_and(|progress| progress.running_jobs == 0);
            }
            None => break,
        }
    }
    say(has_spoken.then(Line::default).into_iter().collect())
}

fn narrate(reply: WatchRunResponse) -> (Run, Vec<Line>) {
    let view = RunView::new(reply.run.unwrap_or_default());
    let start = view.run().create_time.unwrap_or_default();
    let lines = reply.events.iter().filter_map(|event| {
        let (weight, line) = describe(event, view.task(event.task_id));
        let time = words::between(&start, &event.time.unwrap_or(start));
        (weight >= Weight::Progress)
            .then(|| Line::of(Tone::Faint, format!("{time:>6}  ")).append(line))
    });
    (view.run().clone(), lines.collect())
}
