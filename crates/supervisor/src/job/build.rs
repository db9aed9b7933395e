//! The build job: runs a task's agent, and makes one commit of what it leaves.

mod account;
mod diff;
mod format;
mod ledger;
mod tree;

use std::path::Path;

use fail::fail_point;
use retake_core::outcome::{Built, Failure, FailureCause, Outcome};
use retake_core::warning::{Warning, WarningKind};
use retake_core::{prompt, text};
use retake_proto::v1::{AgentSession, BuildJob};

use self::ledger::{Ledger, Stage, Turn};
use super::agent::Agent;
use super::{Step, Supervisor, crashed, given, redact};
use crate::files;
use crate::report::Reports;

impl Supervisor<'_> {
    pub(super) fn build(&mut self, build: &BuildJob) -> Step<Outcome> {
        // Until the ledger is read, work may be here.
        let mut ledger = self.open_ledger(build).map_err(|failure| kept(failure, true))?;
        let built = match self.job.repository {
            Some(_) => self.build_commit(build, &mut ledger),
            None => self.build_in_place(build, &mut ledger),
        };
        let is_kept = self.job.repository.is_none() || ledger.holds_checkout();
        built.map(Outcome::Built).map_err(|failure| kept(failure, is_kept))
    }

    fn build_in_place(&mut self, build: &BuildJob, ledger: &mut Ledger) -> Step<Built> {
        if build.call.is_none() {
            return Ok(Built::default());
        }
        if let Some(turn) = self.finished_turn(build, ledger) {
            return self.result_of(turn);
        }
        let (agent, dir) = (self.agent()?, self.plain_dir()?);
        if let Some(failed) = self.set_up(&dir, None)? {
            return Err(setup_failed(&failed.output()));
        }
        let session = ledger.session(agent.call);
        let turn = self.take_turn(build, ledger, &agent, &dir, session)?;
        self.result_of(turn)
    }

    /// What a finished turn says, without its commit.
    fn result_of(&mut self, turn: Turn) -> Step<Built> {
        let text =
            "The builder's own program denied it these changes, so the work may be incomplete.";
        if let Some(warning) = Warning::about(WarningKind::Denied, text, turn.denied.clone()) {
            self.warn(warning);
        }
        turn.built()
    }

    /// This turn, if an earlier job's agent finished it. That job was charged for it.
    fn finished_turn(&mut self, build: &BuildJob, ledger: &Ledger) -> Option<Turn> {
        let turn = ledger.finished_turn(build.turn)?;
        self.note("the agent finished this turn in an earlier job, so it is not run again");
        self.spent.session = ledger.last_session();
        Some(turn)
    }

    /// Runs the agent, and records that it has finished before anything else can go wrong.
    fn take_turn(
        &mut self,
        build: &BuildJob,
        ledger: &mut Ledger,
        agent: &Agent<'_>,
        dir: &Path,
        session: Option<AgentSession>,
    ) -> Step<Turn> {
        if ledger.move_to(dir) && session.is_some() {
            self.prompt_additions.push(prompt::moved_to(&dir.to_string_lossy()));
        }
        ledger.record(Stage::Working, session.as_ref()).map_err(crashed)?;
        self.offer_check_output(build)?;
        let ended = self.run_agent(agent, dir, session.as_ref());
        if ended.as_ref().is_err_and(|it| it.cause == Some(FailureCause::ContextOverflow)) {
            ledger.record(Stage::Working, None).map_err(crashed)?;
        }
        let final_message = ended?;
        let reported = Reports::read(self.dir).and_then(|reports| reports.built(self.job, build));
        let unusable = |error| crashed(format!("the agent's reports cannot be used: {error}"));
        let mut built = reported.map_err(unusable)?;
        let message = self.commit_message(build, &built.summary);
        if built.summary.is_empty() {
            built.summary = final_message;
        }
        redact::built(self.mask, &mut built);
        let denied = self.denied.iter().map(|call| self.mask.text(call)).collect();
        let turn = Turn::new(build.turn, message, built, denied);
        let session = self.spent.session.as_ref();
        let recorded = self.watch.insist(|| ledger.record(Stage::Finished(turn.clone()), session));
        if let Err(error) = recorded {
            self.note(error);
        }
        fail_point!("supervisor.after-agent");
        Ok(turn)
    }

    fn commit_message(&self, build: &BuildJob, summary: &str) -> String {
        let message = self.mask.text(&match (given(summary), &build.resolution) {
            (None, _) => build.default_message.clone(),
            (Some(summary), None) => summary.to_owned(),
            (Some(summary), Some(_)) => format!("{}\n\n{summary}", build.default_message),
        });
        if self.job.uses_forge { text::defused(&message) } else { message }
    }

    /// Gives a fix attempt all that its failed check printed, if that ran on this executor.
    fn offer_check_output(&mut self, build: &BuildJob) -> Step<()> {
        let copy = self.dir.agent_dir().join("check-output.txt");
        // `setup` may have left a link there.
        files::remove(&copy).map_err(crashed)?;
        if std::fs::copy(self.check_output_of(build.failed_check_job_id)?, &copy).is_ok() {
            self.prompt_additions.push(prompt::check_output_at(&copy.to_string_lossy()));
        }
        Ok(())
    }
}

fn kept(failure: Failure, checkout_kept: bool) -> Failure {
    Failure { checkout_kept, ..failure }
}

fn setup_failed(output: &str) -> Failure {
    crashed(format!("`setup` failed:\n{output}"))
}
