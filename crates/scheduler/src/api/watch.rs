//! Streaming a run's events.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use retake_core::TaskId;
use retake_core::event::{Event, EventKind};
use retake_core::run::{Run, RunState, Stage};
use retake_proto::v1::event::Kind;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{self, WaitRunResponse, WatchRunRequest, WatchRunResponse};
use retake_proto::view;
use tonic::Status;

use super::{Api, Feed, MAX_REPLY};
use crate::runs::Cell;
use crate::runs::log::Log;

/// How soon a watcher sees what another replica commits. It sees this one's commits at once.
const POLL: Duration = Duration::from_millis(500);
/// A plan or a list of subtasks larger than this is left out of its event.
const MAX_EVENT: usize = 256 * 1024;
/// A reply is sent once it is this large.
const FULL: usize = 1024 * 1024;

impl Api {
    pub(super) async fn watch(
        self,
        mut run: Arc<Run>,
        request: WatchRunRequest,
        feed: Feed<WatchRunResponse>,
    ) -> Result<(), Status> {
        if request.after_version > run.version {
            return Err(Status::out_of_range(format!("the run has only {} events", run.version)));
        }
        let cell = self.runs.cell(run.id());
        let mut sent = request.after_version;
        if sent == run.version {
            Page::new(&self, &run).send(&feed).await;
        }
        loop {
            self.send_events(&run, sent, request.unabridged, &feed).await?;
            sent = run.version;
            if request.history_only || run.state.has_ended() {
                return Ok(());
            }
            run = self.next(&cell, |run| run.version > sent).await?;
        }
    }

    pub(super) async fn wait(&self, name: &str) -> Result<WaitRunResponse, Status> {
        let mut run = self.find(name).await?;
        let cell = self.runs.cell(run.id());
        let rests = |run: &Run| run.state.has_ended() || run.state == RunState::Waiting;
        while !rests(&run) {
            run = self.next(&cell, rests).await?;
        }
        Ok(WaitRunResponse { run: Some(view::run(&run)) })
    }

    /// The run as soon as this replica sees it `awaited`, or else as the store has it after a while.
    async fn next(&self, cell: &Cell, awaited: impl Fn(&Run) -> bool) -> Result<Arc<Run>, Status> {
        let mut changes = cell.subscribe();
        let change = changes.wait_for(|known| known.as_deref().is_none_or(&awaited));
        match tokio::time::timeout(POLL, change).await.ok().and_then(|known| known.ok()?.clone()) {
            Some(run) => Ok(run),
            None => cell.catch_up(self.runs.store()).await,
        }
    }

    /// Sends the events after `version`, up to those that `run` has.
    async fn send_events(
        &self,
        run: &Run,
        mut version: u64,
        unabridged: bool,
        feed: &Feed<WatchRunResponse>,
    ) -> Result<(), Status> {
        let mut log = Log::after(self.runs.store(), run.id(), version);
        let mut page = Page::new(self, run);
        while version < run.version {
            let events =
                log.next().await?.ok_or_else(|| log.damaged("its last events are missing"))?;
            for event in events.iter().take((run.version - version) as usize) {
                version += 1;
                // They go before their event, or a watcher that resumed after it would miss some.
                for task in still_pending(run, event) {
                    page.show(task);
                    if page.size >= FULL {
                        std::mem::replace(&mut page, Page::new(self, run)).send(feed).await;
                    }
                }
                page.add(version, event, unabridged);
                if page.size >= FULL || version == run.version {
                    std::mem::replace(&mut page, Page::new(self, run)).send(feed).await;
                }
            }
        }
        Ok(())
    }
}

/// The subtasks that an event created and that have no event of their own yet, parents first.
fn still_pending(run: &Run, event: &Event) -> Vec<TaskId> {
    if !matches!(event.kind, EventKind::SubtasksCreated(_)) {
        return Vec::new();
    }
    let (mut unvisited, mut pending) = (vec![event.task], Vec::new());
    while let Some(id) = unvisited.pop() {
        pending.extend((run[id].stage == Stage::Pending).then_some(id));
        unvisited.extend(&run[id].subtasks);
    }
    pending
}

/// A reply in the making.
struct Page<'a> {
    api: &'a Api,
    run: &'a Run,
    events: Vec<v1::Event>,
    shown: BTreeSet<TaskId>,
    tasks: Vec<v1::Task>,
    size: usize,
}

impl<'a> Page<'a> {
    fn new(api: &'a Api, run: &'a Run) -> Self {
        Self { api, run, events: Vec::new(), shown: BTreeSet::new(), tasks: Vec::new(), size: 0 }
    }

    fn add(&mut self, version: u64, event: &Event, unabridged: bool) {
        let path = self.run.position(event.task).path.to_string();
        let whole = v1::Event { version, task_path: path, ..event.into() };
        let shown = if unabridged { whole } else { abridged(whole) };
        self.size += shown.encoded_len() + 8;
        self.events.push(shown);
        self.show(event.task);
        // The others in a batch have no event of their own, though what they wait for changes.
        let job = match &event.kind {
            EventKind::JobAssigned(assignment) => self.run.job(assignment.job),
            EventKind::JobEnded { result, .. } => self.run.job(result.job),
            _ => None,
        };
        job.into_iter().flat_map(|job| &job.companions).for_each(|&task| self.show(task));
        // What its parent waits for changes with it.
        if let (EventKind::TaskLanded(_), Some(parent)) =
            (&event.kind, self.run.position(event.task).parent)
        {
            self.show(parent);
        }
    }

    fn show(&mut self, id: TaskId) {
        if self.shown.insert(id) {
            let task = self.api.view(self.run, &self.run[id]);
            self.size += task.encoded_len() + 8;
            if self.size <= MAX_REPLY {
                self.tasks.push(task);
            }
        }
    }

    async fn send(mut self, feed: &Feed<WatchRunResponse>) {
        self.tasks.sort_by_key(|task| task.id);
        let run = v1::Run { tasks: self.tasks, ..view::run(self.run) };
        // If the client has left, this future is about to be dropped.
        let _ = feed.send(Ok(WatchRunResponse { events: self.events, run: Some(run) })).await;
    }
}

fn abridged(mut event: v1::Event) -> v1::Event {
    if event.encoded_len() > MAX_EVENT {
        match &mut event.kind {
            Some(Kind::RunSubmitted(submitted)) => submitted.plan = None,
            Some(Kind::SubtasksCreated(created)) => created.tasks.clear(),
            Some(Kind::JobEnded(v1::JobEnded {
                result: Some(v1::JobResult { outcome: Some(Outcome::Built(built)), .. }),
                ..
            })) => built.subtasks.clear(),
            _ => return event,
        }
        event.abridged = true;
    }
    event
}
