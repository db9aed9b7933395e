//! `export`: a branch that is fit for a pull request.

use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox};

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
}
