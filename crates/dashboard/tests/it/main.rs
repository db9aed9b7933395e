//! What the dashboard refuses, over real HTTP. No server is behind it, so a call that gets past the
//! guards is answered with 503.
#![cfg(test)]

use std::path::Path;

use retake_dashboard::{Access, Config, Dashboard, StartError};
use retake_rpc::{Address, Channel};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const PASSED: u16 = 503;
const CALLS: &str = "outline changes log ListRuns GetStats GetTask ListExecutors ListSubagentContexts \
    AnswerTask ApproveTask RejectTask TellTask RetryTask CancelTask SkipTask AddTasks AmendTask \
    HandBackTask UpdateRun ListChangedFiles GetPatch log-search log-file caller workplace start \
    OpenPullRequest SyncPullRequest";

fn owner() -> Config {
    Config { access: Access::Owner { person: "tester".into(), workplace: None }, ..tokens() }
}

fn tokens() -> Config {
    Config { listen: "127.0.0.1:0".into(), access: Access::Tokens, plaintext: false, url: None }
}

async fn bind(config: Config, directory: &TempDir) -> Result<Dashboard, StartError> {
    let nobody = Address::Unix(directory.path().join("scheduler.sock"));
    Dashboard::bind(config, Channel::connect(&nobody, None)).await
}

struct Site {
    host: String,
    secret: String,
    _directory: TempDir,
}

impl Site {
    async fn start(config: Config) -> Self {
        let directory = TempDir::new().unwrap();
        let dashboard = bind(config, &directory).await.unwrap();
        let (host, rest) = dashboard.address()["http://".len()..].split_once('/').unwrap();
        let (host, secret) = (host.to_owned(), rest.trim_start_matches("#secret=").to_owned());
        tokio::spawn(dashboard.serve());
        Self { host, secret, _directory: directory }
    }

    /// The status and the whole reply.
    async fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let headers: String = headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        let frame = format!("connection: close\r\ncontent-length: {}", body.len());
        let mut stream = TcpStream::connect(&self.host).await.unwrap();
        let request = format!("{line} HTTP/1.1\r\n{headers}{frame}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        (reply[9..12].parse().unwrap(), reply)
    }

    async fn get(&self, path: &str, host: &str) -> (u16, String) {
        self.send(&format!("GET {path}"), &[("host", host)], "").await
    }

    /// A call as the dashboard's own page makes it, but for one more header.
    async fn call(&self, name: &str, header: (&str, &str), body: &str) -> (u16, String) {
        let origin = format!("http://{}", self.host);
        let headers = [("host", &*self.host), ("origin", &origin), header];
        self.send(&format!("POST /api/{name}"), &headers, body).await
    }

    /// The status of a cancel that has the secret and a cookie.
    async fn cancel_from(&self, host: &str, origin: Option<&str>) -> u16 {
        let mut headers =
            vec![("host", host), ("retake-secret", &self.secret), ("cookie", "retake-token=6f6b")];
        headers.extend(origin.map(|origin| ("origin", origin)));
        self.send("POST /api/CancelTask", &headers, "{}").await.0
    }
}

#[tokio::test]
async fn every_call_needs_the_whole_secret() {
    let (site, other) = (Site::start(owner()).await, Site::start(owner()).await);
    for name in CALLS.split_whitespace() {
        for wrong in ["", &site.secret[..31], &other.secret] {
            assert_eq!(site.call(name, ("retake-secret", wrong), "{}").await.0, 401, "{name}");
        }
        assert_eq!(site.call(name, ("cookie", "retake-token=6f6b"), "{}").await.0, 401, "{name}");
    }
    assert_eq!(site.call("ListRuns", ("retake-secret", &site.secret), "{}").await.0, PASSED);
}

#[tokio::test]
async fn every_call_needs_a_token_in_its_cookie() {
    let site = Site::start(tokens()).await;
    for name in CALLS.split_whitespace() {
        for cookie in ["", "retake-token=", "retake-token=xyz", "retake-token=0d0a", "x=6f6b"] {
            assert_eq!(site.call(name, ("cookie", cookie), "{}").await.0, 401, "{name} {cookie}");
        }
    }
    assert_eq!(site.call("ListRuns", ("cookie", "a=é; retake-token=6f6b"), "{}").await.0, PASSED);
}

