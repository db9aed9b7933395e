//! Streams that resume where they broke.

use anyhow::Result;
use futures::Stream;
use retake_proto::v1::{StreamLogsRequest, WatchRunRequest, WatchRunResponse};
use retake_rpc::{Backoff, MAX_INTERNAL_MESSAGE, RunClient, describe, is_transient};
use tonic::{Status, Streaming};

use super::{Api, Outage};
use crate::exit::refused;
use crate::view::model::has_ended;

/// How far a watch goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// To the events that exist now, with nothing left out of them.
    History,
    /// To the run's end, however long the server is away.
    End,
}

/// What a watcher learns.
#[derive(Debug)]
pub enum Update {
    /// The next events, and the run with the tasks that they concern.
    Changed(Box<WatchRunResponse>),
    /// The server is away, for this reason. The watch goes on.
    Away(String),
}

struct Watch<'a> {
    api: &'a Api,
    request: WatchRunRequest,
    stream: Option<Streaming<WatchRunResponse>>,
    outage: Option<Outage>,
    /// Whether the last reply left nothing to wait for.
    is_complete: bool,
}

impl Api {
    /// A run's events after `version`, with no gap or repeat.
    pub fn watch(
        &self,
        run: &str,
        version: u64,
        extent: Extent,
    ) -> impl Stream<Item = Result<Update>> + use<'_> {
        let history_only = extent == Extent::History;
        let request = WatchRunRequest {
            run_id: run.into(),
            after_version: version,
            history_only,
            unabridged: history_only,
        };
        let watch = Watch { api: self, request, stream: None, outage: None, is_complete: false };
        futures::stream::try_unfold(watch, async |mut watch| {
            Ok(watch.next().await?.map(|update| (update, watch)))
        })
    }

    /// Hands each piece of a job's log to `sink`, once.
    pub async fn read_log(
        &self,
        mut request: StreamLogsRequest,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut outage = None;
        loop {
            let mut stream = self.call(request.clone(), RunClient::stream_logs).await?;
            let status = loop {
                match self.warning_of_silence(stream.message()).await {
                    Ok(Some(piece)) => {
                        (request.offset, outage) = (piece.offset + piece.data.len() as u64, None);
                        sink(&piece.data)?;
                    }
                    Ok(None) => return Ok(()),
                    Err(status) => break status,
                }
            };
            self.ride_out(&status, outage.get_or_insert_with(Outage::new)).await?;
        }
    }
}

impl Watch<'_> {
    async fn next(&mut self) -> Result<Option<Update>> {
        let mut backoff = Backoff::default();
        loop {
            if let Some(outage) = &mut self.outage {
                outage.backoff.pause().await;
                if let Err(error) = self.api.revive().await {
                    return Ok(Some(Update::Away(error.to_string())));
                }
            }
            match self.receive_unless_silent().await {
                Ok(Some(reply)) => return Ok(Some(self.accept(reply))),
                Ok(None) if self.is_complete => return Ok(None),
                // A server that leaves may close its streams in good order.
                Ok(None) => backoff.pause().await,
                Err(status) if !is_transient(&status) => return Err(refused(&status)),
                Err(status) if self.request.history_only => {
                    self.api.ride_out(&status, self.outage.get_or_insert_with(Outage::new)).await?;
                }
                Err(status) => {
                    self.outage.get_or_insert_with(Outage::new);
                    return Ok(Some(Update::Away(describe(&status))));
                }
            }
        }
    }

    /// The next reply. A follower takes a silent local server for one that is away. A remote one is
    /// left to the connection's pings, so that its many followers do not all probe it.
    async fn receive_unless_silent(&mut self) -> Result<Option<WatchRunResponse>, Status> {
        let api = self.api;
        if self.request.history_only {
            return api.warning_of_silence(self.receive()).await;
        }
        tokio::select! {
            biased;
            reply = self.receive() => reply,
            silence = api.silence(), if api.local.is_some() => Err(Status::unavailable(silence)),
        }
    }

    /// The next reply, on a new stream if the last one has ended.
    async fn receive(&mut self) -> Result<Option<WatchRunResponse>, Status> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => {
                let client = self.api.client();
                let mut client = client.max_decoding_message_size(MAX_INTERNAL_MESSAGE);
                client.watch_run(self.request.clone()).await?.into_inner()
            }
        };
        let reply = stream.message().await?;
        self.stream = reply.is_some().then_some(stream);
        Ok(reply)
    }

    fn accept(&mut self, reply: WatchRunResponse) -> Update {
        if let Some(last) = reply.events.last() {
            self.request.after_version = last.version;
        }
        self.is_complete = self.request.history_only || reply.run.as_ref().is_some_and(has_ended);
        self.outage = None;
        Update::Changed(Box::new(reply))
    }
}
