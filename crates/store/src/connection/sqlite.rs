//! The SQLite driver.

use std::path::Path;
use std::time::{Duration, Instant};

use diesel::connection::{LoadConnection, SimpleConnection};
use diesel::deserialize::FromSqlRow;
use diesel::query_builder::{
    AstPass, CollectedQuery, MoveableBindCollector, Query, QueryBuilder, QueryFragment, QueryId,
};
use diesel::result::{DatabaseErrorKind, Error};
use diesel::sql_types::Untyped;
use diesel::sqlite::{Sqlite, SqliteBindCollector, SqliteQueryBuilder};
use diesel::{Connection, QueryResult, SqliteConnection};

use super::statements::Visit;
use super::{Driver, Failure, migrations};

/// How long to wait for another process's transaction.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 67108864;";

pub(super) fn connect(path: &Path) -> Result<SqliteConnection, Failure> {
    let name = path.to_str().ok_or_else(|| Failure::Incompatible("needs a UTF-8 path".into()))?;
    let mut connection = SqliteConnection::establish(name).map_err(|e| explain(&e.to_string()))?;
    connection.set_busy_timeout(BUSY_TIMEOUT);
    // A file can be made to shrink in steps only before anything is written to it.
    let is_new = path.metadata().is_ok_and(|file| file.len() == 0);
    let settings =
        [if is_new { "PRAGMA auto_vacuum = INCREMENTAL;" } else { "" }, SETTINGS].concat();
    // Of two processes that turn a new file to WAL at once, SQLite fails one without waiting.
    let start = Instant::now();
    while let Err(error) = connection.batch_execute(&settings) {
        if !error.to_string().contains("locked") || start.elapsed() > BUSY_TIMEOUT {
            return Err(classify(error));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(connection)
}

pub(super) fn migrated(mut connection: SqliteConnection) -> Result<Driver, Failure> {
    let mut outcome = Ok(());
    let committed = connection.immediate_transaction(|connection| {
        outcome = migrations::run(connection, migrations::SQLITE);
        if outcome.is_ok() { Ok(()) } else { Err(Error::RollbackTransaction) }
    });
    outcome.and(committed.map_err(classify))?;
    Ok(Driver::Sqlite(connection))
}

pub(super) fn run(connection: &mut SqliteConnection, script: &str) -> Result<(), Failure> {
    connection.batch_execute(script).map_err(classify)
}

pub(super) fn begin(connection: &mut SqliteConnection) -> Result<(), Failure> {
    execute(connection, &Begin).map(drop)
}

pub(super) fn commit(connection: &mut SqliteConnection) -> Result<(), Failure> {
    execute(connection, &Commit).map(drop)
}

/// This and [`Commit`] stay prepared, which a script does not.
#[derive(QueryId)]
struct Begin;

impl QueryFragment<Sqlite> for Begin {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        // A transaction that starts as a reader fails, rather than waits, if another writes first.
        out.push_sql("BEGIN IMMEDIATE");
        Ok(())
    }
}

#[derive(QueryId)]
struct Commit;

impl QueryFragment<Sqlite> for Commit {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        out.push_sql("COMMIT");
        Ok(())
    }
}

pub(super) fn execute<Q: QueryFragment<Sqlite> + QueryId>(
    connection: &mut SqliteConnection,
    statement: &Q,
) -> Result<usize, Failure> {
    let changed = match Q::HAS_STATIC_QUERY_ID {
        true => connection.execute_returning_count(statement),
        false => execute_by_text(connection, statement),
    };
    changed.map_err(classify)
}

/// Has diesel keep the statement prepared under its text.
fn execute_by_text(
    connection: &mut SqliteConnection,
    statement: &dyn QueryFragment<Sqlite>,
) -> QueryResult<usize> {
    let (mut text, mut values) = (SqliteQueryBuilder::new(), SqliteBindCollector::default());
    statement.to_sql(&mut text, &Sqlite)?;
    statement.collect_binds(&mut values, &mut (), &Sqlite)?;
    connection.execute_returning_count(&CollectedQuery::new(text.finish(), true, values.moveable()))
}

pub(super) fn for_each<Q: Query + QueryFragment<Sqlite> + QueryId, Row>(
    connection: &mut SqliteConnection,
    query: Q,
    visit: Visit<'_, Row>,
) -> Result<(), Failure>
where
    Row: FromSqlRow<Q::SqlType, Sqlite>,
{
    for row in LoadConnection::load(connection, Loaded(query)).map_err(classify)? {
        let row = Row::build_from_row(&row.map_err(classify)?).map_err(Failure::unreadable_row)?;
        if visit(row).is_break() {
            break;
        }
    }
    Ok(())
}

