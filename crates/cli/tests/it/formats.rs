//! Stored data that is damaged, or that a newer Retake wrote.

use std::fs;
use std::path::Path;

use retake_proto::v1::{FailureKind, Run};
use retake_testkit::Postgres;

use crate::harness::{RunExt, Sandbox, Servers, Setup, assert_holds};

const PLAN: &str = "{repo: repo, agent: builder, prompt: Note.}";
const BUILD: u32 = 2;
const BUILDER: &str = "echo once >>notes; hold build; retake report usage --usd 2";

/// A run whose build has finished while no service was running.
fn finished_unseen(sandbox: &Sandbox) -> (Servers<'_>, String) {
    sandbox.repo();
    let mut servers = Setup::one_process().start(sandbox);
    sandbox.agent("builder", BUILDER);
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);
    servers.kill();
    sandbox.gate("build").open();
    sandbox.executor_dir("data").await_end(&id, BUILD);
    (servers, id)
}

#[track_caller]
fn completes_with_one_paid_agent(sandbox: &Sandbox, id: &str) -> Run {
    let run = sandbox.wait(id).completed();
    let repo = retake_testkit::Repo::at(sandbox.path("repo"));
    assert_eq!((repo.show(&run.branch, "notes"), sandbox.starts().len()), ("once".into(), 1));
    assert_eq!(run.usage.unwrap().cost_usd, Some(2.0));
    run
}

fn edit(file: &Path, change: impl FnOnce(&str) -> String) {
    let before = fs::read_to_string(file).unwrap();
    let after = change(&before);
    assert_ne!(before, after);
    fs::write(file, after).unwrap();
}

#[test]
fn a_torn_result_is_read_from_its_spare_copy() {
    let sandbox = Sandbox::new();
    let (mut servers, id) = finished_unseen(&sandbox);
    let done = sandbox.executor_dir("data").meta(&id, BUILD, "ai-done.json");
    edit(&done, |text| text[..text.len() / 2].into());
    servers.start();
    assert_eq!(completes_with_one_paid_agent(&sandbox, &id).failures(), []);
}

