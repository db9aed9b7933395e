//! Spec Kitty missions: finding and reading their status log, making a plan of their open work
//! packages, and recording a run's progress in that log.
//!
//! Everything starts from a [`Mission`], which only the resolver makes. The crate talks to no
//! service, reads no file outside the mission's repository, and writes only the log, review cycles
//! and Spec Kitty's lock file. Everything here blocks.

mod cycle;
mod error;
mod feedback;
mod files;
mod lane;
mod log;
mod meta;
mod package;
mod plan;
mod record;
mod repository;
mod resolve;
mod status;

pub use error::{Error, Result};
pub use feedback::{Feedback, FeedbackFile};
pub use lane::{Lane, Verdict};
pub use plan::{LABEL, MissionPlan};
pub use record::{Delivery, Progress, Recorded, Relay};
pub use resolve::Mission;
pub use status::{GATE_CODE, PackageStatus, Status};
