//! One connection to either database, which is made again after it is lost.

mod migrations;
mod postgres;
mod sqlite;

use std::ops::ControlFlow;

use prost::Message;

use crate::error::{Error, Result};
use crate::location::{Location, Place};
use crate::page::{Limit, Page};
use crate::row::{FromColumn, Row};
use crate::sql::{Sql, sql};
use crate::tables::clock::Reading;

/// What differs between the databases.
trait Driver: Send {
    fn begin(&mut self) -> Result<(), Failure>;
    fn wait_for_turn(&mut self) -> Result<(), Failure>;
    fn run(&mut self, script: &str) -> Result<(), Failure>;
    fn execute(&mut self, statement: Sql<'_>) -> Result<usize, Failure>;
    fn for_each(&mut self, statement: Sql<'_>, visit: Visit<'_>) -> Result<(), Failure>;
}

type Visit<'a> = &'a mut dyn FnMut(&mut Row<'_>) -> ControlFlow<()>;

/// A driver's error, by what can be done about it.
enum Failure {
    /// The connection is of no more use, but a new one may work.
    Broken(String),
    /// The connection is sound, and the statement may work later.
    Obstructed(String),
    /// The transaction was chosen to end a deadlock.
    Deadlock,
    /// The statement will never work.
    Rejected(String),
    /// The database is not one that this version can use.
    Incompatible(String),
}

impl Failure {
    fn at(self, location: &Location) -> Error {
        match self {
            Self::Broken(cause) | Self::Obstructed(cause) => {
                Error::Unavailable(format!("{location} is unavailable: {cause}"))
            }
            Self::Deadlock => Error::Contended,
            Self::Rejected(cause) => Error::Internal(format!("{location} reports: {cause}")),
            Self::Incompatible(cause) => Error::Incompatible(format!("{location} {cause}")),
        }
    }
}

pub(crate) struct Connection {
    location: Location,
    driver: Option<Box<dyn Driver>>,
    in_transaction: bool,
    /// The clocks at the last sweep on this connection.
    pub(crate) last_sweep: Option<Reading>,
}

impl Connection {
    /// Connects, and brings the tables up to date.
    pub(crate) fn open(location: Location) -> Result<Self> {
        let driver = match &location.0 {
            Place::Memory => sqlite::connect(":memory:".as_ref()).and_then(sqlite::migrated),
            Place::File(path) => sqlite::connect(path).and_then(sqlite::migrated),
            Place::Postgres(config, tls) => {
                postgres::migrate(config, tls).and_then(|()| connect(&location))
            }
        };
        let driver = driver.map_err(|failure| failure.at(&location))?;
        Ok(Self { driver: Some(driver), ..Self::lazy(location) })
    }

    /// Connects on first use, to a database that has been opened.
    pub(crate) fn lazy(location: Location) -> Self {
        Self { location, driver: None, in_transaction: false, last_sweep: None }
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.driver.is_some()
    }

    /// Runs `call`, and once more if it found that an idle connection had been lost, as after the
    /// server restarted. So `call` must change nothing.
    pub(crate) fn reconnecting<T>(&mut self, call: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let was_connected = self.is_connected();
        match call(self) {
            Err(_) if was_connected && !self.is_connected() => call(self),
            result => result,
        }
    }

    pub(crate) fn begin(&mut self) -> Result<()> {
        self.reconnecting(|db| db.drive(|driver| driver.begin()))?;
        self.in_transaction = true;
        Ok(())
    }

    /// Waits until no other open transaction, of any store, has called this.
    pub(crate) fn wait_for_turn(&mut self) -> Result<()> {
        self.drive(|driver| driver.wait_for_turn())
    }

    /// Returns once the transaction is on disk.
    pub(crate) fn commit(&mut self) -> Result<()> {
        let result = self.drive(|driver| driver.run("COMMIT"));
        match result {
            Ok(()) => self.in_transaction = false,
            Err(_) => self.roll_back(),
        }
        result
    }

    pub(crate) fn roll_back(&mut self) {
        // This fails only if the transaction is gone already: SQLite ends it by itself on some
        // errors, and a broken connection is dropped.
        let _ = self.drive(|driver| driver.run("ROLLBACK"));
        self.in_transaction = false;
    }

    /// Runs a statement, and counts the rows that it changed.
    pub(crate) fn execute(&mut self, statement: Sql<'_>) -> Result<usize> {
        self.drive(|driver| driver.execute(statement))
    }

    /// Runs `head` followed by rows with `separator` between them, as often as it takes.
    ///
    /// On PostgreSQL a statement costs far more than a row, and on SQLite it does not. The number of
    /// rows in one is a power of two, so that few shapes are ever prepared.
    pub(crate) fn execute_rows<'a>(
        &mut self,
        head: Sql<'a>,
        separator: &'static str,
        mut rows: impl ExactSizeIterator<Item = Sql<'a>>,
    ) -> Result<()> {
        let most = if matches!(self.location.0, Place::Postgres(..)) { 32 } else { 1 };
        while let Some(power) = rows.len().min(most).checked_ilog2() {
            self.execute(head.clone().then(Sql::join(rows.by_ref().take(1 << power), separator)))?;
        }
        Ok(())
    }

    pub(crate) fn all<T>(
        &mut self,
        statement: Sql<'_>,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.while_fitting(statement, read, |_| true)?.items)
    }

    /// The row of a statement that has at most one.
    pub(crate) fn one<T>(
        &mut self,
        statement: Sql<'_>,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(statement, read)?.pop())
    }

    /// The value of a statement that has at most one.
    pub(crate) fn value<T: FromColumn>(&mut self, statement: Sql<'_>) -> Result<Option<T>> {
        self.one(statement, |row| row.take())
    }

    pub(crate) fn exists(&mut self, statement: Sql<'_>) -> Result<bool> {
        Ok(self.one(statement, |_| Ok(()))?.is_some())
    }

    /// As many of a statement's first rows as `limit` allows.
    pub(crate) fn page<T: Message>(
        &mut self,
        statement: Sql<'_>,
        limit: Limit,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Page<T>> {
        let (mut items, mut bytes) = (0, 0);
        self.while_fitting(statement.then(sql!("LIMIT ?", limit.items + 1)), read, |item| {
            items += 1;
            bytes += item.encoded_len();
            items == 1 || (items <= limit.items && bytes < limit.bytes)
        })
    }

    fn while_fitting<T>(
        &mut self,
        statement: Sql<'_>,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
        mut fits: impl FnMut(&T) -> bool,
    ) -> Result<Page<T>> {
        let mut items = Vec::new();
        let mut has_more = Ok(false);
        let mut visit = |row: &mut Row<'_>| match read(row) {
            Ok(item) if fits(&item) => {
                items.push(item);
                ControlFlow::Continue(())
            }
            left_out => {
                has_more = left_out.map(|_| true);
                ControlFlow::Break(())
            }
        };
        self.drive(|driver| driver.for_each(statement, &mut visit))?;
        Ok(Page { items, has_more: has_more? })
    }

    fn drive<T>(&mut self, call: impl FnOnce(&mut dyn Driver) -> Result<T, Failure>) -> Result<T> {
        let result = match &mut self.driver {
            Some(driver) => call(driver.as_mut()),
            // On a new connection, the rest of the transaction would be applied by itself.
            None if self.in_transaction => Err(Failure::Broken("the connection was lost".into())),
            None => connect(&self.location).and_then(|new| call(self.driver.insert(new).as_mut())),
        };
        if matches!(result, Err(Failure::Broken(_))) && !matches!(self.location.0, Place::Memory) {
            self.driver = None;
        }
        result.map_err(|failure| failure.at(&self.location))
    }
}

fn connect(location: &Location) -> Result<Box<dyn Driver>, Failure> {
    Ok(match &location.0 {
        Place::Memory => Box::new(sqlite::connect(":memory:".as_ref())?),
        Place::File(path) => Box::new(sqlite::connect(path)?),
        Place::Postgres(config, tls) => Box::new(postgres::Postgres::connect(config, tls)?),
    })
}
