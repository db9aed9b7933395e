//! `update`.

use anyhow::Result;
use clap::Args;
use retake_git::{Commit, LocalRepo};
use retake_proto::v1::{Run, UpdateRunRequest};
use retake_rpc::RunClient;

use super::{RunName, word};
use crate::api::request_id;
use crate::context::{Context, person};
use crate::exit::{Exit, bad_input, from_git};
use crate::follow::{Interrupt, follow};
use crate::repository;
use crate::view::hints::quote;
use crate::view::words::short;

#[derive(Debug, Args)]
pub struct UpdateArgs {
    #[command(flatten)]
    name: RunName,
    /// The branch, tag or commit [default: the branch that the run started from]
    #[arg(long, value_name = "REV")]
    onto: Option<String>,
    /// Do not follow the run
    #[arg(long, short)]
    detach: bool,
}

pub async fn update(context: &Context, args: UpdateArgs) -> Result<Exit> {
    let api = context.api()?;
    let before = api.find(&args.name.run).await?;
    let onto = match repository::own(&before) {
        Some(repo) => vetted(&repo, &before, args.onto)?,
        None => args.onto.unwrap_or_default(),
    };
    let (run_id, request_id) = (before.id.clone(), request_id());
    let request = UpdateRunRequest { run_id, request_id, person: person(), onto };
    let reply = api.call(request, RunClient::update_run).await?;
    if args.detach {
        word::confirm(context, &before.id, &reply, format!("Run {} is being updated.", before.id))?;
        return Ok(Exit::Success);
    }
    follow(context, &api, &before.id, before.version, Interrupt::catch()?).await
}

/// Finds what is wrong with a revision before a round is begun for it.
fn vetted(repo: &LocalRepo, run: &Run, onto: Option<String>) -> Result<String> {
    if let Some(revision) = onto {
        let commit = repo.resolve(&revision).map_err(from_git)?;
        return Ok(repo.branch_of(&revision).unwrap_or_else(|| commit.to_string()));
    }
    let branch = if run.base_branch.is_empty() { "HEAD" } else { &run.base_branch };
    let tip = repo.resolve(branch).map_err(from_git)?;
    let base = run.base_commit.parse::<Commit>().ok();
    if base.is_some_and(|base| repo.is_ancestor(&base, &tip).is_ok_and(|has_it| !has_it)) {
        return Err(bad_input(format!(
            "{branch} does not have {}, which the run builds on; `--onto {}` moves only the run's own \
             changes there",
            short(&run.base_commit),
            quote(branch)
        )));
    }
    Ok(String::new())
}
