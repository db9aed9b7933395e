//! Pushing a run's result, and opening its pull request.

use std::time::Duration;

use retake_core::text;
use retake_git::{Commit, DiffOptions, Merge};
use retake_proto::time::{self, to_micros};
use retake_proto::v1::tend_run_request::Step;
use retake_proto::v1::{self, GetTaskRequest, Round, RoundCause, RunState};
use retake_rpc::RunClient;

use super::{Outlook, Pass, stack};
use crate::connection::unpushed;
use crate::error::{Error, Result, unusable};
use crate::forges::{Change, Proposal, Pull};
use crate::text::description::{TEMPLATES, Work};
use crate::text::{marks, outgoing};

/// For how many polls, and how long at most, a replica is left alone to open a pull request. Gitea
/// would open two.
const OPENING: (u32, Duration) = (20, Duration::from_secs(90));

impl Pass<'_, '_> {
    pub(super) fn open(&mut self) -> Result<Outlook> {
        let run = &self.ledger.run;
        if run.state() != RunState::Completed {
            return Ok(Outlook::AtRest);
        }
        let (start, head) = (self.commit(&run.base_commit)?, self.commit(&run.head_commit)?);
        if self.hosted.have_same_files(&start, &head)? {
            self.ledger.state.pushed_commit = head.to_string();
            return Ok(Outlook::AtRest);
        }
        let (branch, base) = (self.branch(), self.target()?);
        let [tip, base_tip] = self.hosted.tips([&branch, &base])?;
        let base_tip = base_tip.ok_or_else(|| unusable(format!("the branch {base} is gone")))?;
        if stack::needs(run).is_empty() && !self.hosted.is_ancestor(&start, &base_tip)? {
            return Err(unpushed(&base));
        }
        self.deliver(tip, None)?;
        let pull = match self.connection.forge.pull_from(&branch, &base)? {
            Some(pull) => pull,
            None if !self.claim_opening()? => {
                self.is_unfinished = true;
                return Ok(Outlook::Expectant);
            }
            None => self.connection.forge.open(&Proposal {
                title: &text::defused(&text::first_line(&self.ledger.run.title, 200)),
                body: &self.describe()?,
                branch: &branch,
                base: &base,
                is_draft: self.ledger.options().draft,
            })?,
        };
        let error = self.decorate(&pull)?;
        let Pull { number, url, state, base, .. } = pull;
        tracing::info!(run = self.ledger.run.id, "opened {url}");
        let (run_id, state, task_path) = (self.ledger.run.id.clone(), state.into(), String::new());
        let opened = v1::PullRequest { number, url, state, branch, base, run_id, task_path, error };
        (self.ledger.state.pull_requests, self.ledger.state.opening_time) = (vec![opened], None);
        self.ledger.record().map(|()| Outlook::Quiet)
    }

    /// Whether this replica is the one to open it.
    fn claim_opening(&mut self) -> Result<bool> {
        let (now, state) = (time::now(), &mut self.ledger.state);
        let patience = (self.config.poll * OPENING.0).min(OPENING.1).as_micros() as i64;
        let is_taken = |since| (to_micros(&now) - to_micros(since)).abs() < patience;
        // After a refusal nobody is at it.
        if state.error.is_empty() && state.opening_time.as_ref().is_some_and(is_taken) {
            return Ok(false);
        }
        (state.opening_time, state.error) = (Some(now), String::new());
        self.ledger.record().map(|()| true)
    }

    /// Adds labels and reviewers. A refusal stops nothing, and is returned.
    fn decorate(&self, pull: &Pull) -> Result<String> {
        let options = self.ledger.options();
        let mut refusals = Vec::new();
        for (what, wanted, has, change) in [
            ("labels", &options.labels, &pull.labels, Change::Labels(&options.labels)),
            (
                "reviewers",
                &options.reviewers,
                &pull.reviewers,
                Change::Reviewers(&options.reviewers),
            ),
        ] {
            if wanted.iter().all(|name| has.contains(name)) {
                continue;
            }
            match self.connection.forge.change(pull.number, change) {
                Err(error) if error.is_permanent() => {
                    refusals.push(format!("it has no {what}: {error}"))
                }
                other => other?,
            }
        }
        Ok(refusals.join("; "))
    }

    /// Brings a new result onto the branch, which is at `tip`. Returns where the branch is then. No commit
    /// on it is ever dropped, and no files are pushed that the run has not checked.
    pub(super) fn deliver(&mut self, tip: Option<Commit>, pull: Option<&Pull>) -> Result<Commit> {
        let (run, state) = (&self.ledger.run, &self.ledger.state);
        let has_news = run.state() == RunState::Completed && state.pushed_commit != run.head_commit;
        if let Some(tip) = tip.as_ref().filter(|_| !has_news) {
            return Ok(tip.clone());
        }
        let head = self.commit(&run.head_commit)?;
        let tip = match tip {
            None => self.push(&head, None)?,
            Some(tip) if self.hosted.is_ancestor(&head, &tip)? => tip,
            Some(tip) if self.is_replaced_by(&tip, &head)? => self.push(&head, Some(&tip))?,
            Some(tip) => self.take_in(&tip, &head).map(|()| tip)?,
        };
        // One that a person has edited is theirs.
        if let Some(pull) = pull.filter(|pull| marks::is_untouched(&pull.body)) {
            self.connection.forget(pull.number);
            let (now, body) = (self.connection.pull(pull.number)?.body, self.describe()?);
            if marks::is_untouched(&now) && marks::of(&now) != marks::of(&body) {
                self.connection.forge.change(pull.number, Change::Body(&body))?;
            }
        }
        self.ledger.state.pushed_commit = head.to_string();
        self.ledger.record().map(|()| tip)
    }

