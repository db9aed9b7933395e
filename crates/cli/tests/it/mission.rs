//! Spec Kitty missions.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use retake_proto::v1::Run;
use retake_testkit::{Repo, in_loopback_namespace, skip};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{RunExt, Sandbox, assert_holds, eventually};

const DIR: &str = "repo/kitty-specs/shop";
const LOG: &str = "repo/kitty-specs/shop/status.events.jsonl";
/// Leaves a trace of every turn, so that each one changes something.
const BUILD: &str = r#"echo "$RETAKE_JOB" >>"work-$RETAKE_TASK""#;

/// WP02 depends on WP01, which a reviewer has already sent back once.
fn shop(sandbox: &Sandbox, builder: &str) -> Repo {
    let repo = sandbox.repo();
    sandbox.agent("builder", builder);
    sandbox.agent("judge", "retake report verdict approve");
    repo.write(
        ".retake.yaml",
        "agents: {builder: {command: exec builder}, judge: {command: exec judge}}\nagent: builder\n\
         review: {evaluators: [{name: sums, agent: judge}]}",
    );
    let meta = json!({
        "mission_id": "01KABCDE000000000000000000", "mission_slug": "shop", "slug": "shop",
        "friendly_name": "Shop", "mission_type": "software-dev", "target_branch": "main",
        "created_at": "2026-01-01T00:00:00+00:00", "topology": "lanes",
    });
    sandbox.write(&format!("{DIR}/meta.json"), meta.to_string());
    for (id, name, needs) in [("WP01", "cart", "[]"), ("WP02", "till", "[WP01]")] {
        let front = format!("work_package_id: {id}\ntitle: The {name}\ndependencies: {needs}");
        sandbox.write(
            &format!("{DIR}/tasks/{id}-{name}.md"),
            format!("---\n{front}\n---\nBuild the {name}."),
        );
    }
    for lanes in
        ["genesis", "planned", "claimed", "in_progress", "for_review", "in_review"].windows(2)
    {
        log(sandbox, json!({"from_lane": lanes[0], "to_lane": lanes[1]}));
    }
    reject(sandbox, "in_review", 1, "The total ignores tax.");
    repo.commit("Plan the shop");
    repo
}

/// Appends a person's event for WP01, with a clock that runs ahead of Retake's.
fn log(sandbox: &Sandbox, mut event: Value) {
    let number = sandbox.read(LOG).lines().count();
    let common = json!({
        "event_id": format!("01KB{number:022}"), "wp_id": "WP01", "mission_slug": "shop",
        "at": format!("2099-01-01T00:{number:02}:00Z"), "actor": "ann", "force": false,
        "execution_mode": "worktree",
    });
    event.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
    let lock = sandbox.path("repo/.git/spec-kitty-locks/shop.status.lock");
    let lock = std::fs::File::open(lock).ok();
    lock.iter().for_each(|file| file.lock().unwrap());
    let mut file =
        std::fs::File::options().append(true).create(true).open(sandbox.path(LOG)).unwrap();
    file.write_all(format!("{event}\n").as_bytes()).unwrap();
    lock.iter().for_each(|file| file.unlock().unwrap());
}

fn reject(sandbox: &Sandbox, from: &str, cycle: u32, text: &str) {
    let file = format!("WP01-cart/review-cycle-{cycle}.md");
    sandbox.write(&format!("{DIR}/tasks/{file}"), text);
    let reference = format!("review-cycle://shop/{file}");
    let result = json!({"reviewer": "ann", "verdict": "changes_requested", "reference": reference});
    log(
        sandbox,
        json!({"from_lane": from, "to_lane": "planned", "review_ref": reference, "review_result": result}),
    );
}

fn packages(sandbox: &Sandbox) -> Value {
    sandbox.retake(&["mission", "status", DIR, "--json"]).ok().json::<Value>()["workPackages"]
        .take()
}

