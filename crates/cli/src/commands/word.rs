//! A person's word: `answer`, `approve`, `reject` and `tell`.

use anyhow::Result;
use clap::Args;
use retake_proto::v1::{
    AnswerTaskRequest, AnswerTaskResponse, ApproveTaskRequest, ApproveTaskResponse, Finding,
    RejectTaskRequest, RejectTaskResponse, Task, TaskState, TellTaskRequest, WaitReason,
};
use retake_rpc::RunClient;
use serde::Serialize;

use super::RunName;
use crate::api::{Api, request_id};
use crate::context::{Context, person};
use crate::output;
use crate::view::line::{Line, Tone};
use crate::view::model::RunView;
use crate::view::words::{short, task_name};

#[derive(Debug, Args)]
struct WaitId {
    /// Refuse unless the task still waits for this question or request, as `status` names it
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    wait_id: String,
}

/// The task that a word is for, and what it waited for when the person looked.
#[derive(Clone, Copy)]
pub struct Addressee<'a> {
    pub run: &'a str,
    pub path: &'a str,
    pub wait_id: &'a str,
}

/// Empty unless the task waits for a person.
pub fn wait_id(task: &Task) -> &str {
    task.waiting.as_ref().map_or("", |waiting| &waiting.id)
}

#[derive(Debug, Args)]
pub struct AnswerArgs {
    #[command(flatten)]
    name: RunName,
    /// The task that asked
    path: String,
    /// The answer, which starts the task's next turn
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    seen: WaitId,
}

#[derive(Debug, Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    name: RunName,
    /// The task [default: the one that waits for approval]
    path: Option<String>,
    /// Land a task that failed its checks or its review, in spite of them
    #[arg(long = "override")]
    override_rejection: bool,
    /// Approve only if this, or a commit that starts with it, is still the task's commit
    #[arg(long)]
    commit: Option<String>,
    #[command(flatten)]
    seen: WaitId,
}

#[derive(Debug, Args)]
pub struct RejectArgs {
    #[command(flatten)]
    name: RunName,
    /// The task [default: the one that waits for approval, or else the root]
    path: Option<String>,
    /// What must change
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "comments")]
    feedback: Option<String>,
    /// What must change at one line of the change. May be repeated
    #[arg(long = "comment", value_name = "FILE:LINE:TEXT", value_parser = comment)]
    comments: Vec<Finding>,
    #[command(flatten)]
    seen: WaitId,
}

/// The first number between colons is the line, so both the file and the text may have colons.
fn comment(given: &str) -> Result<Finding, &'static str> {
    let at = |(colon, _)| {
        let (line, text) = given[colon + 1..].split_once(':')?;
        let (file, text) = (given[..colon].to_owned(), text.trim().to_owned());
        Some(Finding { file, line: line.parse().ok()?, text, ..Finding::default() })
    };
    given.match_indices(':').find_map(at).ok_or("write it as in 'src/lib.rs:12:Check the length'")
}

#[derive(Debug, Args)]
pub struct TellArgs {
    #[command(flatten)]
    name: RunName,
    /// The task
    path: String,
    /// The guidance, for the task's next turn
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Stop the task's jobs and start that turn now. Its work so far is kept
    #[arg(long)]
    interrupt: bool,
}

pub async fn answer(context: &Context, args: AnswerArgs) -> Result<()> {
    let api = context.api()?;
    let id = api.find(&args.name.run).await?.id;
    let to = Addressee { run: &id, path: &args.path, wait_id: &args.seen.wait_id };
    let reply = send_answer(&api, to, &args.text).await?;
    confirm(context, &id, &reply, format!("Answered {}.", task_name(&args.path)))
}

pub async fn approve(context: &Context, args: ApproveArgs) -> Result<()> {
    let api = context.api()?;
    let id = api.find(&args.name.run).await?.id;
    let task = match &args.path {
        Some(path) => Some(api.current_attempt(&id, path).await?),
        None if args.override_rejection => Some(api.current_attempt(&id, ".").await?),
        None => {
            let view = RunView::new(api.run(&id).await?);
            let mut waiting = view.waiting().filter(|task| {
                task.waiting.as_ref().is_some_and(|waiting| waiting.reason() != WaitReason::Answer)
            });
            waiting.next().filter(|_| waiting.next().is_none()).cloned()
        }
    };
    // With no one task to name, the server says what there is to approve.
    let task = task.unwrap_or_default();
    let commit = args.commit.as_ref().unwrap_or(&task.commit);
    let to = Addressee { run: &id, path: &task.path, wait_id: &args.seen.wait_id };
    let reply = send_approval(&api, to, commit, args.override_rejection).await?;
    let at = if commit.is_empty() { String::new() } else { format!(" at {}", short(commit)) };
    confirm(context, &id, &reply, format!("Approved {}{at}.", task_name(&task.path)))
}

