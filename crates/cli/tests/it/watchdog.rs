//! A job that loses its supervisor while no server runs.

use retake_proto::v1::FailureKind;
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Setup, eventually};

#[test]
fn an_agent_does_not_outlive_both_its_server_and_its_supervisor() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", "echo once >>notes; trap '' TERM; setsid hold build & hold build");
    let id = sandbox.submit("{repo: repo, agent: builder, prompt: Note.}");
    sandbox.gate("build").reached(2);

    servers.kill();
    let supervisor = sandbox.executor_dir("data").supervisor(&id, sandbox.starts()[0].job);
    sandbox.signal(supervisor, Signal::KILL);
    eventually("no process of the job is left", || sandbox.processes().is_empty());

    sandbox.gate("build").open();
    servers.start();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "notes"), "once\nonce");
    assert_eq!(run.failures(), [FailureKind::Lost]);
}
