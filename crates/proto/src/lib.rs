//! Retake's gRPC contracts: the code generated from `proto/`, and its conversion to and from
//! `retake-core`.
//!
//! It does no I/O and decides nothing.

mod assignment;
mod convert;
mod event;
pub mod forge;
mod keys;
mod notify;
pub mod patch;
mod plan;
mod result;
mod sandbox;
pub mod stats;
pub mod time;
pub mod view;
mod warning;
mod word;

/// The package `retake.v1`. Messages also serialize in protobuf's JSON mapping.
#[expect(clippy::all, clippy::too_many_lines, reason = "generated")]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/retake.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/retake.v1.serde.rs"));
}

pub use assignment::{assignment, repository};
pub use convert::Malformed;
pub use event::{decode_events, encode_events};
pub use pbjson_types::{Duration, Timestamp};
pub use retake_core::check_namespace;

/// The encoded descriptors of `retake.v1`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The newest format of [`v1::Job`] and of task directories that this version knows.
pub const JOB_FORMAT: u32 = retake_core::format::NEWEST;
