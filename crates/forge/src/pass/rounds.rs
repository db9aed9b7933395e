//! Beginning the next round on a pull request.

use retake_core::outcome::MAX_TEXT;
use retake_core::plan::PullRequest;
use retake_core::text;
use retake_git::Commit;
use retake_proto::v1::tend_run_request::Step;
use retake_proto::v1::{ApproveTaskRequest, FailureCause, Round, RoundCause, RunState, TaskAction};
use retake_rpc::RunClient;

use super::{Pass, SERVICE, requests, stack};
use crate::error::{Error, Result, unusable};
use crate::forges::{Check, CheckState, Thread};
use crate::text::incoming::{plain, visible};

/// How many failed checks an agent is shown the logs of.
const MAX_LOGS: usize = 4;

impl Pass<'_, '_> {
    /// How many rounds have been used, and how many may be. Taking in a person's commits is free.
    pub(super) fn rounds(&self) -> (usize, usize) {
        let counted =
            self.ledger.state.rounds.iter().filter(|it| it.cause() != RoundCause::Commits);
        let bound = self.ledger.options().max_rounds.unwrap_or(PullRequest::DEFAULT_ROUNDS);
        (counted.count(), bound as usize)
    }

    /// Begins a round, if anything calls for one. People come first, and CI is judged only on a branch
    /// that merges.
    pub(super) fn begin_round(&mut self, number: u64, tip: &Commit, base: &Commit) -> Result<()> {
        let (used, bound) = self.rounds();
        if used >= bound || self.ledger.run.state() == RunState::Cancelled {
            return Ok(());
        }
        let round = |cause: RoundCause| Round { cause: cause.into(), ..Round::default() };
        let remarks = self.remarks(Thread::Pull(number))?.clone();
        if let Some(request) =
            requests::next(self.connection, &remarks, &self.ledger.state.handled)?
        {
            self.ledger.state.handled.extend(request.remark_ids);
            let (person, remark_ids) = (request.person, request.reply_ids);
            let round = Round { person, remark_ids, ..round(RoundCause::Review) };
            return self.start(round, tip, tip, Step::Feedback(request.feedback));
        }
        let merge = format!("base-{base:.12}-{tip:.12}");
        if !self.ledger.state.handled.contains(&merge) && self.needs_update(tip, base)? {
            self.ledger.state.handled.push(merge);
            return self.start(
                round(RoundCause::Update),
                tip,
                tip,
                Step::OntoCommit(base.to_string()),
            );
        }
        match self.failures(tip, base)? {
            Some(feedback) => self.start(round(RoundCause::Ci), tip, tip, Step::Feedback(feedback)),
            None => Ok(()),
        }
    }

    /// Records a round, and begins it `from` a commit, in one step.
    pub(super) fn start(
        &mut self,
        mut round: Round,
        tip: &Commit,
        from: &Commit,
        step: Step,
    ) -> Result<()> {
        let run = &self.ledger.run;
        let step = match step {
            Step::Feedback(feedback) => Step::Feedback(text::head(&feedback, MAX_TEXT)),
            Step::OntoCommit(base) => {
                self.hosted.offer_base(&base.parse()?, &run.id)?;
                Step::OntoCommit(base)
            }
            other => other,
        };
        // A run that has failed goes on from its own work, and meets the branch when it is delivered.
        let starts_afresh =
            run.state() == RunState::Completed || matches!(step, Step::OntoCommit(_));
        let from = Some(from).filter(|from| starts_afresh && from.as_str() != run.head_commit);
        from.map_or(Ok(()), |from| self.hosted.offer_work(from, &run.id))?;
        if starts_afresh {
            round.tip_commit = tip.to_string();
        }
        let person = Some(round.person.clone()).filter(|it| !it.is_empty());
        tracing::info!(run = run.id, cause = round.cause().as_str_name(), "a round is due");
        self.ledger.state.rounds.push(round);
        self.ledger.state.due = false;
        self.ledger.take_step(person.as_deref().unwrap_or(SERVICE), from, Some(step))
    }

