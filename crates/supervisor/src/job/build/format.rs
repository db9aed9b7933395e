//! The plan's `format`: commands that run after the builder, whose changes join its own.

use std::time::Instant;

use retake_core::text;
use retake_core::warning::{Warning, WarningKind};
use retake_git::Checkout;

use super::tree::Site;
use crate::job::shell::Script;
use crate::job::{Step, Supervisor};
use crate::scrutiny::names;

/// How much of the end of a failed command's output its warning has.
const QUOTED: usize = 1_500;

impl Supervisor<'_> {
    /// Runs them all, within one `setup_timeout`. One that fails only gives a warning, since a
    /// linter also fails over what it could not mend, and that is for a check to judge.
    pub(super) fn format(&mut self, site: &Site<'_>, checkout: &Checkout) -> Step<Vec<Warning>> {
        self.git_saving(|| checkout.remember_files())?;
        let (dir, deadline) = (checkout.path(), Instant::now() + self.setup_timeout);
        let mut warnings = Vec::new();
        for text in &site.build.format_commands {
            if let Some(failed) = self.shell(Script { text, dir, deadline, output_file: None })? {
                let (command, output) = (text::first_line(text, 200), failed.output());
                let text = format!(
                    "The `format` command `{command}` failed:\n{}",
                    text::tail(&output, QUOTED)
                );
                warnings.push(Warning::new(WarningKind::FormatFailed, text, Vec::new()));
            }
        }
        // A builder could never undo what a formatter does to a protected file after it.
        self.git_saving(|| {
            let mut edited = checkout.edited_files()?;
            let protected = site.protected_among(names(&edited))?;
            edited.retain(|path| protected.iter().any(|it| *it == path.to_string_lossy()));
            checkout.restore_files(&edited)
        })?;
        Ok(warnings)
    }
}
