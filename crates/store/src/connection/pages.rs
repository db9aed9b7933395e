//! The pages of a SQLite file: how many are free, and the ways to cut those off.

use std::time::Duration;

use diesel::dsl::sql;
use diesel::sql_types::BigInt;

use super::sqlite::BUSY_TIMEOUT;
use super::{Connection, Driver};
use crate::error::Result;

/// What `PRAGMA auto_vacuum` answers for `INCREMENTAL`.
const INCREMENTAL: i64 = 2;

/// How a file is filled, in bytes.
pub(crate) struct Space {
    pub(crate) used: i64,
    pub(crate) free: i64,
    /// Whether [`Connection::release_pages`] works. If not, [`Connection::rewrite`] makes it so.
    pub(crate) can_release: bool,
}

impl Connection {
    pub(crate) fn space(&mut self) -> Result<Space> {
        let page = self.pragma("PRAGMA page_size")?;
        let free = self.pragma("PRAGMA freelist_count")? * page;
        let used = self.pragma("PRAGMA page_count")? * page - free;
        Ok(Space { used, free, can_release: self.pragma("PRAGMA auto_vacuum")? == INCREMENTAL })
    }

    /// Takes up to `pages` free pages off the end, after moving what was there.
    pub(crate) fn release_pages(&mut self, pages: u32) -> Result<()> {
        self.drive(|driver| driver.run(&format!("PRAGMA incremental_vacuum({pages})")))
    }

    /// Writes the whole database anew, all or nothing, by way of a temporary copy.
    pub(crate) fn rewrite(&mut self, copy_in_memory: bool) -> Result<()> {
        let place = if copy_in_memory { "MEMORY" } else { "FILE" };
        let script =
            format!("PRAGMA temp_store = {place}; PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
        let rewritten = self.drive(|driver| driver.run(&script));
        rewritten.and(self.drive(|driver| driver.run("PRAGMA temp_store = MEMORY")))
    }

    /// Empties the write-ahead log into the file, which only then gets shorter. It does not wait for
    /// a reader that is in the way, such as a backup, and says whether it finished.
    pub(crate) fn checkpoint(&mut self) -> Result<bool> {
        self.wait_for_others(Duration::ZERO)?;
        let was_blocked = self.pragma("PRAGMA wal_checkpoint(TRUNCATE)");
        self.wait_for_others(BUSY_TIMEOUT)?;
        Ok(was_blocked? == 0)
    }

    fn wait_for_others(&mut self, at_most: Duration) -> Result<()> {
        self.drive(|driver| {
            if let Driver::Sqlite(connection) = driver {
                connection.set_busy_timeout(at_most);
            }
            Ok(())
        })
    }

    fn pragma(&mut self, pragma: &str) -> Result<i64> {
        Ok(self.one(sql::<BigInt>(pragma))?.unwrap_or_default())
    }
}
