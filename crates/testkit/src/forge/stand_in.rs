//! A server that stands in for GitHub Enterprise or GitLab, with real git behind it.
//!
//! Each request and reply is held to the forge's own description where that is at hand. GitHub's is in
//! the npm prefix that `RETAKE_TEST_AGENTS` names. No registry has GitLab's, so
//! `RETAKE_TEST_GITLAB_DESCRIPTION` may name a copy of it in JSON.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::description::Description;
use super::model::{ACCOUNTS, Failure, Kind, Model};
use super::wire::{self, Reply, Request};
use super::{Forge, OUTSIDER, Pull, REPOSITORY, RETAKE, github, gitlab};
use crate::{Repo, skip};

/// What GitHub publishes: its REST API, and its GraphQL schema.
static GITHUB: LazyLock<Option<[Description; 2]>> = LazyLock::new(|| {
    let packages =
        PathBuf::from(std::env::var_os("RETAKE_TEST_AGENTS")?).join("node_modules/@octokit");
    let read = |file| Description::read(&packages.join(file));
    Some([read("openapi/generated/api.github.com.json")?, read("graphql-schema/schema.json")?])
});
static GITLAB: LazyLock<Option<Description>> = LazyLock::new(|| {
    let file = std::env::var_os("RETAKE_TEST_GITLAB_DESCRIPTION")?;
    Some(Description::read(file.as_ref()).unwrap().corrected(gitlab::correct))
});

/// Which forge a stand-in plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// GitHub Enterprise.
    Github,
    /// GitLab.
    Gitlab,
}

/// A request to the API, or to the other host that has logs.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Such as `GET /api/v3/user`.
    pub line: String,
    /// The reply's.
    pub status: u16,
    /// Whether it had an `Authorization` header.
    pub had_token: bool,
}

/// Dropping it fails the test if a request or a reply broke the description.
pub struct StandIn(Arc<Shared>);

struct Shared {
    flavour: Flavour,
    root: PathBuf,
    is_judged: bool,
    state: Mutex<State>,
}

struct State {
    model: Model,
    seen: Vec<Seen>,
    faults: Vec<String>,
    /// What the next requests to the API get, last first.
    troubles: Vec<Reply>,
}

impl StandIn {
    /// Starts one that keeps its repository in `dir`.
    pub fn start(flavour: Flavour, dir: &Path) -> Self {
        if flavour == Flavour::Github && GITHUB.is_none() {
            skip(
                "the packages of .ci/package.json in $RETAKE_TEST_AGENTS, to validate its requests",
            );
        }
        Self::new(flavour, dir, true)
    }

    /// The same, but with no description, for benchmarks.
    pub fn unjudged(flavour: Flavour, dir: &Path) -> Self {
        Self::new(flavour, dir, false)
    }

    fn new(flavour: Flavour, dir: &Path, is_judged: bool) -> Self {
        let repo = Repo::init(dir.join(format!("{REPOSITORY}.git")), &["--bare"]);
        repo.git(&["config", "receive.autogc", "false"]);
        Repo::new(dir.join("first")).git(&["push", "--quiet", &repo.url(), "main"]);
        let (url, storage, items, notes, failures) = Default::default();
        let model = Model { url, storage, repo, items, notes, failures, clock: 0 };
        let state =
            Mutex::new(State { model, seen: Vec::new(), faults: Vec::new(), troubles: Vec::new() });
        let shared = Arc::new(Shared { flavour, root: dir.into(), is_judged, state });
        let (own, other) = (shared.clone(), shared.clone());
        let address = wire::serve(move |request| own.answer(request));
        let storage = wire::serve(move |request| {
            other.state().see(request, |state| state.log(&request.path[1..]))
        });
        shared.state().model.url = format!("http://{address}/{REPOSITORY}");
        shared.state().model.storage = format!("http://{storage}");
        Self(shared)
    }

    /// The requests so far, but for git's.
    pub fn seen(&self) -> Vec<Seen> {
        self.0.state().seen.clone()
    }

