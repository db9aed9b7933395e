//! Where a database is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::error::{Error, Result, with_causes};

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
    Postgres(Box<Config>),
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
                Ok(Self(Place::Postgres(Box::new(parse_postgres(url)?))))
            }
            Some(("sqlite", path)) => match path.strip_prefix("//").unwrap_or(path) {
                "" => Err(invalid("it names no file; write sqlite:PATH")),
                path => Ok(Path::new(path).into()),
            },
            _ => Err(invalid("write postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH")),
        }
    }
}

fn parse_postgres(url: &str) -> Result<Config> {
    // The driver ends the credentials at the first `@`, and would take the rest of a password for
    // a host, which messages show.
    if url
        .split_once('@')
        .is_some_and(|(user, rest)| user.contains("password=") || rest.contains('@'))
    {
        return Err(invalid("write an @ in a user name or password as %40"));
    }
    let no_tls = || {
        invalid(
            "its sslmode asks for TLS, which Retake does not speak to PostgreSQL; connect through \
             a Unix socket, a private network or a TLS proxy, with sslmode=disable",
        )
    };
    if url.split(['?', '&']).skip(1).any(|option| option.starts_with("sslmode=verify-")) {
        return Err(no_tls());
    }
    let config = Config::from_str(url).map_err(|error| invalid(&with_causes(&error)))?;
    if !matches!(config.get_ssl_mode(), SslMode::Disable | SslMode::Prefer) {
        return Err(no_tls());
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("it names no host; for a Unix socket, add ?host=DIRECTORY"));
    }
    Ok(config)
}

fn invalid(reason: &str) -> Error {
    Error::Invalid(format!("the database URL cannot be used: {reason}"))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Memory => write!(f, "the SQLite database in memory"),
            Place::File(path) => write!(f, "the SQLite database {}", path.display()),
            Place::Postgres(config) => {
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
