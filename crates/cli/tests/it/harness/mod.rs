//! What every end-to-end test stands on. The shortest test is:
//!
//! ```text
//! let sandbox = Sandbox::new();
//! let repo = sandbox.repo();
//! sandbox.agent("builder", "echo hello >greeting");
//! let run = sandbox.run("{repo: repo, agent: builder, prompt: Greet.}").completed();
//! assert_eq!(repo.show(&run.branch, "greeting"), "hello");
//! ```
//!
//! That uses the server that starts by itself. A test that wants its own starts a [`Setup`] first.

mod agents;
mod client;
mod clocks;
mod executor_dir;
mod means;
mod processes;
mod runs;
mod sandbox;
mod servers;
mod vendors;

use std::time::{Duration, Instant};

pub use client::Client;
pub use clocks::Clocks;
pub use means::Means;
pub use processes::is_alive;
pub use runs::RunExt;
pub use sandbox::Sandbox;
pub use servers::{SERVICES, Servers, Setup, TOKEN, block_on, own_loopback_address};

/// How long anything may take. Only a failing test waits for it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    eventually_some(what, || condition().then_some(()));
}

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(50));
    }
}

/// Asserts that `text` holds every one of `parts`.
#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}