    /// Whether the run has seen all that the branch has.
    fn is_replaced_by(&self, tip: &Commit, head: &Commit) -> Result<bool> {
        let state = &self.ledger.state;
        let began_there = |round: &Round| !round.done && round.tip_commit == tip.as_str();
        Ok(self.hosted.is_ancestor(tip, head)?
            || state.rounds.last().is_some_and(began_there)
            || self.hosted.have_same_files(tip, head)?
            || (!state.pushed_commit.is_empty()
                && self.hosted.have_same_files(tip, &self.commit(&state.pushed_commit)?)?))
    }

    /// Pushes the run's own commits if it can. Otherwise one commit has their files: if they do not follow
    /// the tip, or if a message was written before the run knew of its forge and would act on it.
    fn push(&self, head: &Commit, tip: Option<&Commit>) -> Result<Commit> {
        let (hosted, run) = (&self.hosted, &self.ledger.run);
        let base = self.commit(&run.base_commit)?;
        let has_base = tip.map_or(Ok(false), |tip| hosted.is_ancestor(&base, tip))?;
        if let Some(tip) = tip.filter(|_| has_base)
            && hosted.have_same_files(tip, head)?
        {
            return Ok(tip.clone());
        }
        let known: Vec<_> = tip.into_iter().chain((!has_base).then_some(&base)).collect();
        let messages = hosted.messages(head, &known)?;
        let follows = tip.map_or(Ok(true), |tip| hosted.is_ancestor(tip, head))?;
        let commit = if follows && text::defused(&messages) == messages {
            head.clone()
        } else {
            let message = match tip {
                Some(_) if !has_base => "Bring the branch up to date with its base",
                _ if run.summary.is_empty() => &run.title,
                _ => &run.summary,
            };
            hosted.with_files_of(head, &known, &text::defused(message))?
        };
        hosted.push(&commit, &self.branch(), &known)?;
        fail::fail_point!("forge.after-write");
        Ok(commit)
    }

    /// A person has pushed what the run has not seen. Unless the branch has the result all the same, a
    /// round puts the two together.
    fn take_in(&mut self, tip: &Commit, head: &Commit) -> Result<()> {
        let (hosted, run) = (&self.hosted, &self.ledger.run);
        let (from, step) = match hosted.cache().merge(tip, head, "Merge the work of Retake")? {
            Merge::Clean { commit, .. } if hosted.have_same_files(&commit, tip)? => return Ok(()),
            Merge::Clean { commit, .. } => (commit, Step::OntoCommit(run.base_commit.clone())),
            Merge::Conflicted { files, .. } => {
                let (mut patch, before) = (Vec::new(), &self.ledger.state.pushed_commit);
                let before =
                    self.commit(if before.is_empty() { &run.base_commit } else { before })?;
                hosted.cache().diff(&before, head, DiffOptions::default(), &mut patch)?;
                let feedback = format!(
                    "A person pushed to the pull request while the last change was being made, and the two \
                     conflict in {}. You start from their commits. Keep what they did, and make that change \
                     again. It is commit {head}:\n\n{}",
                    files.join(", "),
                    String::from_utf8_lossy(&patch)
                );
                (tip.clone(), Step::Feedback(feedback))
            }
        };
        let round = Round { cause: RoundCause::Commits.into(), ..Round::default() };
        self.start(round, tip, &from, step)?;
        Err(Error::Stale)
    }

    fn describe(&self) -> Result<String> {
        let (api, run) = (self.ledger.api, &self.ledger.run);
        let whole =
            run.part.as_ref().map(|it| api.run(&run.namespace, &it.run_id)).transpose()?.flatten();
        let task_id = self.root().map_or(1, |root| root.id);
        let root =
            api.call(GetTaskRequest { run_id: run.id.clone(), task_id }, RunClient::get_task)?;
        let mut links = Vec::new();
        match self.issue_number() {
            Some(number) => links.push(format!("Closes #{number}")),
            None if run.issue_url.is_empty() => {}
            None => links.push(format!("For {}", outgoing::inline(&run.issue_url, 300))),
        }
        for need in stack::needs(run) {
            let state =
                api.run(&run.namespace, need)?.and_then(|need| need.forge).unwrap_or_default();
            links.extend(stack::own_pull(need, &state).map(|pull| {
                format!(
                    "Builds on {}, which is to be merged first.",
                    outgoing::inline(&pull.url, 300)
                )
            }));
        }
        let template = self.hosted.read_first(&self.commit(&run.base_commit)?, TEMPLATES)?;
        let work = Work { run, whole: whole.as_ref(), checks: &root.checks, links };
        Ok(marks::sealed(&work.describe(&String::from_utf8_lossy(&template.unwrap_or_default()))))
    }
}
