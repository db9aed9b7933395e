//! `export`: a branch that is fit for a pull request.

use retake_proto::v1::TaskState;
use retake_testkit::Repo;
use serde_json::{Value, json};

use crate::harness::{RunExt, Sandbox, assert_holds};

const TWO_TASKS: &str = "
    title: Add two files
    repo: repo
    agent: builder
    tasks: [{key: a, prompt: A}, {key: b, prompt: B, needs: a}]";

fn building() -> (Sandbox, Repo) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.git(&["config", "user.name", "Tester"]);
    repo.git(&["config", "user.email", "tester@example.com"]);
    sandbox.agent("builder", r#"touch $RETAKE_TASK; retake report summary "Add $RETAKE_TASK""#);
    (sandbox, repo)
}

fn subjects(repo: &Repo, branch: &str) -> String {
    repo.git(&["log", "--format=%s", &format!("HEAD..{branch}")])
}

#[test]
fn export_makes_a_new_branch_and_leaves_the_checkout_alone() {
    let (sandbox, repo) = building();
    let run = sandbox.run(TWO_TASKS).completed();
    repo.write("README.md", "An edit in progress.\n");
    let state = || (repo.rev("HEAD"), repo.git(&["status", "--porcelain", "--branch"]));
    let before = state();

    sandbox.retake(&["export", "last", "--branch", "whole"]).ok().says(&["whole"]);
    assert_eq!(subjects(&repo, "whole"), "Add b\nAdd a");
    sandbox.retake(&["export", "last", "--branch", "one", "--squash"]).ok();
    assert_eq!(subjects(&repo, "one"), "Add two files");
    assert_eq!(repo.rev("one^{tree}"), repo.rev(&format!("{}^{{tree}}", run.branch)));

    sandbox.retake(&["export", "last", "--branch", "one"]).exits(2).complains(&["one", "exists"]);
    sandbox.retake(&["export", "last", "--branch", "no..good"]).exits(2);
    assert_eq!(state(), before);
}

#[test]
fn a_squash_tells_of_every_round_that_landed_and_of_no_other() {
    let (sandbox, repo) = building();
    sandbox.run(TWO_TASKS).completed();
    sandbox.agent("builder", "touch typo; echo 'Fix a typo' | retake report summary -");
    sandbox.retake(&["reject", "last", "--feedback", "A typo."]).ok();
    sandbox.wait("last").completed();
    sandbox.agent("builder", "retake report summary 'Nothing to do'");
    sandbox.retake(&["reject", "last", "--feedback", "Again."]).ok();
    sandbox.wait("last").failed();

    sandbox.retake(&["export", "last", "--branch", "one", "--squash"]).ok();
    let message = repo.git(&["log", "-1", "--format=%B", "one"]);
    assert_eq!(message.trim(), "Add two files\n\n- Add a\n- Add b\n\nFix a typo");
}

