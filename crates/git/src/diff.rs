//! Patches, for people to read.

use std::collections::BTreeSet;
use std::io::Write;

use crate::command::{Git, fields, lossy};
use crate::{Cache, Commit, Result};

/// How a diff looks. The default is a plain patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DiffOptions {
    /// Only a count of changed lines for each file.
    pub stat: bool,
    /// With a terminal's colours.
    pub colour: bool,
}

impl Cache {
    /// Writes the change from one commit to another. It runs no external diff or text conversion,
    /// and stops with [`Error::Io`](crate::Error::Io) as soon as `out` fails.
    pub fn diff(
        &self,
        from: &Commit,
        to: &Commit,
        options: DiffOptions,
        out: &mut dyn Write,
    ) -> Result<()> {
        write(self.store.git(), from, to, options, out)
    }

    /// The paths at which two commits differ. A rename counts as both of its paths.
    pub fn changed_files(&self, from: &Commit, to: &Commit) -> Result<BTreeSet<String>> {
        let git = self.store.git().args(["diff-tree", "-r", "--name-only", "--no-renames", "-z"]);
        let git = git.args(["--ignore-submodules=none", from.as_str(), to.as_str(), "--"]);
        Ok(fields(&git.run(&format!("compare {from} with {to}"))?).map(lossy).collect())
    }
}

pub(crate) fn write(
    git: Git,
    from: &Commit,
    to: &Commit,
    options: DiffOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let action = format!("show the change from {from} to {to}");
    git.config("core.quotePath=false")
        .args(["diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"])
        .arg(if options.stat { "--stat" } else { "--patch" })
        .arg(if options.colour { "--color=always" } else { "--color=never" })
        .args(["--ignore-submodules=none", from.as_str(), to.as_str(), "--"])
        .stream(&action, out)?
        .success(&action)
        .map(drop)
}
