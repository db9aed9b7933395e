//! `export`.

mod contents;
mod one_task;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use retake_git::{Export, LocalRepo};
use retake_proto::v1::Run;
use serde_json::json;

use self::contents::{Contents, LeftOut};
use super::RunName;
use crate::context::Context;
use crate::exit::{bad_input, from_git};
use crate::output;
use crate::view::hints::quote;
use crate::view::landed::{Landed, landed};
use crate::view::line::{Line, Tone};
use crate::view::message::squash_message;
use crate::view::model::RunView;
use crate::view::words;

/// How many roll-ups, or files in conflict, a warning names.
const NAMED: usize = 10;

#[derive(Debug, Args)]
pub struct ExportArgs {
    #[command(flatten)]
    name: RunName,
    /// The new branch
    #[arg(long, value_name = "NAME")]
    branch: String,
    /// Take what has landed so far, at any depth, from a run that has not completed
    #[arg(long)]
    partial: bool,
    /// Take only this task, with what it needs
    #[arg(long, value_name = "PATH", conflicts_with = "partial")]
    task: Option<String>,
    /// Make one commit for each task, and no merges
    #[arg(long, conflicts_with = "squash")]
    linear: bool,
    /// Make one commit, with your hooks
    #[arg(long)]
    squash: bool,
    /// That commit's message [default: made from the summaries of what landed]
    #[arg(long, short, value_name = "TEXT", requires = "squash", allow_hyphen_values = true)]
    message: Option<String>,
    /// Make that commit without your pre-commit and commit-msg hooks
    #[arg(long, requires = "squash")]
    no_verify: bool,
    /// Sign each commit with your key
    #[arg(long)]
    sign: bool,
    /// The clone to make it in [default: the run's repository if it is here, or else this one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

pub async fn export(context: &Context, args: ExportArgs) -> Result<()> {
    let view = RunView::new(context.api()?.run(&args.name.run).await?);
    let (run, landed) = (view.run(), landed(&view));
    if let Some(why) = objection(context, run, &landed, &args) {
        return Err(bad_input(format!("run {} has nothing to export: {why}", run.id)));
    }
    let repo = clone_of(run, args.repo.as_deref())?;
    let mut contents = match &args.task {
        Some(path) => one_task::with_its_needs(&view, &landed, path, &repo)?,
        None if args.partial => contents::so_far(&view, &landed, &repo)?,
        None => contents::result(run, &landed, &repo)?,
    };
    if args.linear {
        contents.head = repo.linearise(&contents.head, &contents::bases(run)?).map_err(from_git)?;
    }
    let message = args.message.unwrap_or_else(|| squash_message(&view, &contents.tasks));
    let squash = args.squash.then_some(message.as_str());
    let Contents { base, head, .. } = &contents;
    let ExportArgs { sign, no_verify, .. } = args;
    let export = Export { base, head, branch: &args.branch, squash, sign, no_verify };
    let commit = repo.export(export).map_err(from_git)?;
    warn(&contents, args.task.is_some());
    if base.as_str() != run.base_commit {
        let base = words::short(base.as_str());
        output::warn(format!("the change fits only {base}, the run's base before it was updated"));
    }
    if context.json {
        let mut reply = json!({ "branch": args.branch, "commit": commit.as_str() });
        if args.partial {
            let left_out = |it: &LeftOut| json!({ "path": it.task.path, "files": it.files });
            reply["unchecked"] = contents.unchecked.iter().map(|task| &*task.path).collect();
            reply["leftOut"] = contents.left_out.iter().map(left_out).collect();
        }
        if args.task.is_some() {
            reply["tasks"] = contents.tasks.iter().map(|task| &*task.path).collect();
            reply["checked"] = contents.unchecked.is_empty().into();
        }
        return output::json(&reply);
    }
    let place = format!(" at {} in {}", words::short(commit.as_str()), repo.root().display());
    output::print([Line::of(Tone::Plain, "Created branch ")
        .with(Tone::Strong, args.branch)
        .plain(place)])
}

/// Why there is nothing to export, if so.
fn objection(context: &Context, run: &Run, landed: &[Landed], args: &ExportArgs) -> Option<String> {
    // The root may have landed, and the repository have refused its branch.
    let is_accepted = !run.branch.is_empty() || landed.iter().any(|it| it.task.parent_id == 0);
    Some(match (is_accepted, landed.is_empty()) {
        _ if run.repo.is_empty() => "it has no repository".into(),
        _ if run.check_only => "it only checks the base".into(),
        (false, true) => {
            "it has not completed, and no task has landed that --partial could take".into()
        }
        (false, false) if !args.partial && args.task.is_none() => {
            let words = format!("export {} --partial --branch {}", run.id, quote(&args.branch));
            let partial = context.hints.command(&words);
            format!("it has not completed; `{partial}` takes what has landed so far")
        }
        _ => return None,
    })
}

fn warn(contents: &Contents, is_one_task: bool) {
    if !contents.unchecked.is_empty() {
        output::warn(format!(
            "the branch {} {}, and this combination has not been checked",
            if is_one_task { "has only" } else { "adds what has landed inside" },
            words::paths(&contents.unchecked, NAMED)
        ));
    }
    for LeftOut { task, files } in &contents.left_out {
        let more = if files.len() > NAMED { ", …" } else { "" };
        output::warn(format!(
            "left out all that has landed inside {}, which conflicts with the rest in {}{more}; \
             `git merge {}` on the branch lets you resolve that",
            task.path,
            files[..files.len().min(NAMED)].join(", "),
            words::short(&task.landed_commit)
        ));
    }
}

fn clone_of(run: &Run, chosen: Option<&Path>) -> Result<LocalRepo> {
    let own = retake_git::local_path(&run.repo).filter(|path| path.is_dir());
    let dir = chosen.or(own.as_deref()).unwrap_or(Path::new("."));
    LocalRepo::discover(dir).map_err(from_git)?.ok_or_else(|| {
        bad_input(format!("export needs a clone of {}: run it in one, or pass --repo", run.repo))
    })
}
