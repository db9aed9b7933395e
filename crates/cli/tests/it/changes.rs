//! `add` and `amend`.

use retake_proto::v1::{RunState, TaskState};
use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox, assert_holds};

/// Its builder makes a file that is named after its task.
fn building() -> (Sandbox, Repo) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", r#"name=${RETAKE_TASK##*/}; ls >"made-$name""#);
    (sandbox, repo)
}

fn built(sandbox: &Sandbox) -> Vec<String> {
    sandbox.starts_of("builder").into_iter().map(|start| start.task).collect()
}

#[test]
fn a_task_that_is_added_to_a_completed_run_builds_on_its_result() {
    let (sandbox, repo) = building();
    let first =
        sandbox.run("{repo: repo, agent: builder, tasks: [{key: a, prompt: Go.}]}").completed();
    sandbox
        .retake(&["add", "last", "--key", "b", "-p", "More.", "--needs", "a"])
        .ok()
        .says(&["Added b"]);
    let run = sandbox.wait("last").completed();
    assert_holds(&repo.show(&run.branch, "made-b"), &["made-a"]);
    assert_eq!(repo.files(&first.branch), ["README.md", "made-a"]);
    assert_eq!(built(&sandbox), ["a", "b"]);
    sandbox.retake(&["events", "last"]).ok().says(&["tester added: b"]);
}

#[test]
fn tasks_that_are_added_during_a_build_start_from_what_it_leaves() {
    let (sandbox, repo) = building();
    sandbox.agent("slow", "hold go; touch own");
    let id = sandbox.submit("{repo: repo, agent: slow, prompt: Go.}");
    sandbox.gate("go").reached(1);
    sandbox.write("more.md", "- [ ] Write docs\n- [x] Done already\n- [ ] Release\n");
    sandbox
        .retake(&["add", &id, "--file", "more.md", "--agent", "builder"])
        .ok()
        .says(&["2 tasks"]);
    sandbox.gate("go").open();
    let run = sandbox.wait(&id).completed();
    assert_holds(&repo.show(&run.branch, "made-release"), &["own", "made-write-docs"]);
    assert_eq!(sandbox.starts_of("slow").len(), 1);
}

#[test]
fn a_build_that_a_wrong_check_rejected_is_checked_again_and_not_built_again() {
    let (sandbox, repo) = building();
    let plan = "
        repo: repo
        agent: builder
        max_attempts: 1
        checks: ['test ! -e made-a']
        tasks: [{key: a, prompt: Go.}]";
    sandbox.run(plan).failed();
    sandbox.retake(&["amend", "last", "--check", "test -e made-a"]).ok();
    let run = sandbox.wait("last").completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "made-a"]);
    assert_eq!(built(&sandbox), ["a"]);
}

#[test]
fn a_candidate_that_waits_for_approval_must_pass_a_check_that_is_added() {
    let (sandbox, _repo) = building();
    let plan = "{repo: repo, agent: builder, prompt: Go., approval: true, max_attempts: 1}";
    sandbox.run(plan).in_state(RunState::Waiting);
    sandbox.retake(&["amend", "last", "--check", "test ! -e made-."]).ok();
    let run = sandbox.wait("last").failed();
    assert!(run.branch.is_empty() && run.task(".").rejection.is_some());
}

#[test]
fn a_new_prompt_reaches_a_builder_that_is_at_work() {
    let (sandbox, repo) = building();
    sandbox.agent("slow", "if grep -q UTC; then touch utc; else touch begun; hold never; fi");
    let id = sandbox.submit("{repo: repo, agent: slow, prompt: Use local time.}");
    sandbox.gate("never").reached(1);
    sandbox.retake(&["amend", &id, "-p", "Use UTC."]).ok();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "begun", "utc"]);
}

#[test]
fn a_new_agent_takes_over_a_task_that_has_failed() {
    let (sandbox, _repo) = building();
    sandbox.agent("broken", "exit 1");
    sandbox.run("{repo: repo, agent: broken, retries: 0, tasks: [{key: a, prompt: Go.}]}").failed();
    sandbox.retake(&["amend", "last", "--agent", "builder"]).ok();
    assert_eq!(sandbox.wait("last").completed().task("a").state(), TaskState::Completed);
}

#[test]
fn a_change_that_does_not_fit_is_refused_with_the_reason_and_changes_nothing() {
    let (sandbox, _repo) = building();
    let run =
        sandbox.run("{repo: repo, agent: builder, tasks: [{key: a, prompt: Go.}]}").completed();
    let add = ["add", "last", "-p", "Go.", "--key"];
    for (args, why) in [
        ([&add[..], &["a"]].concat(), "choose a new one"),
        ([&add[..], &["b", "--needs", "gone"]].concat(), "gone"),
        ([&add[..], &["b", "--agent", "nobody"]].concat(), "nobody"),
        ([&add[..], &["b", "a"]].concat(), "its parent has moved on"),
        (vec!["amend", "last", "a", "--check", "true"], "what has landed cannot be amended"),
        (vec!["amend", "last", "-p", "Other."], "`reject` asks for more"),
        (vec!["amend", "last"], "nothing is amended"),
    ] {
        sandbox.retake(&args).exits(2).complains(&[why]);
    }
    assert_eq!(sandbox.status("last").version, run.version);
}

#[test]
fn a_fix_that_is_being_built_is_kept_while_the_check_that_it_mends_is() {
    let (sandbox, _repo) = building();
    sandbox.agent(
        "fixer",
        "touch draft; [ $RETAKE_ATTEMPT = 1 ] || { hold go; rm draft; touch fixed; }",
    );
    let id = sandbox.submit("{repo: repo, agent: fixer, prompt: Go., checks: ['test ! -e draft']}");
    sandbox.gate("go").reached(1);
    sandbox.retake(&["amend", &id, "--check", "test ! -e draft", "--check", "true"]).ok();
    sandbox.gate("go").open();
    assert_eq!((sandbox.wait(&id).completed().task(".").attempt, sandbox.starts().len()), (2, 2));
}

#[test]
fn a_cancelled_fix_for_a_wrong_check_is_not_paid_for_on_a_retry() {
    let (sandbox, _repo) = building();
    sandbox.agent("fixer", "touch work; [ $RETAKE_ATTEMPT = 1 ] || hold never");
    let plan =
        "{repo: repo, agent: fixer, checks: ['test ! -e work'], tasks: [{key: a, prompt: Go.}]}";
    let id = sandbox.submit(plan);
    sandbox.gate("never").reached(1);
    sandbox.retake(&["cancel", &id]).ok();
    sandbox.retake(&["amend", &id, "--check", "true"]).ok();
    sandbox.wait(&id).in_state(RunState::Cancelled);
    sandbox.retake(&["retry", &id]).ok();
    assert_eq!(sandbox.starts().len(), 2);
}

#[test]
fn protect_is_amended_for_work_that_is_already_built() {
    let (sandbox, _repo) = building();
    let plan = "{repo: repo, agent: builder, prompt: Go., approval: true, max_attempts: 1}";
    sandbox.run(plan).in_state(RunState::Waiting);
    sandbox.retake(&["amend", "last", "--protect", "made-*"]).ok();
    sandbox.wait("last").failed();
    sandbox.retake(&["amend", "last", "--protect", "docs/"]).ok();
    sandbox.wait("last").in_state(RunState::Waiting);
    assert_eq!(built(&sandbox), ["."]);
}
