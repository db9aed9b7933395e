//! The jobs that an executor holds, and how far each has been reported.
//!
//! A job's stage moves only when this table is asked for news. So a job that was running in the
//! evidence is still running in the `Hello`, and its result comes on the stream.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use retake_proto::v1::{Evidence, Job, JobKey, JobResult};
use retake_rpc::telemetry::traces;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, error, info_span, warn};

use crate::job::{Event, Life, Origin, Signals};
use crate::runner::{End, Found, Runner, Unstartable};
use crate::status::Status;

pub(crate) struct Jobs<R> {
    runner: Arc<R>,
    status: watch::Sender<Status>,
    entries: BTreeMap<JobKey, Entry>,
    /// Jobs of a newer format, which are left as they are.
    newer: BTreeSet<JobKey>,
    stop_all: CancellationToken,
    starts: TaskTracker,
    lives: JoinSet<()>,
    /// Each job sends two at most.
    events: (mpsc::UnboundedSender<Event>, mpsc::UnboundedReceiver<Event>),
}

struct Entry {
    stage: Stage,
    signals: Signals,
}

enum Stage {
    Running,
    Ended(Box<JobResult>),
    Acknowledged,
}

impl<R: Runner> Jobs<R> {
    pub fn new(runner: Arc<R>, status: watch::Sender<Status>, stop_all: CancellationToken) -> Self {
        Self {
            runner,
            status,
            entries: BTreeMap::new(),
            newer: BTreeSet::new(),
            stop_all,
            starts: TaskTracker::new(),
            lives: JoinSet::new(),
            events: mpsc::unbounded_channel(),
        }
    }

    /// Starts a job. If that cannot be done, its result says why.
    pub fn start(&mut self, job: Job) {
        let key = job.key();
        if self.entries.contains_key(&key) {
            warn!(job = %key, "a job was assigned twice; it runs once");
            return;
        }
        debug!(job = %key, task = job.task_path, "starting");
        let (run, task) = (&job.run_id, &job.task_path);
        let span = info_span!(target: traces::TARGET, "job", run, task, job = job.job_id);
        traces::continue_from(&span, &job.traceparent);
        let (runner, draining) = (self.runner.clone(), self.status.borrow().draining);
        let start = self.starts.spawn(async move {
            if draining {
                return Err(Unstartable::new(&job.key(), &io::Error::other("it is draining")));
            }
            runner.start(job).await
        });
        self.hold(key, Stage::Running, Origin::Assigned(start, span));
    }

    /// Returns when no assignment can still become a job that a scan would miss.
    pub async fn finish_starts(&self) {
        self.starts.close();
        self.starts.wait().await;
        self.starts.reopen();
    }

    /// Brings the table up to date, and adopts every job that is not in it.
    pub async fn scan(&mut self) -> io::Result<()> {
        while let Ok(event) = self.events.1.try_recv() {
            self.note(event);
        }
        let found = self.runner.find(self.entries.keys().cloned().collect()).await?;
        self.newer.retain(|key| found.iter().any(|(other, ..)| other == key));
        for (key, found, job) in found {
            self.adopt(key, found, job);
        }
        self.status.send_if_modified(|status| std::mem::take(&mut status.unscanned));
        Ok(())
    }

    /// For each job whose result has not been acknowledged.
    pub fn evidence(&self) -> Vec<Evidence> {
        let evidence = |key: &JobKey, result: Option<&JobResult>| Evidence {
            job: Some(key.clone()),
            alive: result.is_none(),
            result: result.cloned(),
        };
        let held = self.entries.iter().filter_map(|(key, entry)| match &entry.stage {
            Stage::Running => Some(evidence(key, None)),
            Stage::Ended(result) => Some(evidence(key, Some(result))),
            Stage::Acknowledged => None,
        });
        held.chain(self.newer.iter().map(|key| evidence(key, None))).collect()
    }

    /// The jobs that have no result yet.
    pub fn running(&self) -> Vec<JobKey> {
        let running = self.entries.iter().filter(|(_, it)| matches!(it.stage, Stage::Running));
        running.map(|(key, _)| key.clone()).collect()
    }

    /// Waits for the next job to end. Safe to cancel.
    pub async fn next_end(&mut self) -> End {
        loop {
            if let Some(end) = self.events.1.recv().await.and_then(|event| self.note(event)) {
                return end;
            }
        }
    }

    /// Notes that a job's result is stored.
    pub fn acknowledge(&mut self, key: &JobKey) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.acknowledge();
        }
    }

    /// Notes that every result in the evidence is stored.
    pub fn acknowledge_all(&mut self) {
        self.entries.values_mut().for_each(Entry::acknowledge);
    }

    pub fn stop(&self, keys: &[JobKey]) {
        keys.iter().filter_map(|key| self.entries.get(key)).for_each(|it| it.signals.stop.cancel());
    }

    pub fn stop_runs(&self, run_ids: &[String]) {
        let entries = self.entries.iter().filter(|(key, _)| run_ids.contains(&key.run_id));
        entries.for_each(|(_, entry)| entry.signals.stop.cancel());
    }

    fn adopt(&mut self, key: JobKey, found: Found, job: R::Held) {
        match found {
            Found::Running { stopping } => {
                let signals = self.hold(key, Stage::Running, Origin::Running(job));
                if stopping {
                    signals.stop.cancel();
                }
            }
            Found::Ended(End::Result(result)) => {
                self.hold(key, Stage::Ended(result), Origin::Ended(job));
            }
            Found::Ended(End::Newer) if self.newer.contains(&key) => {}
            Found::Ended(End::Newer) => self.leave_alone(key),
            Found::Acknowledged => {
                self.hold(key, Stage::Acknowledged, Origin::Ended(job)).acknowledged.cancel();
            }
        }
    }

    fn hold(&mut self, key: JobKey, stage: Stage, origin: Origin<R::Held>) -> Signals {
        let signals =
            Signals { stop: self.stop_all.child_token(), acknowledged: CancellationToken::new() };
        self.status.send_modify(|status| {
            status.held += 1;
            status.running += usize::from(origin.is_running());
        });
        self.entries.insert(key.clone(), Entry { stage, signals: signals.clone() });
        let (status, events) = (self.status.clone(), self.events.0.clone());
        self.lives.spawn(Life { key, status, signals: signals.clone(), events }.live(origin));
        signals
    }

    fn leave_alone(&mut self, key: JobKey) {
        error!(
            job = %key,
            "a newer Retake wrote this job's task directory, which is left as it is: \
             upgrade this executor to finish the job"
        );
        self.entries.remove(&key);
        self.newer.insert(key);
    }

    fn note(&mut self, event: Event) -> Option<End> {
        match event {
            Event::Ended(key, End::Result(result)) => {
                self.entries.get_mut(&key)?.stage = Stage::Ended(result.clone());
                Some(End::Result(result))
            }
            Event::Ended(key, End::Newer) => {
                self.leave_alone(key);
                Some(End::Newer)
            }
            Event::Over(key) => {
                self.entries.remove(&key);
                while self.lives.try_join_next().is_some() {}
                None
            }
        }
    }
}

impl Entry {
    fn acknowledge(&mut self) {
        if matches!(self.stage, Stage::Ended(_)) {
            self.stage = Stage::Acknowledged;
            self.signals.acknowledged.cancel();
        }
    }
}