#[test]
fn a_result_with_no_intact_copy_is_made_again_without_the_agent() {
    let sandbox = Sandbox::new();
    let (mut servers, id) = finished_unseen(&sandbox);
    let copy = |name| sandbox.executor_dir("data").meta(&id, BUILD, name);
    // This one is still good JSON, so only its checksum gives it away.
    edit(&copy("ai-done.json"), |text| text.replace(r#""commit":""#, r#""commit":"0"#));
    edit(&copy("ai-done.json.spare"), |text| "\0".repeat(text.len()));
    servers.start();

    let run = completes_with_one_paid_agent(&sandbox, &id);
    assert_eq!(run.failures(), [FailureKind::Lost]);
    assert_holds(&run.task(".").jobs[1].failure.as_ref().unwrap().message, &["damaged"]);
}

#[test]
fn a_task_directory_of_a_newer_format_is_left_for_an_executor_that_can_read_it() {
    let sandbox = Sandbox::new();
    let (mut servers, id) = finished_unseen(&sandbox);
    let set_format = |from: &str, to: &str| {
        for name in ["job.json", "ai-done.json", "ai-done.json.spare"] {
            let file = sandbox.executor_dir("data").meta(&id, BUILD, name);
            let field = |format| format!(r#""format":{format},"#);
            edit(&file, |text| text.replacen(&field(from), &field(to), 1));
        }
    };
    set_format("2", "99");
    servers.start();
    servers.get("executor").await_log("upgrade this executor");
    sandbox.agent("other", "true");
    sandbox.run("{agent: other, prompt: Go on.}").completed();
    assert_eq!(sandbox.status(&id).failures(), []);

    servers.kill();
    set_format("99", "2");
    servers.start();
    assert_eq!(sandbox.wait(&id).completed().failures(), []);
    assert_eq!(sandbox.starts_of("builder").len(), 1);
}

/// Servers on a database that the test can change behind their backs.
fn on_postgres(sandbox: &Sandbox) -> Option<(Servers<'_>, impl Fn(&str))> {
    let postgres = Postgres::shared()?;
    let url = postgres.create_database();
    sandbox.repo();
    sandbox.agent("builder", BUILDER);
    let servers = Setup::one_process().flags(&["--database-url", &url]).start(sandbox);
    Some((servers, move |script: &str| drop(postgres.sql(&url, script))))
}

#[test]
fn a_run_of_a_newer_format_is_refused_keeps_its_results_and_holds_up_no_other() {
    let sandbox = Sandbox::new();
    let Some((mut servers, sql)) = on_postgres(&sandbox) else { return };
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);
    servers.kill();
    sql("UPDATE runs SET format = format + 98");
    servers.start();
    sandbox.gate("build").open();

    servers.get("recovery").await_log("a result stays pending");
    sandbox.retake(&["status", &id]).complains(&["format 99", "upgrade"]);
    sandbox.run("{agent: other, agents: {other: {command: 'true'}}, prompt: Go on.}").completed();

    sql("UPDATE runs SET format = format - 98 WHERE format > 98");
    assert_eq!(completes_with_one_paid_agent(&sandbox, &id).failures(), []);
}

#[test]
fn a_database_of_a_newer_format_is_refused_and_left_as_it_is() {
    let sandbox = Sandbox::new();
    let Some((mut servers, sql)) = on_postgres(&sandbox) else { return };
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);
    servers.kill();
    sandbox.gate("build").open();

    sql("INSERT INTO __diesel_schema_migrations (version) VALUES ('9999')");
    let store = servers.get("store");
    store.start_with(&[]);
    assert!(!store.ended().success());
    assert_holds(&store.log(), &["migration 9999", "upgrade Retake"]);

    sql("DELETE FROM __diesel_schema_migrations WHERE version = '9999'");
    servers.start();
    assert_eq!(completes_with_one_paid_agent(&sandbox, &id).failures(), []);
}

#[test]
fn verify_notices_a_row_or_a_log_that_was_tampered_with() {
    let sandbox = Sandbox::new();
    let Some((mut servers, sql)) = on_postgres(&sandbox) else { return };
    sandbox.gate("build").open();
    let middle =
        "version = (SELECT min(version) FROM event_batches WHERE run_id = '$' AND version > 5)";
    let last = "version = (SELECT version FROM runs WHERE id = '$')";
    let changes = [
        ("UPDATE runs SET state = 4 WHERE id = '$'".to_owned(), "summary row"),
        ("INSERT INTO jobs VALUES ('$', 2, 'ghost', 1, FALSE, 1e15)".to_owned(), "jobs in flight"),
        (format!("DELETE FROM event_batches WHERE run_id = '$' AND {middle}"), "damaged"),
        (
            format!("UPDATE event_batches SET events = 'x' WHERE run_id = '$' AND {middle}"),
            "damaged",
        ),
        (format!("DELETE FROM event_batches WHERE run_id = '$' AND {last}"), "are missing"),
    ];
    let sound = sandbox.run(PLAN).completed().id;
    for (change, finding) in changes {
        let id = sandbox.run(PLAN).completed().id;
        sql(&change.replace('$', &id));
        sandbox.retake(&["verify", &id]).exits(1).says(&[finding]);
    }
    let all = sandbox.retake(&["verify"]).exits(1).says(&["6 runs", "5 violations"]);
    assert!(!all.stdout.contains(&sound));

    // A scheduler reads a log only if it does not have the run in memory.
    servers.kill();
    servers.start();
    sandbox.retake(&["delete", "last"]).exits(1).complains(&["damaged", "--keep-refs"]);
    sandbox.retake(&["delete", "last", "--keep-refs"]).ok();
    sandbox.retake(&["verify"]).exits(1).says(&["5 runs", "4 violations"]);
}
