//! What keeps other sites out, and keeps the pages from running anything but their own code.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::error::{Error, Result};

/// Trusted Types with no policy make every assignment of markup an error.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// How long a request may take, its body included.
const DEADLINE: Duration = Duration::from_secs(45);

/// A site as browsers name it: `https://HOST`, or `http://HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    is_https: bool,
    /// In lower case, and without the scheme's default port.
    authority: String,
}

/// Text that is not an [`Origin`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a site's address: write https://HOST or http://HOST:PORT, with no path")]
pub struct BadOrigin(String);

impl FromStr for Origin {
    type Err = BadOrigin;

    fn from_str(text: &str) -> Result<Self, BadOrigin> {
        let lower = text.trim_end_matches('/').to_ascii_lowercase();
        let (is_https, rest, default_port) = match lower.split_once("://") {
            Some(("https", rest)) => (true, rest, ":443"),
            Some(("http", rest)) => (false, rest, ":80"),
            _ => return Err(BadOrigin(text.to_owned())),
        };
        if rest.contains('@') || rest.parse::<Authority>().is_err() {
            return Err(BadOrigin(text.to_owned()));
        }
        Ok(Self { is_https, authority: rest.strip_suffix(default_port).unwrap_or(rest).to_owned() })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.is_https { "https" } else { "http" }, self.authority)
    }
}

impl Origin {
    /// The site of the page that made a request.
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        headers.get(header::ORIGIN)?.to_str().ok()?.parse().ok()
    }

    pub(crate) fn is_https(&self) -> bool {
        self.is_https
    }
}

/// The names under which the dashboard may be reached.
pub(crate) enum Hosts {
    /// Those of loopback, which no stranger's DNS can stand in for, and perhaps one more.
    Known(Option<Origin>),
    /// Any. A name that a stranger points here comes without the viewer's cookie.
    Any,
}

impl Hosts {
    fn check(&self, request: &Request) -> Result<()> {
        let refuse = |why: &str| Err(Error::new(StatusCode::FORBIDDEN, why));
        let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
        let host = host.unwrap_or_default().to_ascii_lowercase();
        let public = match self {
            Self::Known(Some(url)) if url.authority == host => Some(url),
            Self::Known(url) if is_loopback(&host) => url.as_ref(),
            Self::Known(_) => {
                return refuse("this is not the dashboard's host name: see --dashboard-url");
            }
            Self::Any => None,
        };
        let is_own = |origin: Origin| match public {
            Some(url) if url.authority == origin.authority => *url == origin,
            _ => origin.authority == host,
        };
        // A browser names the origin of every request that is not a plain read.
        let is_plain_read =
            request.method().is_safe() && !request.headers().contains_key(header::ORIGIN);
        if is_plain_read || Origin::of(request.headers()).is_some_and(is_own) {
            Ok(())
        } else {
            refuse("only the dashboard's own pages may call it")
        }
    }
}

fn is_loopback(authority: &str) -> bool {
    authority.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// Lets in only requests for our host from our pages, and each for a limited time.
pub(crate) async fn admit(
    State(hosts): State<Arc<Hosts>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    hosts.check(&request)?;
    tokio::time::timeout(DEADLINE, next.run(request))
        .await
        .map_err(|_| Error::new(StatusCode::GATEWAY_TIMEOUT, "the server took too long"))
}

pub(crate) async fn harden(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_spelled_as_browsers_spell_it() {
        let parse = |text: &str| text.parse::<Origin>().map(|origin| origin.to_string()).ok();
        assert_eq!(parse("HTTPS://Retake.test:443/").as_deref(), Some("https://retake.test"));
        assert_eq!(parse("http://[::1]:8080").as_deref(), Some("http://[::1]:8080"));
        for bad in ["null", "retake.test", "https://retake.test/a", "https://a@b", "https://"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
