//! A scheduler's handling of runs: decide on a cached state, commit, and decide again on a conflict.

use std::collections::{BTreeMap, VecDeque};

use retake_core::JobId;
use retake_core::decide::{Command, Decision, Input, Refusal, decide, submit};
use retake_core::event::{EventKind, Submission};
use retake_core::outcome::JobResult;
use retake_core::run::Run;
use retake_proto::assignment;
use retake_proto::v1::{self, CommitOutcome, CommitRequest, CommitResponse};
use retake_scheduler::commit;
use retake_store::Error;

use super::fleet::{Fleet, Reservation};
use super::network::To;
use super::{Part, replay};
use crate::checkers;
use crate::dice::Fault;
use crate::records::{Key, RunNumber};
use crate::world::{SECOND, TICK, World};

/// All that a replica loses when it crashes.
#[derive(Default)]
pub(crate) struct Scheduler {
    pub(super) cache: BTreeMap<RunNumber, Run>,
    /// A run has an inbox while its letters are being worked on.
    inboxes: BTreeMap<RunNumber, VecDeque<Letter>>,
    pub(super) fleet: Fleet,
}

impl Scheduler {
    pub(super) fn is_idle(&self, run: RunNumber) -> bool {
        !self.inboxes.contains_key(&run)
    }
}

/// What can be posted to a run. The texts are requests' ids.
#[derive(Clone)]
pub(super) enum Message {
    Submit(Box<Submission>, String),
    Command(Command, String),
    Result(Box<JobResult>),
    Revisit,
    Refresh,
    Wake,
}

