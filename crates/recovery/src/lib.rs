//! Recovery: settles whatever a break left open.
//!
//! It judges the jobs of executors that connect again, fails those that are overdue, and drains the
//! queue of pending results into the scheduler. It changes no run itself and keeps nothing in memory,
//! so any number of replicas may run.

mod drain;
mod metrics;
mod pending;
mod service;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use retake_proto::v1::recovery_service_server::RecoveryServiceServer;
use retake_proto::v1::{PendingResult, QueueResultsRequest};
use retake_rpc::{
    Backoff, Channel, DeliveryClient, MAX_INTERNAL_MESSAGE, Server, StoreClient, describe,
    is_transient,
};
use tokio::sync::Notify;
use tonic::Status;

/// How recovery keeps time.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// An executor that is silent for this long, while a scheduler can be reached, loses its jobs.
    pub lease: Duration,
    /// How often the queue is drained, and the store swept, when nothing asks for it sooner.
    pub tick: Duration,
}

impl Config {
    /// With the usual tick.
    pub fn with_lease(lease: Duration) -> Self {
        Self { lease, tick: Duration::from_secs(1) }
    }
}

/// One replica of the recovery service.
#[derive(Clone)]
pub struct Recovery {
    store: StoreClient,
    scheduler: DeliveryClient,
    config: Config,
    /// Says that the queue has something new.
    arrived: Arc<Notify>,
}

impl Recovery {
    /// A replica that works on the store and the scheduler behind these channels.
    pub fn new(store: &Channel, scheduler: &Channel, config: Config) -> Self {
        Self {
            store: store.store(),
            scheduler: scheduler.delivery(),
            config,
            arrived: Arc::default(),
        }
    }

    /// Adds its service to a server.
    pub async fn host(&self, server: &mut Server) {
        metrics::register();
        let service = RecoveryServiceServer::new(self.clone());
        server.add(service.max_decoding_message_size(MAX_INTERNAL_MESSAGE)).await;
    }

    /// Drains and sweeps, until the future is dropped.
    pub async fn run(self) {
        tokio::join!(self.keep_draining(), self.keep_sweeping(), self.revisit_unfinished_runs());
    }

    async fn queue(&self, results: Vec<PendingResult>) -> Result<(), Status> {
        if !results.is_empty() {
            self.store.clone().queue_results(QueueResultsRequest { results }).await?;
            self.arrived.notify_one();
        }
        Ok(())
    }
}

/// Waits before the next try at `what`. That a peer is away is for the sweep to say.
async fn pause_after(what: &str, status: &Status, backoff: &mut Backoff) {
    if backoff.is_fresh() && !is_transient(status) {
        tracing::error!("cannot {what}: {}", describe(status));
    }
    backoff.pause().await;
}
