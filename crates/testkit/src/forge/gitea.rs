//! A real Gitea, with an empty environment and a home of its own, where there is only loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::model::{ACCOUNTS, text};
use super::{BOT, Forge, Pull, REPOSITORY, RETAKE, WRITER};
use crate::{in_loopback_namespace, skip};

const PROGRAM: &str = "RETAKE_TEST_GITEA";
/// The namespace is the test's own, so any port is free.
const SITE: &str = "http://127.0.0.1:3000";
const PASSWORD: &str = "dummy-password-0123";
const PATIENCE: Duration = Duration::from_secs(120);

const SETTINGS: &str = "\
[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = 3000\nROOT_URL = http://127.0.0.1:3000/\n\
OFFLINE_MODE = true\nDISABLE_SSH = true\n\
[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
[indexer]\nISSUE_INDEXER_TYPE = db\n\
[queue]\nTYPE = channel\n\
[cron]\nENABLED = false\n\
[cron.update_checker]\nENABLED = false\n\
[log]\nLEVEL = Warn\n";

/// Runs `test` with the Gitea program that `RETAKE_TEST_GITEA` names, in a network namespace that has
/// only loopback, or else skips it. This must be the whole body of a `#[test]`.
pub fn with_gitea(test: impl FnOnce(&Path)) {
    match env::var_os(PROGRAM).map(PathBuf::from).filter(|program| program.is_file()) {
        Some(program) => in_loopback_namespace(|| test(&program)),
        None => skip(&format!("Gitea's program in ${PROGRAM}")),
    }
}

/// A Gitea that runs until this is dropped.
pub struct Gitea {
    server: Child,
    tokens: BTreeMap<&'static str, String>,
}

impl Gitea {
    /// Starts the `program` that [`with_gitea`] gave, with all its files in `dir`.
    pub fn start(program: &Path, dir: &Path) -> Self {
        fs::create_dir_all(dir.join("home")).unwrap();
        fs::write(dir.join("app.ini"), format!("WORK_PATH = {}\n{SETTINGS}", dir.display()))
            .unwrap();
        let gitea = |args: &str| {
            // It refuses to run as root, which it does not seem to be in a user namespace.
            let mut command = Command::new("unshare");
            command.args(["--user", "--map-user=1000", "--map-group=1000"]).arg(program);
            command.arg("--config").arg(dir.join("app.ini")).args(args.split(' ')).current_dir(dir);
            command
                .env_clear()
                .env("HOME", dir.join("home"))
                .env("PATH", "/usr/bin:/bin")
                .env("USER", "git");
            command.stdin(Stdio::null());
            command
        };
        let first = format!(
            "admin user create --admin --username {WRITER} --email a@example.com --password {PASSWORD}"
        );
        for step in ["migrate", &first] {
            let output = gitea(step).output().unwrap();
            assert!(output.status.success(), "gitea {step}: {output:?}");
        }
        let mut gitea = Self { server: gitea("web").spawn().unwrap(), tokens: BTreeMap::new() };
        patiently("Gitea starts", || gitea.try_call(WRITER, "GET", "/user", &Value::Null));
        gitea.furnish();
        gitea
    }

    fn furnish(&mut self) {
        for who in ACCOUNTS {
            if who != WRITER {
                let email = format!("{who}@example.com");
                let user = json!({ "username": who, "email": email, "password": PASSWORD, "must_change_password": false });
                self.try_call(WRITER, "POST", "/admin/users", &user).unwrap();
            }
            let scopes = match who {
                RETAKE => json!(["write:repository", "write:issue", "read:user"]),
                _ => json!(["all"]),
            };
            let token = json!({ "name": "test", "scopes": scopes });
            let token =
                self.try_call(who, "POST", &format!("/users/{who}/tokens"), &token).unwrap();
            self.tokens.insert(who, text(&token["sha1"]));
        }
        let repository = json!({ "name": "shop", "auto_init": true, "default_branch": "main" });
        self.try_call(WRITER, "POST", "/user/repos", &repository).unwrap();
        for who in [RETAKE, BOT] {
            self.call(
                WRITER,
                "PUT",
                &format!("/collaborators/{who}"),
                json!({ "permission": "write" }),
            );
        }
        for name in ["retake", "automated"] {
            self.call(WRITER, "POST", "/labels", json!({ "name": name, "color": "#ffffff" }));
        }
    }

