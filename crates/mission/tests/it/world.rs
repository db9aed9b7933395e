//! A repository with a mission in it.

use std::path::PathBuf;

use retake_mission::{Mission, Result};
use retake_testkit::Repo;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const DIR: &str = "kitty-specs/shop";
pub const LOG: &str = "kitty-specs/shop/status.events.jsonl";
pub const CYCLE: &str = "review-cycle://shop/WP01-cart/review-cycle-1.md";

pub struct World {
    pub top: PathBuf,
    pub repo: Repo,
    _directory: TempDir,
}

impl World {
    /// WP01, and WP02 which depends on it. There is no log.
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let world = Self { repo: Repo::new(top.join("repo")), top, _directory: directory };
        world.package("WP01-cart", "work_package_id: WP01\ntitle: Cart\ndependencies: []");
        world.package("WP02-till", "work_package_id: WP02\ntitle: Till\ndependencies:\n- WP01");
        world
    }

    pub fn package(&self, name: &str, front: &str) {
        let text = format!("---\n{front}\n---\n\nBuild {name}.\n");
        self.repo.write(&format!("{DIR}/tasks/{name}.md"), text);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.repo.path().join(name)
    }

    pub fn open(&self, dir: &str) -> Result<Mission> {
        Mission::open_below(&self.path(dir), std::slice::from_ref(&self.top))
    }

    pub fn mission(&self) -> Mission {
        self.open(DIR).unwrap()
    }

    /// Replaces the log.
    pub fn log(&self, events: &[Value]) {
        self.repo.write(LOG, lines(events));
    }

    /// Writes WP01's first review cycle, in the mission at `dir`.
    pub fn cycle(&self, dir: &str, text: &str) {
        let file = format!("{dir}/tasks/WP01-cart/review-cycle-1.md");
        self.repo.write(&file, format!("---\ncycle_number: 1\n---\n\n{text}\n"));
    }
}

pub fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

/// A transition of WP01, as `SECOND ID FROM TO` and any of `seed`, `force`, `ref=…`, `verdict=…`, `wp=…`.
pub fn event(text: &str) -> Value {
    let words: Vec<_> = text.split(' ').collect();
    let mut event = json!({
        "event_id": format!("{:0>26}", words[1]),
        "wp_id": "WP01",
        "from_lane": words[2],
        "to_lane": words[3],
        "at": format!("2026-01-01T00:00:{:0>2}+00:00", words[0]),
        "actor": "ann",
        "force": false,
        "execution_mode": "worktree",
    });
    for word in &words[4..] {
        let (key, value) = match word.split_once('=').unwrap_or((word, "")) {
            ("seed", _) => ("actor", json!("migration:backfill")),
            ("force", _) => ("force", json!(true)),
            ("ref", reference) => ("review_ref", json!(reference)),
            ("wp", id) => ("wp_id", json!(id)),
            ("verdict", verdict) => (
                "review_result",
                json!({"reviewer": "ann", "verdict": verdict, "reference": "review:WP01"}),
            ),
            _ => panic!("{word}"),
        };
        event[key] = value;
    }
    event
}

/// WP01 is sent back, with this reference.
pub fn rejection(reference: &str) -> Value {
    let mut event = event("1 R in_review planned verdict=changes_requested");
    event["review_ref"] = reference.into();
    event
}
