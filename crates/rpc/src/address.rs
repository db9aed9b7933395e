//! Where a server is.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use http::uri::Authority;

/// Where a server is: `https://HOST:PORT`, `http://HOST:PORT`, `HOST:PORT` or `unix:PATH`.
/// Replicas on TCP may be listed with commas between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A Unix socket.
    Unix(PathBuf),
    /// A host and port, without TLS.
    Tcp(Authority),
    /// A host and port, with TLS.
    Tls(Authority),
    /// Any of several replicas.
    Replicas(Vec<Address>),
}

/// Text that is not an [`Address`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a server's address: write https://HOST:PORT, http://HOST:PORT or unix:PATH")]
pub struct BadAddress(String);

impl Address {
    /// Each replica, or else this one server.
    pub(crate) fn replicas(&self) -> &[Self] {
        match self {
            Self::Replicas(all) => all,
            one => std::slice::from_ref(one),
        }
    }

    fn on_tcp(text: &str) -> Result<Self, BadAddress> {
        let (kind, rest): (fn(Authority) -> Self, _) = match text.strip_prefix("https://") {
            Some(rest) => (Self::Tls, rest),
            None => (Self::Tcp, text.strip_prefix("http://").unwrap_or(text)),
        };
        match rest.trim_end_matches('/').parse::<Authority>() {
            Ok(authority) if authority.port().is_some() => Ok(kind(authority)),
            _ => Err(BadAddress(text.to_owned())),
        }
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        if let Some(path) = text.strip_prefix("unix://").or_else(|| text.strip_prefix("unix:")) {
            return Ok(Self::Unix(path.into()));
        }
        if !text.contains(',') {
            return Self::on_tcp(text);
        }
        let replicas = text.split(',').map(|replica| Self::on_tcp(replica.trim()));
        replicas.collect::<Result<_, _>>().map(Self::Replicas)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
            Self::Tcp(authority) => write!(f, "http://{authority}"),
            Self::Tls(authority) => write!(f, "https://{authority}"),
            Self::Replicas(all) => {
                f.write_str(&all.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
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
        assert_eq!(parse("https://a:1, b:2").as_deref(), Some("https://a:1,http://b:2"));
        assert_eq!(parse("unix:/a,b").as_deref(), Some("unix:/a,b"));
        assert_eq!(parse("a:1,"), None);
        assert_eq!(parse("localhost"), None);
        assert_eq!(parse("ftp://localhost:21"), None);
    }
}
