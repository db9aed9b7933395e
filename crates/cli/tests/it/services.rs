//! The services, in one process and in four.

use crate::harness::{RunExt, Sandbox, Setup};

#[test]
fn a_task_lands_through_four_processes_on_tcp() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::four_processes().tcp().start(&sandbox);
    sandbox.agent("builder", "hold build; echo hello >greeting");
    let id = sandbox.submit("{repo: repo, agent: builder, prompt: Greet.}");
    sandbox.gate("build").reached(1).open();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "greeting"), "hello");
    assert_eq!(sandbox.starts().len(), 1);
}

#[test]
fn a_run_needs_no_server_beforehand() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "hold build");
    let id = sandbox.submit("{agent: builder, prompt: Greet.}");
    sandbox.gate("build").reached(1);
    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
    assert!(!sandbox.events(&id).is_empty());
}
