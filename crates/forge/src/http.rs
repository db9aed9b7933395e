//! Calling a forge's API: paging, conditional requests, rate limits and outages.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use retake_core::text;
use serde_json::Value;
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body};

use crate::address::is_loopback;
use crate::error::{Error, Result, unusable};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_REPLY: u64 = 64 << 20;
const MAX_PAGES: usize = 100;
/// How many replies are kept for conditional requests.
const MAX_KEPT: usize = 10_000;
/// How long to wait after a rate limit that does not say, and at most.
const PAUSES: (u64, u64) = (60, 3_700);

/// It follows no redirect, which could take a token to another host.
static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    let tls = TlsConfig::builder()
        .root_certs(roots.iter().map(|root| Certificate::from_der(root).to_owned()).into())
        .unversioned_rustls_crypto_provider(
            Arc::new(rustls::crypto::aws_lc_rs::default_provider()),
        );
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(TIME_LIMIT))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("retake/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
});

/// How one forge's API is spoken to.
pub(crate) struct Dialect {
    /// What its paths follow.
    pub root: String,
    /// Sent with every request to it.
    pub headers: Vec<(&'static str, String)>,
    /// The parameter that sets the size of a page, and its largest value.
    pub page_size: (&'static str, usize),
    /// The least time between two requests that change something.
    pub write_gap: Duration,
}

/// One token's way to one forge.
pub(crate) struct Http {
    dialect: Dialect,
    /// By path, the last reply that had an ETag.
    kept: RefCell<BTreeMap<String, (String, Page)>>,
    paused_until: Cell<Option<Instant>>,
    last_write: Cell<Option<Instant>>,
}

#[derive(Clone, Default)]
struct Page {
    body: Value,
    has_next: bool,
    total: Option<u64>,
}

impl Http {
    pub fn new(dialect: Dialect) -> Self {
        let (kept, paused_until, last_write) = Default::default();
        Self { dialect, kept, paused_until, last_write }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(self.page(path)?.body)
    }

    /// The first page of a list.
    pub fn first(&self, path: &str) -> Result<Vec<Value>> {
        Ok(items(self.page(&self.numbered(path, 1))?.body, ""))
    }

    /// A whole list.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_in(path, "")
    }

    /// A whole list, whose pages are in this field of each reply.
    ///
    /// Pages are counted here, since a link to the next could lead anywhere. A full page may have
    /// gained a successor without changing itself, and some of Gitea's lists ignore paging.
    pub fn list_in(&self, path: &str, field: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let Page { body, has_next, total } = self.page(&self.numbered(path, number))?;
            let page = items(body, field);
            if page.is_empty() || all.ends_with(&page) {
                return Ok(all);
            }
            let is_full = page.len() >= self.dialect.page_size.1;
            all.extend(page);
            if !(has_next || is_full || total.is_some_and(|total| total > all.len() as u64)) {
                return Ok(all);
            }
        }
        Err(unusable(format!("{path} has more than {MAX_PAGES} pages")))
    }