pub async fn reject(context: &Context, args: RejectArgs) -> Result<()> {
    let api = context.api()?;
    let id = api.find(&args.name.run).await?.id;
    let path = args.path.as_deref().unwrap_or_default();
    let to = Addressee { run: &id, path, wait_id: &args.seen.wait_id };
    if !args.comments.is_empty() {
        api.refuse_old_server("take comments on lines").await?;
    }
    let reply = send_rejection(&api, to, &args.feedback.unwrap_or_default(), args.comments).await?;
    confirm(context, &id, &reply, "Sent back with your feedback.".into())
}

pub async fn tell(context: &Context, args: TellArgs) -> Result<()> {
    let api = context.api()?;
    let id = api.find(&args.name.run).await?.id;
    let request = TellTaskRequest {
        run_id: id.clone(),
        path: args.path.clone(),
        request_id: request_id(),
        person: person(),
        text: args.text,
        interrupt: args.interrupt,
    };
    let reply = api.call(request, RunClient::tell_task).await?;
    let task = api.current_attempt(&id, &args.path).await?;
    let has_interrupted = task.words.last().is_some_and(|word| word.interrupted);
    if args.interrupt && !has_interrupted {
        output::warn(format!("nothing was interrupted: {}", why_not_interrupted(&task)));
    }
    let when = match task.state() {
        _ if has_interrupted => "now",
        TaskState::Failed | TaskState::Cancelled => "once it is retried",
        TaskState::Blocked => "in the turns that it and its subtasks have yet to begin",
        _ => "at its next turn, if it has one",
    };
    confirm(context, &id, &reply, format!("{} gets your guidance {when}.", task_name(&args.path)))
}

fn why_not_interrupted(task: &Task) -> &'static str {
    match task.state() {
        TaskState::Blocked => "it waits for its subtasks, so name one of them",
        TaskState::Pending => "it has not started",
        TaskState::Failed | TaskState::Cancelled => "it has stopped",
        _ => "it cannot go back to its builder now",
    }
}

pub async fn send_answer(api: &Api, to: Addressee<'_>, text: &str) -> Result<AnswerTaskResponse> {
    let request = AnswerTaskRequest {
        run_id: to.run.into(),
        path: to.path.into(),
        wait_id: to.wait_id.into(),
        request_id: request_id(),
        person: person(),
        text: text.into(),
    };
    api.call(request, RunClient::answer_task).await
}

pub async fn send_approval(
    api: &Api,
    to: Addressee<'_>,
    commit: &str,
    override_rejection: bool,
) -> Result<ApproveTaskResponse> {
    let request = ApproveTaskRequest {
        run_id: to.run.into(),
        path: to.path.into(),
        wait_id: to.wait_id.into(),
        request_id: request_id(),
        person: person(),
        commit: commit.into(),
        override_rejection,
    };
    api.call(request, RunClient::approve_task).await
}

pub async fn send_rejection(
    api: &Api,
    to: Addressee<'_>,
    feedback: &str,
    comments: Vec<Finding>,
) -> Result<RejectTaskResponse> {
    let request = RejectTaskRequest {
        run_id: to.run.into(),
        path: to.path.into(),
        wait_id: to.wait_id.into(),
        request_id: request_id(),
        person: person(),
        feedback: feedback.into(),
        comments,
        commit: String::new(),
    };
    api.call(request, RunClient::reject_task).await
}

/// Says what was done, and how to see what comes of it.
pub fn confirm(context: &Context, id: &str, reply: &impl Serialize, done: String) -> Result<()> {
    if context.json {
        return output::json(reply);
    }
    let follow = context.hints.list([(format!("wait {id}"), "follow the run")]);
    output::print([Line::of(Tone::Plain, done)].into_iter().chain(follow))
}
