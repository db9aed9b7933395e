//! Following a run until it ends, or until it cannot go on without a person.

mod ask;
mod keyboard;
mod live;
mod plain;
mod screen;

use anyhow::{Result, bail};
use retake_proto::v1::{Run, RunState};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::api::Api;
use crate::context::Context;
use crate::exit::Exit;
use crate::view::line::{Line, Tone};
use crate::view::model::RunView;
use crate::view::report::report;
use crate::view::section::Detail;
use crate::view::tree::Canvas;
use crate::{forge, output, repository};

/// Ctrl-C. From the moment that this is made, it no longer ends the process.
pub struct Interrupt(Signal);

impl Interrupt {
    pub fn catch() -> Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?))
    }

    /// The result of `work`, unless Ctrl-C comes first.
    pub async fn unless_pressed<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            result = work => Some(result),
            _ = self.0.recv() => None,
        }
    }
}

/// Shows what happens to a run after `version`, and then how it ended.
pub async fn follow(
    context: &Context,
    api: &Api,
    id: &str,
    version: u64,
    mut interrupt: Interrupt,
) -> Result<Exit> {
    let view = attend(context, api, id, version, &mut interrupt).await?;
    let Some(mut view) = view else { return Ok(Exit::Interrupted) };
    if forge::is_undelivered(view.run()) {
        let Some(synced) = interrupt.unless_pressed(forge::sync(api, id)).await else {
            return Ok(Exit::Interrupted);
        };
        view.update(Run { forge: synced?.forge, ..view.run().clone() });
    }
    conclude(context, view)
}

/// Shows what happens to a run after `version`, and returns it once it is still, unless Ctrl-C comes.
pub async fn attend(
    context: &Context,
    api: &Api,
    id: &str,
    version: u64,
    interrupt: &mut Interrupt,
) -> Result<Option<RunView>> {
    let watch = async {
        if output::is_terminal() && !context.json {
            live::follow(context, api, id, version).await?;
        } else {
            // With --json, standard output is for the JSON alone.
            let say = |lines| if context.json { aside(lines) } else { output::print(lines) };
            plain::follow(api, id, version, Some(&context.hints), say).await?;
        }
        api.view(id).await
    };
    let Some(view) = interrupt.unless_pressed(watch).await.transpose()? else {
        let detached = Line::of(Tone::Plain, format!("Detached. Run {id} goes on without you."));
        output::note(
            [Line::default(), detached].into_iter().chain(context.hints.while_running(id)),
        );
        return Ok(None);
    };
    match view.run().state() {
        // Someone reopened it, or answered, in the meantime.
        RunState::Running => {
            Box::pin(attend(context, api, id, view.run().version, interrupt)).await
        }
        RunState::Unspecified => {
            bail!("run {id} is in a state that only a newer Retake knows: upgrade")
        }
        _ => Ok(Some(view)),
    }
}

/// Waits until a run is still, and speaks only of what holds it up.
pub async fn quietly(api: &Api, id: &str) -> Result<()> {
    plain::follow(api, id, 0, None, |_| Ok(())).await
}

fn aside(lines: Vec<Line>) -> Result<()> {
    output::note(lines);
    Ok(())
}

/// Shows how a run that is still has ended, or what it waits for.
pub fn conclude(context: &Context, view: RunView) -> Result<Exit> {
    let exit = match view.run().state() {
        RunState::Completed => Exit::success_if(!forge::is_held_up(view.run())),
        RunState::Waiting => Exit::NeedsPerson,
        _ => Exit::Failure,
    };
    if context.json && exit == Exit::NeedsPerson {
        output::note(describe(context, &view, Detail::BRIEF));
    }
    show(context, view, Detail::BRIEF)?;
    Ok(exit)
}

/// Prints where a run stands.
pub fn show(context: &Context, mut view: RunView, detail: Detail) -> Result<()> {
    view.update(Run { base_drift: repository::drift(view.run()), ..view.run().clone() });
    if context.json {
        output::json(&view.into_run())
    } else {
        output::print(describe(context, &view, detail))
    }
}

fn describe(context: &Context, view: &RunView, detail: Detail) -> Vec<Line> {
    let now = retake_proto::time::now();
    let canvas = Canvas { rows: detail.rows, columns: output::width(), now, animated: false };
    report(view, &canvas, detail, &context.hints)
}

fn away(reason: &str) -> Line {
    Line::of(Tone::Attention, "The server is away; waiting for it").faint(format!(" ({reason})"))
}
