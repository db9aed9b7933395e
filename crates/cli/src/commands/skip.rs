//! `skip`.

use std::collections::HashSet;

use anyhow::Result;
use clap::Args;
use retake_proto::v1::SkipTaskRequest;
use retake_rpc::RunClient;

use super::{RunName, word};
use crate::api::request_id;
use crate::context::{Context, person};
use crate::view::words;

/// How many of the tasks that go with it are named.
const NAMED: usize = 50;

#[derive(Debug, Args)]
pub struct SkipArgs {
    #[command(flatten)]
    name: RunName,
    /// The task to drop, with its subtasks
    path: String,
    /// Let the tasks that need it start without it, instead of dropping them too
    #[arg(long)]
    keep_dependents: bool,
    /// Why, for the reviewers above it and the report
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

pub async fn skip(context: &Context, args: SkipArgs) -> Result<()> {
    let api = context.api()?;
    let before = api.run(&args.name.run).await?;
    let (id, target) = (&before.id, api.current_attempt(&before.id, &args.path).await?);
    let request = SkipTaskRequest {
        run_id: id.clone(),
        path: target.path.clone(),
        request_id: request_id(),
        person: person(),
        keep_dependents: args.keep_dependents,
        reason: args.reason.unwrap_or_default(),
    };
    let reply = api.call(request, RunClient::skip_task).await?;

    let earlier = before.tasks.iter().filter(|task| task.skipped).map(|task| task.anchor_id);
    let known: HashSet<_> = earlier.chain([target.anchor_id]).collect();
    let after = api.run(id).await?.tasks;
    let dropped = after.iter().filter(|it| it.current && it.skipped);
    let dropped: Vec<_> = dropped.filter(|task| !known.contains(&task.anchor_id)).collect();
    let done = match &*dropped {
        [] => format!("Skipped {}.", target.path),
        others => format!("Skipped {}, and with it {}.", target.path, words::paths(others, NAMED)),
    };
    word::confirm(context, id, &reply, done)
}
