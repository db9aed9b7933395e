//! Leases, deadlines and draining: when a job is taken from its executor, and when it is not.

use std::time::Duration;

use retake_proto::v1::{FailureKind, ListExecutorsResponse, WaitReason};
use retake_testkit::Postgres;
use rustix::process::Signal;

use crate::harness::{Clocks, RunExt, Sandbox, Servers, Setup, assert_holds, eventually, is_alive};

const PLAN: &str = "{repo: repo, agent: builder, prompt: Greet.}";
const NO_RETRIES: &str = "{repo: repo, agent: builder, prompt: Greet., retries: 0}";
const APPENDS: &str = "echo before >>notes; hold build; echo after >>notes";

/// It runs out only in a test that moves the stored clocks.
const LONG_LEASE: [&str; 2] = ["--lease=1d", "--heartbeat=2s"];
const LEASE: Duration = Duration::from_secs(24 * 3600);
const OUTAGE: Duration = LEASE.saturating_mul(2);

/// Waits until a sweep gives up the first agent's job, whose executor must be silent.
fn lease_runs_out(sandbox: &Sandbox, servers: &mut Servers<'_>) {
    let (mut clocks, job) = (Clocks::of(sandbox), sandbox.starts()[0].job);
    assert_eq!(clocks.lease_of(job), LEASE);
    eventually("the job is given up", || {
        // Each time, because a last heartbeat may still be on its way.
        clocks.use_up_lease_of(job);
        servers.get("recovery").log().contains("giving up on a job")
    });
}

/// Waits for the first sweep since [`Clocks::let_pass`], and checks that the first agent's lease holds.
fn lease_outlasts_a_sweep(sandbox: &Sandbox, clocks: &mut Clocks) {
    eventually("a sweep", || clocks.since_last_sweep() < OUTAGE);
    assert!(clocks.lease_holds(sandbox.starts()[0].job));
}

#[test]
fn a_silent_executors_job_is_retried_elsewhere_and_its_late_result_only_charged() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().flags(&LONG_LEASE).start(&sandbox);
    sandbox.agent("builder", "hold build; echo late >file; retake report usage --usd 1");
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);

    servers.get("executor").kill();
    sandbox.agent("builder", "echo retried >file; retake report usage --usd 1");
    servers.add("other", "executor").start();
    lease_runs_out(&sandbox, &mut servers);
    let run = sandbox.wait(&id).completed();
    assert_eq!(run.failures(), [FailureKind::Lost]);

    sandbox.gate("build").open();
    sandbox.executor_dir("data").await_end(&id, sandbox.starts()[0].job);
    servers.start();
    let run = sandbox.status_when(&id, "both jobs are charged", |run| {
        run.usage.is_some_and(|usage| usage.cost_usd == Some(2.0))
    });
    assert_eq!(repo.show(&run.completed().branch, "file"), "retried");
    sandbox.verify(&id);
}

#[test]
fn an_executor_that_returns_after_its_lease_stops_the_job_that_was_given_up() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::four_processes().flags(&LONG_LEASE).start(&sandbox);
    sandbox.agent("builder", "hold build");
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);

    servers.get("executor").signal(Signal::STOP);
    sandbox.agent("builder", "touch file");
    servers.add("other", "executor").start();
    lease_runs_out(&sandbox, &mut servers);
    sandbox.status_when(&id, "the job is given up", |run| !run.failures().is_empty());
    servers.get("executor").signal(Signal::CONT);

    eventually("the first agent is stopped", || !is_alive(sandbox.starts()[0].pid));
    sandbox.wait(&id).completed();
}

#[test]
fn a_result_displaces_a_presumed_failure_that_is_still_pending() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::four_processes().flags(&LONG_LEASE).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);

    servers.get("executor").kill();
    // Its next commit would give the job up.
    servers.get("scheduler").arm("scheduler.before-commit:1");
    sandbox.gate("build").open();
    sandbox.executor_dir("data").await_end(&id, sandbox.starts()[0].job);
    lease_runs_out(&sandbox, &mut servers);
    servers.get("scheduler").ended();
    servers.get("executor").start();
    servers.get("executor").await_log("handed pending results to recovery");
    servers.start();

    assert_eq!(sandbox.wait(&id).completed().failures(), []);
}

#[test]
fn an_outage_of_the_schedulers_expires_nothing() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::four_processes().flags(&LONG_LEASE).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);
    let mut clocks = Clocks::of(&sandbox);
    clocks.await_first_sweep();

    servers.get("scheduler").kill();
    // Or else it would renew its lease with every try to connect.
    servers.get("executor").kill();
    let recovery = servers.get("recovery");
    recovery.await_log("stand still");
    clocks.let_pass(OUTAGE, || ());
    // It reports only the first of its tries to sweep.
    let earlier = recovery.log().len();
    recovery.restart();
    eventually("recovery tries to sweep", || recovery.log()[earlier..].contains("stand still"));
    assert!(clocks.since_last_sweep() >= OUTAGE, "it swept with no scheduler");

    servers.get("scheduler").start();
    lease_outlasts_a_sweep(&sandbox, &mut clocks);
    servers.get("recovery").await_log("count again");
    servers.start();
    sandbox.gate("build").open();

    assert_eq!(sandbox.wait(&id).completed().failures(), []);
}

