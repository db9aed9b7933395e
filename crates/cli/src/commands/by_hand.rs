//! `checkout` and `handback`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use clap::Args;
use retake_git::{Cache, Commit, LocalRepo};
use retake_home::Home;
use retake_proto::v1::{
    GetTaskRequest, HandBackTaskRequest, Phase, Preparation, Run, Task, TaskAction, TaskState,
};
use retake_rpc::RunClient;
use serde_json::json;

use super::{RunName, word};
use crate::api::{Api, random_id, request_id};
use crate::context::{Context, person};
use crate::exit::{bad_input, from_git};
use crate::view::hints::quote;
use crate::view::line::{Line, Tone};
use crate::view::words::{count, short, task_name};
use crate::{output, repository};

#[derive(Debug, Args)]
pub struct CheckoutArgs {
    #[command(flatten)]
    name: RunName,
    /// The task [default: the root, which has all that has landed]
    #[arg(default_value = ".", hide_default_value = true)]
    path: String,
    /// A directory that is new or empty
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// This attempt of the task, from 1 [default: the current one]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Do not run the task's setup, which runs the agent's code with your rights
    #[arg(long)]
    no_setup: bool,
}

#[derive(Debug, Args)]
pub struct HandbackArgs {
    #[command(flatten)]
    name: RunName,
    /// The task
    path: String,
    /// A checkout with the work, committed or not
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// What was done, for the reviewers and the commit [default: the task's summary so far]
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

pub async fn checkout(context: &Context, args: CheckoutArgs) -> Result<()> {
    let CheckoutArgs { into, path, .. } = &args;
    if into.exists() && !into.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(bad_input(format!(
            "{} is in use: name a new or empty directory",
            into.display()
        )));
    }
    let api = context.api()?;
    let run = api.find(&args.name.run).await?;
    let cache = repository::cache(context, &run)?;
    let task = api.attempt(&run.id, path, args.attempt).await?;
    let commit = work_of(&api, &cache, &run, &task)?;
    cache.check_out_at(&commit, into).map_err(from_git)?;

    let request = GetTaskRequest { run_id: run.id.clone(), task_id: task.id };
    let preparation = api.call(request, RunClient::get_task).await?.preparation;
    prepare(&run, &preparation.unwrap_or_default(), &args)?;
    let checkout = clone_at(into)?;
    checkout.exclude_untracked().and_then(|()| checkout.set_baseline(&commit)).map_err(from_git)?;
    if context.json {
        return output::json(
            &json!({ "directory": std::path::absolute(into)?, "commit": commit.as_str() }),
        );
    }
    let (name, dir) = (task_name(&task.path), into.to_string_lossy());
    let done = format!("Checked out {name} at {} in {dir}.", short(commit.as_str()));
    let back = format!("handback {} {} --from {}", run.id, quote(&task.path), quote(&dir));
    let can_take_it = !task.current || task.actions().any(|it| it == TaskAction::HandBack);
    let next = context.hints.list(can_take_it.then_some((back, "make what is there its work")));
    output::print([Line::of(Tone::Plain, done)].into_iter().chain(next))
}

/// The newest of a task's work that this machine can get.
fn work_of(api: &Api, cache: &Cache, run: &Run, task: &Task) -> Result<Commit> {
    let name = task_name(&task.path);
    let commit: Commit =
        task.commit.parse().map_err(|_| bad_input(format!("{name} has not started")))?;
    cache.ensure(&run.id, &[&commit]).map_err(from_git)?;
    let is_building = task.phase() == Phase::Build;
    let home =
        api.socket_dir().and_then(|dir| Home::new(dir.executor()).ok()).filter(|_| is_building);
    let live =
        home.and_then(|home| home.pool().held_by(&home.task_checkout(&run.id, task.id).ok()?));
    let message = format!("Unfinished work on {name}");
    match live.and_then(|dir| cache.peek(&dir, &commit, &message).ok()) {
        Some(so_far) => Ok(so_far),
        None if is_building && task.state() == TaskState::Running => {
            output::warn(
                "its agent's files are not on this machine, so this is what it last saved; \
                 `tell --interrupt` has it save them now",
            );
            Ok(commit)
        }
        None => Ok(commit),
    }
}

