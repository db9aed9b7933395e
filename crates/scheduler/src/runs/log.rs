//! Reading a run's log from the store.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use retake_core::RunId;
use retake_core::event::Event;
use retake_core::format::NEWEST;
use retake_core::run::Run;
use retake_proto::decode_events;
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
    end: Option<u64>,
    read: VecDeque<StoredBatch>,
}

impl Log {
    pub(crate) fn after(store: StoreClient, id: &RunId, version: u64) -> Self {
        Self { store, id: id.clone(), version, end: None, read: VecDeque::new() }
    }

    /// `known`, or else nothing, with the events that follow it applied.
    pub(super) async fn replay(
        store: StoreClient,
        id: &RunId,
        known: Option<Arc<Run>>,
    ) -> Result<Arc<Run>, Status> {
        let mut log = Self::after(store, id, known.as_ref().map_or(0, |run| run.version));
        let mut run = known;
        while let Some(events) = log.next().await? {
            for event in &events {
                match &mut run {
                    Some(run) => Arc::make_mut(run).apply(event),
                    None => Run::begin(event).map(|begun| run = Some(Arc::new(begun))),
                }
                .map_err(|error| log.damaged(error))?;
            }
        }
        run.ok_or_else(|| log.damaged("it is empty"))
    }

    /// The next commit's events, without any that the cursor had passed.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Event>>, Status> {
        if self.read.is_empty() && self.end.is_none_or(|end| self.version < end) {
            self.read_more().await?;
        }
        let Some(batch) = self.read.pop_front() else { return Ok(None) };
        let mut events = decode_events(&batch.events).map_err(|error| self.damaged(error))?;
        let new = batch.version.saturating_sub(self.version) as usize;
        let passed =
            events.len().checked_sub(new).ok_or_else(|| self.damaged("events are missing"))?;
        events.drain(..passed);
        self.version = batch.version;
        Ok(Some(events))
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
        self.end.get_or_insert(reply.version);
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
