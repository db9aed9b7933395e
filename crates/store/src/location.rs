//! Where a database is.

use std::fmt;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::error::{Error, Result, with_causes};
use crate::parameters;
use crate::tls::Tls;

/// How long a store waits for the one before it to finish leaving.
const HANDOVER: Duration = Duration::from_secs(2);

/// Where a database is: a SQLite file, or a PostgreSQL database.
///
/// Make one from a path, or parse `postgres://…`, `postgresql://…` or `sqlite:PATH`. Neither its
/// `Display` and `Debug` nor a parsing error shows a password.
#[derive(Clone)]
pub struct Location(pub(crate) Place);

#[derive(Clone)]
pub(crate) enum Place {
    Memory,
    File(PathBuf),
    Postgres(Box<Config>, Tls),
}

impl Location {
    /// Keeps other stores off a SQLite file while the lock that it gives is open. Replicas would
    /// starve each other there, and corrupt it on a network volume. PostgreSQL needs no lock.
    pub async fn claim(&self) -> Result<Option<File>> {
        let Place::File(path) = &self.0 else { return Ok(None) };
        let mut name = path.canonicalize().unwrap_or_else(|_| path.clone()).into_os_string();
        name.push("-lock");
        let failed = |cause| {
            let fix = "its directory must exist and be writable";
            Error::Unavailable(format!("{self} is unavailable: {cause}; {fix}"))
        };
        let (lock, start) = (File::create(name).map_err(failed)?, Instant::now());
        while start.elapsed() < HANDOVER {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(lock)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(HANDOVER / 100).await,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
        }
        Err(Error::Invalid(format!(
            "another store is using {self}; stop it, or give both a PostgreSQL --database-url"
        )))
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        // SQLite gives relative names such as `:memory:` and `file:x` a meaning of their own.
        Self(Place::File(std::path::absolute(&path).unwrap_or_else(|_| Path::new(".").join(path))))
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", rest)) if rest.starts_with("//") => {
                parse_postgres(url).map(Self)
            }
            Some(("sqlite", path)) => match path.strip_prefix("//").unwrap_or(path) {
                "" => Err(invalid("it names no file; write sqlite:PATH")),
                path => Ok(Path::new(path).into()),
            },
            _ => Err(invalid("write postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH")),
        }
    }
}

fn parse_postgres(url: &str) -> Result<Place> {
    // The driver ends the credentials at the first `@`, and would take the rest of a password for
    // a host, which messages show.
    if url
        .split_once('@')
        .is_some_and(|(user, rest)| user.contains("password=") || rest.contains('@'))
    {
        return Err(invalid("write an @ in a user name or password as %40"));
    }
    let (url, tls) = parameters::translate(url).map_err(invalid)?;
    let mut config = Config::from_str(&url).map_err(|error| invalid(&with_causes(&error)))?;
    config.ssl_mode(tls.mode());
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("it names no host; for a Unix socket, add ?host=DIRECTORY"));
    }
    Ok(Place::Postgres(Box::new(config), tls))
}

fn invalid(reason: &str) -> Error {
    Error::Invalid(format!("the database URL cannot be used: {reason}"))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Memory => write!(f, "the SQLite database in memory"),
            Place::File(path) => write!(f, "the SQLite database {}", path.display()),
            Place::Postgres(config, _) => {
                let name = config.get_dbname().or(config.get_user()).unwrap_or_default();
                let host = match (config.get_hosts().first(), config.get_hostaddrs().first()) {
                    (Some(Host::Tcp(host)), _) => host.clone(),
                    (Some(Host::Unix(directory)), _) => directory.display().to_string(),
                    (None, address) => address.map(ToString::to_string).unwrap_or_default(),
                };
                let port = config.get_ports().first().unwrap_or(&5432);
                write!(f, "the PostgreSQL database {name:?} at {host}:{port}")
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
