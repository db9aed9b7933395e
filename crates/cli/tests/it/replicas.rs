//! Several schedulers and executors at once.

use std::collections::HashSet;
use std::process::Command;

use retake_proto::v1::ListExecutorsResponse;
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Servers, Setup, eventually_some, is_alive};

/// Starts another scheduler, and returns its address.
fn second_scheduler(servers: &mut Servers<'_>) -> String {
    let scheduler = servers.add("scheduler-2", "scheduler");
    scheduler.start();
    scheduler.address().to_string()
}

#[test]
fn two_schedulers_share_a_run_and_start_each_agent_once() {
    for setup in [Some(Setup::four_processes()), Setup::four_processes().postgres()] {
        let Some(setup) = setup else { continue };
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        let mut servers = setup.flags(&["--slots=3"]).start(&sandbox);
        let second = second_scheduler(&mut servers);
        servers.add("executor-2", "executor").set_flag("--scheduler", &second);
        servers.start();
        sandbox.agent("builder", r#"hold build; touch "$RETAKE_TASK""#);
        let tasks: Vec<_> = (0..12).map(|n| format!("{{key: t{n}, prompt: Touch.}}")).collect();
        let plan = format!("{{repo: repo, agent: builder, tasks: [{}]}}", tasks.join(", "));
        let id = sandbox.submit(&plan);
        // That takes the slots of both.
        sandbox.gate("build").reached(6).open();

        let run = sandbox.wait(&id).completed();
        assert_eq!((sandbox.starts().len(), repo.files(&run.branch).len()), (12, 13));
        assert_eq!(run.failures(), []);
    }
}

#[test]
fn a_scheduler_cannot_assign_to_an_executor_that_has_since_connected_elsewhere() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::four_processes().flags(&["--lease=1d"]).start(&sandbox);
    sandbox.agent("builder", "true");
    sandbox.run("{agent: builder, prompt: Connect.}").completed();
    let second = second_scheduler(&mut servers);

    // The first scheduler still holds the stream of this frozen process.
    servers.get("executor").signal(Signal::STOP);
    std::fs::remove_file(sandbox.executor_dir("data").0.join("executor.lock")).unwrap();
    let data = (sandbox.data_dir(), sandbox.path("data-successor"));
    std::fs::create_dir(&data.1).unwrap();
    std::fs::rename(data.0.join("executor"), data.1.join("executor")).unwrap();
    let successor = servers.add("successor", "executor");
    successor.set_flag("--scheduler", &second);
    successor.start();
    successor.await_log("connected");

    let run = sandbox.run("{agent: builder, prompt: Again., retries: 0}").completed();
    assert_eq!((run.failures(), sandbox.starts().len()), (vec![], 2));
    servers.get("scheduler").await_log("a stream ended");
}

#[test]
fn a_copy_of_an_executors_directory_is_another_executor_and_leaves_its_jobs_alone() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().start(&sandbox);
    sandbox.agent("builder", "echo once >>notes; hold build");
    let id = sandbox.submit("{repo: repo, agent: builder, prompt: Note., retries: 0}");
    sandbox.gate("build").reached(1);

    std::fs::create_dir(sandbox.path("data-copy")).unwrap();
    let mut copy = Command::new("cp");
    copy.arg("-Rp").arg(sandbox.executor_dir("data").0).arg(sandbox.path("data-copy"));
    // It misses a file that goes meanwhile, as any copy of a live directory may.
    copy.output().unwrap();
    let copy = servers.add("copy", "executor");
    copy.start();
    copy.await_log("is a copy of another executor's directory");
    let ids = eventually_some("both executors are known", || {
        let fleet: ListExecutorsResponse = sandbox.retake(&["executors", "--json"]).ok().json();
        let ids: HashSet<_> = fleet.executors.into_iter().map(|executor| executor.id).collect();
        Some(ids).filter(|ids| ids.len() > 1)
    });
    assert_eq!(ids.len(), 2);
    assert!(is_alive(sandbox.starts()[0].pid));
    sandbox.gate("build").open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "notes"), "once");
}
