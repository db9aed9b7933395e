//! Pauses between tries.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(10);

/// Pauses that double. Each is cut short by a random part, so that clients which lost their server
/// together do not return together.
#[derive(Debug)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

/// For a person who is waiting: up to half a second.
impl Default for Backoff {
    fn default() -> Self {
        Self::up_to(Duration::from_millis(500))
    }
}

impl Backoff {
    /// Pauses of at most `longest`.
    pub fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest: longest.max(2 * FIRST) }
    }

    /// Whether there has been no pause yet, which is when a failure is worth logging.
    pub fn is_fresh(&self) -> bool {
        self.next == FIRST
    }

    /// Starts again from the shortest pause.
    pub fn reset(&mut self) {
        self.next = FIRST;
    }

    /// Waits before the next try.
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.draw()).await;
    }

    fn draw(&mut self) -> Duration {
        let pause = self.next.mul_f64(1.0 - fastrand::f64() / 2.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_fleet_spreads_its_tries_over_the_longest_pause() {
        let longest = Duration::from_secs(5);
        let twentieth_pause = |_| {
            let mut backoff = Backoff::up_to(longest);
            std::iter::repeat_with(|| backoff.draw()).nth(20).unwrap()
        };
        let pauses: BTreeSet<_> = (0..100).map(twentieth_pause).collect();
        assert!(pauses.len() > 90);
        assert!(pauses.iter().all(|pause| (longest / 2..=longest).contains(pause)));
    }
}
