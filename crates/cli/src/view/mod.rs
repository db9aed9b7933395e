//! What the API's replies look like to a person. Nothing here does I/O.

pub mod advice;
mod caveats;
pub mod check;
pub mod event;
pub mod hints;
pub mod landed;
pub mod line;
pub mod message;
pub mod model;
pub mod plan;
pub mod pull_requests;
pub mod report;
pub mod section;
pub mod stats;
pub mod table;
pub mod tree;
pub mod warnings;
pub mod words;

#[cfg(test)]
pub mod fixtures;
