//! What a namespace keeps apart, and whose name is recorded.

use retake_proto::Timestamp;
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{
    CommitRequest, DeleteRunRequest, ListExecutorsRequest, ListExecutorsResponse, ListRunsResponse,
    ListSubagentContextsRequest, Pause, RunRow, SubmitRunRequest,
};
use tonic::Code;

use super::site::{Node, act_as, site};
use crate::harness::{RunExt, Sandbox, block_on, eventually, eventually_some};
use crate::stats::stats;

const PLAN: &str = "{agent: builder, prompt: Work.}";

fn listed(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let list: ListRunsResponse = sandbox.retake(&[&["list", "--json"], flags].concat()).ok().json();
    list.runs.into_iter().map(|run| run.id).collect()
}

#[test]
fn a_token_sees_the_runs_of_its_namespaces_and_the_flag_narrows_them() {
    let sandbox = site();
    let _node = Node::front(&sandbox, "");
    sandbox.agent("builder", "true");
    let search = sandbox.run(PLAN).completed();
    act_as(&sandbox, "bob");
    let ads = sandbox.run(PLAN).completed();
    assert_eq!((&*search.namespace, &*search.creator), ("search", "ada"));
    assert_eq!((&*ads.namespace, &*ads.creator), ("ads", "bob"));
    act_as(&sandbox, "root");
    let default = sandbox.run(PLAN).completed();
    assert_eq!(listed(&sandbox, &[]), [&*default.id, &ads.id, &search.id]);

    act_as(&sandbox, "both");
    assert_eq!(listed(&sandbox, &[]), [&*ads.id, &search.id]);
    assert_eq!(listed(&sandbox, &["--namespace=search"]), [&*search.id]);
    assert_eq!([&[][..], &["--namespace=search"]].map(|flags| stats(&sandbox, flags).runs), [2, 1]);
    sandbox.retake(&["submit", &sandbox.plan(PLAN)]).exits(2).complains(&["one of search, ads"]);
    act_as(&sandbox, "vera");
    assert_eq!(sandbox.status("last").id, search.id);
    sandbox.retake(&["cancel", "last"]).exits(2).complains(&["the role viewer"]);
    sandbox.retake(&["list", "--namespace=No"]).exits(2).complains(&["lower-case"]);
}

#[test]
fn the_local_server_has_namespaces_too() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    sandbox.set_env("RETAKE_NAMESPACE", "team");
    let run = sandbox.run(PLAN).completed();
    assert_eq!((&*run.namespace, &*run.creator), ("team", "tester"));
    sandbox.retake(&["status", &run.id, "--namespace=other"]).exits(2).complains(&["no run"]);
}

#[test]
fn a_persons_word_is_recorded_under_the_name_of_their_token() {
    let sandbox = site();
    let _node = Node::front(&sandbox, "store scheduler recovery");
    sandbox.agent("builder", "true");
    let id = sandbox.submit(PLAN);
    act_as(&sandbox, "both");
    sandbox.retake(&["cancel", &id]).ok();
    let events = serde_json::to_string(&sandbox.events(&id)).unwrap();
    assert!(events.contains("both") && !events.contains("tester"), "{events}");
}

#[test]
fn request_ids_belong_to_a_namespace_and_run_ids_are_not_for_probing() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let submit = |holder, run_id: &str| {
        let source = Some(Source::PlanText("prompt: Work.".into()));
        let (request_id, run_id) = ("same".into(), run_id.into());
        let request = SubmitRunRequest { source, request_id, run_id, ..Default::default() };
        let reply = block_on(node.channel(holder).runs().submit_run(request));
        reply.map(|reply| reply.into_inner().run.unwrap().id).map_err(|status| status.code())
    };
    let id = submit("ada", "").unwrap();
    assert_ne!(submit("bob", "").unwrap(), id);
    assert_eq!(submit("ada", ""), Ok(id.clone()));
    assert_eq!(
        [submit("bob", &id), submit("bob", "unused")],
        [const { Err(Code::PermissionDenied) }; 2]
    );

    sandbox.retake(&["cancel", &id]).ok();
    let delete = |holder| {
        let (run_id, request_id) = (id.clone(), "delete".into());
        let request =
            DeleteRunRequest { run_id, request_id, keep_refs: true, ..Default::default() };
        block_on(node.channel(holder).runs().delete_run(request)).map(drop).map_err(|it| it.code())
    };
    assert_eq!(["ada", "ada", "bob"].map(delete), [Ok(()), Ok(()), Err(Code::NotFound)]);
}

