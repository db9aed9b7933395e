//! `status`.

use anyhow::Result;
use clap::Args;

use super::RunName;
use crate::context::Context;
use crate::full_disk;
use crate::view::section::Detail;

#[derive(Debug, Args)]
pub struct StatusArgs {
    #[command(flatten)]
    name: RunName,
    /// Show every task and every finding in full
    #[arg(long, short)]
    all: bool,
}

pub async fn status(context: &Context, args: StatusArgs) -> Result<()> {
    let api = context.api()?;
    full_disk::warn(context, &api);
    let view = api.view(&args.name.run).await?;
    crate::follow::show(context, view, if args.all { Detail::FULL } else { Detail::BRIEF })
}
