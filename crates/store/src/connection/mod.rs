//! One connection to either database, which is made again after it is lost.

mod migrations;
mod pages;
mod postgres;
mod sqlite;
mod statements;

use diesel::SqliteConnection;

use crate::error::{Error, Result, with_causes};
use crate::location::{Location, Place};
use crate::tables::clock::Reading;
pub(crate) use pages::Space;
use postgres::Postgres;
pub(crate) use statements::Select;

pub(crate) enum Driver {
    Sqlite(SqliteConnection),
    Postgres(Box<Postgres>),
}

impl Driver {
    fn begin(&mut self) -> Result<(), Failure> {
        match self {
            Self::Sqlite(connection) => sqlite::begin(connection),
            Self::Postgres(connection) => connection.run(postgres::BEGIN),
        }
    }

    fn commit(&mut self) -> Result<(), Failure> {
        match self {
            Self::Sqlite(connection) => sqlite::commit(connection),
            Self::Postgres(connection) => connection.run("COMMIT"),
        }
    }

    fn wait_for_turn(&mut self) -> Result<(), Failure> {
        match self {
            // Transactions take turns anyway.
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(connection) => connection.run(postgres::LOCK_TURN),
        }
    }

    fn run(&mut self, script: &str) -> Result<(), Failure> {
        match self {
            Self::Sqlite(connection) => sqlite::run(connection, script),
            Self::Postgres(connection) => connection.run(script),
        }
    }
}

/// A driver's error, by what can be done about it.
pub(crate) enum Failure {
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
    fn unreadable_row(cause: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self::Rejected(format!("a stored row cannot be read: {}", with_causes(&*cause)))
    }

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
    driver: Option<Driver>,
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

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.location.0, Place::Postgres(..))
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
        self.reconnecting(|db| db.drive(Driver::begin))?;
        self.in_transaction = true;
        Ok(())
    }

    /// Waits until no other open transaction, of any store, has called this.
    pub(crate) fn wait_for_turn(&mut self) -> Result<()> {
        self.drive(Driver::wait_for_turn)
    }

    /// Returns once the transaction is on disk.
    pub(crate) fn commit(&mut self) -> Result<()> {
        let result = self.drive(Driver::commit);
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

    fn drive<T>(&mut self, call: impl FnOnce(&mut Driver) -> Result<T, Failure>) -> Result<T> {
        let result = match &mut self.driver {
            Some(driver) => call(driver),
            // On a new connection, the rest of the transaction would be applied by itself.
            None if self.in_transaction => Err(Failure::Broken("the connection was lost".into())),
            None => connect(&self.location).and_then(|new| call(self.driver.insert(new))),
        };
        if matches!(result, Err(Failure::Broken(_))) && !matches!(self.location.0, Place::Memory) {
            self.driver = None;
        }
        result.map_err(|failure| failure.at(&self.location))
    }
}

fn connect(location: &Location) -> Result<Driver, Failure> {
    Ok(match &location.0 {
        Place::Memory => Driver::Sqlite(sqlite::connect(":memory:".as_ref())?),
        Place::File(path) => Driver::Sqlite(sqlite::connect(path)?),
        Place::Postgres(config, tls) => Driver::Postgres(Box::new(Postgres::connect(config, tls)?)),
    })
}
