//! What every Retake server and client shares: listening, connecting, tokens, health and logging.
//!
//! It knows the services' contracts, and nothing of how they work.

mod address;
mod auth;
mod backoff;
mod client;
mod listen;
pub mod logging;
mod server;

pub use address::{Address, BadAddress};
pub use auth::{BadToken, Token};
pub use backoff::Backoff;
pub use client::{
    Channel, DeliveryClient, RecoveryClient, RunClient, StoreClient, WorkClient, describe,
    is_transient,
};
pub use listen::{ListenError, Listener};
pub use server::Server;

/// The largest message that services send each other, and so the largest commit.
pub const MAX_INTERNAL_MESSAGE: usize = 256 << 20;
