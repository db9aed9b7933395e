//! What Retake says in comments: progress, questions and replies.

use std::collections::btree_map::Entry;

use retake_core::outcome::MAX_TEXT;
use retake_core::text;
use retake_git::Commit;
use retake_proto::v1::tend_run_request::Step;
use retake_proto::v1::{ForgeAnswer, PullRequestState, RunState, WaitReason};

use super::Pass;
use crate::Address;
use crate::error::Result;
use crate::forges::{Remark, RemarkKind, Thread};
use crate::text::outgoing::{code, quoted};
use crate::text::progress::progress;
use crate::text::{incoming, marks};

impl Pass<'_, '_> {
    /// The number of the run's issue, if that is in the same repository.
    pub(super) fn issue_number(&self) -> Option<u64> {
        let (address, number) = Address::of_issue(&self.ledger.run.issue_url).ok()?;
        address.is_same(&self.connection.address).then_some(number)
    }

    pub(super) fn remarks(&mut self, thread: Thread) -> Result<&mut Vec<Remark>> {
        Ok(match self.remarks.entry(thread) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.connection.remarks(thread)?),
        })
    }

    fn mark(&self, key: &str) -> String {
        format!("{}:{key}", self.ledger.run.id)
    }

    fn say(&mut self, thread: Thread, below: Option<&Remark>, key: &str, text: &str) -> Result<()> {
        let (connection, mark) = (self.connection, self.mark(key));
        connection.say_once((thread, self.remarks(thread)?), below, &mark, text)
    }

    pub(super) fn show_progress(&mut self) -> Result<()> {
        let text = progress(&self.ledger.run, &self.ledger.state, self.rounds());
        let threads =
            [self.issue_number().map(Thread::Issue), self.pull_number().map(Thread::Pull)];
        threads
            .into_iter()
            .flatten()
            .try_for_each(|thread| self.say(thread, None, "progress", &text))
    }

    /// Asks the run's first question, and passes on its answer. Says whether one is awaited. Questions are
    /// asked one at a time, so that it is clear which a comment answers.
    pub(super) fn put_question(&mut self) -> Result<bool> {
        let is_open =
            self.ledger.state.pull_requests.iter().any(|it| it.state() == PullRequestState::Open);
        let pull = self.pull_number().filter(|_| is_open).map(Thread::Pull);
        let asking = self.ledger.run.tasks.iter().filter_map(|task| {
            Some((task, task.waiting.as_ref().filter(|it| it.reason() == WaitReason::Answer)?))
        });
        let asking = asking.min_by_key(|(task, _)| {
            task.jobs.last().and_then(|it| it.end_time).map(|it| (it.seconds, it.nanos))
        });
        let (Some(thread), Some((task, waiting))) =
            (pull.or(self.issue_number().map(Thread::Issue)), asking)
        else {
            return Ok(false);
        };
        let (path, wait_id) = (task.path.clone(), waiting.id.clone());
        let about =
            if task.parent_id == 0 { String::new() } else { format!(" about {}", code(&path)) };
        let question = format!(
            "**Retake** has a question{about}:\n\n{}\n\nThe next comment by someone with write access is \
             taken as the answer.",
            quoted(&waiting.detail, MAX_TEXT)
        );
        let key = format!("question-{}", marks::digest(&format!("{path} {wait_id}")));
        self.say(thread, None, &key, &question)?;
        if let Some((remark, text)) = self.answer_to(thread, &self.mark(&key))? {
            self.ledger.state.handled.push(remark.id());
            let step = Step::Answer(ForgeAnswer { path, wait_id, text });
            self.ledger.take_step(&remark.author.login, None, Some(step))?;
        }
        Ok(true)
    }

    fn answer_to(&mut self, thread: Thread, mark: &str) -> Result<Option<(Remark, String)>> {
        let remarks = self.remarks(thread)?.clone();
        let own = self.connection.own(&remarks)?;
        let Some((_, question)) = own.iter().find(|(found, _)| *found == mark) else {
            return Ok(None);
        };
        for remark in remarks
            .iter()
            .filter(|it| it.kind == RemarkKind::Comment && it.number > question.number)
        {
            let is_free = marks::of(&remark.body).is_none()
                && !self.ledger.state.handled.contains(&remark.id());
            let said = incoming::visible(&remark.body);
            if is_free && !said.is_empty() && self.connection.trusts(&remark.author)? {
                return Ok(Some((remark.clone(), text::head(&said, MAX_TEXT))));
            }
        }
        Ok(None)
    }

    /// Ends the rounds of a run that has ended, with a reply to whatever asked for each.
    pub(super) fn reply(&mut self, number: u64, tip: &Commit) -> Result<()> {
        let (thread, run) = (Thread::Pull(number), &self.ledger.run);
        let open: Vec<_> = self.ledger.state.rounds.iter().filter(|it| !it.done).cloned().collect();
        let Some(first) = open.first() else { return Ok(()) };
        let (outcome, detail) = match run.state() {
            RunState::Completed if first.tip_commit == tip.as_str() => {
                ("changed nothing".into(), &run.summary)
            }
            RunState::Completed => (format!("pushed {tip:.10}"), &run.summary),
            _ => ("stopped, and pushed nothing".to_owned(), &run.reason),
        };
        let detail = quoted(detail, 4_000);
        for round in &open {
            for id in &round.remark_ids {
                // It may have been deleted since.
                let remark = self.remarks(thread)?.iter().find(|it| it.id() == *id).cloned();
                let below = remark.as_ref().filter(|it| it.discussion.is_some());
                let text = match below {
                    Some(_) if round.remark_ids.len() > 1 => {
                        format!("**Retake** {outcome} for this review.")
                    }
                    _ => format!(
                        "**Retake** {outcome} for what {} asked.\n\n{detail}",
                        code(&round.person)
                    ),
                };
                self.say(thread, below, &format!("reply-{id}"), &text)?;
            }
        }
        self.ledger.state.rounds.iter_mut().for_each(|round| round.done = true);
        self.ledger.record()
    }
}
