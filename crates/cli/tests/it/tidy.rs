//! What runs leave behind, and `delete` and `gc`.

use std::path::PathBuf;

use retake_proto::v1::{Phase, TaskState};
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Setup, eventually};

const FATES: [&str; 4] = ["lands", "fails", "cancelled", "crashes"];

/// A task's fate is the start of its key.
const BUILDER: &str = r#"
again=$(ls "$RETAKE_TASK" 2>/dev/null || true)
touch "$RETAKE_TASK"
case $RETAKE_TASK in
    fails*) exit 1 ;;
    cancelled*) hold never ;;
    crashes*) [ -n "$again" ] || kill -KILL "$(cat "$RETAKE_TASK_DIR/../meta/ai.pid")" ;;
esac"#;

#[test]
fn fifty_tasks_of_every_fate_leak_no_checkout_and_their_unlanded_work_stays_reachable() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=16"]).start(&sandbox);
    sandbox.agent("builder", BUILDER);
    let keys: Vec<_> = (0..50).map(|n| format!("{}{n}", FATES[n % 4])).collect();
    let tasks: Vec<_> = keys.iter().map(|key| format!("{{key: {key}, prompt: Touch.}}")).collect();
    let tasks = tasks.join(", ");
    let id =
        sandbox.submit(&format!("{{repo: repo, agent: builder, retries: 1, tasks: [{tasks}]}}"));
    sandbox.gate("never").reached(12);
    for key in keys.iter().filter(|key| key.starts_with("cancelled")) {
        sandbox.retake(&["cancel", &id, key]).ok();
    }

    let run = sandbox.wait(&id).failed();
    let executor = sandbox.executor_dir("data");
    eventually("no task directory is left", || executor.task_dirs().is_empty());
    assert_eq!(executor.checkouts(), [] as [PathBuf; 0]);
    repo.git(&["gc", "--quiet", "--prune=now"]);
    let reachable = repo.git(&["log", "--glob=refs/retake/*", "--name-only", "--format="]);
    for key in &keys {
        assert!(reachable.lines().any(|file| file == key), "the work of {key} is lost");
        let lands = key.starts_with("lands") || key.starts_with("crashes");
        assert_eq!(run.task(key).state() == TaskState::Completed, lands, "{key}");
    }

    sandbox.retake(&["delete", &id]).ok();
    eventually("nothing of the run is left", || executor.files_of_runs().is_empty());
    assert_eq!(repo.refs("refs/retake"), [] as [String; 0]);
    eventually("only the server is left", || sandbox.processes().len() == 1);
}

#[test]
fn cleaning_up_while_a_landing_waits_removes_nothing_that_it_needs() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", r#"touch "$RETAKE_TASK.txt""#);
    let old = sandbox.run("{repo: repo, agent: builder, prompt: Touch.}").completed();
    let waiting = sandbox.run(
        "{repo: repo, agent: builder,
          tasks: [{key: a, prompt: Touch., approval: true}, {key: b, prompt: Touch.}]}",
    );

    sandbox.retake(&["delete", &waiting.id]).complains(&["has not ended"]);
    sandbox.retake(&["gc", "--all", "--older-than=0s"]).ok().says(&[&old.id, "Deleted 1 run"]);
    repo.git(&["gc", "--quiet", "--prune=now"]);
    // Now the refs are all that holds the work.
    servers.kill();
    std::fs::remove_dir_all(sandbox.executor_dir("data").0.join("git")).unwrap();
    servers.start();
    sandbox.retake(&["approve", &waiting.id, "a"]).ok();

    let run = sandbox.wait(&waiting.id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "a.txt", "b.txt"]);
    assert_eq!(repo.files(&old.branch), ["..txt", "README.md"]);
}

#[test]
fn gc_spares_unlanded_work_unless_told_and_then_leaves_only_branches() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().start(&sandbox);
    sandbox.agent("good", "touch file");
    sandbox.agent("bad", "touch file; exit 1");
    let good = sandbox.run("{repo: repo, agent: good, prompt: Touch.}").completed();
    let bad = sandbox.run("{repo: repo, agent: bad, prompt: Touch., retries: 0}").failed();
    sandbox.run("{agent: good, prompt: Touch.}").completed();

    sandbox.retake(&["gc"]).ok().says(&["Deleted 0 runs"]);
    sandbox.retake(&["gc", "--older-than=0s"]).ok().says(&["2 runs"]).complains(&["Spared 1"]);
    assert!(!repo.refs(&format!("refs/retake/{}", bad.id)).is_empty());
    sandbox.retake(&["gc", "--older-than=0s", "--all"]).ok().says(&[&bad.id]);

    let executor = sandbox.executor_dir("data");
    eventually("nothing of the runs is left", || executor.files_of_runs().is_empty());
    let branches = ["refs/heads/main".to_owned(), format!("refs/heads/{}", good.branch)];
    assert_eq!(repo.refs("refs"), branches);
}

#[test]
fn an_executor_that_was_away_when_a_run_was_deleted_removes_its_checkout_on_return() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().start(&sandbox);
    sandbox.agent("builder", "touch file; hold build");
    let id = sandbox.submit("{repo: repo, agent: builder, prompt: Touch., retries: 0}");
    sandbox.gate("build").reached(1);
    let executor = sandbox.executor_dir("data");
    sandbox.signal(executor.supervisor(&id, 2), Signal::KILL);
    assert_eq!(sandbox.wait(&id).failed().task(".").jobs[1].phase(), Phase::Build);
    assert_eq!(executor.checkouts().len(), 1);

    servers.get("executor").kill();
    servers.add("other", "executor").start();
    sandbox.retake(&["delete", &id]).ok();
    servers.start();

    eventually("nothing of the run is left", || executor.files_of_runs().is_empty());
    assert_eq!(repo.refs("refs/retake"), [] as [String; 0]);
}
