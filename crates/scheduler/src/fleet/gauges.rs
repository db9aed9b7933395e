//! The fleet, in numbers to scale on.

use retake_rpc::telemetry::metrics::Readings;

use super::{Executor, Fleet};
use crate::lock;

impl Fleet {
    /// The jobs that wait for a slot. Every replica has a claim for every run with such jobs.
    pub(crate) fn queued_jobs(&self) -> Readings {
        self.waiting(false)
    }

    /// Those that wait for a rate limit.
    pub(crate) fn paused_jobs(&self) -> Readings {
        self.waiting(true)
    }

    pub(crate) fn slots(&self) -> Readings {
        self.by_labels(|executor| executor.slots)
    }

    pub(crate) fn busy_slots(&self) -> Readings {
        self.by_labels(|executor| executor.jobs.len())
    }

    fn waiting(&self, paused: bool) -> Readings {
        let (state, mut readings) = (lock(&self.0), Readings::new());
        for claim in state.claims.values() {
            for (need, jobs) in claim.needs.iter().filter(|it| state.is_paused(&it.0) == paused) {
                let series = vec![("namespace", claim.namespace.to_string()), set(&need.labels)];
                *readings.entry(series).or_default() += jobs;
            }
        }
        readings
    }

    fn by_labels(&self, count: impl Fn(&Executor) -> usize) -> Readings {
        let mut readings = Readings::new();
        for executor in lock(&self.0).executors.values() {
            *readings.entry(vec![set(&executor.abilities.labels)]).or_default() += count(executor);
        }
        readings
    }
}

fn set(labels: &[String]) -> (&'static str, String) {
    let mut labels = labels.to_vec();
    labels.sort();
    labels.dedup();
    ("labels", labels.join(","))
}
