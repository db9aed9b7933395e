//! `checkout` and `handback`.

use retake_proto::v1::RunState;
use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox};

/// A run whose one task has failed its check, with a draft.
fn failed(settings: &str) -> (Sandbox, Repo) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo bad >code");
    sandbox.agent("judge", "cp code $SANDBOX/judged; retake report verdict approve");
    let plan = format!(
        "
        repo: repo
        agent: builder
        max_attempts: 1
        checks: ['! grep -s bad code']
        {settings}
        tasks: [{{key: a, prompt: Go., review: {{evaluators: [{{name: j, agent: judge, prompt: Judge.}}]}}}}]"
    );
    sandbox.run(&plan).failed();
    (sandbox, repo)
}

#[test]
fn a_prepared_checkout_is_mended_and_then_checked_and_reviewed_like_any_work() {
    let (sandbox, repo) = failed("setup: echo made >installed; echo more >>README.md");
    let before = repo.git(&["status", "--short", "--branch"]);
    sandbox.retake(&["checkout", "last", "a", "--into", "mend"]).ok().says(&["retake handback"]);
    assert_eq!([sandbox.read("mend/code"), sandbox.read("mend/installed")], ["bad\n", "made\n"]);

    sandbox.write("mend/code", "still bad\n");
    sandbox.retake(&["handback", "last", "a", "--from", "mend"]).ok();
    sandbox.wait("last").failed();
    sandbox.write("mend/code", "good\n");
    Repo::at(sandbox.path("mend")).commit("Mend it");
    sandbox.write("mend/notes", "not committed\n");
    sandbox.retake(&["handback", "last", "a", "--from", "mend"]).ok();

    let run = sandbox.wait("last").completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "code", "notes"]);
    assert_eq!(
        (repo.show(&run.branch, "README.md"), sandbox.read("judged")),
        ("# Test".into(), "good\n".into())
    );
    assert_eq!(sandbox.starts_of("builder").len(), 1);
    assert_eq!(repo.git(&["status", "--short", "--branch"]), before);

    sandbox
        .retake(&["checkout", "last", "a", "--attempt", "1", "--into", "first", "--no-setup"])
        .ok();
    assert_eq!([sandbox.read("first/code"), sandbox.read("first/installed")], ["bad\n", ""]);
    sandbox.retake(&["checkout", "last", "--into", "result"]).ok();
    assert_eq!(sandbox.read("result/code"), "good\n");
}

#[test]
fn a_person_may_change_what_is_protected_from_agents() {
    let (sandbox, repo) = failed("protect: [README.md]");
    sandbox.retake(&["checkout", "last", "a", "--into", "mend"]).ok();
    sandbox.write("mend/code", "good\n");
    sandbox.write("mend/README.md", "Mine\n");
    sandbox.retake(&["handback", "last", "a", "--from", "mend"]).ok();
    assert_eq!(repo.show(&sandbox.wait("last").completed().branch, "README.md"), "Mine");
}

#[test]
fn the_checkout_of_a_running_task_has_its_work_so_far_and_a_handback_ends_its_agent() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo half >code; hold never");
    let id = sandbox
        .submit("{repo: repo, agent: builder, prompt: Go., setup: 'date >made; date >>README.md'}");
    sandbox.gate("never").reached(1);
    sandbox.retake(&["checkout", &id, "--into", "mend"]).ok();
    assert_eq!(sandbox.read("mend/code"), "half\n");
    assert_eq!(sandbox.status(&id).state(), RunState::Running);

    sandbox.write("mend/code", "whole\n");
    sandbox.retake(&["handback", &id, ".", "--from", "mend"]).ok();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.git(&["diff", "--name-only", &run.base_commit, &run.branch]), "code");
    assert_eq!(repo.show(&run.branch, "code"), "whole");
}

#[test]
fn work_by_hand_keeps_what_has_landed_since_its_checkout() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "test $RETAKE_TASK = b; hold go; touch sibling");
    let tasks = "[{key: a, prompt: Go.}, {key: b, prompt: Go.}]";
    let id = sandbox.submit(&format!("{{repo: repo, agent: builder, retries: 0, tasks: {tasks}}}"));
    sandbox.gate("go").reached(1);
    sandbox.retake(&["checkout", &id, "a", "--into", "mend"]).ok();
    sandbox.gate("go").open();
    sandbox.wait(&id).failed();
    sandbox.write("mend/mine", "");
    sandbox.retake(&["handback", &id, "a", "--from", "mend"]).ok();
    assert_eq!(repo.files(&sandbox.wait(&id).completed().branch), ["README.md", "mine", "sibling"]);
}

#[test]
fn a_directory_that_does_not_fit_is_refused_and_left_alone() {
    let (sandbox, _repo) = failed("");
    let version = sandbox.status("last").version;
    sandbox.write("used/file", "mine");
    sandbox.retake(&["checkout", "last", "--into", "used"]).exits(2).complains(&["in use"]);
    sandbox
        .retake(&["handback", "last", "a", "--from", "used"])
        .exits(2)
        .complains(&["no git checkout"]);
    Repo::init(sandbox.path("other"), &[]).commit_file("stranger", "");
    sandbox
        .retake(&["handback", "last", "a", "--from", "other"])
        .exits(2)
        .complains(&["no checkout of"]);
    sandbox.retake(&["handback", "last", ".", "--from", "repo"]).exits(2).complains(&["subtasks"]);
    assert_eq!((sandbox.status("last").version, &*sandbox.read("used/file")), (version, "mine"));
}

#[test]
fn a_second_handback_from_a_checkout_changes_what_the_first_has_landed() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "touch code");
    sandbox.run("{repo: repo, agent: builder, prompt: Go.}").completed();
    sandbox.retake(&["checkout", "last", "--into", "mend"]).ok();
    for edits in ["echo one >mine; touch debug", "echo two >mine; rm debug"] {
        Repo::at(sandbox.path("mend")).sh(edits);
        sandbox.retake(&["handback", "last", ".", "--from", "mend"]).ok();
        sandbox.wait("last").completed();
    }
    let branch = sandbox.status("last").branch;
    assert_eq!(repo.files(&branch), ["README.md", "code", "mine"]);
    assert_eq!((&*repo.show(&branch, "mine"), sandbox.starts().len()), ("two", 1));
}

#[test]
fn an_agents_change_to_a_protected_path_does_not_pass_unnoticed_in_work_by_hand() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "rm README.md; retake report summary Tidy");
    sandbox
        .run("{repo: repo, agent: builder, prompt: Go., protect: [README.md], max_attempts: 1}")
        .failed();
    sandbox.retake(&["checkout", "last", "--into", "mend"]).ok();
    sandbox.write("mend/mine", "");
    sandbox.retake(&["handback", "last", ".", "--from", "mend"]).ok();
    assert!(sandbox.wait("last").failed().reason.contains("`README.md`, as an agent did"));
    sandbox.retake(&["approve", "last", "."]).ok();
    let branch = sandbox.wait("last").completed().branch;
    assert_eq!(repo.git(&["log", "-1", "--format=%s", &branch]), "Tidy");
}