#[test]
fn a_squash_runs_the_users_hooks_and_makes_no_branch_if_one_refuses() {
    let (sandbox, repo) = building();
    sandbox.program("hook", r#"grep -q '^feat: ' "$1" || { echo Start with a type. >&2; false; }"#);
    repo.sh(&format!(
        "mkdir -p .git/hooks; ln -s {:?} .git/hooks/commit-msg",
        sandbox.path("bin/hook")
    ));
    sandbox.run(TWO_TASKS).completed();

    let squash = ["export", "last", "--branch", "pr", "--squash"];
    sandbox.retake(&squash).exits(1).complains(&["Start with a type."]);
    assert!(repo.refs("refs/heads/pr").is_empty());
    sandbox.retake(&[&squash[..], &["-m", "feat: two files"]].concat()).ok();
    assert_eq!(subjects(&repo, "pr"), "feat: two files");
}

#[test]
fn sign_has_the_users_signing_program_sign_every_commit() {
    let (sandbox, repo) = building();
    sandbox.program(
        "signer",
        r"cat >/dev/null
        printf '\n[GNUPG:] SIG_CREATED \n' >&2
        printf '%s\n' '-----BEGIN PGP SIGNATURE-----' '' signed '-----END PGP SIGNATURE-----'",
    );
    repo.git(&["config", "gpg.program", "signer"]);
    sandbox.run(TWO_TASKS).completed();
    sandbox.retake(&["export", "last", "--branch", "signed", "--sign"]).ok();
    let signed = ["signed", "signed~", "signed~2"]
        .map(|commit| repo.git(&["cat-file", "commit", commit]).contains("gpgsig"));
    assert_eq!(signed, [true, true, false]);
}

#[test]
fn a_run_that_has_not_completed_is_not_exported() {
    let (sandbox, _repo) = building();
    sandbox.run("{repo: repo, agent: builder, prompt: A, setup: 'false', retries: 0}").failed();
    sandbox.retake(&["export", "last", "--branch", "pr"]).exits(2).complains(&["not completed"]);
    let partial = sandbox.retake(&["export", "last", "--branch", "pr", "--partial"]);
    partial.exits(2).complains(&["no task has landed"]);
}

#[test]
fn a_squash_tells_a_task_by_its_own_summary_and_not_by_its_resolution() {
    let (sandbox, repo) = building();
    sandbox.agent(
        "builder",
        r#"case $RETAKE_TASK$RETAKE_ATTEMPT in
          a1) echo a >README.md; retake report summary "Say a" ;;
          b1) hold turn; echo b >README.md; retake report summary "Say b" ;;
          b2) echo ab >README.md; retake report summary "Resolve the conflict" ;;
        esac"#,
    );
    let tasks = "[{key: b, prompt: B}, {key: a, prompt: A}]";
    let id =
        sandbox.submit(&format!("{{title: Both, repo: repo, agent: builder, tasks: {tasks}}}"));
    until_landed(&sandbox, &id, "a");
    sandbox.gate("turn").open();
    sandbox.wait(&id).completed();
    sandbox.retake(&["export", &id, "--branch", "pr", "--squash"]).ok();
    assert_eq!(message(&repo, "pr"), "Both\n\n- Say b\n- Say a");
}

fn until_landed(sandbox: &Sandbox, id: &str, path: &str) {
    sandbox.status_when(id, path, |run| run.task(path).state() == TaskState::Completed);
}

fn message(repo: &Repo, branch: &str) -> String {
    repo.git(&["log", "-1", "--format=%B", branch]).trim().to_owned()
}

/// Work lands at three depths, and `stuck` does as the test's agent of that name says.
const NESTED: &str = "
    title: Nested
    repo: repo
    agent: builder
    retries: 0
    tasks:
      - {key: top, prompt: Go.}
      - key: mid
        tasks:
          - {key: one, prompt: Go.}
          - key: low
            tasks: [{key: two, prompt: Go.}, {key: stuck, agent: stuck, prompt: Hang on.}]";

fn nested(stuck: &str) -> (Sandbox, Repo) {
    let (sandbox, repo) = building();
    let builder = r#"key=${RETAKE_TASK##*/}; touch $key; retake report summary "Add $key""#;
    sandbox.agent("builder", builder);
    sandbox.agent("stuck", stuck);
    (sandbox, repo)
}

#[test]
fn a_partial_export_has_what_landed_at_every_depth_and_leaves_the_checkout_alone() {
    let (sandbox, repo) = nested("touch half-done; exit 1");
    let id = sandbox.run(NESTED).failed().id;
    repo.write("README.md", "An edit in progress.\n");
    repo.sh("touch staged; git add staged");
    let state = || (repo.rev("HEAD"), repo.git(&["status", "--porcelain", "--branch"]));
    let before = state();

    let advice = format!("retake export {id} --partial --branch part");
    sandbox.retake(&["export", &id, "--branch", "part"]).exits(2).complains(&[&advice]);
    let export = sandbox.retake(&["export", &id, "--partial", "--branch", "part"]).ok();
    export.complains(&["inside mid, mid/low", "has not been checked"]);
    assert_eq!(repo.files("part"), ["README.md", "one", "top", "two"]);

    sandbox.retake(&["export", &id, "--partial", "--branch", "one", "--squash"]).ok();
    assert_eq!(repo.rev("one^{tree}"), repo.rev("part^{tree}"));
    let text = message(&repo, "one");
    assert!(text.starts_with("Nested\n\n- Add top\n- Add one\n- Add two\n\n"), "{text}");
    assert!(text.ends_with("\n\nNot included:\n- mid/low/stuck: Hang on."), "{text}");
    assert_eq!(state(), before);
}

