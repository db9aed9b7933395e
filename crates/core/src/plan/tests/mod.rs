//! Plans, from the bytes of a file to the verdict on them.

mod defaults;
mod format_and_protect;
mod limits;
mod properties;
mod reading;
mod refusals;
mod settings;
mod subtasks;

use super::PlanError;

/// Asserts that an error has this line and field, and that its cause holds these words.
#[track_caller]
fn assert_refused<T>(result: Result<T, PlanError>, line: u32, field: &str, words: &str) {
    let Err(error) = result else { panic!("accepted, but expected {field}: {words}") };
    assert_eq!((error.location.map(|at| at.line), &*error.field), (Some(line), field), "{error}");
    assert!(error.cause.contains(words), "`{words}` is not in: {error}");
}
