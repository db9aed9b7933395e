//! Real parts for Retake's tests: programs, repositories, databases, forges and a scripted model API.
//!
//! Only ever a dev-dependency. It knows nothing of Retake's own crates.

mod agent_programs;
mod browser;
pub mod forge;
pub mod model_api;
mod mounts;
mod ordinary_user;
mod postgres;
mod programs;
mod repo;

pub use agent_programs::{AgentPrograms, in_loopback_namespace, with_agent_programs};
pub use browser::Browser;
pub use mounts::{Volume, in_mount_namespace};
pub use ordinary_user::as_ordinary_user;
pub use postgres::Postgres;
pub use programs::{find_program, skip};
pub use repo::Repo;
