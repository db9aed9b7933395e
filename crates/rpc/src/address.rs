//! Where a server is.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use http::uri::Authority;

/// Where a server is: `http://HOST:PORT`, `HOST:PORT` or `unix:PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A Unix socket.
    Unix(PathBuf),
    /// A host and port, without TLS.
    Tcp(Authority),
}

/// Text that is not an [`Address`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a server's address: write http://HOST:PORT or unix:PATH")]
pub struct BadAddress(String);

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        if let Some(path) = text.strip_prefix("unix://").or_else(|| text.strip_prefix("unix:")) {
            return Ok(Self::Unix(path.into()));
        }
        let authority = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
        match authority.parse::<Authority>() {
            Ok(authority) if authority.port().is_some() => Ok(Self::Tcp(authority)),
            _ => Err(BadAddress(text.to_owned())),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
            Self::Tcp(authority) => write!(f, "http://{authority}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_socket_or_a_host_with_a_port() {
        let parse = |text: &str| text.parse::<Address>().map(|address| address.to_string()).ok();
        assert_eq!(parse("localhost:7233").as_deref(), Some("http://localhost:7233"));
        assert_eq!(parse("http://[::1]:1/").as_deref(), Some("http://[::1]:1"));
        assert_eq!(parse("unix:///a b/c.sock").as_deref(), Some("unix:/a b/c.sock"));
        assert_eq!(parse("localhost"), None);
        assert_eq!(parse("ftp://localhost:21"), None);
    }
}
