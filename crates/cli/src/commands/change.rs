//! `add` and `amend`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use retake_core::plan::TaskSpec;
use retake_proto::v1::{AddTasksRequest, AmendTaskRequest, RunState};
use retake_rpc::RunClient;

use super::{RunName, word};
use crate::api::request_id;
use crate::context::{Context, person};
use crate::output;
use crate::plan::{SettingFlags, read_prompt, tasks_in};
use crate::view::words::{count, task_name};

#[derive(Debug, Args)]
pub struct AddArgs {
    #[command(flatten)]
    name: RunName,
    /// The task to add them to
    #[arg(default_value = ".")]
    parent: String,
    /// A list of tasks as in a plan, a list that `import` reads, or - for standard input
    #[arg(long, short, value_name = "FILE", conflicts_with_all = ["key", "prompt", "title"])]
    file: Option<PathBuf>,
    /// The new task's name among its siblings
    #[arg(long, required_unless_present = "file")]
    key: Option<String>,
    /// What its agent is to do; - reads it from standard input
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "file")]
    prompt: Option<String>,
    /// One line for people [default: the prompt's first line]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The key of a sibling that must land first. May be repeated
    #[arg(long, value_name = "KEY")]
    needs: Vec<String>,
    #[command(flatten, next_help_heading = "Settings that the new tasks do not inherit")]
    settings: SettingFlags,
}

#[derive(Debug, Args)]
pub struct AmendArgs {
    #[command(flatten)]
    name: RunName,
    /// The task, whose subtasks inherit the settings
    #[arg(default_value = ".")]
    path: String,
    /// Its new prompt; - reads it from standard input
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten, next_help_heading = "Settings to change")]
    settings: SettingFlags,
}

pub async fn add(context: &Context, args: AddArgs) -> Result<()> {
    let mut tasks = match &args.file {
        Some(file) => tasks_in(file)?,
        None => vec![TaskSpec {
            key: args.key.unwrap_or_default(),
            title: args.title.unwrap_or_default(),
            prompt: read_prompt(&args.prompt.unwrap_or_default())?,
            ..TaskSpec::default()
        }],
    };
    for task in &mut tasks {
        args.settings.apply(task);
        let more: Vec<_> =
            args.needs.iter().filter(|it| !task.needs.contains(it)).cloned().collect();
        task.needs.extend(more);
    }
    let api = context.api()?;
    let run_id = api.find(&args.name.run).await?.id;
    let what = if let [only] = &*tasks { only.key.clone() } else { count(tasks.len(), "task") };
    let request = AddTasksRequest {
        run_id: run_id.clone(),
        path: args.parent.clone(),
        request_id: request_id(),
        person: person(),
        tasks: tasks.iter().map(Into::into).collect(),
        tasks_text: String::new(),
    };
    let reply = api.call(request, RunClient::add_tasks).await?;
    word::confirm(context, &run_id, &reply, format!("Added {what} to {}.", task_name(&args.parent)))
}

pub async fn amend(context: &Context, args: AmendArgs) -> Result<()> {
    let prompt = args.prompt.as_deref().map(read_prompt).transpose()?.unwrap_or_default();
    let mut changes = TaskSpec { prompt, ..TaskSpec::default() };
    args.settings.apply(&mut changes);
    let api = context.api()?;
    let run_id = api.find(&args.name.run).await?.id;
    let request = AmendTaskRequest {
        run_id: run_id.clone(),
        path: args.path.clone(),
        request_id: request_id(),
        person: person(),
        changes: Some((&changes).into()),
    };
    let reply = api.call(request, RunClient::amend_task).await?;
    if reply.run.as_ref().is_some_and(|run| run.state() == RunState::Failed) {
        output::warn(
            "the run does not go on, since nothing that stopped it has changed. A subtask keeps the \
             settings that it sets itself, unless you name it",
        );
    }
    word::confirm(context, &run_id, &reply, format!("Amended {}.", task_name(&args.path)))
}
