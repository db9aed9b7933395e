//! How often an executor speaks, and how long it waits for an answer.
//!
//! Both follow from the lease. A replica that freezes just after a renewal costs one heartbeat, the
//! patience, and at most one more heartbeat until that is noticed. If recovery has frozen with it,
//! that costs the patience again. All that takes three quarters of the lease at most.

use std::time::Duration;

const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(10);
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(3600);
const HEARTBEATS_PER_LEASE: u32 = 8;
const PATIENCES_PER_LEASE: u32 = 4;
/// However long the lease is, a server has the time of this many heartbeats to answer.
const UNANSWERED: u32 = 5;
/// However quick the heartbeats are, it has this long, if the lease allows.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const MAX_DOUBLINGS: u32 = 6;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    configured: Duration,
    /// Unknown until recovery has said.
    pub lease: Option<Duration>,
    /// How often in a row a call has not been answered in time.
    pub silences: u32,
}

impl Pace {
    pub fn new(heartbeat: Duration) -> Self {
        Self { configured: heartbeat, lease: None, silences: 0 }
    }

    pub fn heartbeat(self) -> Duration {
        let most = self.lease.map_or(Duration::MAX, |lease| lease / HEARTBEATS_PER_LEASE);
        self.configured.min(most).clamp(SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT)
    }

    /// It grows once every replica may have had its chance, as the servers may only be slow.
    pub fn patience(self) -> Duration {
        let most = self.lease.map_or(Duration::MAX, |lease| lease / PATIENCES_PER_LEASE);
        let usual = LEAST_PATIENCE.max(self.heartbeat() * UNANSWERED).min(most);
        usual * (1 << self.silences.saturating_sub(2).min(MAX_DOUBLINGS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frozen_replica_is_left_well_within_any_lease() {
        for lease in [1, 8, 40, 60, 86_400].map(Duration::from_secs) {
            for heartbeat in [1, 5, 20, 3_600].map(Duration::from_secs) {
                let pace = Pace { lease: Some(lease), ..Pace::new(heartbeat) };
                let after_one = Pace { silences: 1, ..pace };
                let worst = 2 * pace.heartbeat() + pace.patience() + after_one.patience();
                assert!(worst <= lease * 3 / 4, "{pace:?} takes {worst:?}");
            }
        }
    }
}
