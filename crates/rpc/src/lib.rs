//! What every Retake server and client shares: listening, connecting, tokens, TLS, health and
//! telemetry.
//!
//! It knows the services' contracts, and nothing of how they work.

mod access;
mod address;
mod backoff;
mod client;
mod dial;
mod listen;
mod reload;
mod server;
pub mod telemetry;
mod tls;

pub use access::{BadToken, Caller, Namespace, Token, Tokens};
pub use address::{Address, BadAddress};
pub use backoff::Backoff;
pub use client::{
    Channel, Credentials, DeliveryClient, RecoveryClient, RunClient, StoreClient, WorkClient,
    describe, is_transient, relayed,
};
pub use listen::{Guard, ListenError, Listener, Privacy};
pub use reload::BadFile;
pub use server::Server;
pub use tls::{ClientTls, Identity, ServerTls};

/// The largest message that services send each other, and so the largest commit.
pub const MAX_INTERNAL_MESSAGE: usize = 256 << 20;

/// Locks a mutex even if a holder panicked. None guards more than a count or a cache.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
