//! Crash points, which only test builds have.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use rustix::process::{Signal, getpid, kill_process};

/// With `RETAKE_CRASH_AT=NAME:N`, has the process kill itself when it passes that point the Nth time.
pub(super) fn arm() -> Result<()> {
    let Some(order) = std::env::var("RETAKE_CRASH_AT").ok().filter(|_| fail::has_failpoints())
    else {
        return Ok(());
    };
    let (name, count) = order.rsplit_once(':').unwrap_or((&order, "1"));
    let left = AtomicU64::new(count.parse().context("RETAKE_CRASH_AT is NAME:N")?);
    let crash = move || {
        if left.fetch_sub(1, Ordering::Relaxed) == 1 {
            let _ = kill_process(getpid(), Signal::KILL);
        }
    };
    fail::cfg_callback(name, crash).map_err(anyhow::Error::msg)
}
