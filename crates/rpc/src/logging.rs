//! A server's own log.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// Sends `tracing` events to standard error, filtered by `RETAKE_LOG`, which defaults to `info`.
pub fn init() {
    let filter = EnvFilter::try_from_env("RETAKE_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    // A second call changes nothing, which is no error.
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        // On a full disk, the complaint about a lost line would panic.
        .log_internal_errors(false)
        .try_init();
}