/// Does `copy` and `setup`. One that fails only warns, since mending that may be the point.
fn prepare(run: &Run, preparation: &Preparation, args: &CheckoutArgs) -> Result<()> {
    let (Preparation { copy, setup, workdir }, top) =
        (preparation, std::path::absolute(&args.into)?);
    if let Some(repo) = repository::own(run)
        && let Err(failure) = retake_supervisor::copy_files(repo.root(), copy, &top)
    {
        output::warn(failure.message);
    }
    if !setup.is_empty() && !args.no_setup {
        output::note([Line::of(Tone::Faint, format!("$ {setup}"))]);
        let mut shell = Command::new("sh");
        shell.args(["-c", "--", setup]).current_dir(top.join(workdir)).env("RETAKE_RUN", &run.id);
        retake_git::REPOSITORY_VARIABLES.iter().for_each(|name| _ = shell.env_remove(name));
        match shell.stdin(Stdio::null()).stdout(io::stderr()).status() {
            Ok(status) if status.success() => {}
            Ok(status) => output::warn(format!("`setup` failed ({status})")),
            Err(error) => output::warn(format!("`setup` could not be run: {error}")),
        }
    }
    Ok(())
}

pub async fn handback(context: &Context, args: HandbackArgs) -> Result<()> {
    let (api, source) = (context.api()?, clone_at(&args.from)?);
    let run = api.find(&args.name.run).await?;
    let task = api.current_attempt(&run.id, &args.path).await?;
    let cache = repository::cache(context, &run)?;
    let start = match source.baseline() {
        Some(commit) => Some(as_built(&api, &cache, &run, commit).await?),
        None => None,
    };
    let commit = source.work_by_hand(start.as_ref(), "Work by hand").map_err(from_git)?;
    // Otherwise the server says why not, and nothing has been pushed.
    if task.actions().any(|action| action == TaskAction::HandBack) {
        push(&cache, &run, &source, &commit)?;
    }
    let request = HandBackTaskRequest {
        run_id: run.id.clone(),
        path: task.path.clone(),
        request_id: request_id(),
        person: person(),
        commit: commit.to_string(),
        summary: args.message.unwrap_or_default(),
    };
    let reply = api.call(request, RunClient::hand_back_task).await?;
    if start.is_some() {
        source.set_baseline(&commit).map_err(from_git)?;
    }
    let done = format!("Handed back {}. It is checked and reviewed next.", task_name(&task.path));
    word::confirm(context, &run.id, &reply, done)
}

/// The commit that a build made of `commit`, if that was handed back before. Work that follows it must
/// descend from that one, or would conflict with it once it has landed.
async fn as_built(api: &Api, cache: &Cache, run: &Run, commit: Commit) -> Result<Commit> {
    let tasks = api.run(&run.id).await?.tasks;
    let has_taken_it = |task: &&Task| {
        let has_built = task.phase() != Phase::Build && task.commit != task.base_commit;
        task.given_commit == commit.as_str() && has_built
    };
    let Some(task) = tasks.iter().find(has_taken_it) else { return Ok(commit) };
    let built = task.commit.parse().map_err(from_git)?;
    cache.ensure(&run.id, &[&built]).map(|()| built).map_err(from_git)
}

/// Puts a commit where executors find it.
fn push(cache: &Cache, run: &Run, source: &LocalRepo, commit: &Commit) -> Result<()> {
    let (base, dir) = (run.base_commit.parse()?, source.root().display());
    let fetched = cache.ensure(&run.id, &[&base]).and_then(|()| cache.take_from(source, commit));
    if !fetched.and_then(|()| cache.are_related(&base, commit)).map_err(from_git)? {
        let repo = &run.repo;
        return Err(bad_input(format!(
            "{dir} is no checkout of {repo}; `retake checkout` makes one"
        )));
    }
    if let Ok(Some(drift)) = source.drift(&run.base_branch, &base, commit)
        && source.is_ancestor(&drift.tip, commit).is_ok_and(|has_it| has_it)
    {
        let (commits, branch) = (count(drift.new_commits, "commit"), &run.base_branch);
        output::warn(format!(
            "the task's work now includes {commits} of {branch} that the run lacked"
        ));
    }
    let pushed = cache.push(commit, &run.id, &format!("by-hand-{}", random_id()));
    pushed.map_err(from_git).context("the work must reach the run's `exchange`")
}

fn clone_at(dir: &Path) -> Result<LocalRepo> {
    LocalRepo::discover(dir).map_err(from_git)?.ok_or_else(|| {
        bad_input(format!("{} is no git checkout; `retake checkout` makes one", dir.display()))
    })
}
