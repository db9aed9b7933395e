//! What a job finds around it: set-up, copied files, defaults, variables and secrets.

use serde_json::Value;

use retake_proto::v1::RunState;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

#[test]
fn setup_and_copy_serve_builds_checks_and_reviews_but_stay_out_of_the_result() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file(".gitignore", ".env\n");
    repo.write(".env", "PORT=1\n");
    sandbox.agent("builder", "cat installed >seen");
    sandbox.agent("reviewer", "cmp installed .env; retake report verdict approve");
    let run = sandbox.run(
        "
        repo: repo
        copy: [.env]
        setup: cp .env installed
        checks: cmp installed .env
        agent: builder
        prompt: Build.
        review: {evaluators: [{name: r, agent: reviewer, prompt: Look.}]}",
    );
    let branch = run.completed().branch;
    assert_eq!(repo.files(&branch), [".gitignore", "README.md", "seen"]);
    assert_eq!(repo.show(&branch, "seen"), "PORT=1");
}

#[test]
fn a_failing_setup_is_named_with_its_output_and_no_agent_is_paid() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    let plan = "{agent: builder, prompt: Build., retries: 0, setup: echo no lockfile; false}";
    assert_holds(&sandbox.run(plan).failed().task(".").failure, &["setup", "no lockfile"]);
    assert!(sandbox.starts().is_empty());
}

#[test]
fn the_repositorys_defaults_are_shown_and_yield_to_flags() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "cat installed >seen");
    repo.commit_file(
        ".retake.yaml",
        "agents: {ours: {command: builder}}\nagent: ours\nreview: none\nmax_attempts: 1\n\
         setup: echo ready >installed\nchecks: [test -e missing]",
    );
    let run = |flags: &[&str]| {
        let mut command = sandbox.command(&["run", "--json", "-p", "Build."]);
        sandbox.spawn(command.args(flags).current_dir(repo.path())).finish()
    };
    let failed = sandbox.ended(run(&[]).complains(&["test -e missing"])).failed();
    assert_holds(&failed.task(".").failure, &["test -e missing"]);
    let branch = sandbox.ended(run(&["--check", "test -e seen"])).completed().branch;
    assert_eq!(repo.show(&branch, "seen"), "ready");

    repo.write(".retake.yaml", "chekcs: [true]");
    run(&[]).exits(2).complains(&[".retake.yaml:1:", "checks"]);
}

#[test]
fn each_local_run_gets_the_shell_that_submitted_it_and_not_the_servers() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    servers.kill();
    servers.get("all").start_with(&[("ONLY_THE_SERVER", "yes")]);
    // A run is local only if no server is named.
    sandbox.set_env("RETAKE_SERVER", "");
    sandbox.agent("builder", "env >$SANDBOX/env-$FLAVOUR");
    for flavour in ["lemon", "mint"] {
        sandbox.set_env("FLAVOUR", flavour);
        sandbox.run("{agent: builder, prompt: Look.}").completed();
        let seen = sandbox.read(&format!("env-{flavour}"));
        assert_holds(&seen, &[&format!("FLAVOUR={flavour}"), "RETAKE_TASK=."]);
        assert!(!seen.contains("ONLY_THE_SERVER") && !seen.contains("RETAKE_SERVER"), "{seen}");
    }
}

#[test]
fn a_retry_brings_its_own_shell_unless_it_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", r#"echo "$FLAVOUR" >>$SANDBOX/seen; [ $RETAKE_TASK = b ]"#);
    sandbox.set_env("FLAVOUR", "lemon");
    let plan = "{agent: builder, retries: 0, tasks: [{key: a, prompt: A}, {key: b, prompt: B, approval: true}]}";
    sandbox.run(plan).in_state(RunState::Waiting);

    sandbox.set_env("FLAVOUR", "mint");
    sandbox.retake(&["retry", "last", "nowhere"]).exits(2);
    sandbox.retake(&["reject", "last", "b", "--feedback", "Again."]).ok();
    sandbox.wait("last").in_state(RunState::Waiting);
    sandbox.retake(&["retry", "last", "a"]).exits(3);
    assert_eq!(sandbox.read("seen"), "lemon\nlemon\nlemon\nmint\n");
}

#[test]
fn secrets_reach_the_agent_and_are_masked_in_all_that_is_stored() {
    let sandbox = Sandbox::new();
    let (named, exported) = ("named-hunter2", "exported-hunter2");
    sandbox.write("secrets/default/api", format!("{named}\n"));
    sandbox.set_env("DEPLOY_TOKEN", exported);
    sandbox.set_env("RETAKE_SECRETS_DIR", sandbox.path("secrets"));
    let _servers = Setup::one_process().start(&sandbox);
    sandbox.agent(
        "builder",
        r#"said="$NAMED and $DEPLOY_TOKEN"
        echo "$said" | tee $SANDBOX/seen
        retake report summary "Used $said""#,
    );
    let run = sandbox.run(
        "
        agents: {builder: {command: builder, env: {NAMED: {secret: api}}}}
        agent: builder
        prompt: Deploy.
        max_attempts: 2
        checks: cat $SANDBOX/seen; false",
    );
    assert_eq!(sandbox.read("seen"), format!("{named} and {exported}\n"));
    let shown: [&[&str]; 4] =
        [&["logs", "--raw"], &["logs", "--prompt"], &["status", "--json"], &["events", "--json"]];
    for args in shown {
        let output = sandbox.retake(&[args, &[&run.id]].concat()).ok().says(&["*** and ***"]);
        assert!(!output.stdout.contains("hunter2"), "{output}");
    }
}

#[test]
fn doctor_says_what_is_there_and_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.program("codex", "touch $SANDBOX/was-run");
    let health = |report: &Value, name: &str| {
        let checks = report["checks"].as_array().unwrap();
        checks.iter().find(|check| check["name"] == name).unwrap()["health"].clone()
    };
    let report = sandbox.retake(&["doctor", "--json"]).ok().json();
    for name in ["git", "data directory", "server", "executors", "codex"] {
        assert_eq!(health(&report, name), "ok", "{report}");
    }
    assert_eq!(health(&report, "claude"), "absent");
    assert!(!sandbox.path("was-run").exists());

    std::fs::remove_file(sandbox.path("bin/git")).unwrap();
    sandbox.retake(&["doctor"]).exits(1).says(&["install git"]);
    let nobody = format!("unix:{}", sandbox.path("nobody.sock").display());
    sandbox.retake(&["doctor", "--server", &nobody]).exits(4).says(&["nobody.sock"]);
}

#[test]
fn keys_and_passwords_in_a_copied_file_are_masked() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file(".gitignore", ".env\n");
    repo.write(
        ".env",
        "SHOP_KEY=sk-0123456789 # live\nDB=mysql://app:hunter2-2@db/x\nDB_PASSWORD=postgres\n",
    );
    sandbox.agent("printer", "cat .env");
    let run = sandbox.run("{repo: repo, copy: [.env], prompt: Print., agent: printer}").completed();
    let shown = ["SHOP_KEY=***", "DB=mysql://app:***@db/x", "DB_PASSWORD=postgres"];
    sandbox.retake(&["logs", &run.id]).ok().says(&shown);
}
