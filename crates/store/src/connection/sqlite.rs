//! The SQLite driver.

use std::path::Path;
use std::time::{Duration, Instant};

use diesel::connection::{LoadConnection, SimpleConnection};
use diesel::result::{DatabaseErrorKind, Error};
use diesel::sqlite::Sqlite;
use diesel::{Connection, SqliteConnection};

use super::{Driver, Failure, Visit, migrations};
use crate::row::{DriverRow, Row};
use crate::sql::Sql;

/// How long to wait for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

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
    // Of two processes that turn a new file to WAL at once, SQLite fails one without waiting.
    let start = Instant::now();
    while let Err(error) = connection.batch_execute(SETTINGS) {
        if !error.to_string().contains("locked") || start.elapsed() > BUSY_TIMEOUT {
            return Err(classify(error));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(connection)
}

pub(super) fn migrated(mut connection: SqliteConnection) -> Result<Box<dyn Driver>, Failure> {
    let mut outcome = Ok(());
    let committed = connection.immediate_transaction(|connection| {
        outcome = migrations::run(connection, migrations::SQLITE);
        if outcome.is_ok() { Ok(()) } else { Err(Error::RollbackTransaction) }
    });
    outcome.and(committed.map_err(classify))?;
    Ok(Box::new(connection))
}

impl Driver for SqliteConnection {
    fn begin(&mut self) -> Result<(), Failure> {
        // A transaction that starts as a reader fails, rather than waits, if another writes first.
        self.run("BEGIN IMMEDIATE")
    }

    fn wait_for_turn(&mut self) -> Result<(), Failure> {
        // Transactions take turns anyway.
        Ok(())
    }

    fn run(&mut self, script: &str) -> Result<(), Failure> {
        self.batch_execute(script).map_err(classify)
    }

    fn execute(&mut self, statement: Sql<'_>) -> Result<usize, Failure> {
        self.execute_returning_count(&statement).map_err(classify)
    }

    fn for_each(&mut self, statement: Sql<'_>, visit: Visit<'_>) -> Result<(), Failure> {
        for row in LoadConnection::load(self, statement).map_err(classify)? {
            let row = DriverRow::<_, Sqlite>::new(row.map_err(classify)?);
            if visit(&mut Row::new(&row)).is_break() {
                break;
            }
        }
        Ok(())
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
    use retake_proto::v1::{CommitOutcome, CommitRequest, RunRow};

    use crate::commit::commit;
    use crate::connection::Connection;
    use crate::error::{Error, Result};
    use crate::group::write_alone;
    use crate::sql::sql;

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
        assert_eq!(db.value(sql!("PRAGMA journal_mode")), Ok(Some("wal".to_owned())));
        assert_eq!(db.value(sql!("PRAGMA synchronous")), Ok(Some(2)));
    }

    #[test]
    fn a_full_disk_is_named_and_work_goes_on_once_there_is_room() {
        let directory = tempfile::tempdir().unwrap();
        let db = &mut open(&directory);
        assert_eq!(step(db, 1), Ok(CommitOutcome::Committed));

        db.exists(sql!("PRAGMA max_page_count = 1")).unwrap();
        let Err(Error::Unavailable(message)) = step(db, 2) else { panic!("it found room") };
        assert!(
            message.contains("retake.db is unavailable: database or disk is full"),
            "{message}"
        );

        db.exists(sql!("PRAGMA max_page_count = 1000000")).unwrap();
        assert_eq!(step(db, 2), Ok(CommitOutcome::Committed));
    }

    #[test]
    fn a_read_only_file_is_named_and_opened_again() {
        let directory = tempfile::tempdir().unwrap();
        let db = &mut open(&directory);
        db.exists(sql!("PRAGMA query_only = ON")).unwrap();
        let Err(Error::Unavailable(message)) = db.execute(sql!("DELETE FROM pauses")) else {
            panic!("it wrote")
        };
        assert!(message.contains("retake.db") && message.contains("writable"), "{message}");
        assert_eq!(step(db, 1), Ok(CommitOutcome::Committed));
    }
}
