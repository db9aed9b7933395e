//! `pr open` and `pr sync`.

use anyhow::Result;
use clap::{Args, Subcommand};
use retake_core::plan::{ForgeKind, Plan, PullRequest};
use retake_proto::v1::{OpenPullRequestRequest, PullRequestState, Run, RunState};
use retake_rpc::RunClient;

use super::{RunName, start};
use crate::context::Context;
use crate::exit::Exit;
use crate::view::line::{Line, Tone};
use crate::view::pull_requests;
use crate::{forge, output};

#[derive(Debug, Subcommand)]
pub enum PrCommand {
    /// Open a pull request for a run's result, now or when it has one, and tend it
    Open(OpenArgs),
    /// Act at once on a pull request's reviews, comments, CI and conflicts
    Sync(RunName),
}

#[derive(Debug, Args)]
pub struct OpenArgs {
    #[command(flatten)]
    name: RunName,
    /// github, gitlab or gitea [default: guessed from the remote]
    #[arg(long, value_name = "KIND")]
    forge: Option<ForgeKind>,
    /// The branch to merge into [default: the branch that the run started from]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// A label for it. May be repeated
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// Someone to ask for a review. May be repeated
    #[arg(long = "reviewer", value_name = "LOGIN")]
    reviewers: Vec<String>,
    /// Open one for each top-level task that has landed
    #[arg(long)]
    per_task: bool,
    /// The most rounds that reviews, red CI and conflicts may begin [default: 10]
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
}

impl PrCommand {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let run = match self {
            Self::Open(args) => open(context, args).await?,
            Self::Sync(name) => sync(context, &name.run).await?,
        };
        if context.json {
            output::json(&run)?;
        } else {
            output::print(pull_requests::lines(&run).into_iter().chain(outlook(context, &run)))?;
        }
        Ok(Exit::success_if(!forge::is_held_up(&run)))
    }
}

async fn open(context: &Context, args: OpenArgs) -> Result<Run> {
    let OpenArgs { name, forge, base, draft, labels, reviewers, per_task, max_rounds } = args;
    let options = PullRequest { forge, base, draft, labels, reviewers, per_task, max_rounds };
    let api = context.api()?;
    let run = api.find(&name.run).await?;
    let earlier = run.forge.and_then(|state| state.options).unwrap_or_default();
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let plan = Plan {
        repo: given(run.repo),
        base_branch: given(run.base_branch),
        pull_request: Some(options.clone().or(earlier.into())),
        ..Plan::default()
    };
    forge::check_access(context, &plan)?;
    // The service finds the token there.
    start::leave_environment(&api, &run.id)?;
    let request = OpenPullRequestRequest { run_id: run.id, options: Some((&options).into()) };
    let asked = api.call(request, RunClient::open_pull_request).await?;
    forge::looked_at(&api, asked.run.unwrap_or_default()).await
}

async fn sync(context: &Context, name: &str) -> Result<Run> {
    let api = context.api()?;
    let run = api.find(name).await?;
    let pulls = run.forge.iter().flat_map(|state| &state.pull_requests);
    let parts =
        pulls.filter(|pull| pull.run_id != run.id && pull.state() == PullRequestState::Open);
    for part in parts {
        sync_one(context, api.find(&part.run_id).await?).await?;
    }
    sync_one(context, run).await
}

async fn sync_one(context: &Context, run: Run) -> Result<Run> {
    let api = context.api()?;
    // This shell may have a better token than the one that the run was left.
    if run.forge.as_ref().is_some_and(|state| !state.error.is_empty()) {
        start::leave_environment(&api, &run.id)?;
    }
    forge::sync(&api, &run.id).await
}

/// What happens next, if anything does.
fn outlook(context: &Context, run: &Run) -> Vec<Line> {
    let has_none = run.forge.as_ref().is_none_or(|state| state.pull_requests.is_empty());
    let text = match run.state() {
        _ if forge::is_held_up(run) => return Vec::new(),
        RunState::Running | RunState::Waiting if has_none => "It opens when the run has completed.",
        RunState::Running | RunState::Waiting => "A round is under way.",
        RunState::Completed if has_none => "The run changed nothing, so it has no pull request.",
        _ if has_none => "The run has not completed. It opens if a `retry` completes it.",
        _ => return Vec::new(),
    };
    let is_live = matches!(run.state(), RunState::Running | RunState::Waiting);
    let follow =
        is_live.then(|| context.hints.list([(format!("wait {}", run.id), "follow the run")]));
    [Line::of(Tone::Plain, text)].into_iter().chain(follow.into_iter().flatten()).collect()
}
