//! Retake's store service: the only code that talks to a database, SQLite or PostgreSQL.
//!
//! [`Store`] is the gRPC service. [`Database`] is the same calls, made synchronously on one
//! connection. `store_service.proto` specifies both.
//!
//! It holds no orchestration rule, never decodes an event, summary or result, and does not listen.

mod clauses;
mod commit;
mod connection;
mod database;
mod error;
mod group;
mod location;
mod page;
mod parameters;
mod schema;
mod service;
mod shrink;
mod tables;
mod text;
mod tidy;
mod tls;
mod values;
mod workers;

pub use database::Database;
pub use error::Error;
pub use location::Location;
pub use service::Store;
