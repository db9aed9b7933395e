//! Killing services, supervisors and agents in the middle of a job.

use std::fs;
use std::process::Command;

use retake_proto::v1::{FailureKind, event};
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, eventually, is_alive};

/// Job 1 pins the base, so the build is job 2.
const PLAN: &str = "{repo: repo, agent: builder, prompt: Greet.}";
const BUILD: u32 = 2;
/// Any job that is charged as a failure fails its run.
const NO_RETRIES: &str = "{repo: repo, agent: builder, prompt: Greet., retries: 0}";

const APPENDS: &str = "echo before >>notes; hold build; echo after >>notes";

#[test]
fn when_services_and_agents_are_all_killed_the_work_goes_on_in_the_checkout_as_it_was_left() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);

    sandbox.kill_everything();
    servers.start();
    sandbox.gate("build").open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "notes"), "before\nbefore\nafter");
    assert_eq!(run.failures(), [FailureKind::Lost]);
}

#[test]
fn when_only_the_services_are_killed_the_agent_is_adopted_and_started_once() {
    for setup in [Some(Setup::one_process()), Setup::four_processes().postgres()] {
        let Some(setup) = setup else { continue };
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        let mut servers = setup.start(&sandbox);
        sandbox.agent("builder", APPENDS);
        let id = sandbox.submit(NO_RETRIES);
        sandbox.gate("build").reached(1);

        servers.kill();
        servers.start();
        servers.get("executor").await_log("adopted=1");
        sandbox.gate("build").open();

        let run = sandbox.wait(&id).completed();
        assert_eq!(repo.show(&run.branch, "notes"), "before\nafter");
        assert_eq!((sandbox.starts().len(), run.failures()), (1, vec![]));
    }
}

#[test]
fn a_result_that_was_written_while_the_services_were_dead_is_applied_and_charged_once() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().start(&sandbox);
    sandbox.agent("builder", &format!("{APPENDS}; retake report usage --usd 2"));
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);

    servers.kill();
    sandbox.gate("build").open();
    sandbox.executor_dir("data").await_end(&id, BUILD);
    // The result is applied, stays in the queue, and is delivered again.
    servers.get("recovery").arm("recovery.after-deliver:1");
    servers.start();
    servers.get("recovery").ended();
    servers.start();
    servers.get("scheduler").await_log("dropped a result for a job that had ended");

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "notes"), "before\nafter");
    assert_eq!((sandbox.starts().len(), run.usage.unwrap().cost_usd), (1, Some(2.0)));
}

#[test]
fn a_recorded_pid_that_now_belongs_to_another_process_is_neither_adopted_nor_signalled() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);
    sandbox.kill_everything();

    let stranger = sandbox.spawn(sandbox.command_of("hold").arg("stranger"));
    let executor = sandbox.executor_dir("data");
    fs::write(executor.meta(&id, BUILD, "ai.pid"), format!("{}\n", stranger.pid())).unwrap();
    let child = executor.meta(&id, BUILD, "child.json");
    if let Ok(recorded) = fs::read(&child) {
        let mut recorded: serde_json::Value = serde_json::from_slice(&recorded).unwrap();
        recorded["pid"] = stranger.pid().into();
        fs::write(child, recorded.to_string()).unwrap();
    }
    // An executor that finds this signals the job's supervisor, if it believes in one.
    fs::write(executor.meta(&id, BUILD, "stop"), "").unwrap();
    servers.start();
    sandbox.gate("build").open();

    assert_eq!(sandbox.wait(&id).completed().failures(), [FailureKind::Lost]);
    sandbox.gate("stranger").open();
    stranger.finish().ok();
}

#[test]
fn output_and_the_exit_code_arrive_once_though_the_executor_was_dead() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::four_processes().start(&sandbox);
    sandbox.agent("builder", "seq 1 50000; hold half; seq 50001 100000; exit 7");
    let id = sandbox.submit("{agent: builder, prompt: Count., retries: 0}");
    let log = || sandbox.retake(&["logs", "--raw", "--job", "1", &id]).stdout;
    eventually("some output is stored", || !log().is_empty());

    servers.get("executor").kill();
    sandbox.gate("half").open();
    sandbox.executor_dir("data").await_end(&id, 1);
    servers.start();

    let run = sandbox.wait(&id).failed();
    assert_holds(&run.task(".").failure, &["code 7"]);
    eventually("the job is tidied", || sandbox.executor_dir("data").task_dirs().is_empty());
    let expected: String = (1..=100_000).map(|line| format!("{line}\n")).collect();
    assert!(log() == expected, "the log has {} bytes, not {}", log().len(), expected.len());
    assert_eq!(sandbox.starts().len(), 1);
}

#[test]
fn a_killed_supervisors_agent_is_ended_before_the_retry_starts() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);

    sandbox.signal(sandbox.executor_dir("data").supervisor(&id, BUILD), Signal::KILL);
    sandbox.gate("build").reached(2);
    assert!(!is_alive(sandbox.starts()[0].pid));
    sandbox.gate("build").open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "notes"), "before\nbefore\nafter");
}

#[test]
fn an_executor_that_dies_before_a_supervisor_starts_costs_no_retry() {
    for point in ["executor.before-task-dir:2", "executor.after-task-dir:2"] {
        let sandbox = Sandbox::new();
        sandbox.repo();
        let mut servers = Setup::four_processes().start(&sandbox);
        sandbox.agent("builder", "touch file");
        servers.get("executor").arm(point);
        let id = sandbox.submit(NO_RETRIES);
        servers.get("executor").ended();
        servers.start();

        assert_eq!(sandbox.wait(&id).completed().failures(), [FailureKind::NeverStarted]);
        assert_eq!(sandbox.starts().len(), 1);
    }
}

