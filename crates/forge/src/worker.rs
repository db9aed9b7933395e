//! One repository's thread, which decides when each of its runs is looked at.
//!
//! One request at each poll tells which pull requests have changed. The others are looked at less and
//! less often, for what that request does not show: CI, and a base that has moved.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use retake_proto::v1::{PullRequestState, Run, RunState};

use crate::api::Api;
use crate::connection::{Connection, Connections};
use crate::pass::{self, Outlook};
use crate::watch::Watcher;
use crate::{Config, Watched};

/// How many polls may go by between two looks at a quiet pull request.
const MAX_QUIET_POLLS: u32 = 8;
/// For how long after its last change, in seconds, a run's issue may still be owed a comment.
const OWED: i64 = 24 * 60 * 60;

pub(crate) fn start(
    config: Arc<Config>,
    api: Api,
    activity: Weak<()>,
    watched: Option<Watched>,
) -> std::io::Result<Sender<Run>> {
    let (sender, changes) = channel();
    std::thread::Builder::new().name("forge-repository".into()).spawn(move || {
        let (connections, entries, complaint) = Default::default();
        let watcher = watched.map(Watcher::new);
        Worker { config, api, watcher, connections, entries, complaint }.run(&changes, &activity);
    })?;
    Ok(sender)
}

/// Whether a run's summary shows that there is nothing to do for it.
pub(crate) fn is_finished(run: &Run) -> bool {
    let Some(state) = run.forge.as_ref().filter(|state| !state.due) else { return false };
    let is_over = |state| matches!(state, PullRequestState::Merged | PullRequestState::Closed);
    let is_per_task = state.options.as_ref().is_some_and(|options| options.per_task);
    let age = retake_proto::time::now().seconds - run.update_time.unwrap_or_default().seconds;
    match run.state() {
        RunState::Running | RunState::Waiting => false,
        _ if is_per_task && age < OWED => false,
        _ if !state.pull_requests.is_empty() => {
            state.pull_requests.iter().all(|it| is_over(it.state()))
        }
        RunState::Completed if state.pushed_commit != run.head_commit => false,
        _ => run.issue_url.is_empty() || age > OWED,
    }
}

struct Worker {
    config: Arc<Config>,
    api: Api,
    watcher: Option<Watcher>,
    connections: Connections,
    entries: BTreeMap<String, Entry>,
    /// What was last logged about a poll, so that an outage is logged once.
    complaint: String,
}

struct Entry {
    /// The run as it was last seen, without its tasks.
    run: Run,
    /// `None` until the run changes.
    next_look: Option<Instant>,
    /// How many polls go by until the look after that.
    polls: u32,
    connection: Option<Rc<Connection>>,
}

impl Entry {
    fn look_within(&mut self, time: Duration) {
        self.next_look = self.next_look.into_iter().chain([Instant::now() + time]).min();
        self.polls = 1;
    }

    fn open_pull(&self) -> Option<(&Rc<Connection>, u64)> {
        let mut pulls = self.run.forge.iter().flat_map(|state| &state.pull_requests);
        let own = pulls.find(|it| it.run_id == self.run.id && it.state() == PullRequestState::Open);
        self.connection.as_ref().zip(own.map(|pull| pull.number))
    }
}

impl Worker {
    fn run(mut self, changes: &Receiver<Run>, activity: &Weak<()>) {
        let (mut next_poll, mut _busy) = (Instant::now(), None);
        loop {
            let next = self.next_look();
            _busy = activity.upgrade().filter(|_| next.is_some() || self.watcher.is_some());
            let wake = next.as_ref().map_or(next_poll, |(time, _)| next_poll.min(*time));
            match changes.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Ok(run) => self.take(run),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    match next.filter(|(time, _)| *time < next_poll) {
                        Some((_, id)) => self.look(&id),
                        None => {
                            self.poll();
                            next_poll = Instant::now() + self.config.poll;
                        }
                    }
                }
            }
        }
    }

    fn next_look(&self) -> Option<(Instant, String)> {
        let times = self.entries.iter().filter_map(|(id, entry)| Some((entry.next_look?, id)));
        times.min().map(|(time, id)| (time, id.clone()))
    }

    /// A run has changed, or is new to this thread. Mere progress can wait for a poll.
    fn take(&mut self, run: Run) {
        let known = self.entries.get(&run.id).map(|entry| &entry.run);
        if known.map_or_else(|| is_finished(&run), |known| known.version >= run.version) {
            return;
        }
        let is_due = run.forge.as_ref().is_some_and(|state| state.due);
        let stand = |it: &Run| (it.state, it.needs_person, it.branch.clone(), it.end_time);
        let is_urgent = is_due || known.map(stand) != Some(stand(&run));
        let wait = if is_urgent { Duration::ZERO } else { self.config.poll };
        let new = || Entry { run: Run::default(), next_look: None, polls: 1, connection: None };
        let entry = self.entries.entry(run.id.clone()).or_insert_with(new);
        entry.look_within(wait);
        entry.run = run;
    }

    fn poll(&mut self) {
        let mut outcome = match &mut self.watcher {
            Some(watcher) => watcher.look(&self.config, &self.api, &mut self.connections),
            None => Ok(()),
        };
        let mut asked: Vec<(Rc<Connection>, Vec<u64>)> = Vec::new();
        for entry in self.entries.values_mut() {
            let Some((connection, number)) = entry.open_pull() else { continue };
            if !asked.iter().any(|(it, _)| Rc::ptr_eq(it, connection)) {
                let news = connection.news().map_err(|error| outcome = Err(error));
                asked.push((connection.clone(), news.unwrap_or_default()));
            }
            if asked.iter().any(|(it, news)| Rc::ptr_eq(it, connection) && news.contains(&number)) {
                entry.look_within(Duration::ZERO);
            }
        }
        let complaint = outcome.err().map(|error| error.to_string()).unwrap_or_default();
        if !complaint.is_empty() && complaint != self.complaint {
            let watched = self.watcher.as_ref().map(|it| it.watched.address.to_string());
            tracing::warn!(watched, "cannot poll the forge: {complaint}");
        }
        self.complaint = complaint;
    }

    fn look(&mut self, id: &str) {
        let Some(mut entry) = self.entries.remove(id) else { return };
        let (config, before) = (&*self.config, entry.run.forge.clone());
        let (outlook, connection) =
            pass::make(config, &self.api, &mut self.connections, &mut entry.run);
        entry.connection = connection.or(entry.connection);
        entry.next_look = None;
        match outlook {
            Outlook::Gone => return,
            Outlook::AtRest => {}
            Outlook::Again => entry.look_within(config.poll.min(Duration::from_millis(200))),
            Outlook::Expectant => entry.look_within(config.poll),
            Outlook::Quiet => {
                entry.next_look = Some(Instant::now() + config.poll * entry.polls);
                entry.polls = (entry.polls * 2).min(MAX_QUIET_POLLS);
            }
        }
        // The run that it is part of lists its pull request, and others may be stacked on that.
        let has_news = entry.run.forge != before || outlook == Outlook::AtRest;
        let whole = entry.run.part.as_ref().map(|part| &part.run_id);
        for other in self.entries.values_mut().filter(|_| has_news) {
            if whole == Some(&other.run.id) || pass::needs(&other.run).iter().any(|it| it == id) {
                other.look_within(Duration::ZERO);
            }
        }
        self.entries.insert(id.to_owned(), entry);
    }
}
