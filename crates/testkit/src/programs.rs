//! Programs that a test needs and that a machine may lack.

use std::io::Write;
use std::path::PathBuf;

/// The first file called `name` on `PATH`. Never use it for an agent program: tests run only the
/// copies that were installed for them.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.is_file())
}

/// Says that the calling test is skipped for want of `what`.
///
/// # Panics
///
/// In CI, where nothing may be missing.
pub fn skip(what: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI lacks {what}");
    let thread = std::thread::current();
    // Straight to the descriptor, because the test harness hides `eprintln!` of a passing test.
    let _ =
        writeln!(std::io::stderr(), "SKIPPED {}: needs {what}", thread.name().unwrap_or("test"));
}