#[tokio::test]
async fn a_token_that_the_scheduler_has_not_accepted_is_not_kept() {
    let site = Site::start(tokens()).await;
    for (token, expected) in [("unchecked", PASSED), ("two words", 401), ("", 401)] {
        let body = format!(r#"{{"token": "{token}"}}"#);
        let (status, reply) = site.call("sign-in", ("cookie", ""), &body).await;
        assert_eq!((status, reply.contains("set-cookie")), (expected, false), "{reply}");
    }
}

#[tokio::test]
async fn a_call_from_another_origin_or_from_none_is_refused() {
    for config in [owner(), tokens()] {
        let site = Site::start(config).await;
        for origin in [None, Some("null"), Some("http://evil.test"), Some("http://127.0.0.1:1")] {
            assert_eq!(site.cancel_from(&site.host, origin).await, 403, "{origin:?}");
        }
        assert_eq!(site.get("/api/CancelTask", &site.host).await.0, 405);
        // As through a forwarded port.
        assert_eq!(site.cancel_from("localhost:9", Some("http://localhost:9")).await, PASSED);
    }
}

#[tokio::test]
async fn a_foreign_host_gets_only_the_health_check() {
    for config in [owner(), tokens()] {
        let site = Site::start(config).await;
        for host in ["evil.test", "localhost.evil.test", "127.0.0.1.evil.test:7421", ""] {
            assert_eq!(site.get("/", host).await.0, 403, "{host}");
            assert_eq!(site.cancel_from(host, Some(&format!("http://{host}"))).await, 403);
            assert_eq!(site.get("/healthz", host).await.0, 200);
        }
    }
}

#[tokio::test]
async fn behind_a_proxy_the_public_address_is_accepted_and_its_cookie_is_secure() {
    const URL: &str = "https://retake.test";
    let site = Site::start(Config { url: URL.parse().ok(), ..tokens() }).await;
    assert_eq!(site.cancel_from("retake.test", Some(URL)).await, PASSED);
    assert_eq!(site.cancel_from(&site.host, Some(URL)).await, PASSED);
    assert_eq!(site.cancel_from("retake.test", Some("http://retake.test")).await, 403);
    assert_eq!(site.cancel_from("other.test", Some("https://other.test")).await, 403);
    let headers = [("host", "retake.test"), ("origin", URL)];
    let (_, reply) = site.send("POST /api/sign-out", &headers, "").await;
    assert!(reply.contains("HttpOnly; SameSite=Strict; Secure; Max-Age=0"), "{reply}");
}

#[tokio::test]
async fn a_network_needs_both_tokens_and_consent_to_plain_text() {
    let (directory, listen) = (TempDir::new().unwrap(), || "0.0.0.0:0".to_owned());
    let as_owner = bind(Config { listen: listen(), plaintext: true, ..owner() }, &directory).await;
    assert!(matches!(as_owner, Err(StartError::OwnerOnNetwork(_))));
    let unasked = bind(Config { listen: listen(), ..tokens() }, &directory).await;
    assert!(matches!(unasked, Err(StartError::Unencrypted(_))));
}

#[tokio::test]
async fn only_the_listed_calls_are_passed_on_and_only_when_well_formed() {
    let site = Site::start(owner()).await;
    let secret = ("retake-secret", &*site.secret);
    for name in ["SubmitRun", "DeleteRun", "DrainExecutor"] {
        assert_eq!(site.call(name, secret, "{}").await.0, 405, "{name}");
    }
    assert_eq!(site.call("GetTask", secret, r#"{"taskId": -1}"#).await.0, 400);
}

#[tokio::test]
async fn every_reply_carries_a_strict_policy() {
    let site = Site::start(owner()).await;
    for (path, host) in [("/runs/abc", "localhost"), ("/missing", "localhost"), ("/", "evil.test")]
    {
        let (_, reply) = site.get(path, host).await;
        assert!(reply.contains("content-security-policy: default-src 'none'; script-src 'self';"));
        assert!(reply.contains("nosniff") && !reply.contains("unsafe-"), "{reply}");
    }
}

#[tokio::test]
async fn the_program_holds_every_file_of_the_pages_and_no_other() {
    let site = Site::start(owner()).await;
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut paths = vec![root.join("web")];
    while let Some(path) = paths.pop() {
        if let Ok(entries) = path.read_dir() {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|kind| kind != "ts" && kind != "html") {
            let name = Path::new("/").join(path.strip_prefix(root).unwrap());
            let (_, reply) = site.get(name.to_str().unwrap(), "localhost").await;
            assert!(reply.ends_with(&std::fs::read_to_string(&path).unwrap()), "{name:?}");
        }
    }
    assert_eq!(site.get("/web/../Cargo.toml", "localhost").await.0, 404);
}
