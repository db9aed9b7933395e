//! Retake as a company runs it: tokens, namespaces, TLS, limits and replicas.

mod calls;
pub mod certificates;
mod database;
mod executors;
mod git;
mod limits;
mod namespaces;
mod parent;
mod replicas;
pub mod site;
mod tls;
mod tokens;
