//! `export`.

use std::iter::successors;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use retake_core::text::first_line;
use retake_git::{Commit, Export, LocalRepo};
use retake_proto::v1::{Run, Task, TaskState};

use super::RunName;
use crate::context::Context;
use crate::exit::{bad_input, from_git};
use crate::output;
use crate::view::line::{Line, Tone};
use crate::view::words;

/// How many tasks a squashed commit's message lists.
const MAX_LISTED: usize = 100;

#[derive(Debug, Args)]
pub struct ExportArgs {
    #[command(flatten)]
    name: RunName,
    /// The new branch
    #[arg(long, value_name = "NAME")]
    branch: String,
    /// Make one commit, with your hooks
    #[arg(long)]
    squash: bool,
    /// That commit's message [default: made from the summaries of what landed]
    #[arg(long, short, value_name = "TEXT", requires = "squash", allow_hyphen_values = true)]
    message: Option<String>,
    /// Sign each commit with your key
    #[arg(long)]
    sign: bool,
    /// The clone to make it in [default: the run's repository if it is here, or else this one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

pub async fn export(context: &Context, args: ExportArgs) -> Result<()> {
    let run = context.api()?.run(&args.name.run).await?;
    if run.branch.is_empty() {
        let why = if run.repo.is_empty() { "it has no repository" } else { "it has not completed" };
        return Err(bad_input(format!("run {} has nothing to export: {why}", run.id)));
    }
    let repo = clone_of(&run, args.repo.as_deref())?;
    let base: Commit = run.base_commit.parse().map_err(from_git)?;
    let head = repo.resolve(&run.head_commit).map_err(|_| {
        let (root, fetch) =
            (repo.root().display(), format!("git fetch {} {}", run.repo, run.branch));
        bad_input(format!("{root} does not have the run's commits; get them with `{fetch}`"))
    })?;
    let message = args.message.unwrap_or_else(|| squash_message(&run));
    let squash = args.squash.then_some(message.as_str());
    let export = Export { base: &base, head: &head, branch: &args.branch, squash, sign: args.sign };
    let commit = repo.export(export).map_err(from_git)?;
    if context.json {
        return output::json(
            &serde_json::json!({ "branch": args.branch, "commit": commit.as_str() }),
        );
    }
    let place = format!(" at {} in {}", words::short(commit.as_str()), repo.root().display());
    output::print([Line::of(Tone::Plain, "Created branch ")
        .with(Tone::Strong, args.branch)
        .plain(place)])
}

/// The summary of each round that was published. A first round that has none is told by the run's
/// title and a line for each task.
fn squash_message(run: &Run) -> String {
    let landed = || run.tasks.iter().filter(|task| task.state() == TaskState::Completed);
    // Ids count from 1, in order. An attempt that said nothing stands by what the one before said.
    let before = |task: &&Task| run.tasks.get((task.supersedes_id as usize).checked_sub(1)?);
    let summary = |task| {
        let mut summaries = successors(Some(task), before).map(|it| it.summary.trim());
        summaries.find(|it| !it.is_empty()).unwrap_or_default()
    };
    let rounds = landed().filter(|task| task.parent_id == 0);
    let mut parts: Vec<_> = rounds.map(|root| summary(root).to_owned()).collect();
    parts.dedup();
    if let Some(first) = parts.first_mut().filter(|first| first.is_empty()) {
        let said = landed().filter(|task| task.parent_id != 0).map(summary);
        let lines = said.filter(|it| !it.is_empty()).take(MAX_LISTED);
        let lines: Vec<_> = lines.map(|it| format!("- {}", first_line(it, 200))).collect();
        let title = if run.title.is_empty() { &format!("Run {}", run.id) } else { &run.title };
        *first = format!("{title}\n\n{}", lines.join("\n"));
    }
    parts.join("\n\n")
}

fn clone_of(run: &Run, chosen: Option<&Path>) -> Result<LocalRepo> {
    let own = retake_git::local_path(&run.repo).filter(|path| path.is_dir());
    let dir = chosen.or(own.as_deref()).unwrap_or(Path::new("."));
    LocalRepo::discover(dir).map_err(from_git)?.ok_or_else(|| {
        bad_input(format!("export needs a clone of {}: run it in one, or pass --repo", run.repo))
    })
}
