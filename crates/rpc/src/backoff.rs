//! Pauses between tries.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_millis(500);

/// Pauses that double, up to half a second: a peer that returns is noticed soon, at little cost
/// while it is away.
#[derive(Debug)]
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST)
    }
}

impl Backoff {
    /// Whether there has been no pause yet, which is when a failure is worth logging.
    pub fn is_fresh(&self) -> bool {
        self.0 == FIRST
    }

    /// Waits before the next try.
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = LONGEST.min(self.0 * 2);
    }
}
