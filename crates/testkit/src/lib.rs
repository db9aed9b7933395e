//! Real parts for Retake's tests: programs, repositories, databases and a scripted model API.
//!
//! Only ever a dev-dependency. It knows nothing of Retake's own crates.

mod programs;

pub use programs::{find_program, skip};
