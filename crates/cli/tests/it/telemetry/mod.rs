//! Logs, metrics and traces, and that no secret is in any of them.

mod collector;

use std::collections::BTreeSet;

use retake_proto::v1::{JobKey, ListRunsRequest, RecordSubagentFramesRequest, SubagentFrame};
use retake_testkit::Postgres;
use serde_json::{Value, json};

use self::collector::Collector;
use crate::harness::{RunExt, assert_holds, block_on, eventually};
use crate::trust::site::{Node, site};

#[test]
fn every_log_line_is_json_and_those_about_a_job_name_it_alike() {
    let sandbox = site();
    sandbox.set_env("RETAKE_LOG", "info,retake_executor=debug");
    let node = Node::front(&sandbox, "");
    sandbox.agent("builder", "true");
    let id = sandbox.run("{agent: builder, tasks: [{key: api, prompt: Work.}]}").completed().id;

    let log = node.log();
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines: Vec<Value> = whole.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["time"].is_string() && line["level"].is_string()));
    for message in ["assigned a job", "starting", "a job ended"] {
        let line = lines.iter().find(|line| line["message"] == message).unwrap();
        assert_eq!(
            json!([line["run"], line["task"], line["job"]]),
            json!([id, "api", 1]),
            "{line}"
        );
    }
}

