//! Retake's caches, checkouts, snapshots and merges, by way of the `git` program.
//!
//! A [`Cache`] holds one repository's objects and talks to its remotes. A [`Checkout`] borrows
//! from it, and turns whatever an agent left into one commit. [`LocalRepo`] is the user's own
//! repository as the command line sees it.
//!
//! Everything here blocks, sets no time limit and starts no daemon. Any number of processes may
//! share a cache. The crate knows nothing of plans, tasks or services, and never touches the user's
//! working tree, index, HEAD, configuration or existing branches.

mod blobs;
mod cache;
mod checkout;
mod combine;
mod command;
mod commit;
mod config;
mod diff;
mod difference;
mod disarm;
mod drift;
mod error;
mod exchange;
mod export;
mod files;
mod filters;
mod handover;
mod hosted;
mod ignore;
mod index;
mod lfs;
mod linear;
mod local;
mod markers;
mod merge;
mod names;
mod overlay;
mod partial;
mod remote;
mod repair;
mod resolution;
mod restore;
mod reuse;
mod secrets;
mod setup;
mod snapshot;
mod status;
mod store;
mod submodule;
mod survey;
mod whole;

pub use blobs::{FileChange, Version};
pub use cache::{Cache, Repository};
pub use checkout::Checkout;
pub use combine::Combined;
pub use command::REPOSITORY_VARIABLES;
pub use commit::{Commit, Identity};
pub use diff::DiffOptions;
pub use difference::{Difference, Fate, Refusal};
pub use disarm::disarm;
pub use drift::Drift;
pub use error::{Error, Result};
pub use export::Export;
pub use files::remove_all;
pub use hosted::{Hosted, Login};
pub use ignore::Ignored;
pub use local::LocalRepo;
pub use merge::Merge;
pub use overlay::{ChangedPath, TrackedFile};
pub use remote::local_path;
pub use resolution::Lost;
pub use reuse::{KEPT_WHILE_WARM, Start};
pub use snapshot::{Candidate, Snapshot};
