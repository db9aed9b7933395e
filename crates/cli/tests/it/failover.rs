//! A replica that freezes, and a database that comes back without its last commits.

use retake_testkit::Postgres;
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Setup, eventually};

#[test]
fn an_executor_leaves_a_frozen_scheduler_within_its_lease() {
    let sandbox = Sandbox::new();
    let mut servers =
        Setup::four_processes().tcp().flags(&["--lease=24s", "--heartbeat=20s"]).start(&sandbox);
    servers.add("scheduler-2", "scheduler").start();
    let names = ["scheduler", "scheduler-2"];
    let addresses = names.map(|name| servers.get(name).address().to_string());
    servers.get("executor").set_flag("--scheduler", &addresses.join(","));
    servers.get("executor").restart();
    sandbox.agent("builder", "hold build");
    let id = sandbox.submit("{agent: builder, prompt: Go., retries: 0}");
    sandbox.gate("build").reached(1);

    let frozen = usize::from(servers.get(names[1]).log().contains("assigned a job"));
    // The lease runs only while recovery reaches a scheduler.
    servers.get("recovery").set_flag("--scheduler", &addresses[1 - frozen]);
    servers.get("recovery").restart();
    sandbox.set_env("RETAKE_SERVER", &addresses[1 - frozen]);
    servers.get(names[frozen]).signal(Signal::STOP);
    servers.get("executor").await_log("the scheduler does not answer");
    sandbox.gate("build").open();

    assert_eq!(sandbox.wait(&id).completed().failures(), []);
}

/// Keeps what a standby would have if it stopped following now.
const FALL_BEHIND: &str = "
    CREATE TABLE old_runs AS SELECT * FROM runs;
    CREATE TABLE old_jobs AS SELECT * FROM jobs";

const FAIL_OVER: &str = "
    BEGIN;
    UPDATE runs SET (version, state, has_ready_jobs, update_time, summary) =
        (SELECT version, state, has_ready_jobs, update_time, summary FROM old_runs);
    DELETE FROM event_batches WHERE version > (SELECT version FROM old_runs);
    DELETE FROM jobs;
    INSERT INTO jobs SELECT * FROM old_jobs;
    COMMIT";

#[test]
fn a_run_goes_on_with_no_restart_after_the_store_has_lost_its_last_commits() {
    let Some(postgres) = Postgres::shared() else { return };
    let (sandbox, url) = (Sandbox::new(), postgres.create_database());
    let repo = sandbox.repo();
    let flags = ["--database-url", &url, "--heartbeat=200ms"];
    let mut servers = Setup::one_process().flags(&flags).start(&sandbox);
    sandbox.agent("builder", "hold $RETAKE_TASK; touch $RETAKE_TASK");
    let tasks = "[{key: a, prompt: A}, {key: b, prompt: B, needs: [a]}]";
    let id = sandbox.submit(&format!("{{repo: repo, agent: builder, tasks: {tasks}}}"));
    sandbox.gate("a").reached(1);
    postgres.sql(&url, FALL_BEHIND);
    sandbox.gate("a").open();
    sandbox.gate("b").reached(1);
    eventually("the end of `a` is acknowledged", || {
        sandbox.executor_dir("data").task_dirs().len() == 1
    });

    postgres.sql(&url, FAIL_OVER);
    servers.get("scheduler").await_log("the store has lost commits");
    sandbox.gate("b").open();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "a", "b"]);
}
