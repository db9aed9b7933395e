//! Finding the runs that want a pull request, and handing each to its repository's thread.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use retake_proto::Timestamp;
use retake_proto::v1::{ListRunsRequest, Run};
use retake_rpc::RunClient;

use crate::api::Api;
use crate::error::Result;
use crate::{Config, Watched, worker};

/// The longest time between two lists of runs.
const TICK: Duration = Duration::from_secs(1);
/// How far the clocks of schedulers may differ, in seconds, without a change being missed.
const CLOCK_MARGIN: i64 = 60;

/// Tells whether the service has anything to look after. Each thread that has holds a reference.
#[derive(Default)]
pub struct Activity(Arc<()>);

impl Activity {
    /// Whether no pull request is open or on its way, and no repository is watched.
    pub fn is_idle(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

/// One replica of the service.
pub struct Service {
    config: Arc<Config>,
    api: Api,
    activity: std::sync::Weak<()>,
    /// By namespace and repository.
    workers: BTreeMap<(String, String), Sender<Run>>,
    /// The time of the latest change to a run that it knows of.
    latest: Option<Timestamp>,
}

impl Service {
    /// A service behind this client, and what tells whether it is idle. Call it in a tokio runtime.
    pub fn new(config: Config, client: RunClient) -> (Self, Activity) {
        let (api, own) =
            (Api { client, runtime: tokio::runtime::Handle::current() }, Activity::default());
        let (config, activity) = (Arc::new(config), Arc::downgrade(&own.0));
        (Self { config, api, activity, workers: BTreeMap::new(), latest: None }, own)
    }

    /// Starts its threads, which last as long as the process. The future ends only if they cannot start.
    pub async fn run(mut self) -> std::io::Result<Infallible> {
        for Watched { namespace, address } in self.config.watched.clone() {
            let key = (namespace, address.clone_url());
            let worker = self.start_worker(&key)?;
            self.workers.insert(key, worker);
        }
        std::thread::Builder::new().name("forge".into()).spawn(move || self.follow_runs())?;
        std::future::pending().await
    }

    fn follow_runs(mut self) {
        let mut was_reachable = true;
        loop {
            let listed = self.hand_out();
            if let (Err(error), true) = (&listed, was_reachable) {
                tracing::warn!("the forge service cannot list runs: {error}");
            }
            was_reachable = listed.is_ok();
            std::thread::sleep(self.config.poll.min(TICK));
        }
    }

    fn hand_out(&mut self) -> Result<()> {
        let since =
            self.latest.map(|it| Timestamp { seconds: it.seconds - CLOCK_MARGIN, nanos: 0 });
        let filter =
            ListRunsRequest { has_forge: true, min_update_time: since, ..Default::default() };
        let mut latest = self.latest;
        for run in self.api.runs(filter)?.into_iter().filter(|run| run.forge.is_some()) {
            latest =
                [latest, run.update_time].into_iter().flatten().max_by_key(|time| time.seconds);
            let key = (run.namespace.clone(), run.repo.clone());
            if !self.workers.contains_key(&key) && worker::is_finished(&run) {
                continue;
            }
            let worker = match self.workers.remove(&key) {
                Some(worker) => worker,
                None => self.start_worker(&key)?,
            };
            // A thread that has panicked is replaced at the next list, which is then a whole one.
            if worker.send(run).is_err() {
                self.latest = None;
                return Ok(());
            }
            self.workers.insert(key, worker);
        }
        self.latest = latest;
        Ok(())
    }

    fn start_worker(&self, (namespace, repo): &(String, String)) -> std::io::Result<Sender<Run>> {
        let is_it = |it: &&Watched| it.namespace == *namespace && it.address.clone_url() == *repo;
        let watched = self.config.watched.iter().find(is_it).cloned();
        worker::start(self.config.clone(), self.api.clone(), self.activity.clone(), watched)
    }
}
