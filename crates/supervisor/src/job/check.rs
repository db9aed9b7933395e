//! The check job: runs the plan's commands on a commit.

use std::time::Instant;

use retake_core::outcome::{FailedCheck, Outcome};
use retake_core::text;
use retake_proto::v1::CheckJob;

use super::{Step, Supervisor, timed_out};

impl Supervisor<'_> {
    pub(super) fn check(&mut self, check: &CheckJob) -> Step<Outcome> {
        self.run_checks(&check.commit, &check.commands).map(Outcome::Checked)
    }

    /// The first command that fails on a fresh checkout of `commit`. That may be `setup`.
    pub(super) fn run_checks(
        &mut self,
        commit: &str,
        commands: &[String],
    ) -> Step<Option<FailedCheck>> {
        if commands.is_empty() {
            return Ok(None);
        }
        self.in_throwaway(commit, |this, dir| {
            if let Some(failed) = this.set_up(dir)? {
                return Ok(Some(failed));
            }
            let deadline = Instant::now() + this.timeout;
            for command in commands {
                let name = text::first_line(&this.mask.text(command), 200);
                let late =
                    timed_out(&format!("at `{name}`, the checks had run"), this.timeout, "timeout");
                if let Some(failed) = this.shell(command, dir, deadline, late)? {
                    return Ok(Some(failed));
                }
            }
            Ok(None)
        })
    }
}