    fn try_call(&self, who: &str, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let secret = self.tokens.get(who).map_or(PASSWORD, |token| token);
        let request = (ureq::http::Request::builder()
            .method(method)
            .uri(format!("{SITE}/api/v1{path}")))
        .header("authorization", format!("Basic {}", STANDARD.encode(format!("{who}:{secret}"))))
        .header("content-type", "application/json");
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .new_agent();
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut reply =
            agent.run(request.body(body).unwrap()).map_err(|error| error.to_string())?;
        let said = reply.body_mut().read_to_string().unwrap_or_default();
        match reply.status().is_success() {
            true => Ok(serde_json::from_str(&said).unwrap_or_default()),
            false => Err(format!("{method} {path}: {} {said}", reply.status())),
        }
    }

    fn call(&self, who: &str, method: &str, path: &str, body: Value) -> Value {
        self.try_call(who, method, &format!("/repos/{REPOSITORY}{path}"), &body).unwrap()
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.call(WRITER, "GET", path, Value::Null).as_array().cloned().unwrap_or_default()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn patiently<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(done) => return done,
            Err(why) => assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}: {why}"),
        }
        thread::sleep(Duration::from_millis(100));
    }
}

impl Forge for Gitea {
    fn url(&self) -> String {
        format!("{SITE}/{REPOSITORY}")
    }

    fn variable(&self) -> &'static str {
        "GITEA_TOKEN"
    }

    fn token(&self, who: &str) -> String {
        self.tokens[who].clone()
    }

    fn open_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.call(who, "POST", "/issues", json!({ "title": title, "body": body }))["number"]
            .as_u64()
            .unwrap()
    }

    fn issue_url(&self, number: u64) -> String {
        format!("{}/issues/{number}", self.url())
    }

    fn label(&self, who: &str, number: u64) {
        self.call(
            who,
            "POST",
            &format!("/issues/{number}/labels"),
            json!({ "labels": ["retake"] }),
        );
    }

    /// Gitea counts in seconds, so this goes on until the edit has a time of its own.
    fn edit_issue(&self, number: u64, body: &str) {
        let path = format!("/issues/{number}");
        let before = self.call(WRITER, "GET", &path, Value::Null);
        let mut body = body.to_owned();
        patiently("the edit has a new time", || {
            body.push(' ');
            let after =
                self.call(&text(&before["user"]["login"]), "PATCH", &path, json!({ "body": body }));
            (after["updated_at"] != before["updated_at"]).then_some(()).ok_or_else(String::new)
        });
    }

    fn comment(&self, who: &str, number: u64, body: &str) {
        self.call(who, "POST", &format!("/issues/{number}/comments"), json!({ "body": body }));
    }

    fn said_by_retake(&self, number: u64) -> Vec<String> {
        let comments = self.list(&format!("/issues/{number}/comments"));
        comments
            .iter()
            .filter(|it| it["user"]["login"] == RETAKE)
            .map(|it| text(&it["body"]))
            .collect()
    }

    fn pulls(&self) -> Vec<Pull> {
        let each = |list: &Value, field| {
            list.as_array().into_iter().flatten().map(|it| text(&it[field])).collect()
        };
        let pull = |it: &Value| Pull {
            number: it["number"].as_u64().unwrap(),
            title: text(&it["title"]),
            body: text(&it["body"]),
            branch: text(&it["head"]["label"]),
            base: text(&it["base"]["ref"]),
            is_merged: it["merged"] == true,
            is_draft: it["draft"] == true,
            labels: each(&it["labels"], "name"),
            reviewers: each(&it["requested_reviewers"], "login"),
        };
        let mut pulls: Vec<_> = self.list("/pulls?state=all").iter().map(pull).collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn request_changes(&self, who: &str, number: u64, body: &str, (path, text): (&str, &str)) {
        let comments = [json!({ "path": path, "body": text, "new_position": 1 })];
        let review = json!({ "event": "REQUEST_CHANGES", "body": body, "comments": comments });
        self.call(who, "POST", &format!("/pulls/{number}/reviews"), review);
    }

    fn fail_check(&self, commit: &str, name: &str, output: &str) {
        let status = json!({ "context": name, "state": "failure", "description": output });
        self.call(BOT, "POST", &format!("/statuses/{commit}"), status);
    }

    /// Gitea refuses until it has found that the branch merges.
    fn merge(&self, number: u64) {
        let path = format!("/repos/{REPOSITORY}/pulls/{number}/merge");
        patiently("it is merged", || {
            self.try_call(WRITER, "POST", &path, &json!({ "Do": "squash" }))
        });
    }
}