#[test]
fn a_running_or_cancelled_run_is_exported_in_part_and_can_go_on() {
    let (sandbox, repo) = nested("hold finish; touch late");
    let id = sandbox.submit(NESTED);
    ["top", "mid/one", "mid/low/two"].iter().for_each(|path| until_landed(&sandbox, &id, path));
    let export = |branch| {
        let output = sandbox.retake(&["export", &id, "--partial", "--branch", branch]).ok();
        (repo.files(branch), output.stderr.contains("not been checked"))
    };
    let (files, is_unchecked) = export("running");
    assert_eq!(files, ["README.md", "one", "top", "two"]);
    assert!(is_unchecked);
    sandbox.retake(&["cancel", &id]).ok();
    assert_eq!(export("cancelled"), (files, true));

    sandbox.gate("finish").open();
    let run = sandbox.ended(sandbox.retake(&["retry", &id, "--json"])).completed();
    assert_eq!(export("completed"), (repo.files(&run.branch), false));
    assert_eq!(repo.rev("completed"), repo.rev(&run.branch));
}

#[test]
fn a_roll_up_that_conflicts_or_was_skipped_is_left_out() {
    let (sandbox, repo) = nested("exit 1");
    sandbox.agent("writer", r#"echo $RETAKE_TASK >README.md; retake report summary $RETAKE_TASK"#);
    let stuck = "{key: stuck, agent: stuck, prompt: Go.}";
    let run = sandbox.run(&format!(
        "
        repo: repo
        agent: builder
        retries: 0
        tasks:
          - {{key: top, agent: writer, prompt: Go.}}
          - {{key: clash, tasks: [{{key: x, agent: writer, prompt: Go.}}, {stuck}]}}
          - {{key: fine, tasks: [{{key: y, prompt: Go.}}, {stuck}]}}
          - {{key: gone, tasks: [{{key: z, prompt: Go.}}, {stuck}]}}"
    ));
    let id = run.failed().id;
    sandbox.retake(&["skip", &id, "gone"]).ok();
    let export = ["export", &id, "--partial", "--squash", "--branch", "part", "--json"];
    let output = sandbox.retake(&export).ok().complains(&["inside clash", "in README.md"]);
    let json: Value = output.json();
    assert_eq!(json["leftOut"], json!([{"path": "clash", "files": ["README.md"]}]));
    assert_eq!(json["unchecked"], json!(["fine"]));
    assert_eq!(repo.files("part"), ["README.md", "y"]);
    assert_eq!(repo.show("part", "README.md"), "top");
    assert_holds(&message(&repo, "part"), &["- top\n- Add y\n\n", "Not included:\n- clash/x"]);
}

#[test]
fn a_clone_that_lacks_the_commits_is_told_how_to_get_them() {
    let (sandbox, repo) = nested("exit 1");
    let clone = repo.clone_to(sandbox.path("clone"), &["--no-local"]);
    let id = sandbox.run(NESTED).failed().id;
    let export = ["export", &id, "--partial", "--branch", "part", "--repo", "clone"];
    let refusal = sandbox.retake(&export).exits(2).complains(&["`git fetch "]);
    clone.sh(refusal.stderr.split('`').nth(1).unwrap());
    sandbox.retake(&export).ok();
    assert_eq!(clone.files("part"), ["README.md", "one", "top", "two"]);
}

#[test]
fn what_lands_in_an_unfinished_later_round_is_exported_only_in_part() {
    let (sandbox, repo) = nested("exit 1");
    let run = sandbox.run(&format!("{TWO_TASKS}\n    retries: 0")).completed();
    sandbox.write("more", "[{key: c, prompt: C}, {key: d, prompt: D}]");
    sandbox.agent(
        "builder",
        r#"case $RETAKE_TASK in .) retake report subtasks "$SANDBOX/more";; c) touch c;; d) false;; esac"#,
    );
    sandbox.retake(&["reject", "last", "--feedback", "More."]).ok();
    sandbox.wait("last").failed();
    sandbox.retake(&["export", "last", "--branch", "whole"]).ok();
    assert_eq!(repo.rev("whole"), repo.rev(&run.branch));
    sandbox.retake(&["export", "last", "--branch", "part", "--partial", "--squash"]).ok();
    assert_eq!(repo.files("part"), ["README.md", "a", "b", "c"]);
    assert_holds(&message(&repo, "part"), &["Not included:\n- d: D"]);
}
