//! Where a repository or an issue is on the web.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::Uri;

use crate::error::{Error, Result, unusable};

/// A repository on a forge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// `https://HOST[:PORT]`, or `http://` for this machine.
    pub(crate) origin: String,
    /// Such as `owner/name`, with no `.git`.
    pub(crate) path: String,
}

impl FromStr for Address {
    type Err = Error;

    /// Reads a web address or a git remote. One for SSH stands for HTTPS on the same host.
    fn from_str(given: &str) -> Result<Self> {
        let url = match (given.contains("://"), given.split_once(':')) {
            (false, Some((host, path))) => format!("ssh://{host}/{path}"),
            _ => given.to_owned(),
        };
        // What was given may hold a password.
        let bad = || unusable("the address is not like https://HOST/OWNER/REPOSITORY");
        let url: Uri = url.trim().parse().map_err(|_| bad())?;
        let host = url.host().ok_or_else(bad)?.to_ascii_lowercase();
        let port =
            url.port().filter(|it| *it != 443).map(|it| format!(":{it}")).unwrap_or_default();
        let origin = match url.scheme_str() {
            Some("https") => format!("https://{host}{port}"),
            Some("ssh" | "git+ssh" | "git") => {
                format!("https://{}", host.trim_start_matches("ssh."))
            }
            Some("http") if is_loopback(&host) => format!("http://{host}{port}"),
            Some("http") => {
                return Err(unusable(format!("no token is sent to {host} without https")));
            }
            _ => return Err(bad()),
        };
        let path = url.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let is_name = |name: &str| name.chars().all(is_plain) && !matches!(name, "" | "." | "..");
        let is_host = host.chars().all(|c| is_plain(c) || "[]:".contains(c));
        if !is_host || !path.contains('/') || !path.split('/').all(is_name) {
            return Err(bad());
        }
        Ok(Self { origin, path: path.to_owned() })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.origin, self.path)
    }
}

impl Address {
    /// The repository and the number in an issue's web address.
    pub(crate) fn of_issue(url: &str) -> Result<(Self, u64)> {
        let url = url.split(['?', '#']).next().unwrap_or(url).trim_end_matches('/');
        let parts = url.rsplit_once("/issues/").or_else(|| url.rsplit_once("/-/work_items/"));
        let parts = parts.and_then(|(repository, number)| Some((repository, number.parse().ok()?)));
        let (repository, number) = parts.ok_or_else(|| {
            unusable("an issue's address is like https://HOST/OWNER/REPOSITORY/issues/NUMBER")
        })?;
        Ok((repository.trim_end_matches("/-").parse()?, number))
    }

    /// `HOST[:PORT]`.
    pub(crate) fn authority(&self) -> &str {
        self.origin.split_once("://").map_or(&self.origin, |(_, authority)| authority)
    }

    pub(crate) fn host(&self) -> &str {
        let authority = self.authority();
        authority.rsplit_once(':').filter(|it| !it.1.ends_with(']')).map_or(authority, |it| it.0)
    }

    pub(crate) fn is_loopback(&self) -> bool {
        is_loopback(self.host())
    }

    /// The forge's own address, which may have a path, and `owner/name`.
    pub(crate) fn site_and_name(&self) -> (String, &str) {
        match self.path.rmatch_indices('/').nth(1) {
            Some((at, _)) => {
                (format!("{}/{}", self.origin, &self.path[..at]), &self.path[at + 1..])
            }
            None => (self.origin.clone(), &self.path),
        }
    }

    pub(crate) fn clone_url(&self) -> String {
        format!("{self}.git")
    }

    /// Forges take no notice of case.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.to_string().eq_ignore_ascii_case(&other.to_string())
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_remote_gives_one_address() {
        for remote in [
            "https://Forge.example/a/b",
            "https://user:secret@forge.example:443/a/b.git/",
            "git@forge.example:a/b.git",
            "ssh://git@forge.example:2222/a/b",
        ] {
            assert_eq!(remote.parse::<Address>().unwrap().to_string(), "https://forge.example/a/b");
        }
    }

    #[test]
    fn what_could_lead_a_token_astray_is_refused_and_not_repeated() {
        for remote in [
            "http://user:secret@forge.example/a/b",
            "http://127.0.0.1.forge.example/a/b",
            "https://user:secret@forge.example/a/../b",
            "https://forge.example/a",
            "file:///a/b",
            "/a/b",
        ] {
            assert!(!remote.parse::<Address>().unwrap_err().to_string().contains("secret"));
        }
    }

    #[test]
    fn an_issue_is_found_in_each_forges_address() {
        for url in ["https://h.example/a/b/issues/7#comment-1", "https://h.example/a/b/-/issues/7/"]
        {
            let (address, number) = Address::of_issue(url).unwrap();
            assert_eq!((&*address.path, number), ("a/b", 7));
        }
        assert!(Address::of_issue("https://h.example/a/b/pull/7").is_err());
    }
}
