//! The server of a data directory, when it is down or frozen.

use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, eventually};

#[test]
fn a_job_starts_no_server_but_in_a_data_directory_of_its_own() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent(
        "builder",
        r#"hold start
        try() { name=$1; shift; "$@" >"$SANDBOX/$name" 2>&1 || echo "exit $?" >>"$SANDBOX/$name"; }
        try default retake list
        try named retake list --data-dir "$SANDBOX/data"
        try bare env -i PATH="$PATH" SANDBOX="$SANDBOX" retake list --data-dir "$SANDBOX/data"
        try serve retake serve --data-dir "$SANDBOX/data"
        retake list --data-dir "$SANDBOX/scratch"
        hold end"#,
    );
    let id = sandbox.submit("{agent: builder, prompt: Go., retries: 0}");
    sandbox.gate("start").reached(1);
    servers.kill();
    sandbox.gate("start").open();
    sandbox.gate("end").reached(1);

    for name in ["default", "named", "bare", "serve"] {
        assert_holds(&sandbox.read(name), &["may not start the server", "exit 4"]);
    }
    servers.start();
    sandbox.gate("end").open();
    sandbox.wait(&id).completed();
}

#[test]
fn commands_say_that_the_server_is_frozen_and_go_on_when_it_thaws() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.set_env("RETAKE_SERVER", "");
    sandbox.agent("builder", "hold build");
    let plan = sandbox.plan("{agent: builder, prompt: Go.}");
    let follower = sandbox.spawn(&mut sandbox.command(&["run", &plan]));
    sandbox.gate("build").reached(1);

    servers.get("scheduler").signal(Signal::STOP);
    let list = sandbox.spawn(&mut sandbox.command(&["list"]));
    for client in [&list, &follower] {
        let said = || client.stdout() + &client.stderr();
        eventually("a command says so", || said().contains("does not answer"));
        assert_holds(&said(), &["frozen", "kill -CONT"]);
    }
    servers.get("scheduler").signal(Signal::CONT);
    sandbox.gate("build").open();

    list.finish().ok();
    follower.finish().ok();
}