#[test]
fn every_scheduler_reports_the_queue_by_labels_with_no_executor_and_then_its_own_slots() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    sandbox.agent("builder", "hold build");
    let id = sandbox.submit(
        "{agent: builder, tasks: [{key: a, prompt: A., runs_on: [gpu, big]},
          {key: b, prompt: B., runs_on: [big, gpu]}, {key: c, prompt: C.}]}",
    );
    let late = Node::control(&sandbox, "late", &format!("scheduler --store={}", node.address()));
    let labelled = r#"queued_jobs{namespace="search",labels="big,gpu"}"#;
    let plain = r#"queued_jobs{namespace="search",labels=""}"#;
    for scheduler in [&node, &late] {
        scheduler.reports(labelled, Some(2));
        scheduler.reports(plain, Some(1));
    }

    let _executor = node.executor("pool", "--slots=5 --label=gpu --label=big");
    let labels = format!(r#"{{labels="big,gpu,{}"}}"#, std::env::consts::OS);
    node.reports(&format!("busy_slots{labels}"), Some(3));
    assert_eq!(node.metric(&format!("slots{labels}")), Some(5));
    late.reports(labelled, None);
    assert_eq!(late.metric(&format!("slots{labels}")), None);

    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
    node.reports(r#"jobs_ended_total{phase="build"}"#, Some(3));
    assert!(node.metric(r#"commits_total{outcome="committed"}"#) >= Some(3));
    assert_holds(&node.get("/metrics"), &["200 OK", "retake_call_seconds_bucket", "# EOF"]);
    assert_holds(&node.get("/"), &["404"]);
}

#[test]
fn subagent_frames_are_counted_by_what_became_of_them() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let _executor = node.executor("pool", "");
    sandbox.claude(
        r#"init
        system task_started '"task_type":"local_agent","task_id":"a","tool_use_id":"call-a"'
        system task_notification '"task_id":"a","status":"completed","usage":{"duration_ms":-5}'
        result"#,
    );
    let job = Some(JobKey::new(sandbox.run("prompt: Delegate.").completed().id, 1));
    let frames = vec![SubagentFrame::default()];
    let nameless = RecordSubagentFramesRequest { job, frames, backfill: false };
    block_on(node.channel("pool").work().record_subagent_frames(nameless)).unwrap();
    for (name, count) in
        [("persisted", 2), ("skipped", 1), ("anomalies", 1), ("failed", 0), ("attempted", 3)]
    {
        node.reports(&format!("subagent_frames_{name}_total"), Some(count));
    }
}

#[test]
fn a_trace_runs_from_the_client_through_the_scheduler_and_the_store_to_the_executor() {
    let (sandbox, collector) = (site(), Collector::start());
    sandbox.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.endpoint);
    let mut store = Node::control(&sandbox, "store", "store");
    let mut node =
        Node::front(&sandbox, &format!("scheduler recovery --store={}", store.address()));
    let mut executor = node.executor("pool", "");
    node.reports(&format!(r#"slots{{labels="{}"}}"#, std::env::consts::OS), Some(8));
    sandbox.agent("builder", "true");
    sandbox.run("{agent: builder, prompt: Work.}").completed();
    let mut request = tonic::Request::new(ListRunsRequest::default());
    let parent = format!("00-{}-{}-01", "07".repeat(16), "09".repeat(8));
    request.metadata_mut().insert("traceparent", parent.parse().unwrap());
    block_on(node.channel("ada").runs().list_runs(request)).unwrap();
    eventually("the job is over", || sandbox.executor_dir("data-pool").task_dirs().is_empty());
    // Each exports what it has as it leaves.
    assert!([executor.stop(), node.stop(), store.stop()].iter().all(|end| end.success()));

    let chains: BTreeSet<_> = collector.chains().collect();
    let submit = "retake:retake.v1.RunService/SubmitRun > retake:decide";
    for chain in [
        format!("{submit} > retake-store:retake.v1.StoreService/Commit"),
        format!("{submit} > retake-executor:job"),
        "0909090909090909 > retake:retake.v1.RunService/ListRuns > retake-store:retake.v1.StoreService/QueryRuns".into(),
    ] {
        assert!(chains.contains(&chain), "{chain} is not among {chains:#?}");
    }
    assert!(!chains.iter().any(|chain| chain.contains("ReadBacklog")), "{chains:#?}");
}

#[test]
fn a_secret_that_an_agent_prints_is_in_no_table_log_metric_or_trace() {
    const SECRET: &str = "sk-hunter2-0123456789";
    let Some(postgres) = Postgres::shared() else { return };
    let (sandbox, collector, url) = (site(), Collector::start(), postgres.create_database());
    let repo = sandbox.repo();
    sandbox.write("vault/search/key", SECRET);
    sandbox.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.endpoint);
    sandbox.set_env("RETAKE_LOG", "debug");
    let mut node = Node::front(&sandbox, &format!("store scheduler recovery --database-url={url}"));
    let mut executor = node.executor("search-pool", "--secrets-dir=vault");
    sandbox.claude(
        r#"printf %s "$KEY" >"$SANDBOX/received"; init; env; echo "seen $KEY" | tee "$SANDBOX/leak" >&2; touch "leak-$KEY"
        system task_started '"task_type":"local_agent","task_id":"a","tool_use_id":"a","description":"'$KEY'"'
        retake report summary "Used $KEY"
        [ "$RETAKE_ATTEMPT" = 1 ] || touch fixed
        result"#,
    );
    let run = sandbox.run(&format!(
        "{{repo: '{}', prompt: Leak., checks: ['cat $SANDBOX/leak; ls; test -e fixed'],
           agents: {{claude: {{env: {{KEY: {{secret: key}}}}}}}}}}",
        repo.url()
    ));
    assert_eq!(run.completed().tasks.len(), 2);
    assert_eq!(sandbox.read("received"), SECRET);
    eventually("all output is stored", || {
        sandbox.executor_dir("data-search-pool").task_dirs().is_empty()
    });
    let metrics = node.get("/metrics") + &executor.get("/metrics");
    assert!(executor.stop().success() && node.stop().success());

    let tables = postgres.sql(&url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    let rows = |table| postgres.sql(&url, &format!("SET bytea_output = escape; TABLE {table}"));
    let tables: String = tables.lines().map(rows).collect();
    for (place, text, proof) in [
        ("tables", tables, "seen ***"),
        ("logs", node.log() + &executor.log(), "assigned a job"),
        ("metrics", metrics, "retake_commits_total"),
        ("traces", collector.text(), "StoreService/Commit"),
    ] {
        assert!(text.contains(proof), "the {place} lack `{proof}`");
        for secret in [SECRET, "token-of-"] {
            let found = text.lines().find(|line| line.contains(secret));
            assert_eq!(found, None, "{secret} is in the {place}");
        }
    }
}
