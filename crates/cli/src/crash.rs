//! Crash points, which only test builds have. `RETAKE_CRASH_AT=NAME:N` arms one.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use rustix::process::{Signal, getpid, kill_process};

/// Has a server kill itself when it passes the point for the Nth time.
pub fn arm_server() -> Result<()> {
    order()?.map_or(Ok(()), |(name, count)| arm(name, count))
}

/// Has a supervisor kill itself at the point, if it is that of a run's job N.
pub fn arm_supervisor(task_dir: &Path) {
    // Its executor would not have started with an order that is malformed.
    if let Ok(Some((name, job))) = order()
        && task_dir.extension().is_some_and(|id| *id == *job.to_string())
    {
        let _ = arm(name, 1);
    }
}

fn order() -> Result<Option<(String, u64)>> {
    let Some(order) =
        std::env::var(retake_home::environment::CRASH_AT).ok().filter(|_| fail::has_failpoints())
    else {
        return Ok(None);
    };
    let (name, number) = order.rsplit_once(':').unwrap_or((&order, "1"));
    Ok(Some((name.to_owned(), number.parse().context("RETAKE_CRASH_AT is NAME:N")?)))
}

fn arm(name: String, count: u64) -> Result<()> {
    let (left, point) = (AtomicU64::new(count), name.clone());
    let crash = move || {
        if left.fetch_sub(1, Ordering::Relaxed) == 1 {
            eprintln!("crashing at {point}");
            let _ = kill_process(getpid(), Signal::KILL);
        }
    };
    fail::cfg_callback(name, crash).map_err(anyhow::Error::msg)
}
