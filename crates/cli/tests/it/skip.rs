//! `skip`: one bad task does not cost the run.

use retake_proto::v1::{SkipTaskResponse, TaskState};
use retake_testkit::Repo;
use serde_json::{Value, json};

use crate::harness::{RunExt, Sandbox};

const PLAN: &str = "
    repo: repo
    agent: builder
    retries: 0
    tasks:
      - {key: good, prompt: Go.}
      - {key: bad, prompt: Stumble.}
      - {key: after, prompt: Go., needs: bad}
      - {key: last, prompt: Go., needs: after}";

/// Its builder fails at a task whose path ends in `bad` or `WP01`.
fn building() -> (Sandbox, Repo) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let script = r#"case $RETAKE_TASK in *bad|WP01) exit 1;; esac; touch "${RETAKE_TASK##*/}""#;
    sandbox.agent("builder", script);
    (sandbox, repo)
}

#[test]
fn a_skip_drops_the_dependents_and_the_run_completes_with_no_new_build() {
    let (sandbox, repo) = building();
    let id = sandbox.run(PLAN).failed().id;
    let skip = ["skip", "last", "bad", "--reason", "-Not \x1b[2Jtonight"];
    sandbox.retake(&skip).ok().says(&["Skipped bad, and with it after, last.", "retake wait"]);
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "good"]);
    assert_eq!(sandbox.starts().len(), 2);

    let status = sandbox.retake(&["status", &id]).ok().says(&[
        "2/5 done · 3 skipped",
        "Skipped\n  bad\n    skipped by ",
        ": -Not tonight\n  after\n    skipped with a task that it needs",
    ]);
    assert!(!status.stdout.contains("cancelled") && !status.stdout.contains('\x1b'), "{status}");
    let events = sandbox.retake(&["events", &id]).ok().says(&["skipped it: -Not", "last: skipped"]);
    assert!(!events.stdout.contains("cancelled"), "{events}");
}

#[test]
fn dependents_that_are_kept_start_without_the_task() {
    let (sandbox, repo) = building();
    let id = sandbox.run(PLAN).failed().id;
    let reply = sandbox.retake(&["skip", &id, "bad", "--keep-dependents", "--json"]).ok();
    let progress = reply.json::<SkipTaskResponse>().run.unwrap().progress.unwrap();
    assert_eq!(progress.skipped_positions, 1);
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "after", "good", "last"]);
}

#[test]
fn skipping_a_roll_up_at_work_drops_what_has_landed_inside_it() {
    let (sandbox, repo) = building();
    sandbox.agent("slow", "hold never");
    let id = sandbox.submit(
        "
        repo: repo
        agent: builder
        tasks:
          - {key: good, prompt: Go.}
          - {key: big, tasks: [{key: done, prompt: Go.}, {key: slow, agent: slow, prompt: Go.}]}",
    );
    sandbox
        .status_when(&id, "one lands", |run| run.task("big/done").state() == TaskState::Completed);
    sandbox.retake(&["skip", &id, "big"]).ok().says(&["with it big/done, big/slow."]);
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "good"]);
    let status = sandbox.retake(&["status", &id]).ok();
    let row = status.stdout.lines().find(|line| line.contains("– done"));
    assert!(row.is_some_and(|row| row.contains("skipped")), "{status}");
}

#[test]
fn a_skip_that_does_not_fit_is_refused_with_the_reason() {
    let (sandbox, _repo) = building();
    let run = sandbox.run(PLAN).failed();
    for (path, why) in [(".", "`cancel`"), ("good", "nothing left to skip"), ("gone", "gone")] {
        sandbox.retake(&["skip", "last", path]).exits(2).complains(&[why]);
    }
    sandbox.retake(&["skip", "last"]).exits(2).complains(&["PATH"]);
    let mut in_a_job = sandbox.command(&["skip", "last", "bad"]);
    in_a_job.env("RETAKE_TASK_DIR", sandbox.root()).env_remove("RETAKE_DATA_DIR");
    sandbox.spawn(&mut in_a_job).finish().exits(2).complains(&["only a person"]);
    assert_eq!(sandbox.status(&run.id).version, run.version);
}

#[test]
fn a_skipped_work_package_stays_open_when_its_run_completes() {
    let (sandbox, repo) = building();
    let defaults = "{agents: {builder: {command: exec builder}}, agent: builder, retries: 0}";
    repo.write(".retake.yaml", defaults);
    let meta = json!({"mission_id": "01KABCDE000000000000000000", "mission_slug": "shop"});
    repo.write("kitty-specs/shop/meta.json", meta.to_string());
    for (id, needs) in [("WP01", ""), ("WP02", ""), ("WP03", "WP01")] {
        let text = format!("---\nwork_package_id: {id}\ndependencies: [{needs}]\n---\nBuild it.");
        repo.write(&format!("kitty-specs/shop/tasks/{id}-part.md"), text);
    }
    repo.commit("Plan the shop");
    let dir = "repo/kitty-specs/shop";
    sandbox.retake(&["mission", "run", dir, "--review", "none"]).exits(1);
    sandbox.retake(&["skip", "last", "WP01"]).ok();
    sandbox.retake(&["mission", "sync", dir, "last", "--follow"]).ok();

    let status: Value = sandbox.retake(&["mission", "status", dir, "--json"]).ok().json();
    let lanes = ["WP01", "WP02", "WP03"].map(|id| status["workPackages"][id]["lane"].as_str());
    assert_eq!(lanes, [Some("planned"), Some("done"), None]);
}
