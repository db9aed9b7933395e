//! Whether clients are using the server.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::lock;

#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<Calls>>);

struct Calls {
    open: usize,
    last_end: Instant,
}

/// A call that is under way.
pub(super) struct Busy(Activity);

impl Default for Activity {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Calls { open: 0, last_end: Instant::now() })))
    }
}

impl Activity {
    pub(super) fn enter(&self) -> Busy {
        lock(&self.0).open += 1;
        Busy(self.clone())
    }

    pub(crate) fn is_quiet(&self, at_least: Duration) -> bool {
        let calls = lock(&self.0);
        calls.open == 0 && calls.last_end.elapsed() >= at_least
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut calls = lock(&self.0.0);
        calls.open -= 1;
        calls.last_end = Instant::now();
    }
}
