//! Keeping up with the base branch: `status`, `update`, `--after`, and exports of the result.

use retake_proto::v1::{Run, WaitCause};
use retake_testkit::Repo;
use serde_json::Value;

use crate::harness::{RunExt, Sandbox};

const PLAN: &str = "
    repo: repo
    agent: builder
    checks: ['! { test -e a && test -e clash; }', 'test ! -e broken']
    tasks:
      - {key: a, prompt: Go.}
      - {key: b, prompt: Go., needs: a}
      - {key: c, prompt: Go.}";

/// Three tasks have each added a file. The root's builder removes `clash`.
fn completed() -> (Sandbox, Repo, Run) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let script = r#"if [ $RETAKE_TASK = . ]; then rm clash; else echo $RETAKE_TASK >$RETAKE_TASK; fi
        retake report summary "Do $RETAKE_TASK""#;
    sandbox.agent("builder", script);
    let run = sandbox.run(PLAN).completed();
    (sandbox, repo, run)
}

fn update(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.ended(sandbox.retake(&[&["update", "last", "--json"], flags].concat()))
}

fn difference(repo: &Repo, from: &str, to: &str) -> String {
    repo.git(&["diff", "--name-only", from, to]).replace('\n', " ")
}

#[test]
fn an_update_that_merges_and_passes_pays_no_agent() {
    let (sandbox, repo, first) = completed();
    assert_eq!(update(&sandbox, &[]).completed().branch, first.branch);
    let main = repo.commit_file("news", "");
    sandbox
        .retake(&["status", "last"])
        .ok()
        .says(&["by 1 commit, and the result still merges", "retake update"]);
    let run = update(&sandbox, &[]).completed();
    assert_eq!((difference(&repo, &main, &run.branch), run.base_drift), ("a b c".into(), None));
    assert_eq!((sandbox.starts().len(), repo.rev(&first.branch)), (3, first.head_commit));

    repo.git(&["merge", "--quiet", "--squash", &run.branch]);
    repo.commit("Squashed");
    sandbox.retake(&["status", "last"]).ok().says(&["has the result"]);
}

#[test]
fn an_agent_mends_a_check_that_fails_only_with_the_new_base() {
    let (sandbox, repo, _) = completed();
    let main = repo.commit_file("clash", "");
    let run = update(&sandbox, &[]).completed();
    assert_eq!(difference(&repo, &main, &run.branch), "a b c clash");
    assert_eq!(sandbox.starts().len(), 4);
}

#[test]
fn a_new_base_that_is_broken_pays_no_agent_and_a_later_one_is_taken() {
    let (sandbox, repo, _) = completed();
    repo.commit_file("broken", "");
    assert!(update(&sandbox, &[]).failed().reason.contains("fails on the new base too"));
    repo.sh("rm broken; touch mended");
    let main = repo.commit("Mend it");
    assert_eq!(difference(&repo, &main, &update(&sandbox, &[]).completed().branch), "a b c");
    assert_eq!(sandbox.starts().len(), 3);
}

#[test]
fn a_run_moves_onto_another_history_only_when_that_is_named() {
    let (sandbox, repo, first) = completed();
    repo.sh("git mv README.md OTHER.md");
    repo.git(&["commit", "--quiet", "--amend", "--message=Rewritten"]);
    sandbox.retake(&["update", "last"]).exits(2).complains(&["--onto"]);
    sandbox.retake(&["update", "last", "--onto", "nowhere"]).exits(2).complains(&["nowhere"]);
    assert_eq!(sandbox.status("last").version, first.version);
    let run = update(&sandbox, &["--onto", "HEAD"]).completed();
    assert_eq!(repo.files(&run.branch), ["OTHER.md", "a", "b", "c"]);
    // With the old base in its history, a merge of the branch would undo that base's changes.
    assert_eq!(repo.git(&["log", "-1", "--format=%P", &run.branch]), repo.rev("HEAD"));
}

#[test]
fn a_linear_export_has_a_commit_for_each_task_and_the_same_files() {
    let (sandbox, repo, _) = completed();
    let main = repo.commit_file("news", "");
    let run = update(&sandbox, &[]).completed();
    sandbox.retake(&["export", "last", "--linear", "--branch", "line"]).ok();
    assert_eq!(difference(&repo, "line", &run.branch), "");
    let commits = repo.git(&["rev-list", &format!("{main}..line")]);
    let describe = |id| {
        format!(
            "{}: {}",
            repo.git(&["log", "-1", "--format=%s", id]),
            difference(&repo, &format!("{id}^"), id)
        )
    };
    let mut commits: Vec<_> = commits.lines().map(describe).collect();
    commits.sort();
    assert_eq!(commits, ["Do a: a", "Do b: b", "Do c: c"]);
}

#[test]
fn one_task_is_exported_with_what_it_needs_and_an_unchecked_combination_is_named() {
    let (sandbox, repo, _) = completed();
    let export =
        |task| sandbox.retake(&["export", "last", "--task", task, "--branch", task, "--json"]);
    assert_eq!(export("a").ok().json::<Value>()["checked"], true);
    assert_eq!(export("b").ok().json::<Value>()["tasks"], serde_json::json!(["a", "b"]));
    assert_eq!(repo.files("b"), ["README.md", "a", "b"]);

    sandbox.retake(&["add", "last", "--key", "d", "-p", "Go."]).ok();
    sandbox.wait("last").completed();
    export("d").ok().complains(&["has not been checked"]);
    assert_eq!(repo.files("d"), ["README.md", "d"]);
    export("gone").exits(2).complains(&["no subtask `gone` has landed"]);
}

#[test]
fn a_queued_run_starts_from_the_result_of_the_one_before_once_there_is_one() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("first", "hold go; test -e $SANDBOX/mended; touch first");
    sandbox.agent("second", "ls >second");
    let first = sandbox.submit("{repo: repo, agent: first, prompt: Go., retries: 0}");
    let plan = sandbox.plan("{repo: repo, agent: second, prompt: Go.}");
    let second =
        sandbox.retake(&["submit", &plan, "--after", &first]).ok().stdout.trim().to_owned();
    assert_eq!(sandbox.status(&second).task(".").waiting.as_ref().unwrap().cause(), WaitCause::Run);

    sandbox.gate("go").open();
    assert!(sandbox.wait(&second).failed().reason.contains(&first));
    sandbox.write("mended", "");
    sandbox.retake(&["retry", &first, "--detach"]).ok();
    sandbox.retake(&["retry", &second, "--detach"]).ok();
    let run = sandbox.wait(&second).completed();
    assert_eq!(run.base_commit, sandbox.status(&first).head_commit);
    assert_eq!(repo.show(&run.branch, "second"), "README.md\nfirst\nsecond");
}
