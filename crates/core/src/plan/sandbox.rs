//! What a plan says of the sandbox around a job's commands.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use super::PlanError;
use super::error::printable;

/// The longest name that DNS has.
const MAX_HOST_BYTES: usize = 253;
/// Only root may listen on a lower one.
const FIRST_FREE_PORT: u16 = 1_024;

/// The setting `sandbox`. By default there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sandbox {
    /// Whether there is one. If not, the other fields are empty.
    pub is_on: bool,
    /// More paths to read, each absolute or below `~`.
    pub read: Vec<String>,
    /// More paths to read and write.
    pub write: Vec<String>,
    /// Variables to pass on, though they seem to hold credentials.
    pub env: Vec<String>,
    /// The only hosts to reach beside the agent's model API. `None` allows all.
    pub network: Option<Vec<Host>>,
}

impl Sandbox {
    /// What an executor must be able to enforce for it.
    pub fn isolation(&self) -> Isolation {
        match (self.is_on, &self.network) {
            (false, _) => Isolation::None,
            (true, None) => Isolation::Files,
            (true, Some(_)) => Isolation::Network,
        }
    }
}

/// `sandbox: true` or `sandbox: false`.
impl From<bool> for Sandbox {
    fn from(is_on: bool) -> Self {
        Self { is_on, ..Self::default() }
    }
}

/// How much of a sandbox is needed, or can be enforced. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    /// None of it.
    #[default]
    None,
    /// Files, processes and sockets.
    Files,
    /// A list of hosts too.
    Network,
}

/// A host, or all below a domain, on one port or on any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host {
    /// In lower case. `*.` at its start stands for one or more labels.
    name: String,
    port: Option<u16>,
}

impl Host {
    /// Whether it allows a connection to `name` on `port`.
    pub fn allows(&self, name: &str, port: u16) -> bool {
        let name = name.trim_end_matches('.').to_ascii_lowercase();
        let is_named = match self.name.strip_prefix('*') {
            Some(domain) => name.ends_with(domain),
            None => name == self.name,
        };
        is_named && self.port.is_none_or(|only| only == port)
    }

    /// Its port, if it is on the executor's own loopback.
    pub fn loopback_port(&self) -> Option<u16> {
        self.port.filter(|_| self.is_loopback())
    }

    fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.name.parse() == Ok(Ipv4Addr::LOCALHOST)
    }
}

impl FromStr for Host {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        let refuse = |fix| PlanError::new(format!("`{}` is not a host; {fix}", printable(text)));
        if text.contains('/') {
            return Err(refuse("leave out the scheme and the path, as in `example.com`"));
        }
        let (name, port) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let port = port.map(|port| port.parse().ok().filter(|&port: &u16| port > 0));
        let port = port.map(|port| port.ok_or_else(|| refuse("a port is from 1 to 65535")));
        let is_label = |label: &str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            !label.is_empty() && label.bytes().all(is_plain)
        };
        let domain = name.strip_prefix("*.").unwrap_or(name);
        if name.len() > MAX_HOST_BYTES || !domain.split('.').all(is_label) {
            return Err(refuse("write `example.com`, `*.example.com` or `example.com:8443`"));
        }
        let host = Self { name: name.to_ascii_lowercase(), port: port.transpose()? };
        if host.is_loopback() && host.port < Some(FIRST_FREE_PORT) {
            return Err(refuse("a job has its own loopback, so name the port to share, from 1024"));
        }
        Ok(host)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_allows_only_its_own_name_and_port() {
        let allows = |host: &str, name, port| host.parse::<Host>().unwrap().allows(name, port);
        assert!(allows("Example.com", "example.COM.", 22));
        assert!(!allows("example.com", "www.example.com", 443));
        assert!(allows("*.example.com", "a.b.example.com", 443));
        assert!(!allows("*.example.com", "example.com", 443));
        assert!(!allows("*.example.com", "badexample.com", 443));
        assert!(allows("example.com:8443", "example.com", 8443));
        assert!(!allows("example.com:8443", "example.com", 443));
    }

    #[test]
    fn what_is_not_a_host_is_refused_with_the_fix() {
        for (text, fix) in [
            ("https://example.com", "leave out the scheme"),
            ("example.com:0", "a port is from 1"),
            ("*", "write `example.com`"),
            ("a b", "write `example.com`"),
            ("", "write `example.com`"),
            ("localhost", "name the port"),
            ("127.0.0.1:80", "from 1024"),
        ] {
            let cause = text.parse::<Host>().unwrap_err().cause;
            assert!(cause.contains(fix), "{text}: {cause}");
        }
    }
}
