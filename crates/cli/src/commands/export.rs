//! `export`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use retake_core::plan::is_local_path;
use retake_git::{Commit, Export, LocalRepo};
use retake_proto::v1::Run;

use super::RunName;
use crate::context::Context;
use crate::exit::{bad_input, from_git};
use crate::output;
use crate::view::line::{Line, Tone};
use crate::view::words;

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
    /// That commit's message [default: the run's summary, or its title]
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
    let run = context.api()?.find(&args.name.run).await?;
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
    let summary = Some(&run.summary).filter(|summary| !summary.trim().is_empty());
    let message = args.message.as_ref().or(summary).unwrap_or(&run.title);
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

fn clone_of(run: &Run, chosen: Option<&Path>) -> Result<LocalRepo> {
    let own = run.repo.strip_prefix("file://").unwrap_or(&run.repo);
    let own = Some(Path::new(own)).filter(|path| is_local_path(own) && path.is_dir());
    let dir = chosen.or(own).unwrap_or(Path::new("."));
    LocalRepo::discover(dir).map_err(from_git)?.ok_or_else(|| {
        bad_input(format!("export needs a clone of {}: run it in one, or pass --repo", run.repo))
    })
}
