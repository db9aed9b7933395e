//! The commands that start runs and look at them, as a script would use them.

use retake_proto::v1::{
    Event, ListRunsResponse, Plan, Run, RunState, SubmitRunResponse, TaskState, WatchRunResponse,
    event,
};
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, eventually};

/// A completed run in which `a` needed a fix attempt and `b` did not.
fn run_with_a_fix(sandbox: &Sandbox) -> Run {
    sandbox.agent("builder", r#"echo "$RETAKE_TASK try $RETAKE_ATTEMPT" | tee $RETAKE_TASK"#);
    sandbox.program("check", "grep -q 2 a || { echo 'one try is too few'; exit 1; }");
    let plan = "
        repo: repo
        agent: builder
        tasks:
          - {key: a, prompt: Write a., checks: check}
          - {key: b, prompt: Write b.}";
    sandbox.run(plan).completed()
}

#[test]
fn submit_prints_the_id_alone_and_wait_follows_the_run_to_its_end() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "hold finish; touch file");
    let plan = sandbox.plan("{repo: repo, agent: builder, prompt: Go.}");
    let printed = sandbox.retake(&["submit", &plan]).ok().stdout;
    let id = sandbox.status("last").in_state(RunState::Running).id;
    assert_eq!(printed, format!("{id}\n"));

    let waiting = sandbox.spawn(&mut sandbox.command(&["wait", &id[..6]]));
    sandbox.gate("finish").open();
    let output = waiting.finish().ok().says(&["completed", &format!("retake/{id}"), "diff"]);
    assert!(!output.stdout.contains('\x1b'), "{output}");

    let json: serde_json::Value = sandbox.retake(&["wait", &id, "--json"]).ok().json();
    assert_eq!([&json["id"], &json["state"]], [&*id, "RUN_STATE_COMPLETED"]);
    assert_eq!(json["branch"], format!("retake/{id}"));
    let reply: SubmitRunResponse = sandbox.retake(&["submit", &plan, "--json"]).ok().json();
    assert_ne!(reply.run.unwrap().id, id);
}

#[test]
fn a_run_that_fails_exits_with_1_and_says_why_and_what_to_type() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "echo 'the disk is on fire' >&2; exit 3");
    let plan = sandbox.plan("{agent: builder, retries: 0, prompt: Go.}");
    sandbox.retake(&["run", &plan]).exits(1).says(&["the disk is on fire", "retake retry"]);
    sandbox.retake(&["wait", "last"]).exits(1);
    sandbox.retake(&["status", "last"]).ok().says(&["failed"]);
}

#[test]
fn ctrl_c_detaches_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "hold finish");
    let plan = sandbox.plan("{agent: builder, prompt: Go.}");
    let client = sandbox.spawn(&mut sandbox.command(&["run", &plan]));
    eventually("the client follows", || client.stdout().contains("building"));
    sandbox.signal(client.pid(), Signal::INT);
    client.finish().exits(130).complains(&["retake wait", "retake cancel"]);
    sandbox.gate("finish").open();
    sandbox.wait("last").completed();
    assert_eq!(sandbox.starts().len(), 1);
}

#[test]
fn list_is_newest_first_and_filters_by_state_and_label() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "grep -q Succeed");
    let list = |flags: &[&str]| -> Vec<String> {
        let output = sandbox.retake(&[&["list", "--json"], flags].concat()).ok();
        output.json::<ListRunsResponse>().runs.into_iter().map(|run| run.id).collect()
    };
    assert_eq!(list(&[]), [""; 0]);
    let good = sandbox.run("{agent: builder, labels: {team: a}, prompt: Succeed.}").completed().id;
    let bad = sandbox.run("{agent: builder, retries: 0, prompt: Stumble.}").failed().id;
    assert_eq!(list(&[]), [&*bad, &*good]);
    assert_eq!(list(&["--state=failed"]), [&*bad]);
    assert_eq!(list(&["--label=team=a"]), [&*good]);
    assert_eq!(list(&["--label=team=a", "--state=failed"]), [""; 0]);
    sandbox.retake(&["list"]).ok().says(&[&good, "Succeed.", &bad, "failed"]);
}

#[test]
fn status_and_events_tell_what_was_rejected_and_why() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let run = run_with_a_fix(&sandbox);
    sandbox.retake(&["status", "last"]).ok().says(&[
        "attempt 2",
        "one try is too few",
        &run.branch,
    ]);
    let status = sandbox.status(&run.id);
    assert_eq!(status, run);
    let states: Vec<_> = status.attempts("a").iter().map(|task| task.state()).collect();
    assert_eq!(states, [TaskState::Rejected, TaskState::Completed]);

    let events = sandbox.events(&run.id);
    assert!(events.iter().map(|event| event.version).eq(1..=run.version));
    assert!(matches!(events[0].kind, Some(event::Kind::RunSubmitted(_))));
    let later = sandbox.retake(&["events", &run.id, "--after=5", "--json"]).ok();
    assert_eq!(later.json::<WatchRunResponse>().events, events[5..]);
    let followed = sandbox.retake(&["events", &run.id, "--follow", "--json"]).ok();
    assert_eq!(followed.json_lines::<Event>(), events);
    sandbox.retake(&["events", &run.id]).ok().says(&["a: gets a fix attempt", "published"]);
}

