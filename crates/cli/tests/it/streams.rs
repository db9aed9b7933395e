//! What agents print and report, and how `logs` shows it.

use diesel::connection::SimpleConnection;
use diesel::{Connection, SqliteConnection};
use retake_proto::v1::LogStream;

use crate::harness::{RunExt, Sandbox, assert_holds, eventually};

const SAYS: &str = r#"say() { echo '{"type":"assistant","message":{"id":"'$1'","content":[{"type":"text","text":"'$1'"}]}}'; }"#;

#[test]
fn a_line_that_is_not_understood_stays_in_the_log_and_fails_nothing() {
    let sandbox = Sandbox::new();
    let strange = [r#"{"type":"hologram","depth":3}"#, r#"{"type":"result""#, "[1]", "plain words"];
    sandbox.write("strange", strange.join("\n") + "\n");
    sandbox.claude(&format!("{SAYS}\ninit; say Before; cat $SANDBOX/strange; say After; result"));
    let id = sandbox.run("{prompt: Talk., retries: 0}").completed().id;

    let raw = sandbox.retake(&["logs", &id, "--raw"]).ok().says(&strange);
    assert!(raw.stdout.starts_with(r#"{"type":"system","subtype":"init""#), "{raw}");
    let readable = sandbox.retake(&["logs", &id]).ok().says(&["Before", "After"]).says(&strange);
    assert!(!readable.stdout.contains("assistant"), "{readable}");
}

#[test]
fn following_logs_shows_output_as_it_comes_job_after_job_until_the_run_ends() {
    let sandbox = Sandbox::new();
    sandbox.claude(&format!("{SAYS}\ninit; say Early; hold build; say Late; result"));
    let id = sandbox.submit("{prompt: Talk., checks: echo Checked}");
    let follower = sandbox.spawn(&mut sandbox.command(&["logs", &id, "--follow"]));
    eventually("the first words are shown", || follower.stdout().contains("Early"));
    sandbox.gate("build").open();
    let followed = follower.finish().ok().says(&["Late", "Checked"]);
    assert_eq!(followed.stdout, sandbox.retake(&["logs", &id]).ok().stdout);
}

#[test]
fn a_malformed_verdict_is_refused_with_the_reason_and_corrected_in_the_same_job() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    sandbox.agent(
        "reviewer",
        r#"call() {
            echo '{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}
        {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"report_verdict","arguments":'$1'}}' | retake mcp
        }
        retake report verdict reject 2>$SANDBOX/by-command || echo exit $? >>$SANDBOX/by-command
        call '{"decision":"maybe"}' >$SANDBOX/by-tool
        call '{"decision":"approve"}'"#,
    );
    let review = "{evaluators: [{name: r, agent: reviewer, prompt: Look.}]}";
    sandbox
        .run(&format!("{{agent: builder, prompt: Build., retries: 0, review: {review}}}"))
        .completed();
    assert_holds(&sandbox.read("by-command"), &["finding", "exit 2"]);
    assert_holds(&sandbox.read("by-tool"), &[r#""isError":true"#, "approve"]);
    assert_eq!(sandbox.starts_of("reviewer").len(), 1);
}

#[test]
fn a_stored_patch_that_has_not_all_arrived_says_that_it_is_incomplete() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "seq 1000 >numbers");
    let id = sandbox.run("{repo: repo, agent: builder, prompt: Count.}").completed().id;
    let executor = sandbox.executor_dir("data");
    eventually("its logs are stored", || executor.task_dirs().is_empty());
    // With no repository to ask, `diff` falls back on the executor's cache, and then on the stored patch.
    for dir in ["repo", "data/executor/git"] {
        std::fs::remove_dir_all(sandbox.path(dir)).unwrap();
        sandbox.retake(&["diff", &id]).ok().says(&["+1000"]);
    }

    let database = sandbox.data_dir().join("retake.db");
    let mut database = SqliteConnection::establish(database.to_str().unwrap()).unwrap();
    let stream = LogStream::Diff as i32;
    let cut = format!("UPDATE log_chunks SET data = substr(data, 1, 500) WHERE stream = {stream}");
    database.batch_execute(&format!("PRAGMA busy_timeout = 60000; {cut}")).unwrap();
    let shown = sandbox.retake(&["diff", &id]).says(&["+10\n"]).complains(&["patch is incomplete"]);
    assert!(!shown.stdout.contains("+1000"), "{shown}");
}