    /// Answers one more of the coming requests with this status and these headers.
    pub fn refuse_once(&self, status: u16, headers: &[(&str, &str)]) {
        let reply =
            headers.iter().fold(Reply::new(status, "{}"), |it, (name, value)| it.with(name, value));
        self.0.state().troubles.insert(0, reply);
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let mut faults = std::mem::take(&mut self.0.state().faults);
        faults.sort();
        faults.dedup();
        assert!(
            faults.is_empty() || std::thread::panicking(),
            "against the description: {faults:#?}"
        );
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, request: &Request) -> Reply {
        let (scheme, given) = request.header("authorization").split_once(' ').unwrap_or_default();
        let basic = STANDARD.decode(given).ok().filter(|_| scheme == "Basic");
        let given = basic.map_or(given.into(), |it| String::from_utf8_lossy(&it).into_owned());
        let account = ACCOUNTS.into_iter().find(|who| given.ends_with(&token_of(who)));
        let writes =
            request.query.contains("receive-pack") || request.path.ends_with("receive-pack");
        let root = if self.flavour == Flavour::Github { "/api/v3" } else { "/api/v4" };
        let is_api = request.path.starts_with(root) || request.path == "/api/graphql";
        match account {
            _ if !is_api && !request.path.contains(".git/") => Reply::new(404, ""),
            None if !is_api => Reply::new(401, "").with("www-authenticate", "Basic realm=\"git\""),
            Some(OUTSIDER) if writes => Reply::new(403, ""),
            Some(_) if !is_api => wire::git(&self.root, request),
            None => Reply::new(401, r#"{"message":"Bad credentials"}"#)
                .with("content-type", "application/json"),
            Some(_) => self.state().see(request, |state| {
                state.troubles.pop().unwrap_or_else(|| self.call(state, request, root))
            }),
        }
    }

    fn call(&self, state: &mut State, request: &Request, root: &str) -> Reply {
        let (model, path) = (&mut state.model, request.path.trim_start_matches(root));
        let github = self.is_judged.then(|| GITHUB.as_ref()).flatten();
        let job = path.rsplit('/').nth(1).unwrap_or_default();
        let (status, mut body) = match self.flavour {
            Flavour::Github if path == "/api/graphql" => {
                let query = request.json()["query"].as_str().unwrap_or_default().to_owned();
                state.faults.extend(github.iter().flat_map(|[_, it]| it.unknown_in_query(&query)));
                return Reply::new(200, github::last_edit(model, &request.json()).to_string());
            }
            Flavour::Github if path.ends_with("/logs") => Some((302, Value::Null)),
            Flavour::Gitlab if path.ends_with("/trace") => return state.log(job),
            Flavour::Github => github::answer(model, request, path),
            Flavour::Gitlab => gitlab::answer(model, request, path),
        }
        .unwrap_or((404, json!({ "message": "Not Found" })));
        let has_next = keep_page(request, &mut body);
        let description = match self.flavour {
            Flavour::Github => github.map(|[rest, _]| (rest, path)),
            Flavour::Gitlab => GITLAB.as_ref().map(|all| (all, &*request.path)),
        };
        let faults = description.map(|(it, path)| it.judge(request, path, status, &mut body));
        state
            .faults
            .extend(faults.iter().flatten().map(|it| format!("{} {path}: {it}", request.method)));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let tag = format!("W/\"{:x}\"", hasher.finish());
        match status {
            302 => Reply::new(302, "").with("location", format!("{}/{job}", model.storage)),
            200 if request.header("if-none-match") == tag => Reply::new(304, ""),
            // A client that followed this link would give its token away.
            _ if has_next => {
                Reply::new(status, body).with("link", format!("<{}/>; rel=\"next\"", model.storage))
            }
            _ => Reply::new(status, body),
        }
        .with("etag", tag)
    }
}

impl State {
    fn see(&mut self, request: &Request, answer: impl FnOnce(&mut Self) -> Reply) -> Reply {
        let (reply, had_token) = (answer(self), !request.header("authorization").is_empty());
        let line = format!("{} {}", request.method, request.path);
        self.seen.push(Seen { line, status: reply.status, had_token });
        reply
    }