    fn needs_update(&self, tip: &Commit, base: &Commit) -> Result<bool> {
        let (hosted, run) = (&self.hosted, &self.ledger.run);
        let is_allowed =
            self.root().is_some_and(|root| root.actions().any(|it| it == TaskAction::Update));
        if !is_allowed || hosted.is_ancestor(base, tip)? {
            return Ok(false);
        }
        if hosted.is_ancestor(&self.commit(&run.base_commit)?, base)? {
            return Ok(hosted.conflict(base, tip)?);
        }
        // An update moves only the run's own change. That is right if what it was stacked on has been
        // squashed or rebased into the base, and might otherwise lose somebody's commits.
        if self.was_stacked()? {
            return Ok(true);
        }
        match hosted.conflict(base, tip)? {
            false => Ok(false),
            true => Err(unusable(
                "the pull request conflicts with its base, which lacks the commit that the run started \
                 from: `retake update --onto` moves the run there",
            )),
        }
    }

    fn was_stacked(&self) -> Result<bool> {
        let run = &self.ledger.run;
        let Some(need) = stack::needs(run).first() else { return Ok(false) };
        let state = self.ledger.api.run(&run.namespace, need)?.and_then(|need| need.forge);
        Ok(run.part.is_some() || state.is_some_and(|state| stack::own_pull(need, &state).is_some()))
    }

    /// What CI says of the tip, once it has finished, if a check fails that does not fail on the base.
    fn failures(&self, tip: &Commit, base: &Commit) -> Result<Option<String>> {
        let (forge, state) = (&self.connection.forge, &self.ledger.state);
        let was_tried = |it: &Round| it.cause() == RoundCause::Ci && it.tip_commit == tip.as_str();
        if self.ledger.run.state() != RunState::Completed || state.rounds.iter().any(was_tried) {
            return Ok(None);
        }
        let mut checks = forge.checks(tip.as_str())?;
        let is_pending = checks.iter().any(|check| check.state == CheckState::Pending);
        checks.retain(|check| check.state == CheckState::Failed);
        if is_pending || checks.is_empty() {
            return Ok(None);
        }
        let on_base = forge.checks(base.as_str())?;
        // One that is still running there may yet fail.
        let excuses = |it: &Check, check: &Check| {
            it.state != CheckState::Passed && without_event(&it.name) == without_event(&check.name)
        };
        checks.retain(|check| !on_base.iter().any(|it| excuses(it, check)));
        let room = (MAX_TEXT - 2_000) / checks.len().clamp(1, MAX_LOGS);
        let mut feedback = String::from("CI fails on the pull request. What it printed follows.");
        for (index, check) in checks.iter().enumerate() {
            feedback += &format!("\n\n## {}", text::first_line(&plain(&check.name), 100));
            if index < MAX_LOGS {
                feedback += &self.account_of(tip, check, room)?;
            }
        }
        Ok((!checks.is_empty()).then_some(feedback))
    }

    fn account_of(&self, tip: &Commit, check: &Check, room: usize) -> Result<String> {
        let log = match self.connection.forge.log(tip.as_str(), check, room * 2) {
            Err(error) if error.is_permanent() => None,
            log => log?,
        };
        let said =
            text::head(&format!("{}\n\n{}", plain(&check.url), visible(&check.summary)), room / 3);
        let log = log.map(|log| text::tail(&without_colours(&log), room - said.len()));
        Ok(format!("\n\n{}\n\n{}", said.trim(), log.unwrap_or_default()))
    }

    /// A round in which the agent saw nothing to change has failed the run. Its files are the branch's
    /// own, so the run may go on from them, and the reply says what the agent said.
    pub(super) fn accept_no_change(&mut self) -> Result<()> {
        let is_in_round = self.ledger.state.rounds.last().is_some_and(|round| !round.done);
        let Some(root) = self.root().filter(|root| {
            is_in_round
                && root.failure_cause() == FailureCause::Unchanged
                && root.commit == root.base_commit
        }) else {
            return Ok(());
        };
        let request = ApproveTaskRequest {
            run_id: self.ledger.run.id.clone(),
            path: ".".into(),
            person: SERVICE.into(),
            commit: root.commit.clone(),
            override_rejection: true,
            ..ApproveTaskRequest::default()
        };
        self.ledger.api.call(request, RunClient::approve_task)?;
        Err(Error::Stale)
    }
}

/// Gitea's Actions name the same job differently on a branch and on a pull request.
fn without_event(name: &str) -> &str {
    name.trim_end_matches(" (push)").trim_end_matches(" (pull_request)")
}

fn without_colours(log: &str) -> String {
    let mut pieces = log.split("\x1b[");
    let first = pieces.next();
    let rest =
        pieces.map(|it| it.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |it| it.1));
    plain(&first.into_iter().chain(rest).collect::<String>())
}
