//! Two of every control service, on PostgreSQL.

use retake_proto::v1::{WaitRunRequest, WatchRunRequest};
use retake_testkit::Postgres;
use tonic::Code;

use super::site::{Node, site};
use crate::harness::{RunExt, Sandbox, block_on};

/// Starts both before it waits for either.
fn pair<'a>(sandbox: &'a Sandbox, service: &str, flags: &str) -> (Vec<Node<'a>>, String) {
    let start =
        |n| Node::control(sandbox, &format!("{service}-{n}"), &format!("{service} {flags}"));
    let nodes: Vec<_> = (0..2).map(start).collect();
    let addresses = format!("{},{}", nodes[0].address(), nodes[1].address());
    (nodes, addresses)
}

/// Puts first the replica that has answered more of these calls, so that its loss is felt.
fn busiest_first(nodes: &mut [Node<'_>], method: &str) {
    let series = format!(r#"calls_total{{method="retake.v1.{method}",code="OK"}}"#);
    nodes.sort_by_cached_key(|node| std::cmp::Reverse(node.metric(&series)));
    assert!(nodes[0].metric(&series).is_some());
}

#[test]
fn replicas_start_together_on_an_empty_database_and_a_run_outlives_one_of_each() {
    let Some(postgres) = Postgres::shared() else { return };
    let sandbox = site();
    let repo = sandbox.repo();
    let database = format!("--database-url={}", postgres.create_database());
    let (mut stores, store) = pair(&sandbox, "store", &database);
    let (mut schedulers, scheduler) = pair(&sandbox, "scheduler", &format!("--store={store}"));
    let peers = format!("--store={store} --scheduler={scheduler}");
    let (mut recoveries, recovery) = pair(&sandbox, "recovery", &peers);
    let args = format!("executor --slots=2 --scheduler={scheduler} --recovery={recovery}");
    let _executors = ["one", "two"].map(|name| {
        Node::spawn(&sandbox, name, &mut Node::command(&sandbox, name, "search-pool", &args))
    });
    sandbox.set_env("RETAKE_SERVER", &scheduler);

    sandbox.agent("builder", r#"hold build; touch "$RETAKE_TASK""#);
    let tasks: Vec<_> = (0..6).map(|n| format!("{{key: t{n}, prompt: Touch.}}")).collect();
    let url = repo.url();
    let id = sandbox
        .submit(&format!("{{repo: '{url}', agent: builder, tasks: [{}]}}", tasks.join(", ")));
    let follower = sandbox.spawn(&mut sandbox.command(&["wait", "--json", &id]));
    sandbox.gate("build").reached(4);
    for scheduler in &schedulers {
        scheduler.reports(r#"queued_jobs{namespace="search",labels=""}"#, Some(2));
    }

    busiest_first(&mut stores, "StoreService/Commit");
    busiest_first(&mut schedulers, "WorkService/Work");
    busiest_first(&mut recoveries, "RecoveryService/Reconcile");
    drop([stores.remove(0), schedulers.remove(0), recoveries.remove(0)]);
    sandbox.gate("build").open();

    let run = sandbox.ended(follower.finish()).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "t0", "t1", "t2", "t3", "t4", "t5"]);
    assert_eq!(sandbox.starts().len(), 6);
}

#[test]
fn readiness_follows_the_database_all_the_way_to_the_executor() {
    let Some(postgres) = Postgres::start() else { return };
    let sandbox = site();
    let store = Node::control(
        &sandbox,
        "store",
        &format!("store --database-url={}", postgres.create_database()),
    );
    let node = Node::front(&sandbox, &format!("scheduler recovery --store={}", store.address()));
    let executor = node.executor("pool", "--heartbeat=100ms");
    let all = [&store, &node, &executor];
    all.iter().for_each(|node| node.turns_ready(true));

    postgres.kill();
    for node in all {
        node.turns_ready(false);
        assert!(node.is_serving("liveness"));
    }
    assert!(!node.is_serving("retake.v1.RunService"));
    assert_eq!(node.metric("ready"), Some(0));
    postgres.restart();
    all.iter().for_each(|node| node.turns_ready(true));
}

#[test]
fn clients_leave_a_replica_that_has_lost_its_store() {
    let sandbox = site();
    let store = Node::control(&sandbox, "store", "store");
    let sound = Node::control(&sandbox, "sound", &format!("scheduler --store={}", store.address()));
    let cut_off = Node::control(&sandbox, "cut-off", "scheduler --store=unix:absent.sock");
    sandbox.set_env("RETAKE_SERVER", format!("{},{}", cut_off.address(), sound.address()));
    // A client starts at either.
    let refusals = r#"calls_total{method="retake.v1.RunService/ListRuns",code="UNAVAILABLE"}"#;
    while cut_off.metric(refusals).is_none() {
        sandbox.retake(&["list"]).ok();
    }
}

#[test]
fn sigterm_ends_streams_and_waits_with_a_status_that_sends_their_clients_on() {
    let sandbox = site();
    let mut node = Node::front(&sandbox, "store scheduler recovery");
    let executor = node.executor("ads-pool", "");
    executor.turns_ready(true);
    sandbox.agent("builder", "true");
    let run_id = sandbox.submit("{agent: builder, prompt: Work.}");
    let mut client = node.channel("vera").runs();
    let (mut waiter, request) = (client.clone(), WaitRunRequest { run_id: run_id.clone() });
    let mut wait = Box::pin(waiter.wait_run(request));
    let watch = client.watch_run(WatchRunRequest { run_id, ..Default::default() });
    // Calls on one connection arrive in order.
    let watch = block_on(async {
        tokio::select! {
            biased;
            early = &mut wait => panic!("{early:?}"),
            watch = watch => watch,
        }
    });
    let mut watch = watch.unwrap().into_inner();
    block_on(watch.message()).unwrap().unwrap();

    assert!(node.stop().success());
    for status in [block_on(watch.message()).unwrap_err(), block_on(wait).unwrap_err()] {
        assert_eq!(
            (status.code(), status.message()),
            (Code::Unavailable, "the server is stopping")
        );
    }
    executor.turns_ready(false);
}