#[test]
fn a_supervisor_that_dies_after_its_agent_has_finished_never_reruns_it() {
    for point in ["after-agent", "before-push", "after-push", "before-result"] {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        let mut servers = Setup::one_process().start(&sandbox);
        sandbox.agent("builder", "echo once >>notes; retake report usage --usd 2");
        servers.get("executor").arm(&format!("supervisor.{point}:{BUILD}"));

        let run = sandbox.run(PLAN).completed();
        assert_eq!(run.failures(), [FailureKind::Lost], "{point}");
        assert_eq!(repo.show(&run.branch, "notes"), "once");
        assert_eq!((sandbox.starts().len(), run.usage.unwrap().cost_usd), (1, Some(2.0)));
    }
}

#[test]
fn a_crash_just_after_approval_lands_the_task_once() {
    for point in ["before-commit:1", "after-commit:1", "after-assign:1", "after-commit:2"] {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        let mut servers = Setup::four_processes().start(&sandbox);
        sandbox.agent("builder", "echo once >>notes");
        sandbox.agent("judge", "hold review; retake report verdict approve");
        let id = sandbox.submit(
            "{repo: repo, agent: builder, retries: 0, tasks: [{key: a, prompt: Note.,
              review: {evaluators: [{name: judge, agent: judge, prompt: Judge.}]}}]}",
        );
        sandbox.gate("review").reached(1);
        // Its next commit is the approval.
        servers.get("scheduler").arm(&format!("scheduler.{point}"));
        sandbox.gate("review").open();
        servers.get("scheduler").ended();
        servers.start();

        let run = sandbox.wait(&id).completed();
        let landings = sandbox.events(&id).into_iter().filter(|event| {
            event.task_path == "a" && matches!(event.kind, Some(event::Kind::TaskLanded(_)))
        });
        assert_eq!((landings.count(), sandbox.starts().len()), (1, 2));
        assert_eq!(repo.show(&run.branch, "notes"), "once");
        assert_eq!(repo.refs("refs/heads/retake").len(), 1);
    }
}

#[test]
fn a_failed_push_never_reruns_the_agent() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", r#"echo once >>notes; mv "$SANDBOX/repo/.git/objects" "$SANDBOX""#);

    let run = sandbox.run(PLAN).failed();
    assert_holds(&run.task(".").failure, &["The agent's work is kept in"]);
    fs::rename(sandbox.path("objects"), sandbox.path("repo/.git/objects")).unwrap();
    sandbox.retake(&["retry", "--detach", &run.id]).ok();

    let run = sandbox.wait(&run.id).completed();
    assert_eq!((repo.show(&run.branch, "notes"), sandbox.starts().len()), ("once".into(), 1));
}

#[test]
fn a_supervisor_that_is_killed_while_it_pushes_leaves_no_lock_in_the_repository() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", "touch file; hold build");
    let id = sandbox.submit(PLAN);
    // Git writes a branch's log while it holds the branch's lock, and a FIFO keeps it there.
    let log = format!(".git/logs/refs/heads/retake/{id}");
    repo.sh(&format!("mkdir -p $(dirname {log}) && mkfifo {log}"));
    sandbox.gate("build").open();
    let lock = repo.path().join(format!(".git/refs/heads/retake/{id}.lock"));
    eventually("git holds the lock", || lock.exists());

    let publish = sandbox.status(&id).task(".").jobs.last().unwrap().id;
    fs::remove_file(repo.path().join(log)).unwrap();
    sandbox.signal(sandbox.executor_dir("data").supervisor(&id, publish), Signal::KILL);

    assert_eq!(sandbox.wait(&id).completed().failures(), [FailureKind::Lost]);
}

#[test]
fn replacing_the_binary_breaks_neither_running_jobs_nor_new_ones() {
    let installed = tempfile::tempdir().unwrap();
    let binary = installed.path().join("retake");
    let install = |source: &str| {
        // The old file is removed first, as package managers do.
        let script = r#"cp "$0" "$1.new" && mv "$1.new" "$1""#;
        let status = Command::new("sh").args(["-c", script, source]).arg(&binary).status();
        assert!(status.unwrap().success());
    };
    install(env!("CARGO_BIN_EXE_retake"));
    let sandbox = Sandbox::new().with_binary(&binary);
    sandbox.repo();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", r#"hold "$RETAKE_TASK"; retake report summary "Did $RETAKE_TASK""#);
    let id = sandbox.submit(
        "{repo: repo, agent: builder, retries: 0,
          tasks: [{key: a, prompt: One.}, {key: b, prompt: Two., needs: [a]}]}",
    );
    sandbox.gate("a").reached(1);

    sandbox.program("broken", "exit 1");
    install(sandbox.path("bin/broken").to_str().unwrap());
    sandbox.gate("a").open();
    sandbox.gate("b").reached(1);
    install(env!("CARGO_BIN_EXE_retake"));
    servers.get("executor").restart();
    servers.get("executor").await_log("adopted=1");
    sandbox.gate("b").open();

    let run = sandbox.wait(&id).completed();
    assert_eq!([&run.task("a").summary, &run.task("b").summary], ["Did a", "Did b"]);
    assert_eq!(sandbox.starts().len(), 2);
}

#[test]
fn a_server_on_another_database_refuses_to_start_and_leaves_the_jobs_alone() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);
    servers.kill();

    let other = format!("sqlite:{}", sandbox.path("other.db").display());
    let refused = sandbox.retake(&["serve", "--database-url", &other]);
    refused.exits(2).complains(&["holds jobs from another database"]);

    servers.start();
    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.starts().len(), 1);
}