fn wait_for_lane(sandbox: &Sandbox, id: &str, lane: &str) {
    eventually(&format!("{id} is {lane}"), || packages(sandbox)[id]["lane"] == lane);
}

#[track_caller]
fn assert_finished(sandbox: &Sandbox) {
    let packages = packages(sandbox);
    for id in ["WP01", "WP02"] {
        assert_eq!([&packages[id]["lane"], &packages[id]["verdict"]], ["done", "approved"], "{id}");
    }
    let log = sandbox.read(LOG);
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["event_id"].to_string();
    assert_eq!(log.lines().map(id).collect::<BTreeSet<_>>().len(), log.lines().count());
    sandbox.retake(&["mission", "gate", DIR]).ok();
}

/// Runs the shop with a reviewer who rejects WP02 once.
fn run_with_a_rejection(sandbox: &Sandbox) -> (Repo, Run) {
    let repo = shop(sandbox, &format!(r#"[ "$RETAKE_TASK" = WP01 ] || [ -e work-WP01 ]; {BUILD}"#));
    sandbox.agent(
        "judge",
        r#"if [ "$RETAKE_TASK $RETAKE_ATTEMPT" = "WP02 1" ]
           then retake report verdict reject --finding "The café's change is short."
           else retake report verdict approve; fi"#,
    );
    let output = sandbox.retake(&["mission", "run", DIR, "--json", "--check", "test -e work-WP01"]);
    let run = sandbox.ended(output.complains(&["The gate passes."])).completed();
    (repo, run)
}

#[test]
fn a_mission_runs_with_its_earlier_feedback_and_passes_the_gate() {
    let sandbox = Sandbox::new();
    let (repo, run) = run_with_a_rejection(&sandbox);
    let starts = sandbox.starts_of("builder");
    assert_eq!(
        starts.iter().map(|start| &start.task).collect::<Vec<_>>(),
        ["WP01", "WP02", "WP02"]
    );
    assert_holds(&starts[0].prompt, &["Build the cart.", "The total ignores tax."]);
    assert_holds(&repo.files(&run.branch).join(" "), &["work-WP01", "work-WP02"]);
    assert_finished(&sandbox);
    sandbox
        .retake(&["mission", "feedback", DIR, "WP02"])
        .ok()
        .says(&["The café's change is short."]);
    assert_eq!(
        repo.git(&["status", "--porcelain", "--untracked-files=all"]),
        " M kitty-specs/shop/status.events.jsonl\n?? kitty-specs/shop/tasks/WP02-till/review-cycle-1.md"
    );
    sandbox.retake(&["mission", "run", DIR]).ok().complains(&["No work package is open."]);
}

#[test]
fn a_mission_whose_plan_is_too_large_for_an_ordinary_event_is_recorded() {
    let sandbox = Sandbox::new();
    shop(&sandbox, BUILD);
    for name in ["WP01-cart", "WP02-till"] {
        let file = format!("{DIR}/tasks/{name}.md");
        sandbox.write(&file, sandbox.read(&file) + &"\nAnd more.".repeat(30_000));
    }
    sandbox.retake(&["mission", "run", DIR]).ok();
    assert_finished(&sandbox);
}

#[test]
fn spec_kitty_reads_what_retake_wrote_and_agrees() {
    let Some(program) = std::env::var_os("RETAKE_TEST_SPEC_KITTY").map(PathBuf::from) else {
        return skip("spec-kitty-cli 4.0.0rc7, as $RETAKE_TEST_SPEC_KITTY");
    };
    in_loopback_namespace(|| {
        let sandbox = Sandbox::new();
        let (repo, _) = run_with_a_rejection(&sandbox);
        std::fs::create_dir(repo.path().join(".kittify")).unwrap();
        let run = |program: &Path, args: &[&str]| {
            sandbox
                .spawn(sandbox.command_of(program).args(args).current_dir(repo.path()))
                .finish()
                .ok()
        };
        let ask = |verb| {
            run(&program, &["agent", "status", verb, "--mission", "shop", "--json"]).json::<Value>()
        };
        let (theirs, ours) = (ask("materialize"), packages(&sandbox));
        assert_eq!(theirs["event_count"], sandbox.read(LOG).lines().count());
        for id in ["WP01", "WP02"] {
            let theirs = &theirs["work_packages"][id];
            assert_eq!(theirs["lane"], ours[id]["lane"]);
            assert_eq!(theirs["review_result"]["verdict"], ours[id]["verdict"]);
        }
        assert_finished(&sandbox);
        let validation = ask("validate");
        assert_eq!([&validation["errors"], &validation["warnings"]], [&json!([]); 2]);
        let locks = repo.sh("cd .git/spec-kitty-locks; ls *shop*");
        assert_eq!(locks, "shop.status.lock", "both take the same lock");

        let resolve = "import sys, pathlib, specify_cli.review.cycle as cycle\n\
                       print(cycle.resolve_review_cycle_pointer(pathlib.Path.cwd(), sys.argv[1]).path)";
        let reference = ours["WP02"]["feedbackRef"].as_str().unwrap();
        run(&program.with_file_name("python"), &["-c", resolve, reference])
            .says(&["review-cycle-1.md"]);
    });
}

#[test]
fn after_a_kill_sync_completes_the_log_and_repeats_nothing() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &format!(r#"[ "$RETAKE_TASK" = WP01 ] || hold till; {BUILD}"#));
    let client = sandbox.spawn(&mut sandbox.command(&["mission", "run", DIR]));
    wait_for_lane(&sandbox, "WP02", "in_progress");
    sandbox.signal(client.pid(), Signal::KILL);
    assert_eq!(client.finish().code, None);
    let halfway = sandbox.read(LOG);
    let refused = || sandbox.retake(&["mission", "run", DIR]).exits(2).complains(&["mission sync"]);
    refused();
    sandbox.retake(&["mission", "sync", DIR, "last"]).ok().says(&["Added 0 events"]);

    sandbox.gate("till").open();
    sandbox.wait("last").completed();
    refused();
    sandbox.retake(&["mission", "sync", DIR, "last"]).ok().says(&["Added 5 events"]);
    assert_finished(&sandbox);
    let whole = sandbox.read(LOG);
    assert!(whole.starts_with(&halfway));
    sandbox.retake(&["mission", "sync", DIR, "last"]).ok().says(&["Added 0 events"]);
    assert_eq!(sandbox.read(LOG), whole);
    assert_eq!(sandbox.starts_of("builder").len(), 2);
}

#[test]
fn a_rejection_that_a_person_logs_meanwhile_becomes_a_fix_attempt() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &format!(r#"[ "$RETAKE_TASK" = WP01 ] || hold till; {BUILD}"#));
    let client = sandbox.spawn(&mut sandbox.command(&["mission", "run", DIR, "--json"]));
    wait_for_lane(&sandbox, "WP01", "approved");
    reject(&sandbox, "approved", 2, "Use cents.");
    sandbox.status_when("last", "WP01 has a fix attempt", |run| run.attempts("WP01").len() == 2);
    sandbox.gate("till").open();
    sandbox.ended(client.finish()).completed();
    let fix = sandbox.starts_of("builder").into_iter().find(|start| start.attempt == 2).unwrap();
    assert_holds(&fix.prompt, &["Use cents."]);
    assert_finished(&sandbox);
    sandbox.retake(&["mission", "feedback", DIR, "WP01"]).ok().says(&["Use cents."]);
}

#[test]
fn a_rejection_that_nobody_saw_before_the_end_reopens_the_run() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &format!("hold start; {BUILD}"));
    let client = sandbox.spawn(&mut sandbox.command(&["mission", "run", DIR]));
    wait_for_lane(&sandbox, "WP01", "in_progress");
    sandbox.signal(client.pid(), Signal::INT);
    client.finish().exits(130).complains(&["mission sync"]);
    reject(&sandbox, "in_progress", 2, "Use cents.");
    sandbox.gate("start").open();
    let first = sandbox.wait("last").completed();

    let output = sandbox.retake(&["mission", "sync", DIR, "last", "--follow", "--json"]);
    assert_ne!(sandbox.ended(output).completed().branch, first.branch);
    let fix = sandbox.starts_of("builder").pop().unwrap();
    assert_eq!(fix.task, ".");
    assert_holds(&fix.prompt, &["WP01", "Use cents."]);
    assert_finished(&sandbox);
}

