//! An upgrade from the last release, with runs in flight. `scripts/upgrade` builds that release and
//! runs these.

use std::path::PathBuf;

use retake_proto::v1::{Run, WaitCause};

use crate::harness::{RunExt, SERVICES, Sandbox, Servers, Setup};

const SIBLINGS: &str = "
    repo: repo
    agent: agent
    checks: 'true'
    review: standard
    tasks: [{key: a, prompt: A}, {key: b, prompt: B}, {key: c, prompt: C}]";

/// The siblings conflict, so that the upgraded run needs new kinds of event.
const AGENT: &str = "case $RETAKE_PHASE-$RETAKE_ATTEMPT in
    build-1) hold $RETAKE_TASK; echo $RETAKE_TASK >>README.md ;;
    build-*) sed -i '/^[<=>]/d' README.md ;;
    *) retake report verdict approve ;;
esac";

fn released(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("RETAKE_TEST_RELEASED").expect("run scripts/upgrade")).join(name)
}

fn on_both_databases(test: impl Fn(&Sandbox, Servers<'_>)) {
    for setup in [Setup::four_processes(), Setup::four_processes().postgres().unwrap()] {
        let sandbox = Sandbox::new();
        sandbox.repo();
        sandbox.agent("agent", AGENT);
        test(&sandbox, setup.program(released("retake")).start(&sandbox));
    }
}

fn upgrade(servers: &mut Servers<'_>, names: &[&str]) {
    for name in names {
        servers.get(name).program = None;
        servers.get(name).restart();
    }
}

#[track_caller]
fn released_retake(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.spawn(sandbox.command_of(released("retake")).args(args)).finish().ok().stdout
}

#[track_caller]
fn all_landed_with_no_job_repeated(sandbox: &Sandbox, id: &str) {
    let run = sandbox.wait(id).completed();
    assert_eq!(run.failures(), []);
    assert_eq!(sandbox.starts().len() as u64, run.progress.unwrap().agent_jobs);
    let entries = retake_testkit::Repo::at(sandbox.path("repo")).show(&run.branch, "README.md");
    let mut entries: Vec<_> = entries.lines().filter(|line| line.len() == 1).collect();
    entries.sort_unstable();
    assert_eq!(entries, ["a", "b", "c"]);
}

#[test]
#[ignore = "needs the last release: run scripts/upgrade"]
fn its_data_and_its_supervisors_are_taken_over() {
    on_both_databases(|sandbox, mut servers| {
        let id = released_retake(sandbox, &["submit", &sandbox.plan(SIBLINGS)]).trim().to_owned();
        ["a", "b", "c"].iter().for_each(|key| _ = sandbox.gate(key).reached(1));
        // One ends while no service runs, and two are still running afterwards.
        servers.kill();
        sandbox.gate("a").open();
        let job = sandbox.starts().into_iter().find(|start| start.task == "a").unwrap().job;
        sandbox.executor_dir("data").await_end(&id, job);
        upgrade(&mut servers, &SERVICES);
        ["b", "c"].iter().for_each(|key| sandbox.gate(key).open());
        all_landed_with_no_job_repeated(sandbox, &id);
    });
}

#[test]
#[ignore = "needs the last release: run scripts/upgrade"]
fn its_executor_works_for_the_new_scheduler_until_a_run_needs_a_newer_one() {
    on_both_databases(|sandbox, mut servers| {
        let id = released_retake(sandbox, &["submit", &sandbox.plan(SIBLINGS)]).trim().to_owned();
        sandbox.gate("a").reached(1);
        sandbox.retake(&["check", &sandbox.plan(SIBLINGS)]).exits(1).complains(&["too old"]);
        upgrade(&mut servers, &["store", "scheduler", "recovery"]);
        ["a", "b", "c", "."].iter().for_each(|key| sandbox.gate(key).open());
        all_landed_with_no_job_repeated(sandbox, &id);
        sandbox.run(SIBLINGS).completed();

        let checks = "checks: [{command: 'true', exclusive: true}]";
        let id = sandbox.submit(&format!("{{repo: repo, agent: agent, prompt: Go., {checks}}}"));
        sandbox.status_when(&id, "it waits for a newer executor", |run| {
            run.task(".").waiting.as_ref().is_some_and(|it| it.cause() == WaitCause::NewerExecutor)
        });
        sandbox.retake(&["status", &id]).ok().says(&["newer"]);
        upgrade(&mut servers, &["executor"]);
        sandbox.wait(&id).completed();
    });
}

const WATCH: &str = "
import retake, sys
with retake.Client() as client:
    events = list(client.watch(sys.argv[1]))
    assert len(events) == client.get(sys.argv[1]).version
    print(client.wait(client.submit(open(sys.argv[2]).read()).id).summary)";

#[test]
#[ignore = "needs the last release: run scripts/upgrade"]
fn its_command_line_and_its_python_client_work_with_the_new_services() {
    on_both_databases(|sandbox, mut servers| {
        upgrade(&mut servers, &SERVICES);
        ["a", "b", "c"].iter().for_each(|key| sandbox.gate(key).open());
        let printed = released_retake(sandbox, &["run", "--json", &sandbox.plan(SIBLINGS)]);
        let id = serde_json::from_str::<Run>(&printed).unwrap().id;
        all_landed_with_no_job_repeated(sandbox, &id);
        for command in ["status", "events", "diff", "verify"] {
            assert_ne!(released_retake(sandbox, &[command, &id]), "");
        }

        sandbox.agent("plain", "retake report summary 'From Python'");
        let mut python = sandbox.command_of(released("python/bin/python"));
        python.args(["-c", WATCH, &id, &sandbox.plan("{agent: plain, prompt: Go.}")]);
        sandbox.spawn(&mut python).finish().ok().says(&["From Python"]);
    });
}
