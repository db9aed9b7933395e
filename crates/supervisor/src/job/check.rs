//! The check job: runs the plan's commands on a commit, and finds out whether a failure is the
//! commit's own.
//!
//! A check that fails is run again, alone and in a cold checkout, so that nothing which an earlier
//! run left can make it pass. If it fails again, it is tried on the base.

mod base;
mod edits;
mod turns;

use std::path::Path;
use std::time::{Duration, Instant};

use retake_core::outcome::{Checked, FailedCheck, Outcome};
use retake_git::{Checkout, Start};
use retake_proto::v1::{Check, CheckJob, Checking};

use self::turns::Turns;
use super::shell::{Failed, Script};
use super::{Step, Supervisor};

/// `setup` or a check, and how it failed.
struct Fault {
    /// The check's index, or `None` for `setup`.
    check: Option<usize>,
    failed: Failed,
}

impl Supervisor<'_> {
    pub(super) fn check(&mut self, check: &CheckJob) -> Step<Outcome> {
        self.run_checks(&check.commit, &self.checking(&check.commands)).map(Outcome::Checked)
    }

    /// The job's checks. One of the first format has only their `commands`.
    pub(super) fn checking(&self, commands: &[String]) -> Checking {
        let check = |command: &String| Check { command: command.clone(), ..Check::default() };
        let plain =
            || Checking { checks: commands.iter().map(check).collect(), ..Checking::default() };
        self.job.checking.clone().unwrap_or_else(plain)
    }

    /// Finds the first check that really fails on `commit`. That may be `setup`.
    pub(super) fn run_checks(&mut self, commit: &str, checking: &Checking) -> Step<Checked> {
        if checking.checks.is_empty() {
            return Ok(Checked::default());
        }
        let mut turns = self.turns(checking)?;
        let (mut doubted, mut flaky) = (Vec::new(), Vec::new());
        // A `setup` that only needs an empty place is not flaky.
        let mut is_setup_excused = false;
        let mut start = if checking.cold { Start::Cold } else { Start::Warm };
        let (fault, warm) = loop {
            let (fault, warm) = self.in_throwaway(commit, start, |this, dir, checkout| {
                let fault = this.round(dir, checkout, checking, &doubted, &mut turns)?;
                Ok((fault, checkout.is_some_and(Checkout::is_warm)))
            })?;
            let has_passed =
                |step: &&Option<usize>| fault.as_ref().is_none_or(|it| **step < it.check);
            flaky.extend(doubted.iter().filter(has_passed));
            match fault {
                Some(Fault { check, .. })
                    if (warm || checking.confirm) && !doubted.contains(&check) =>
                {
                    is_setup_excused |= warm && check.is_none();
                    self.note("running it again, alone and in a new checkout, in case it failed by chance");
                    doubted.push(check);
                    start = Start::Cold;
                    self.setup_deadline = Instant::now() + self.setup_timeout;
                }
                fault => break (fault, warm),
            }
        };
        let job = self.job;
        let command = |step: Option<usize>| {
            step.map_or(&job.setup, |it| &checking.checks[it].command).clone()
        };
        flaky.retain(|step: &Option<usize>| step.is_some() || !is_setup_excused);
        flaky.sort();
        flaky.dedup();
        let flaky = flaky.into_iter().map(command).collect();
        let Some(fault) = fault else { return Ok(Checked { failed: None, flaky, warm }) };
        let on_base = self.same_on_base(commit, checking, &fault, &mut turns)?;
        let failed =
            FailedCheck { command: command(fault.check), output: fault.failed.output(), on_base };
        Ok(Checked { failed: Some(failed), flaky, warm })
    }

    /// Sets `dir` up, and runs the checks until one fails. Those that are `doubted` run alone.
    fn round(
        &mut self,
        dir: &Path,
        checkout: Option<&Checkout>,
        checking: &Checking,
        doubted: &[Option<usize>],
        turns: &mut Turns,
    ) -> Step<Option<Fault>> {
        if let Some(failed) = self.set_up(dir, checkout)? {
            return Ok(Some(Fault { check: None, failed }));
        }
        let (output_file, mut time_left) = (self.check_output_of(self.job.job_id)?, self.timeout);
        self.watch_for_edits(checkout)?;
        for (index, check) in checking.checks.iter().enumerate() {
            let _turn =
                self.take_turn_to_check(turns, check.exclusive || doubted.contains(&Some(index)))?;
            let failed = self.run_check(check, dir, &mut time_left, Some(&output_file))?;
            let edited = self.undo_edits(checkout)?;
            self.warn_of_edits(check, edited);
            if let Some(failed) = failed {
                return Ok(Some(Fault { check: Some(index), failed }));
            }
        }
        Ok(None)
    }

    /// Only the time for which a check runs is taken from `time_left`, and not its wait for a turn.
    fn run_check(
        &mut self,
        check: &Check,
        dir: &Path,
        time_left: &mut Duration,
        output_file: Option<&Path>,
    ) -> Step<Option<Failed>> {
        let deadline = Instant::now() + *time_left;
        let failed = self.shell(Script { text: &check.command, dir, deadline, output_file });
        *time_left = deadline.saturating_duration_since(Instant::now());
        failed
    }
}
