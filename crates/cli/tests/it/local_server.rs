//! The server of a data directory, when it is down or frozen.

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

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
