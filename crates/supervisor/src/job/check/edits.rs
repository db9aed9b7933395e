//! Keeps one check's edits to tracked files from the next, which must judge the commit itself.

use std::path::PathBuf;

use retake_core::text;
use retake_core::warning::{Warning, WarningKind};
use retake_git::Checkout;
use retake_proto::v1::Check;

use crate::job::{Step, Supervisor, crashed};
use crate::scrutiny::names;

impl Supervisor<'_> {
    /// Notes the tracked files of the job's checkout, if it has one, as `setup` has left them.
    pub(super) fn watch_for_edits(&self, checkout: Option<&Checkout>) -> Step<()> {
        let Some(checkout) = checkout else { return Ok(()) };
        if !checkout.path().is_dir() {
            return Err(crashed("`setup` has removed its own checkout"));
        }
        self.git_saving(|| checkout.remember_files())
    }

    /// Puts those files back, and gives the ones that had changed.
    pub(super) fn undo_edits(&self, checkout: Option<&Checkout>) -> Step<Vec<PathBuf>> {
        let Some(checkout) = checkout.filter(|it| it.path().is_dir()) else {
            return Ok(Vec::new());
        };
        self.git_saving(|| {
            let edited = checkout.edited_files()?;
            checkout.restore_files(&edited).map(|()| edited)
        })
    }

    pub(super) fn warn_of_edits(&mut self, check: &Check, edited: Vec<PathBuf>) {
        let text = format!(
            "The check `{}` edited tracked files. Its edits are not in the commit, and no later \
             check saw them. A command whose edits should land belongs under `format`. One \
             whose edits should fail it must end in `&& git diff --exit-code`.",
            text::first_line(&check.command, 200)
        );
        if let Some(warning) = Warning::about(WarningKind::CheckEdits, text, names(&edited)) {
            self.warn(warning);
        }
    }
}
