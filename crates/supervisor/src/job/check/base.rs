//! Trying a failed check without the change.

use std::path::Path;
use std::time::Instant;

use retake_core::outcome::BaseFailure;
use retake_core::plan;
use retake_git::{Checkout, Start};
use retake_proto::v1::Checking;

use super::Fault;
use super::turns::Turns;
use crate::files;
use crate::job::shell::{Ending, Failed, NOT_FOUND};
use crate::job::{Step, Supervisor, given, name_for};

impl Supervisor<'_> {
    /// How the step that failed on `commit` fails on the base, if it ends the same way there.
    pub(super) fn same_on_base(
        &mut self,
        commit: &str,
        checking: &Checking,
        fault: &Fault,
        turns: &mut Turns,
    ) -> Step<Option<BaseFailure>> {
        // A check that has passed there was set up first.
        let is_known_to_pass = match fault.check {
            Some(index) => checking.checks[index].passes_on_base,
            None => checking.checks.iter().any(|check| check.passes_on_base),
        };
        let failed = match given(&checking.base_commit) {
            Some(base) if base == commit => Some(fault.failed.clone()),
            Some(_) if !is_known_to_pass => self.on_base(checking, fault.check, turns)?,
            _ => None,
        };
        Ok(failed.filter(|it| it.ending == fault.failed.ending).map(|failed| BaseFailure {
            commit: checking.base_commit.as_str().into(),
            output: failed.output(),
            missing_program: (missing_program(&failed))
                // The change may have brought the program, which then fails in its own way.
                .filter(|&name| missing_program(&fault.failed) == Some(name))
                .map(str::to_owned),
        }))
    }

    /// How a step fails on the base. Siblings ask the same, so the first to find out leaves a record.
    fn on_base(
        &mut self,
        checking: &Checking,
        step: Option<usize>,
        turns: &mut Turns,
    ) -> Step<Option<Failed>> {
        let checks = checking.checks.iter().take(step.map_or(0, |index| index + 1));
        let commands = [&self.job.setup].into_iter().chain(checks.map(|check| &check.command));
        let mut parts: Vec<&str> = commands.map(String::as_str).collect();
        let is_own = parts.iter().any(|&it| plan::Check::from(it).mentions("RETAKE_TASK"));
        let terms = format!("{} {:?}", checking.round, self.timeout);
        parts.extend([&*checking.base_commit, &self.job.base_commit, &self.job.workdir, &terms]);
        parts.extend(is_own.then_some(&*self.job.task_path));
        let name = name_for(&parts);
        let record = self.checkouts()?.join(format!("base-{name}.json"));
        let _lock = self.queue_for(&record.with_extension("lock"), true, turns)?;
        if let Ok(Some(known)) = files::read_json(&record) {
            return Ok(known);
        }
        self.note(format_args!("trying the same without the change, on {}", checking.base_commit));
        self.setup_deadline = Instant::now() + self.setup_timeout;
        let failed =
            self.in_throwaway(&checking.base_commit, Start::Cold, |this, dir, checkout| {
                this.run_up_to(dir, checkout, checking, step, turns)
            })?;
        // Without the record, the next job only has to find out again.
        files::replace_json(&record, &failed).ok();
        Ok(failed)
    }

    /// Runs a step after all before it, whose output it may need, whatever becomes of those.
    fn run_up_to(
        &mut self,
        dir: &Path,
        checkout: Option<&Checkout>,
        checking: &Checking,
        step: Option<usize>,
        turns: &mut Turns,
    ) -> Step<Option<Failed>> {
        let setup = self.set_up(dir, checkout)?;
        let (None, Some(last)) = (&setup, step) else {
            return Ok(setup.filter(|_| step.is_none()));
        };
        let (mut failed, mut time_left) = (None, self.timeout);
        self.watch_for_edits(checkout)?;
        for (index, check) in checking.checks[..=last].iter().enumerate() {
            let _turn = self.take_turn_to_check(turns, check.exclusive || index == last)?;
            failed = self.run_check(check, dir, &mut time_left, None)?;
            self.undo_edits(checkout)?;
        }
        Ok(failed)
    }
}

/// The program of which a shell said `sh: 1: NAME: not found`, or `NAME: command not found`.
fn missing_program(failed: &Failed) -> Option<&str> {
    let mut lines =
        failed.tail.lines().rev().filter(|_| failed.ending == Ending::Exited(NOT_FOUND));
    let said = lines.find_map(|line| {
        line.strip_suffix(": not found").or(line.strip_suffix(": command not found"))
    });
    said?.rsplit(": ").next()
}
