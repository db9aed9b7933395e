//! The store's tests. Each case of a `suite!` runs on SQLite and on PostgreSQL.
#![cfg(test)]

/// Makes the tests `sqlite::<case>` and `postgres::<case>` of functions that take an empty database.
/// A case that is not listed is dead code, so it cannot be forgotten.
macro_rules! suite {
    ($($case:ident,)*) => {
        mod sqlite {
            $(#[test]
            fn $case() {
                super::$case(&crate::support::Place::sqlite());
            })*
        }

        mod postgres {
            $(#[test]
            fn $case() {
                if let Some(place) = crate::support::Place::postgres() {
                    super::$case(&place);
                }
            })*
        }
    };
}

mod certificates;
mod commits;
mod concurrency;
mod executors;
mod faults;
mod listing;
mod locations;
mod logs;
mod recovery;
mod schema;
mod service;
mod shrinking;
mod stats;
mod subagent_model;
mod subagents;
mod support;
mod tidying;
