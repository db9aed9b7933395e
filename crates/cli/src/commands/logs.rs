//! `logs`.

use std::collections::BTreeSet;
use std::pin::pin;

use anyhow::Result;
use clap::{Args, ValueEnum};
use futures::TryStreamExt;
use retake_agents::{Kind, Renderer};
use retake_proto::v1::{JobRecord, LogStream, Phase, StreamLogsRequest, Task, TaskState};

use super::RunName;
use crate::api::{Api, Extent, Update};
use crate::context::Context;
use crate::exit::{bad_input, if_found};
use crate::lines::Splitter;
use crate::output;
use crate::view::line::{Line, Tone, block};
use crate::view::model::{RunView, has_ended};
use crate::view::words;

#[derive(Debug, Args)]
pub struct LogsArgs {
    #[command(flatten)]
    name: RunName,
    /// Only this task's own jobs [default: every task's]
    path: Option<String>,
    /// Only this attempt, from 1
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Only this phase
    #[arg(long)]
    phase: Option<Step>,
    /// Only this job
    #[arg(long, value_name = "N")]
    job: Option<u32>,
    /// Show the prompts that the agents were given
    #[arg(long)]
    prompt: bool,
    /// Print exactly the bytes that were logged, with no headers
    #[arg(long)]
    raw: bool,
    /// Go on until the job, the task or the run has ended
    #[arg(long, short)]
    follow: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Step {
    Prepare,
    Build,
    Check,
    Evaluate,
    Arbitrate,
    Land,
    Publish,
}

impl From<Step> for Phase {
    fn from(step: Step) -> Self {
        match step {
            Step::Prepare => Self::Prepare,
            Step::Build => Self::Build,
            Step::Check => Self::Check,
            Step::Evaluate => Self::Evaluate,
            Step::Arbitrate => Self::Arbitrate,
            Step::Land => Self::Land,
            Step::Publish => Self::Publish,
        }
    }
}

pub async fn logs(context: &Context, args: LogsArgs) -> Result<()> {
    context.refuse_json("use --raw for a log as it was written")?;
    let api = context.api()?;
    let mut view = RunView::new(api.run(&args.name.run).await?);
    let id = view.run().id.clone();
    let anchor = match &args.path {
        Some(path) => Some(api.current_attempt(&id, path).await?.anchor_id),
        None => None,
    };
    let mut updates = pin!(api.watch(&id, view.run().version, Extent::End));
    let (mut shown, mut has_printed) = (BTreeSet::new(), false);
    loop {
        for (task, job) in args.select(&view, anchor) {
            if shown.insert(job.id) {
                has_printed |= args.show(&api, &id, task, job, has_printed).await?;
            }
        }
        let has_its_job = args.job.is_some() && !shown.is_empty();
        if !args.follow || has_its_job || is_finished(&view, anchor) {
            break;
        }
        match updates.try_next().await? {
            Some(Update::Changed(reply)) => view.update(reply.run.unwrap_or_default()),
            Some(Update::Away(_)) => {}
            None => break,
        }
    }
    if shown.is_empty() && (args.job.is_some() || args.attempt.is_some()) {
        let events = context.hints.command(&format!("events {id}"));
        return Err(bad_input(format!("no job of run {id} matches; `{events}` names its jobs")));
    }
    if !has_printed && !args.raw {
        output::note([Line::of(Tone::Faint, "Nothing was logged.")]);
    }
    Ok(())
}

fn is_finished(view: &RunView, anchor: Option<u32>) -> bool {
    use TaskState::{Cancelled, Completed, Failed};
    let task = anchor.and_then(|anchor| view.at(anchor));
    has_ended(view.run())
        || task.is_some_and(|it| matches!(it.state(), Completed | Failed | Cancelled))
}

impl LogsArgs {
    /// The jobs that were asked for, oldest first.
    fn select<'a>(&self, view: &'a RunView, anchor: Option<u32>) -> Vec<(&'a Task, &'a JobRecord)> {
        let mut jobs: Vec<_> = view
            .tasks()
            .filter(|task| anchor.is_none_or(|anchor| task.anchor_id == anchor))
            .filter(|task| self.attempt.is_none_or(|attempt| task.attempt == attempt))
            .flat_map(|task| task.jobs.iter().map(move |job| (task, job)))
            .filter(|(_, job)| self.phase.is_none_or(|phase| job.phase() == phase.into()))
            .filter(|(_, job)| self.job.is_none_or(|id| job.id == id))
            .collect();
        jobs.sort_by_key(|(_, job)| job.id);
        jobs
    }

    /// Prints one job's log, and tells whether there was anything to print.
    async fn show(
        &self,
        api: &Api,
        run: &str,
        task: &Task,
        job: &JobRecord,
        is_later: bool,
    ) -> Result<bool> {
        let stream = if self.prompt { LogStream::Prompt } else { LogStream::Output }.into();
        let (run_id, follow) = (run.into(), self.follow);
        let request = StreamLogsRequest { run_id, job_id: job.id, stream, offset: 0, follow };
        if self.raw {
            return if_found(api.read_log(request, output::bytes).await).map(|_| false);
        }
        let gap = is_later.then(Line::default);
        let header = self.job.is_none().then(|| header(task, job));
        let mut page = Page { header: gap.into_iter().chain(header).collect(), has_printed: false };
        let mut renderer = Renderer::new(if self.prompt { Kind::Command } else { kind(job) });
        let mut splitter = Splitter::default();
        let read = api.read_log(request, |data| {
            let mut lines = Vec::new();
            splitter.push(data, |line| lines.extend(renderer.render(line)));
            page.print(lines.iter().map(|line| readable(line)).collect())
        });
        if_found(read.await)?;
        let last = splitter.finish().map(|line| renderer.render(&line)).unwrap_or_default();
        page.print(last.iter().chain(&renderer.finish()).map(|line| readable(line)).collect())?;
        if let Some(failure) = job.failure.as_ref().filter(|_| !self.prompt) {
            page.print(block("! ", Tone::Bad, &failure.message).into())?;
        }
        Ok(page.has_printed)
    }
}

/// One job's lines. Its header appears only if it has any.
struct Page {
    header: Vec<Line>,
    has_printed: bool,
}

impl Page {
    fn print(&mut self, lines: Vec<Line>) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.has_printed = true;
        output::print(self.header.drain(..).chain(lines))
    }
}

/// Of a line that was redrawn with carriage returns, as a progress bar is, only the last state.
fn readable(line: &str) -> Line {
    Line::of(Tone::Plain, line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default())
}

fn header(task: &Task, job: &JobRecord) -> Line {
    let step = format!("{} {}", words::phase(job.phase()), job.evaluator);
    let facts = format!(" · attempt {} · {} · job {} ──", task.attempt, step.trim_end(), job.id);
    Line::of(Tone::Busy, "── ")
        .with(Tone::Strong, words::task_name(&task.path))
        .with(Tone::Busy, facts)
}

fn kind(job: &JobRecord) -> Kind {
    job.agent_kind().try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_progress_bar_shows_its_last_state() {
        assert_eq!(readable("10%\r\x1b[K\x1b[32m100%\x1b[0m\r").to_string(), "100%");
    }
}