    /// A request that changes something. It is never repeated here, since it may have arrived.
    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let since = self.last_write.get().map_or(Duration::MAX, |last| last.elapsed());
        std::thread::sleep(self.dialect.write_gap.saturating_sub(since));
        self.last_write.set(Some(Instant::now()));
        let body = Some(body).filter(|body| !body.is_null());
        let reply = self.call(method, path, None, body).and_then(|reply| json(path, reply))?;
        fail::fail_point!("forge.after-write");
        Ok(reply)
    }

    /// A request that only reads, but has a body.
    pub fn query(&self, url: &str, body: &Value) -> Result<Value> {
        json(url, self.call(Method::POST, url, None, Some(body))?)
    }

    /// The end of a log. Forges keep logs elsewhere, so a redirect is followed, without the token.
    pub fn log(&self, path: &str, length: usize) -> Result<String> {
        let mut reply = self.call(Method::GET, path, None, None)?;
        if let Some(place) = header(reply.headers(), "location").map(str::to_owned) {
            if !place.starts_with("https://") && !self.dialect.root.starts_with("http://") {
                return Err(unusable("the log is not served over https"));
            }
            reply = exchange(Request::get(place), None)?;
        }
        if !reply.status().is_success() {
            return Err(Error::Refused(reply.status().as_u16(), "the log is gone".into()));
        }
        let (mut log, mut end) = (reply.into_body().into_reader().take(MAX_REPLY), Vec::new());
        while log.by_ref().take(length as u64).read_to_end(&mut end)? > 0 {
            end.drain(..end.len().saturating_sub(length));
        }
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    fn numbered(&self, path: &str, number: usize) -> String {
        let (name, size) = self.dialect.page_size;
        format!("{path}{}{name}={size}&page={number}", if path.contains('?') { '&' } else { '?' })
    }

    fn page(&self, path: &str) -> Result<Page> {
        let kept = self.kept.borrow().get(path).cloned();
        let reply = self.call(Method::GET, path, kept.as_ref().map(|(tag, _)| &**tag), None)?;
        if let Some((_, page)) = kept.filter(|_| reply.status() == StatusCode::NOT_MODIFIED) {
            return Ok(page);
        }
        let headers = reply.headers();
        let tag = header(headers, "etag").map(str::to_owned);
        let has_next = header(headers, "link").is_some_and(|links| links.contains("rel=\"next\""));
        let total = number(headers, "x-total-count");
        let page = Page { body: json(path, reply)?, has_next, total };
        let mut kept = self.kept.borrow_mut();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.extend(tag.map(|tag| (path.to_owned(), (tag, page.clone()))));
        Ok(page)
    }

    /// `path` follows the API's root, unless it is a whole URL that a forge's module has made.
    fn call(
        &self,
        method: Method,
        path: &str,
        tag: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Response<Body>> {
        let root = &self.dialect.root;
        let limited = || Error::Later(format!("waiting for the rate limit of {root} to end"));
        if self.paused_until.get().is_some_and(|until| Instant::now() < until) {
            return Err(limited());
        }
        let url = if path.starts_with('/') { format!("{root}{path}") } else { path.to_owned() };
        let headers = self.dialect.headers.iter().map(|(name, value)| (*name, &**value));
        let headers = headers.chain(tag.map(|tag| ("if-none-match", tag)));
        let request = Request::builder().method(&method).uri(&url);
        let mut reply = exchange(headers.fold(request, |it, (k, v)| it.header(k, v)), body)?;
        let status = reply.status();
        let is_failure = status.is_client_error() || status.is_server_error();
        let said = if is_failure { complaint(&mut reply) } else { String::new() };
        if let Some(pause) = pause(status, reply.headers(), &said) {
            self.paused_until.set(Some(Instant::now() + pause));
            if is_failure {
                return Err(limited());
            }
        }
        let what = format!("{method} {} got {status}{said}", url.split('?').next().unwrap_or(&url));
        match status.as_u16() {
            401 => Err(Error::Refused(401, format!("the token is wrong or has expired: {what}"))),
            408 | 500.. => Err(Error::Later(what)),
            code @ 400.. => Err(Error::Refused(code, what)),
            _ => Ok(reply),
        }
    }
}

/// The status of a GET, and whether it answers in JSON.
pub(crate) fn probe(url: &str, authorization: Option<&str>) -> Result<(u16, bool)> {
    let request =
        authorization.iter().fold(Request::get(url), |it, v| it.header("authorization", *v));
    let reply = exchange(request, None)?;
    let is_json = header(reply.headers(), "content-type").is_some_and(|it| it.contains("json"));
    Ok((reply.status().as_u16(), is_json))
}

/// `text` as one step of a path, or as a parameter's value.
pub(crate) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn exchange(request: http::request::Builder, body: Option<&Value>) -> Result<Response<Body>> {
    let host = request.uri_ref().and_then(Uri::host).unwrap_or_default().to_owned();
    // Nothing to this machine is encrypted, so a proxy would see the token.
    let proxy = AGENT.config().proxy().filter(|_| !is_loopback(&host)).cloned();
    let reply = match body {
        Some(body) => (request.header("content-type", "application/json").body(body.to_string()))
            .map(|it| AGENT.run(AGENT.configure_request(it).proxy(proxy).build())),
        None => {
            request.body(()).map(|it| AGENT.run(AGENT.configure_request(it).proxy(proxy).build()))
        }
    };
    reply.map_err(unusable)?.map_err(|error| Error::Later(format!("cannot reach {host}: {error}")))
}

fn json(path: &str, reply: Response<Body>) -> Result<Value> {
    if reply.status().is_redirection() {
        return Err(unusable("the repository has moved: give its remote the new address"));
    }
    let mut bytes = Vec::new();
    reply.into_body().into_reader().take(MAX_REPLY).read_to_end(&mut bytes)?;
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::Later(format!("the reply to {path} is not JSON: {error}")))
}

fn items(mut body: Value, field: &str) -> Vec<Value> {
    match body.get_mut(field).map(Value::take).unwrap_or(body) {
        Value::Array(items) => items,
        _ => Vec::new(),
    }
}

/// What a refusal says, after a colon.
fn complaint(reply: &mut Response<Body>) -> String {
    let body = reply.body_mut().read_to_vec().unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let parts = [&body["message"], &body["error"], &body["errors"][0]["message"]];
    let said =
        |part: &Value| format!(": {}", part.as_str().map_or(part.to_string(), str::to_owned));
    text::first_line(
        &parts.into_iter().filter(|it| !it.is_null()).map(said).collect::<String>(),
        400,
    )
}

/// How long a reply asks its client to stay away.
fn pause(status: StatusCode, headers: &HeaderMap, said: &str) -> Option<Duration> {
    let limit = |name| {
        number(headers, &format!("x-ratelimit-{name}"))
            .or(number(headers, &format!("ratelimit-{name}")))
    };
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let reset = limit("reset").filter(|_| limit("remaining") == Some(0));
    let is_limit = status == StatusCode::TOO_MANY_REQUESTS
        || (status == StatusCode::FORBIDDEN && said.contains("rate limit"));
    let seconds = (number(headers, "retry-after").filter(|_| status.as_u16() >= 400))
        .or(reset.map(|reset| reset.saturating_sub(now) + 1))
        .or(is_limit.then_some(PAUSES.0))?;
    Some(Duration::from_secs(seconds.min(PAUSES.1)))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    header(headers, name)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_as_long_as_each_forge_says() {
        let seconds = |status, headers: &[(&'static str, &str)], said| {
            let pair = |(name, value): &(&'static str, &str)| {
                (name.parse().unwrap(), value.parse().unwrap())
            };
            let status = StatusCode::from_u16(status).unwrap();
            pause(status, &headers.iter().map(pair).collect(), said).map(|it| it.as_secs())
        };
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "99999999999")];
        assert_eq!(seconds(200, &spent, ""), Some(PAUSES.1));
        assert_eq!(
            seconds(429, &[("ratelimit-remaining", "0"), ("ratelimit-reset", "1")], ""),
            Some(1)
        );
        assert_eq!(seconds(403, &[("retry-after", "7"), spent[0], spent[1]], ""), Some(7));
        assert_eq!(seconds(403, &[], ": You have exceeded a secondary rate limit"), Some(60));
        assert_eq!(seconds(403, &[("x-ratelimit-remaining", "9"), spent[1]], ": Forbidden"), None);
    }
}