/// Spares diesel a walk through each query whose text is known to be fixed.
#[derive(QueryId)]
struct Loaded<Q>(Q);

impl<Q> Query for Loaded<Q> {
    type SqlType = Untyped;
}

impl<Q: QueryFragment<Sqlite> + QueryId> QueryFragment<Sqlite> for Loaded<Q> {
    fn walk_ast<'b>(&'b self, out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        self.0.walk_ast(out)
    }

    fn is_safe_to_cache_prepared(&self, backend: &Sqlite) -> QueryResult<bool> {
        Ok(Q::HAS_STATIC_QUERY_ID || self.0.is_safe_to_cache_prepared(backend)?)
    }
}

fn classify(error: Error) -> Failure {
    match error {
        Error::DatabaseError(DatabaseErrorKind::Unknown, details) => explain(details.message()),
        other => Failure::Rejected(other.to_string()),
    }
}

/// Diesel passes on SQLite's message but not its code.
fn explain(message: &str) -> Failure {
    let says = |words| message.to_lowercase().contains(words);
    if says("full") {
        Failure::Obstructed(format!("{message}; free some space on its disk"))
    } else if says("locked") {
        Failure::Obstructed(format!("{message}; another process is holding it"))
    } else if says("readonly") || says("unable to open") {
        // A file that was opened read-only stays so until it is opened again.
        Failure::Broken(format!("{message}; its directory must exist, and both must be writable"))
    } else if says("i/o error") {
        Failure::Broken(format!("{message}; its disk may be full, read-only or failing"))
    } else if says("not a database") || says("malformed") {
        Failure::Incompatible(format!("is damaged: {message}; restore it, or move it away"))
    } else {
        Failure::Broken(message.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use diesel::dsl::sql;
    use diesel::sql_types::{BigInt, Text};
    use retake_proto::v1::{CommitOutcome, CommitRequest, RunRow};

    use crate::commit::commit;
    use crate::connection::Connection;
    use crate::error::{Error, Result};
    use crate::group::write_alone;
    use crate::schema::pauses;

    fn open(directory: &tempfile::TempDir) -> Connection {
        Connection::open(directory.path().join("retake.db").into()).unwrap()
    }

    fn step(db: &mut Connection, version: u64) -> Result<CommitOutcome> {
        let request = CommitRequest {
            run: Some(RunRow { run_id: "run".into(), version, ..RunRow::default() }),
            expected_version: version - 1,
            events: vec![0; 100_000],
            ..CommitRequest::default()
        };
        write_alone(db, |db| commit(db, &request)).map(|response| response.outcome())
    }

    #[test]
    fn every_commit_is_synced_to_a_write_ahead_log() {
        let directory = tempfile::tempdir().unwrap();
        let db = &mut open(&directory);
        assert_eq!(db.one(sql::<Text>("PRAGMA journal_mode")), Ok(Some("wal".to_owned())));
        assert_eq!(db.one(sql::<BigInt>("PRAGMA synchronous")), Ok(Some(2_i64)));
    }

    #[test]
    fn a_full_disk_is_named_and_work_goes_on_once_there_is_room() {
        let directory = tempfile::tempdir().unwrap();
        let db = &mut open(&directory);
        assert_eq!(step(db, 1), Ok(CommitOutcome::Committed));

        db.drive(|driver| driver.run("PRAGMA max_page_count = 1")).unwrap();
        let Err(Error::Unavailable(message)) = step(db, 2) else { panic!("it found room") };
        assert!(
            message.contains("retake.db is unavailable: database or disk is full"),
            "{message}"
        );

        db.drive(|driver| driver.run("PRAGMA max_page_count = 1000000")).unwrap();
        assert_eq!(step(db, 2), Ok(CommitOutcome::Committed));
    }

    #[test]
    fn a_read_only_file_is_named_and_opened_again() {
        let directory = tempfile::tempdir().unwrap();
        let db = &mut open(&directory);
        db.drive(|driver| driver.run("PRAGMA query_only = ON")).unwrap();
        let Err(Error::Unavailable(message)) = db.execute(diesel::delete(pauses::table)) else {
            panic!("it wrote")
        };
        assert!(message.contains("retake.db") && message.contains("writable"), "{message}");
        assert_eq!(step(db, 1), Ok(CommitOutcome::Committed));
    }
}
