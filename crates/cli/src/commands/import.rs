//! `import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use retake_proto::v1;

use crate::context::Context;
use crate::output;
use crate::plan::{ListFile, read_text};

#[derive(Debug, Args)]
pub struct ImportArgs {
    /// A list from Spec Kit, OpenSpec, Kiro, superpowers or Task Master, or in plain Markdown; - for standard input
    file: PathBuf,
    /// Which of Task Master's lists to take [default: the only one with open tasks, or else master]
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
}

pub fn import(context: &Context, args: &ImportArgs) -> Result<()> {
    let file = ListFile::at(&args.file);
    let imported = file.import(&read_text(&args.file)?, args.tag.as_deref())?;
    if context.json {
        return output::json(&v1::Plan::from(&imported.into_plan()));
    }
    // What `retake run` would give the list itself.
    let review = (!file.has_default_review()?).then_some("standard");
    output::bytes(imported.to_yaml(review)?.as_bytes())
}
