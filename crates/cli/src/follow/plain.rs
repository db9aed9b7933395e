//! Following without a terminal: a line for each event that matters.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use retake_proto::v1::event::Kind;
use retake_proto::v1::{Event, Run, RunState, TaskState, WatchRunResponse};

use crate::api::{Api, Extent, Update};
use crate::commands::word::wait_id;
use crate::output;
use crate::view::event::{Weight, describe};
use crate::view::hints::Hints;
use crate::view::line::{Line, Tone};
use crate::view::model::{RunView, has_ended};
use crate::view::{report, words};

/// After this long without an event, a run that nothing works on says why.
const SILENCE: Duration = Duration::from_secs(5);

/// Returns when the run has ended, or can only go on with a person's word. With `hints`, it
/// shows meanwhile what tasks ask of a person.
pub async fn follow(
    api: &Api,
    id: &str,
    mut version: u64,
    hints: Option<&Hints>,
    say: impl Fn(Vec<Line>) -> Result<()>,
) -> Result<()> {
    let mut updates = pin!(api.watch(id, version, Extent::End));
    let (mut is_away, mut may_be_stalled, mut has_spoken) = (false, true, false);
    let mut shown_requests = HashSet::new();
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
                let may_ask = !has_spoken || reply.events.iter().any(begins_a_wait);
                let (run, mut lines) = narrate(*reply);
                // A run that can do nothing else ends with its report, which has them.
                let goes_on = run.needs_person && run.state() == RunState::Running;
                if let Some(hints) = hints.filter(|_| may_ask && goes_on) {
                    let view = api.view(id).await?;
                    for task in
                        view.waiting().filter(|it| shown_requests.insert(wait_id(it).to_owned()))
                    {
                        lines.extend(
                            [report::request(task), hints.for_waiting(&run, task)].concat(),
                        );
                    }
                }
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

fn begins_a_wait(event: &Event) -> bool {
    matches!(&event.kind, Some(Kind::TaskMoved(moved)) if moved.state() == TaskState::Waiting)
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
