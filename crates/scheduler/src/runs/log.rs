//! Reading a run's log from the store.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use retake_core::event::Event;
use retake_core::format::NEWEST;
use retake_core::run::Run;
use retake_core::{RunId, Time};
use retake_proto::decode_events;
use retake_proto::time::to_time;
use retake_proto::v1::{ReadEventsRequest, StoredBatch};
use retake_rpc::StoreClient;
use tonic::{Code, Status};

use crate::api::missing;

/// A cursor over the commits of a log, up to at least the version that it had at the first read.
pub(crate) struct Log {
    store: StoreClient,
    id: RunId,
    /// The version of the last event given.
    pub(crate) version: u64,
    /// The version and time of the last event, as the first read found them.
    end: Option<(u64, Option<Time>)>,
    read: VecDeque<StoredBatch>,
}

impl Log {
    pub(crate) fn after(store: StoreClient, id: &RunId, version: u64) -> Self {
        Self { store, id: id.clone(), version, end: None, read: VecDeque::new() }
    }

    /// A run, from all of its events.
    pub(super) async fn replay(store: StoreClient, id: &RunId) -> Result<Arc<Run>, Status> {
        let mut log = Self::after(store, id, 0);
        let mut run: Option<Run> = None;
        while let Some(events) = log.next().await? {
            for event in &events {
                match &mut run {
                    Some(run) => run.apply(event),
                    None => Run::begin(event).map(|begun| run = Some(begun)),
                }
                .map_err(|error| log.damaged(error))?;
            }
        }
        run.map(Arc::new).ok_or_else(|| log.damaged("it is empty"))
    }

    /// `run` with the events that follow it applied. `None` if the store's log does not lead through
    /// `run`, as after a failover to a database that was behind.
    pub(super) async fn continue_from(
        store: StoreClient,
        mut run: Arc<Run>,
    ) -> Result<Option<Arc<Run>>, Status> {
        let known = run.version;
        let mut log = Self::after(store, run.id(), known);
        while let Some((previous, events)) = log.next_with_previous_time().await? {
            if previous.is_some_and(|time| time != run.update_time) {
                return Ok(None);
            }
            for event in &events {
                Arc::make_mut(&mut run).apply(event).map_err(|error| log.damaged(error))?;
            }
        }
        // With nothing to read, the store must have ended on the very same event.
        let is_same = |(version, time): (u64, Option<Time>)| {
            version == known && time.is_none_or(|time| time == run.update_time)
        };
        Ok((run.version > known || log.end.is_some_and(is_same)).then_some(run))
    }

    /// The next commit's events, without any that the cursor had passed.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Event>>, Status> {
        Ok(self.next_with_previous_time().await?.map(|(_, events)| events))
    }

    async fn next_with_previous_time(
        &mut self,
    ) -> Result<Option<(Option<Time>, Vec<Event>)>, Status> {
        if self.read.is_empty() && self.end.is_none_or(|(end, _)| self.version < end) {
            self.read_more().await?;
        }
        let Some(batch) = self.read.pop_front() else { return Ok(None) };
        let (previous, mut events) =
            decode_events(&batch.events).map_err(|error| self.damaged(error))?;
        let new = batch.version.saturating_sub(self.version) as usize;
        let passed =
            events.len().checked_sub(new).ok_or_else(|| self.damaged("events are missing"))?;
        let last_passed = events.drain(..passed).next_back().map(|event| event.time);
        self.version = batch.version;
        Ok(Some((last_passed.or(previous), events)))
    }

    async fn read_more(&mut self) -> Result<(), Status> {
        let request =
            ReadEventsRequest { run_id: self.id.to_string(), after_version: self.version };
        let reply = match self.store.read_events(request).await {
            Err(status) if status.code() == Code::NotFound => {
                return Err(unknown_run(self.id.as_str()));
            }
            reply => reply?.into_inner(),
        };
        if reply.format > NEWEST {
            return Err(Status::failed_precondition(format!(
                "run {} is stored in format {}, and this version of Retake reads up to {NEWEST}: upgrade it",
                self.id, reply.format
            )));
        }
        if reply.batches.is_empty() && self.version < reply.version {
            return Err(self.damaged("its last events are missing"));
        }
        self.end.get_or_insert((reply.version, reply.update_time.map(to_time)));
        self.read = reply.batches.into();
        Ok(())
    }

    pub(crate) fn damaged(&self, cause: impl Display) -> Status {
        let (id, version) = (&self.id, self.version);
        Status::data_loss(format!(
            "the log of run {id} is damaged near event {version}: {cause}; \
             restore the database, or give the run up with `retake delete {id} --keep-refs`"
        ))
    }
}

pub(crate) fn unknown_run(id: &str) -> Status {
    let id = retake_core::text::head(id, 100);
    missing("run", &format!("there is no run `{id}`: `retake list` shows those there are"))
}