#[test]
fn a_failed_work_package_is_blocked_and_keeps_its_feedback() {
    let sandbox = Sandbox::new();
    shop(&sandbox, BUILD);
    let args = ["mission", "run", DIR, "--max-attempts", "1", "--check", "echo no receipt; false"];
    sandbox.retake(&args).exits(1);
    assert_eq!(packages(&sandbox)["WP01"]["lane"], "blocked");
    let feedback: Value =
        sandbox.retake(&["mission", "feedback", DIR, "WP01", "--json"]).ok().json();
    assert_eq!(feedback["priorRejection"], true);
    assert_holds(feedback["text"].as_str().unwrap(), &["no receipt"]);
}

#[test]
fn findings_exit_with_1_and_bad_missions_with_2() {
    let sandbox = Sandbox::new();
    shop(&sandbox, BUILD);
    let mission = |args: &[&str]| sandbox.retake(&[&["mission"], args].concat());
    mission(&["status", DIR]).ok().says(&["WP01", "planned", "changes_requested"]);
    assert_eq!(mission(&["feedback", DIR, "WP01"]).ok().stdout, "The total ignores tax.\n");
    assert_eq!(mission(&["feedback", DIR, "WP02"]).ok().stdout, "");
    mission(&["feedback", DIR, "WP9"]).exits(2).complains(&["no work package `WP9`"]);
    mission(&["gate", "repo/kitty-specs/shpo"]).exits(2).complains(&["no mission"]);
    log(&sandbox, json!({"from_lane": "planned", "to_lane": "done"}));
    mission(&["gate", DIR]).exits(1).says(&["REJECTED_REVIEW_ARTIFACT_CONFLICT: WP01"]);

    let all_refuse = |cause| {
        for args in
            [&["status", DIR][..], &["feedback", DIR, "WP01"], &["gate", DIR], &["run", DIR]]
        {
            mission(args).exits(2).complains(&[cause]);
        }
    };
    let whole = sandbox.read(LOG);
    sandbox.write(LOG, format!("{whole}{{\"cut"));
    all_refuse("line 8");
    sandbox.write(LOG, whole);
    sandbox.write(&format!("{DIR}/meta.json"), r#"{"coordination_branch": "gone"}"#);
    all_refuse("COORDINATION_BRANCH_DELETED");
    sandbox.set_env("GIT_CEILING_DIRECTORIES", sandbox.path("repo"));
    mission(&["status", DIR]).ok();
}

#[test]
fn real_missions_are_read_as_spec_kitty_reads_them() {
    let Some(samples) = std::env::var_os("RETAKE_TEST_MISSIONS").map(PathBuf::from) else {
        return writeln!(std::io::stderr(), "No real missions: RETAKE_TEST_MISSIONS is unset")
            .unwrap();
    };
    let expected = std::fs::read(samples.join("expected.json")).unwrap();
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert!(!expected.is_empty());
    let sandbox = Sandbox::new();
    sandbox.set_env("GIT_CEILING_DIRECTORIES", &samples);
    for (name, expected) in expected {
        let dir = samples.join(&name);
        let status: Value =
            sandbox.retake(&["mission", "status", "--json", dir.to_str().unwrap()]).ok().json();
        for key in ["workPackages", "gateFindings"] {
            assert_eq!(status[key], expected[key], "{name}");
        }
    }
}