impl Message {
    pub(super) fn request_id(&self) -> Option<&str> {
        match self {
            Self::Submit(_, id) | Self::Command(_, id) => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Done,
    Refused,
    UnknownRun,
    Unavailable,
}

type Reply = Box<dyn FnOnce(&mut World, Answer)>;

struct Letter {
    message: Message,
    reply: Reply,
}

/// The letters that share a commit.
struct Batch {
    at: usize,
    run: RunNumber,
    letters: Vec<Letter>,
}

impl Batch {
    fn messages(&self) -> impl Iterator<Item = &Message> {
        self.letters.iter().map(|letter| &letter.message)
    }

    fn submits(&self) -> bool {
        self.messages().any(|message| matches!(message, Message::Submit(..)))
    }
}

/// A decision, and the slots that it took.
struct Decided {
    decision: Decision,
    taken: Vec<(usize, Key)>,
}

impl World {
    pub(super) fn start_scheduler(&mut self, at: usize) {
        self.poll(at);
        self.every(Part::Scheduler(at), TICK, move |world| world.poll(at));
    }

    pub(super) fn post(
        &mut self,
        at: usize,
        run: RunNumber,
        message: Message,
        reply: impl FnOnce(&mut Self, Answer) + 'static,
    ) {
        if self.schedulers[at].is_idle(run) {
            self.after(Part::Scheduler(at), 1, move |world| world.empty_inbox(at, run));
        }
        let letter = Letter { message, reply: Box::new(reply) };
        self.schedulers[at].inboxes.entry(run).or_default().push_back(letter);
    }

    /// A person's request goes alone, and all other letters together.
    fn empty_inbox(&mut self, at: usize, run: RunNumber) {
        let inboxes = &mut self.schedulers[at].inboxes;
        let Some(inbox) = inboxes.get_mut(&run).filter(|inbox| !inbox.is_empty()) else {
            inboxes.remove(&run);
            return;
        };
        let shared = inbox.iter().take_while(|it| it.message.request_id().is_none()).count();
        let batch = Batch { at, run, letters: inbox.drain(..shared.max(1)).collect() };
        if self.strikes(Fault::CacheDropped) {
            self.schedulers[at].cache.remove(&run);
        }
        match self.schedulers[at].cache.get(&run).cloned() {
            _ if batch.submits() => self.settle(batch, None, true),
            Some(cached) => self.settle(batch, Some(cached), false),
            None => self.catch_up(batch),
        }
    }

    fn catch_up(&mut self, batch: Batch) {
        let (at, run) = (batch.at, batch.run);
        let known = self.schedulers[at].cache.get(&run).cloned();
        match self.store(|world, _| replay(&mut world.database, run, known)) {
            Ok(current) => {
                self.schedulers[at].cache.insert(run, current.clone());
                self.settle(batch, Some(current), true);
            }
            Err(error) => {
                // As when a run's claim is withdrawn: nothing wakes it before the next poll.
                self.schedulers[at].cache.remove(&run);
                let gone = matches!(error, Error::NotFound(_));
                self.answer(batch, if gone { Answer::UnknownRun } else { Answer::Unavailable });
            }
        }
    }

    /// A commit proves that its state was current. With nothing to commit, only a read does.
    fn settle(&mut self, batch: Batch, state: Option<Run>, is_current: bool) {
        let decided = self.decide(&batch, state);
        self.judge(checkers::log::decided(decided.as_ref().map(|it| &it.decision)));
        match decided {
            Ok(decided) if !decided.decision.events.is_empty() => self.send_commit(batch, decided),
            _ if !is_current => self.catch_up(batch),
            Ok(decided) => {
                self.tally_remarks(&decided.decision);
                self.answer(batch, Answer::Done);
            }
            Err(refusal) => {
                self.note(format_args!("{} refuses: {refusal}", batch.run));
                self.answer(batch, Answer::Refused);
            }
        }
    }

    fn decide(&mut self, batch: &Batch, state: Option<Run>) -> Result<Decided, Refusal> {
        let now = self.wall();
        let mut all = match (batch.messages().next(), state) {
            (Some(Message::Submit(submission, _)), _) => submit((**submission).clone(), now)?,
            (_, Some(run)) => Decision { events: vec![], run, remarks: vec![], deleted: false },
            (_, None) => return Err(Refusal::Invalid("there is no such run".into())),
        };
        let add = |all: &mut Decision, input: Input<'_>| {
            let Decision { events, run, remarks, deleted } = decide(&all.run, input, now)?;
            all.run = run;
            all.events.extend(events);
            all.remarks.extend(remarks);
            all.deleted |= deleted;
            Ok::<(), Refusal>(())
        };
        for message in batch.messages() {
            match message {
                Message::Command(command, _) => add(&mut all, Input::Command(command.clone()))?,
                Message::Result(result) => add(&mut all, Input::Result((**result).clone()))?,
                Message::Revisit => add(&mut all, Input::Revisit)?,
                Message::Submit(..) | Message::Refresh | Message::Wake => {}
            }
        }
        let next = Key { run: batch.run, job: all.run.next_job_id().0 };
        let fleet = &mut self.schedulers[batch.at].fleet;
        let mut reservation = Reservation { fleet, now, next, taken: Vec::new() };
        if !all.deleted && all.run.ready_count() > 0 {
            add(&mut all, Input::Assign(&mut reservation))?;
        }
        Ok(Decided { decision: all, taken: reservation.taken })
    }

    fn request(&self, batch: &Batch, Decided { decision, taken }: &Decided) -> CommitRequest {
        let mut request = commit::request(&decision.run, &decision.events, |executor| {
            let mut streams = taken.iter().map(|&(stream, _)| &self.streams[stream]);
            streams.find(|it| it.executor_id == *executor).map_or(0, |it| it.connection)
        });
        request.delete = decision.deleted;
        let ids = batch.messages().filter_map(Message::request_id);
        request
            .answers
            .extend(ids.map(|id| v1::Answer { request_id: id.into(), ..Default::default() }));
        request
    }

    fn send_commit(&mut self, batch: Batch, decided: Decided) {
        let (request, run) = (self.request(&batch, &decided), decided.decision.run.clone());
        let part = Part::Scheduler(batch.at);
        self.note(format_args!("{part:?} commits {} to version {}", batch.run, run.version));
        self.schedulers[batch.at].fleet.pause(&request.pauses);
        if self.strikes(Fault::CommitLost) {
            return self.hear_commit(batch, decided, None);
        }
        if self.strikes(Fault::CommitLate) {
            let longest = self.dice.pick([300, 5 * SECOND]);
            let delay = self.dice.u64(..longest);
            self.after(Part::Outside, delay, move |world| drop(world.commit(&request, &run)));
            return self.hear_commit(batch, decided, None);
        }
        let (sender, there, back) = (self.process(part), self.latency(), self.latency());
        self.after(Part::Outside, there, move |world| {
            let response = world.commit(&request, &run).ok();
            if world.process(part) == sender {
                world.after(part, back, |world| world.hear_commit(batch, decided, response));
            }
        });
    }

    fn hear_commit(&mut self, batch: Batch, decided: Decided, response: Option<CommitResponse>) {
        let outcome = response.as_ref().map(CommitResponse::outcome);
        if outcome == Some(CommitOutcome::Committed) {
            self.carry_out(&batch, decided);
            return self.answer(batch, Answer::Done);
        }
        for (stream, job) in decided.taken {
            self.schedulers[batch.at].fleet.release(stream, job);
            // A job in doubt is found or failed when its executor reconciles.
            let id = self.streams[stream].executor_id.to_string();
            if response.as_ref().is_none_or(|it| it.fenced_executor_ids.contains(&id)) {
                self.detach(stream);
            }
        }
        match outcome {
            None => {
                self.schedulers[batch.at].cache.remove(&batch.run);
                self.answer(batch, Answer::Unavailable);
            }
            Some(CommitOutcome::RepeatedRequest) => self.answer(batch, Answer::Refused),
            Some(CommitOutcome::VersionConflict) if batch.submits() => {
                self.answer(batch, Answer::Refused)
            }
            Some(_) if batch.submits() => self.settle(batch, None, true),
            Some(_) => self.catch_up(batch),
        }
    }

    /// Acts on what is now on disk.
    fn carry_out(&mut self, &Batch { at, run, .. }: &Batch, Decided { decision, taken }: Decided) {
        self.tally_remarks(&decision);
        for (stream, key) in taken {
            let job = assignment(&decision.run, JobId(key.job));
            let executor = self.streams[stream].executor;
            self.send_on(stream, To::Executor, move |world| world.start_job(executor, job));
        }
        for event in &decision.events {
            if let EventKind::JobStopRequested(job) = event.kind
                && let Some(link) = self.schedulers[at].fleet.links.get(&decision.run[job].executor)
            {
                self.direct(link.stream, vec![Key { run, job: job.0 }]);
            }
        }
        if decision.run.ready_count() > 0 {
            // Real replicas poll every second. Only the polls that can find something are simulated.
            let other = 1 - at;
            self.after(Part::Scheduler(other), SECOND, move |world| world.poll(other));
        }
        if decision.deleted {
            self.schedulers[at].cache.remove(&run);
        } else {
            self.schedulers[at].cache.insert(run, decision.run);
        }
    }

    fn answer(&mut self, Batch { at, run, letters }: Batch, answer: Answer) {
        letters.into_iter().for_each(|letter| (letter.reply)(self, answer));
        self.empty_inbox(at, run);
        self.wake(at);
    }
}