#[test]
fn an_executor_gets_only_its_namespaces_jobs_and_is_seen_and_drained_only_from_them() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let _ads_pool = node.executor("ads-pool", "");
    sandbox.agent("builder", "true");
    let waiting = sandbox.submit(PLAN);
    act_as(&sandbox, "bob");
    sandbox.run(PLAN).completed();
    assert_eq!(sandbox.starts().len(), 1);
    node.reports(r#"queued_jobs{namespace="search",labels=""}"#, Some(1));

    let _shared = node.executor("pool", "");
    act_as(&sandbox, "ada");
    sandbox.wait(&waiting).completed();
    let names = || {
        let fleet: ListExecutorsResponse = sandbox.retake(&["executors", "--json"]).ok().json();
        fleet.executors.into_iter().map(|executor| executor.name).collect::<Vec<_>>()
    };
    assert_eq!(names(), ["pool"]);
    sandbox.retake(&["executors", "drain", "ads-pool"]).exits(2).complains(&["no executor"]);
    sandbox.retake(&["executors", "drain", "pool"]).exits(2).complains(&["also serves"]);
    act_as(&sandbox, "bob");
    eventually("both are listed", || names() == ["ads-pool", "pool"]);
    let page = |page_token| {
        let request = ListExecutorsRequest { page_size: 1, page_token };
        block_on(node.channel("bob").runs().list_executors(request)).unwrap().into_inner()
    };
    let last = page(page(String::new()).next_page_token);
    assert_eq!((&*last.executors[0].name, &*last.next_page_token), ("pool", ""));
    sandbox.retake(&["executors", "drain", "ads-pool"]).ok();
}

#[test]
fn a_rate_limit_is_shown_only_to_its_namespace() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let run = RunRow { run_id: "abcdef".into(), version: 1, ..Default::default() };
    let end_time = Some(Timestamp { seconds: i64::from(i32::MAX) * 2, nanos: 0 });
    let pauses = vec![Pause { key: "search/claude/0".into(), end_time }];
    let commit = CommitRequest { run: Some(run), pauses, ..Default::default() };
    block_on(node.channel("control").store().commit(commit)).unwrap();
    let shown = |holder| {
        let fleet =
            block_on(node.channel(holder).runs().list_executors(ListExecutorsRequest::default()));
        fleet.unwrap().into_inner().pauses.len()
    };
    assert_eq!(["ada", "bob"].map(shown), [1, 0]);
}

#[test]
fn a_run_of_ones_own_is_no_way_to_the_subagents_of_a_foreign_one() {
    let sandbox = site();
    let node = Node::front(&sandbox, "");
    sandbox.claude(
        r#"init; system task_started '"task_type":"local_agent","task_id":"a","tool_use_id":"a"'; result"#,
    );
    let search = sandbox.run("prompt: Delegate.").completed().id;
    let rows = |holder, request| {
        let page = block_on(node.channel(holder).runs().list_subagent_contexts(request));
        page.unwrap().into_inner().subagent_contexts
    };
    let of_run =
        |run_id: &str| ListSubagentContextsRequest { run_id: run_id.into(), ..Default::default() };
    let row = eventually_some("it is stored", || rows("ada", of_run(&search)).pop());
    act_as(&sandbox, "bob");
    let own = of_run(&sandbox.run("prompt: Delegate.").completed().id);
    let turn_id = row.turn_id.unwrap();
    assert_eq!(rows("bob", ListSubagentContextsRequest { turn_id, ..own.clone() }), []);
    let task_session_id = row.task_session_id;
    assert_eq!(rows("bob", ListSubagentContextsRequest { task_session_id, ..own }), []);
}
