//! `diff`.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use clap::Args;
use retake_git::{Commit, DiffOptions};
use retake_proto::v1::{DiffName, GetPatchRequest, Run, Task};
use retake_rpc::RunClient;

use super::RunName;
use crate::api::Api;
use crate::context::Context;
use crate::exit::{bad_input, from_git};
use crate::lines::Splitter;
use crate::view::line::{Line, Tone};
use crate::view::words::task_name;
use crate::{output, repository};

#[derive(Debug, Args)]
pub struct DiffArgs {
    #[command(flatten)]
    name: RunName,
    /// A task, for its own change [default: all that has landed]
    path: Option<String>,
    /// This attempt of the task, from 1 [default: the current one]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Only count the changed lines of each file
    #[arg(long)]
    stat: bool,
}

pub async fn diff(context: &Context, args: DiffArgs) -> Result<()> {
    context.refuse_json("`status --json` has the commits")?;
    let api = context.api()?;
    let run = api.find(&args.name.run).await?;
    if run.repo.is_empty() {
        return Err(bad_input(format!("run {} has no repository, so it has no diff", run.id)));
    }
    let task = api.attempt(&run.id, args.path.as_deref().unwrap_or("."), args.attempt).await?;
    if args.path.is_some() || args.attempt.is_some() {
        return of_task(context, &api, &run, &task, args.stat).await;
    }
    let (base_commit, commit) = run.whole_change(&task);
    // To the server, task 0 is the whole run.
    let whole =
        Task { id: 0, base_commit: base_commit.into(), commit: commit.into(), ..task.clone() };
    of_task(context, &api, &run, &whole, args.stat).await
}

/// Prints a task's change.
pub async fn of_task(
    context: &Context,
    api: &Api,
    run: &Run,
    task: &Task,
    stat: bool,
) -> Result<()> {
    if task.commit.is_empty() || task.base_commit.is_empty() || task.commit == task.base_commit {
        output::note([Line::of(Tone::Faint, format!("{} has no change.", task_name(&task.path)))]);
        return Ok(());
    }
    let from: Commit = task.base_commit.parse().map_err(from_git)?;
    let to: Commit = task.commit.parse().map_err(from_git)?;
    let cache = repository::cache(context, run)?;
    let cache = cache.ensure(&run.id, &[&from, &to]).map(|()| cache);
    let mut patch = Patch::new();
    match cache {
        Ok(cache) => {
            let written = cache.diff(&from, &to, DiffOptions { stat, colour: false }, &mut patch);
            if let Some(error) = patch.failure.take() {
                return Err(error);
            }
            written.map_err(from_git)?;
        }
        Err(error) if stat => return Err(from_git(error)),
        Err(error) => {
            output::warn(format!("{error}; asking the server for the patch"));
            from_server(api, run, task, &mut patch).await?;
        }
    }
    patch.finish()
}

async fn from_server(api: &Api, run: &Run, task: &Task, patch: &mut Patch) -> Result<()> {
    let mut request = GetPatchRequest {
        run_id: run.id.clone(),
        diff: Some(DiffName { task_id: task.id, since_attempt_before: false }),
        commit: task.commit.clone(),
        ..GetPatchRequest::default()
    };
    loop {
        let page = api.call(request.clone(), RunClient::get_patch).await?;
        patch.push(&page.data)?;
        request.offset += page.data.len() as u64;
        anyhow::ensure!(page.shortfall.is_empty(), "the patch is incomplete: {}", page.shortfall);
        if !page.has_more {
            return Ok(());
        }
    }
}

/// A patch on its way out: exact for a pipe, harmless and coloured for a terminal.
struct Patch {
    for_terminal: Option<Splitter>,
    /// Why a write failed, which `io::Error` cannot carry with its exit code.
    failure: Option<anyhow::Error>,
}

impl Patch {
    fn new() -> Self {
        Self { for_terminal: io::stdout().is_terminal().then(Splitter::default), failure: None }
    }

    fn push(&mut self, data: &[u8]) -> Result<()> {
        let Some(splitter) = &mut self.for_terminal else { return output::bytes(data) };
        let mut lines = Vec::new();
        splitter.push(data, |line| lines.push(coloured(line)));
        output::print(lines)
    }

    fn finish(self) -> Result<()> {
        output::print(self.for_terminal.and_then(Splitter::finish).map(|line| coloured(&line)))
    }
}

impl Write for Patch {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.push(data).map(|()| data.len()).map_err(|error| {
            self.failure = Some(error);
            io::ErrorKind::Other.into()
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn coloured(line: &str) -> Line {
    const HEADERS: [&str; 5] = ["diff ", "--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null"];
    let tone = match line.chars().next() {
        _ if HEADERS.iter().any(|header| line.starts_with(header)) => Tone::Strong,
        Some('+') => Tone::Good,
        Some('-') => Tone::Bad,
        Some('@') => Tone::Busy,
        _ => Tone::Plain,
    };
    Line::verbatim(tone, line)
}
