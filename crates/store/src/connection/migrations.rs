//! Brings a database's tables up to date.

use diesel::backend::Backend;
use diesel::migration::MigrationSource;
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::Failure;

pub(super) const SQLITE: EmbeddedMigrations = embed_migrations!("migrations/sqlite");
pub(super) const POSTGRES: EmbeddedMigrations = embed_migrations!("migrations/postgres");

/// Applies those of `source` that are missing. The caller keeps other processes out meanwhile.
pub(super) fn run<DB: Backend>(
    connection: &mut impl MigrationHarness<DB>,
    source: EmbeddedMigrations,
) -> Result<(), Failure> {
    let failed = |cause| Failure::Broken(format!("its tables cannot be set up: {cause}"));
    let known = MigrationSource::<DB>::migrations(&source).map_err(failed)?;
    let applied = connection.applied_migrations().map_err(failed)?;
    let is_known = |version| known.iter().any(|known| known.name().version() == version);
    if let Some(unknown) = applied.iter().find(|version| !is_known(version.as_owned())) {
        return Err(Failure::Incompatible(format!(
            "has migration {unknown}, which Retake {} does not know, so a newer Retake or another \
             program wrote it; upgrade Retake, or use another database",
            env!("CARGO_PKG_VERSION")
        )));
    }
    connection.run_pending_migrations(source).map_err(failed)?;
    Ok(())
}