#[test]
fn logs_and_diff_show_a_run_a_task_or_an_attempt() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let run = run_with_a_fix(&sandbox);
    let show = |args: &[&str]| sandbox.retake(args).ok();

    show(&["logs", "last"]).says(&["a try 1", "one try is too few", "a try 2", "b try 1"]);
    assert_eq!(show(&["logs", "last", "a", "--phase=build", "--raw"]).stdout, "a try 1\na try 2\n");
    let prompt = show(&["logs", "last", "b", "--prompt", "--raw"]).stdout;
    assert!(sandbox.starts().iter().any(|start| start.task == "b" && start.prompt == prompt));

    show(&["diff", "last", "a", "--attempt=1"]).says(&["+a try 1"]);
    assert!(!show(&["diff", "last", "a"]).says(&["+a try 2"]).stdout.contains("b try"));
    sandbox.write("patch", show(&["diff", "last"]).bytes);
    repo.git(&["apply", "--index", "../patch"]);
    assert_eq!(repo.git(&["write-tree"]), repo.rev(&format!("{}^{{tree}}", run.branch)));
}

#[test]
fn logs_follow_an_agent_as_it_prints() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", r"echo early; hold finish; printf 'late \033[2J\n'");
    let id = sandbox.submit("{agent: builder, prompt: Go.}");
    let logs = sandbox.spawn(&mut sandbox.command(&["logs", &id, "--follow"]));
    eventually("the first line is shown", || logs.stdout().contains("early"));
    sandbox.gate("finish").open();
    let output = logs.finish().ok().says(&["early\nlate"]);
    assert!(!output.stdout.contains('\x1b'), "{output}");
}

#[test]
fn validate_shows_a_good_plan_and_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    let plan =
        sandbox.plan("{agent: builder, checks: make test, tasks: [{key: api, prompt: Go.}]}");
    sandbox.retake(&["validate", &plan]).ok().says(&["api", "make test", "valid"]);
    let json: Plan = sandbox.retake(&["validate", &plan, "--json"]).ok().json();
    assert_eq!(json.root.unwrap().tasks[0].key, "api");
    assert!(!sandbox.data_dir().exists());
}

#[test]
fn validate_shows_how_checks_run_and_who_reviews_a_conflict() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let plan = sandbox.plan(
        "
        repo: repo
        checks: [lint, {command: serve, exclusive: true}]
        confirm_checks: false
        review: standard
        tasks: [{key: a, prompt: Go., check_timeout: 90s, conflict_review: none}]",
    );
    sandbox.retake(&["validate", &plan, "--check-timeout", "10m"]).ok().says(&[
        "check_timeout: 1m 30s; conflict_review: none",
        "Checks      `lint`, `serve` (exclusive)\n",
        "Check time  at most 10m (set otherwise in 1 task)\n",
        "Confirm     a failed check counts at once\n",
        "Conflicts   review of a resolution: 1 evaluator (review) (set otherwise in 1 task)\n",
    ]);
}

#[test]
fn an_unknown_run_task_or_flag_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.retake(&["status", "last"]).exits(2);
    sandbox.retake(&["list", "--loudly"]).exits(2).complains(&["--loudly"]);
    sandbox.repo();
    sandbox.agent("builder", "true");
    sandbox.run("{repo: repo, agent: builder, prompt: Go.}").completed();
    for command in ["status", "wait", "events", "logs", "diff", "cancel", "retry", "verify"] {
        let output = sandbox.retake(&[command, "nosuchrun"]).exits(2).complains(&["nosuchrun"]);
        assert_eq!(output.stdout, "");
    }
    for command in ["logs", "diff", "cancel", "retry"] {
        sandbox.retake(&[command, "last", "no/task"]).exits(2).complains(&["no/task"]);
    }
}

#[test]
fn an_unreachable_server_exits_with_4() {
    let sandbox = Sandbox::new();
    let server = format!("unix:{}", sandbox.path("absent.sock").display());
    sandbox.set_env("RETAKE_SERVER", &server);
    let plan = sandbox.plan("{prompt: Go.}");
    let commands =
        [&["list"][..], &["run", &plan], &["wait", "last"], &["status", "last", "--json"]];
    for client in commands.map(|args| sandbox.spawn(&mut sandbox.command(args))) {
        assert_eq!(client.finish().exits(4).complains(&[&server]).stdout, "");
    }
}
