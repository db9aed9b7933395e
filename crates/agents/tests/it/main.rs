//! The adapters against written streams, captured ones, and the real programs.
#![cfg(test)]

mod acp;
mod acp_programs;
mod any_kind;
mod captures;
mod claude;
mod codex;
mod driver;
mod hidden_failures;
mod real_programs;
mod rendering;
mod replay;
