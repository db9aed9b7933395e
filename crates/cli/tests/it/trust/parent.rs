//! `serve --restart`.

use rustix::process::Signal;

use super::site::{Node, site};
use crate::harness::{RunExt, Sandbox, eventually, eventually_some};

/// The server under `parent`.
fn server(sandbox: &Sandbox, parent: &Node<'_>) -> u32 {
    eventually_some("the server runs", || {
        let mut all = sandbox.processes().into_iter();
        all.find(|it| it.command.contains("--restart") && it.pid != parent.pid()).map(|it| it.pid)
    })
}

#[test]
fn a_killed_executor_is_started_again_adopts_its_agent_and_drains_on_sigterm() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let mut parent = node.executor("pool", "--restart --drain-grace=10m");
    sandbox.agent("builder", "hold build");
    let id = sandbox.submit("{agent: builder, prompt: Work.}");
    sandbox.gate("build").reached(1);
    let supervisor = sandbox.executor_dir("data-pool").supervisor(&id, 1);

    sandbox.signal(server(&sandbox, &parent), Signal::KILL);
    node.reports(r#"recovery_jobs_total{outcome="adopted"}"#, Some(1));
    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.starts().len(), 1);
    // A zombie would still take the signal.
    let orphan = rustix::process::Pid::from_raw(supervisor.cast_signed()).unwrap();
    eventually("the orphan is reaped", || rustix::process::test_kill_process(orphan).is_err());

    sandbox.agent("builder", "hold again");
    let id = sandbox.submit("{agent: builder, prompt: Work.}");
    sandbox.gate("again").reached(1);
    sandbox.signal(parent.pid(), Signal::TERM);
    parent.said("draining");
    sandbox.gate("again").open();
    assert!(parent.ended().success());
    sandbox.wait(&id).completed();
}

#[test]
fn bad_settings_end_the_parent_too() {
    let sandbox = site();
    sandbox.retake(&["serve", "executor", "--restart", "--heartbeat=0s"]).exits(2);
}
