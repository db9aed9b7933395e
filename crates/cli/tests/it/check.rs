//! `check`: `setup` and the checks on the base, with no agent.

use retake_proto::v1::ListRunsResponse;
use retake_testkit::Repo;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Client, Sandbox};

/// Starts `retake check` in the repository.
fn check<'a>(sandbox: &'a Sandbox, args: &[&str]) -> Client<'a> {
    sandbox.spawn(sandbox.command(&["check"]).args(args).current_dir(sandbox.path("repo")))
}

#[track_caller]
fn assert_no_trace(sandbox: &Sandbox, repo: &Repo) {
    assert_eq!(sandbox.retake(&["list", "--json"]).ok().json::<ListRunsResponse>().runs, []);
    assert_eq!(repo.refs("refs/").len(), 1, "{:?}", repo.refs("refs/"));
}

#[test]
fn flags_alone_are_checked_with_no_agent_installed_and_leave_no_trace() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let before = repo.fingerprint();
    let output = check(&sandbox, &["--setup", "touch ready", "--check", "test -e ready"]).finish();
    let output = output.ok().says(&[
        "✓ setup `touch ready` passed\n✓ check `test -e ready` passed\n",
        &format!("The base {} passes.", &repo.rev("HEAD")[..10]),
    ]);
    assert!(!output.stderr.contains("warning"), "{output}");
    assert_no_trace(&sandbox, &repo);
    assert_eq!(repo.fingerprint(), before);
}

#[test]
fn a_failed_check_is_shown_with_its_output_and_ends_its_list() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.program("red", r"printf 'two \033[2Jtests fail\n'; exit 1");
    repo.write(".retake.yaml", "checks: [ls, red, date]");
    let output = check(&sandbox, &[]).finish().exits(1).says(&[
        "✓ check `ls` passed\n✗ check `red` failed\n",
        "    two tests fail\n",
        "· check `date` was not run",
        " fails.",
    ]);
    assert!(!output.stdout.contains('\x1b'), "{output}");

    let json: Value = check(&sandbox, &["--json"]).finish().exits(1).json();
    assert_eq!((&json["passed"], &json["baseCommit"]), (&json!(false), &json!(repo.rev("HEAD"))));
    let commands = json["sets"][0]["commands"].as_array().unwrap();
    let results: Vec<_> = commands.iter().map(|command| &command["result"]).collect();
    assert_eq!(results, ["passed", "failed", "notRun"]);
    assert!(commands[1]["output"].as_str().unwrap().contains("tests fail"));
    assert_no_trace(&sandbox, &repo);
}

#[test]
fn each_different_set_of_a_plan_is_checked_once_and_no_agent_starts() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "true");
    let plan = sandbox.plan(
        r#"
        repo: repo
        agent: builder
        review: standard
        checks: echo >>"$SANDBOX/runs"
        tasks:
          - {key: a, prompt: Go.}
          - {key: b, prompt: Go., checks: no-such-linter}
          - {key: c, prompt: Go., checks: [], setup: echo no network; false}"#,
    );
    let output = sandbox.retake(&["check", &plan]).exits(1).says(&[
        "The checks of the root\n✓",
        "The checks of `b`\n✗ check `no-such-linter` failed",
        "`no-such-linter` was not found",
        "The checks of `c`\n✗ setup `echo no network; false` failed\n",
        "    no network\n",
    ]);
    assert!(!output.stdout.contains("`true`"), "{output}");
    assert_eq!((sandbox.read("runs").len(), sandbox.starts().len()), (1, 0));
    assert_no_trace(&sandbox, &repo);
}

#[test]
fn a_plan_with_no_repository_has_its_setup_tried() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan("{setup: ls, prompt: Go.}");
    sandbox.retake(&["check", &plan]).ok().says(&["✓ setup `ls` passed\n\nThe plan passes."]);
}

#[test]
fn a_check_that_passes_the_second_time_is_called_flaky() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.program("moody", r#"! mkdir "$SANDBOX/tried""#);
    check(&sandbox, &["--check", "moody"]).finish().ok().says(&["`moody` is flaky"]);
}

#[test]
fn the_base_and_the_time_limit_are_those_of_the_flags() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file("new", "");
    check(&sandbox, &["--check", "test -e new"]).finish().ok();
    check(&sandbox, &["--check", "test -e new", "--base", "HEAD~"]).finish().exits(1);
    let hung = check(&sandbox, &["--check", "hold never", "--check-timeout", "1s"]).finish();
    hung.exits(1).says(&["✗ check `hold never` failed"]);
}

#[test]
fn ctrl_c_stops_the_checks_and_leaves_no_trace() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let client = check(&sandbox, &["--check", "hold never"]);
    sandbox.gate("never").reached(1);
    sandbox.signal(client.pid(), Signal::INT);
    client.finish().exits(130);
    assert_no_trace(&sandbox, &repo);
}

#[test]
fn a_repository_that_cannot_be_fetched_is_named() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let url = format!("file://{}", sandbox.path("absent").display());
    let plan = sandbox.plan(&format!("{{repo: '{url}', retries: 0, checks: ls, prompt: Go.}}"));
    sandbox.retake(&["check", &plan]).exits(1).says(&["could not be checked", "absent"]);
    assert_no_trace(&sandbox, &repo);
}

#[test]
fn having_nothing_to_check_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.retake(&["check", "--check", "ls"]).exits(2).complains(&["no git repository", "plan"]);
    sandbox.repo();
    check(&sandbox, &[]).finish().exits(2).complains(&["nothing to check", "--check"]);
    let plan = sandbox.plan("{repo: repo, prompt: Go.}");
    sandbox.retake(&["check", &plan]).exits(2).complains(&["neither `setup` nor `checks`"]);
}