    fn log(&self, job: &str) -> Reply {
        let failure = self.model.failures.iter().find(|it| it.id.to_string() == job);
        failure.map_or(Reply::new(404, ""), |it| {
            Reply::new(200, format!("\x1b[31m{}\x1b[0m\n", it.output))
        })
    }
}

/// Cuts a list down to the page that was asked for, and says whether another follows.
fn keep_page(request: &Request, body: &mut Value) -> bool {
    let Value::Array(items) = body else { return false };
    let number =
        |name, default| request.parameters().get(name).map_or(default, |it| it.parse().unwrap());
    let size: usize = number("per_page", 30).min(100);
    items.drain(..items.len().min((number("page", 1) - 1) * size));
    items.drain(items.len().min(size)..).count() > 0
}

fn token_of(who: &str) -> String {
    format!("dummy-token-of-{who}-0123")
}

impl Forge for StandIn {
    fn url(&self) -> String {
        self.0.state().model.url.clone()
    }

    fn variable(&self) -> &'static str {
        if self.0.flavour == Flavour::Github { "GH_TOKEN" } else { "GITLAB_TOKEN" }
    }

    fn token(&self, who: &str) -> String {
        token_of(who)
    }

    fn open_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.0
            .state()
            .model
            .add(who, Pull { title: title.into(), body: body.into(), ..Pull::default() })
    }

    fn issue_url(&self, number: u64) -> String {
        let step = if self.0.flavour == Flavour::Github { "" } else { "/-" };
        format!("{}{step}/issues/{number}", self.url())
    }

    fn label(&self, who: &str, number: u64) {
        let model = &mut self.0.state().model;
        let item = model.change(number);
        item.pull.labels = vec!["retake".into()];
        item.labelled.push((who.into(), item.updated));
    }

    fn edit_issue(&self, number: u64, body: &str) {
        let model = &mut self.0.state().model;
        let item = model.change(number);
        (item.pull.body, item.edited) = (body.into(), Some(item.updated));
    }

    fn comment(&self, who: &str, number: u64, body: &str) {
        self.0.state().model.note(number, who, body, Kind::Comment);
    }

    fn said_by_retake(&self, number: u64) -> Vec<String> {
        let notes = &self.0.state().model.notes;
        notes
            .iter()
            .filter(|it| it.item == number && it.author == RETAKE)
            .map(|it| it.body.clone())
            .collect()
    }

    fn pulls(&self) -> Vec<Pull> {
        let items = &self.0.state().model.items;
        items.iter().map(|it| it.pull.clone()).filter(|pull| !pull.branch.is_empty()).collect()
    }

    fn request_changes(&self, who: &str, number: u64, body: &str, (path, text): (&str, &str)) {
        let model = &mut self.0.state().model;
        let review = model.note(number, who, body, Kind::RequestForChanges).id;
        model.note(number, who, text, Kind::Line { path: path.into(), review, first: None });
    }

    fn fail_check(&self, commit: &str, name: &str, output: &str) {
        let model = &mut self.0.state().model;
        let id = model.tick();
        model.failures.push(Failure {
            id,
            commit: commit.into(),
            name: name.into(),
            output: output.into(),
        });
    }

    fn merge(&self, number: u64) {
        let model = &mut self.0.state().model;
        let Pull { branch, base, .. } = model.change(number).pull.clone();
        let tree = model.repo.git(&["merge-tree", "--write-tree", &base, &branch]);
        let commit = model.repo.git(&["commit-tree", &tree, "-p", &base, "-m", "Squashed"]);
        model.repo.git(&["update-ref", &format!("refs/heads/{base}"), &commit]);
        model.change(number).pull.is_merged = true;
    }
}
