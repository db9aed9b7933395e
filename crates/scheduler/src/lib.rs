//! The scheduler: serves the public API, turns results into decisions, and assigns jobs.
//!
//! It holds nothing that matters and elects no leader. Every rule is in `retake-core`, and every fact
//! is in the store, which it reaches only through gRPC.

mod api;
pub mod commit;
mod delivery;
mod fleet;
mod runs;
mod stream;
mod telemetry;
mod work;

use std::sync::Arc;
use std::time::Duration;

use retake_core::Time;
use retake_notify::Courier;
use retake_proto::time;
use retake_proto::v1::delivery_service_server::DeliveryServiceServer;
use retake_proto::v1::run_service_server::RunServiceServer;
use retake_proto::v1::work_service_server::WorkServiceServer;
use retake_proto::v1::{ListRunsRequest, QueryRunsRequest, ReadBacklogRequest, RunState};
use retake_rpc::{Channel, MAX_INTERNAL_MESSAGE, Server, describe};

use crate::api::{Activity, Front};
use crate::delivery::Delivery;
use crate::runs::Runs;
use crate::work::Work;

/// The largest request of the public API: the largest plan, and some room.
const MAX_REQUEST: usize = 33 << 20;

/// Tells the time that events are stamped with, and that pauses end by.
pub type Clock = fn() -> Time;

/// What a scheduler has of the world, beside the store.
#[derive(Clone, Debug)]
pub struct Config {
    /// How often it looks for what other replicas have done.
    pub poll: Duration,
    /// The wall clock.
    pub clock: Clock,
    /// What sends notices. Without one, a plan that has `notify` is refused.
    pub courier: Option<Courier>,
}

impl Default for Config {
    fn default() -> Self {
        Self { poll: Duration::from_secs(1), clock: || time::to_time(time::now()), courier: None }
    }
}

/// One replica of the scheduler.
#[derive(Clone)]
pub struct Scheduler {
    runs: Arc<Runs>,
    activity: Activity,
    poll: Duration,
}

impl Scheduler {
    /// A scheduler on the store behind this channel.
    pub fn new(store: &Channel, Config { poll, clock, courier }: Config) -> Self {
        Self {
            runs: Arc::new(Runs::new(store.store(), clock, courier)),
            activity: Activity::default(),
            poll,
        }
    }

    /// Adds its metrics to the process's.
    pub fn register_metrics(&self) {
        telemetry::register(&self.runs);
    }

    /// Adds its three services to a server.
    pub async fn host(&self, server: &mut Server) {
        let api = Front { runs: self.runs.clone(), activity: self.activity.clone() };
        server.add(RunServiceServer::new(api).max_decoding_message_size(MAX_REQUEST)).await;
        let work = WorkServiceServer::new(Work(self.runs.clone()));
        server.add(work.max_decoding_message_size(MAX_INTERNAL_MESSAGE)).await;
        let delivery = DeliveryServiceServer::new(Delivery(self.runs.clone()));
        server.add(delivery.max_decoding_message_size(MAX_INTERNAL_MESSAGE)).await;
    }

    /// The public API for a service in this process, whose calls do not keep the server from being idle.
    pub async fn inner_channel(&self) -> Channel {
        let api = Front { runs: self.runs.clone(), activity: Activity::default() };
        let mut server = Server::default();
        server.add(RunServiceServer::new(api).max_decoding_message_size(MAX_REQUEST)).await;
        server.channel()
    }

    /// Keeps up with the store, until the future is dropped.
    pub async fn run(self) {
        let mut reachable = true;
        loop {
            let polled = self.runs.poll().await;
            match (&polled, reachable) {
                (Err(status), true) => tracing::warn!("the store is away: {}", describe(status)),
                (Ok(()), false) => tracing::info!("the store is back"),
                _ => {}
            }
            reachable = polled.is_ok();
            self.runs.trim();
            tokio::time::sleep(self.poll).await;
        }
    }

    /// Whether no run has jobs or notices, and no client has called for `quiet`.
    pub async fn is_idle(&self, quiet: Duration) -> bool {
        let states = vec![RunState::Running.into(), RunState::Deleting.into()];
        let query = ListRunsRequest { states, page_size: 1, ..ListRunsRequest::default() };
        let request = QueryRunsRequest { query: Some(query), ..QueryRunsRequest::default() };
        let busy = self.runs.store().query_runs(request).await;
        let backlog = self.runs.store().read_backlog(ReadBacklogRequest {}).await;
        busy.is_ok_and(|busy| busy.into_inner().runs.is_empty())
            && backlog.is_ok_and(|backlog| backlog.into_inner().ready_runs.is_empty())
            && self.activity.is_quiet(quiet)
    }
}

/// Locks a mutex even if a holder panicked. Each guards a cache, which the store sets right.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