#[test]
fn a_stop_of_all_processes_expires_nothing() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let _servers = Setup::four_processes().flags(&LONG_LEASE).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);
    let mut clocks = Clocks::of(&sandbox);
    clocks.await_first_sweep();

    let processes = sandbox.processes();
    let (executor, others): (Vec<_>, Vec<_>) =
        processes.iter().partition(|process| process.command.contains(" executor "));
    clocks.let_pass(OUTAGE, || {
        processes.iter().for_each(|process| sandbox.signal(process.pid, Signal::STOP));
    });
    // The executor wakes last, so that a sweep comes before its first heartbeat.
    others.iter().for_each(|process| sandbox.signal(process.pid, Signal::CONT));
    lease_outlasts_a_sweep(&sandbox, &mut clocks);
    executor.iter().for_each(|process| sandbox.signal(process.pid, Signal::CONT));
    sandbox.gate("build").open();

    assert_eq!(sandbox.wait(&id).completed().failures(), []);
}

#[test]
fn a_job_whose_supervisor_is_frozen_is_given_up_at_its_deadline_and_the_work_goes_on() {
    let Some(postgres) = Postgres::shared() else { return };
    let (sandbox, url) = (Sandbox::new(), postgres.create_database());
    let repo = sandbox.repo();
    let flags = ["--database-url", &url, "--lease=1d"];
    let _servers = Setup::one_process().flags(&flags).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox
        .submit("{repo: repo, agent: builder, prompt: Greet., timeout: 1h, setup_timeout: 1h}");
    sandbox.gate("build").reached(1);
    let supervisor = sandbox.executor_dir("data").supervisor(&id, sandbox.starts()[0].job);
    sandbox.signal(supervisor, Signal::STOP);

    let left = "SELECT (deadline - elapsed) / 1000000 FROM jobs, service_clock";
    let left: u64 = postgres.sql(&url, left).parse().unwrap();
    assert!((7_201..=7_300).contains(&left), "{left} s are left");
    postgres.sql(&url, "UPDATE service_clock SET elapsed = (SELECT deadline FROM jobs)");
    sandbox.gate("build").reached(2).open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(run.failures(), [FailureKind::TimedOut]);
    assert_eq!(repo.show(&run.branch, "notes"), "before\nbefore\nafter");
    eventually("the frozen supervisor is gone", || !is_alive(supervisor));
}

#[test]
fn an_executor_that_drains_lets_its_job_finish_and_then_leaves() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().flags(&["--drain-grace=1h"]).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);

    servers.get("executor").signal(Signal::TERM);
    servers.get("executor").await_log("draining");
    sandbox.gate("build").open();
    assert!(servers.get("executor").ended().success());
    assert!(sandbox.executor_dir("data").task_dirs().is_empty());
    servers.add("other", "executor").start();

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "notes"), "before\nafter");
}

#[test]
fn at_the_grace_limit_unfinished_work_moves_to_another_executor_at_no_cost() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().flags(&["--drain-grace=0"]).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);

    assert!(servers.get("executor").stop().success());
    std::fs::remove_dir_all(sandbox.executor_dir("data").0).unwrap();
    servers.add("other", "executor").start();
    sandbox.gate("build").open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(run.failures(), [FailureKind::Stopped]);
    assert_eq!(repo.show(&run.branch, "notes"), "before\nbefore\nafter");
}

#[test]
fn an_executor_that_is_told_to_drain_takes_no_new_jobs_until_it_is_restarted() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::four_processes().flags(&["--name=old"]).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(NO_RETRIES);
    sandbox.gate("build").reached(1);

    sandbox.retake(&["executors", "drain", "old"]).ok().says(&["old", "1 job"]);
    sandbox.gate("build").open();
    let run = sandbox
        .status_when(&id, "the build has ended", |run| run.task(".").jobs[1].end_time.is_some());
    let waiting = run.task(".").waiting.clone().unwrap_or_default();
    assert_eq!((waiting.reason(), run.task(".").jobs.len()), (WaitReason::Executor, 2));
    let fleet: ListExecutorsResponse = sandbox.retake(&["executors", "--json"]).ok().json();
    assert!(fleet.executors[0].draining);
    assert_holds(&sandbox.retake(&["executors"]).ok().stdout, &["draining"]);

    servers.get("executor").restart();
    assert_eq!(sandbox.wait(&id).completed().failures(), []);
}

#[test]
fn a_drain_can_be_undone() {
    let sandbox = Sandbox::new();
    let _servers = Setup::one_process().flags(&["--name=only"]).start(&sandbox);
    sandbox.agent("builder", "true");
    let plan = "{agent: builder, prompt: Greet.}";
    sandbox.run(plan).completed();
    sandbox.retake(&["executors", "drain", "only"]).ok();
    let id = sandbox.submit(plan);
    sandbox.retake(&["executors", "drain", "only", "--undo"]).ok().says(&["takes jobs again"]);
    sandbox.wait(&id).completed();
}
