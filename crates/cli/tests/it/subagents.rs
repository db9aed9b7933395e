//! The subagents that agents launch, from their streams to the screen.

use retake_proto::v1::{
    ListSubagentContextsRequest as Request, ListSubagentContextsResponse, Phase,
    QuerySubagentContextsRequest, Run, RunState, SubagentContext,
};
use retake_testkit::model_api::{self, Call, Reply};
use retake_testkit::with_agent_programs;
use serde_json::Value;

use crate::harness::{RunExt, Sandbox, Servers, Setup, block_on, eventually};

/// For a stand-in: `launch NAME [PARENT]` and `finish NAME STATUS [FIELDS]`.
const VERBS: &str = r#"
launch() {
    system task_started '"task_type":"local_agent","task_id":"'$1'","tool_use_id":"call-'$1'","subagent_type":"scout","description":"Survey '$1'","parent_task_id":"'$2'"'
}
finish() { system task_notification '"task_id":"'$1'","status":"'$2'"'"${3:+,$3}"; }
init"#;

fn rows(sandbox: &Sandbox, run: &str) -> Vec<SubagentContext> {
    let printed = sandbox.retake(&["subagents", "--json", run]).ok();
    printed.json::<ListSubagentContextsResponse>().subagent_contexts
}

/// The tool calls on each page.
fn pages(servers: &mut Servers<'_>, mut request: Request) -> Vec<Vec<String>> {
    let (mut api, mut pages) = (servers.api(), Vec::new());
    loop {
        let page = block_on(api.list_subagent_contexts(request.clone())).unwrap().into_inner();
        pages.push(page.subagent_contexts.into_iter().map(|row| row.tool_call_id).collect());
        if page.next_page_token.is_empty() {
            pages.retain(|page: &Vec<_>| !page.is_empty());
            return pages;
        }
        request.page_token = page.next_page_token;
    }
}

fn launch(name: &str) -> Call {
    let prompt = format!("You are {name}.");
    Call::Subagent { description: name.into(), prompt, background: false }
}

/// Launches `left` and `right` at once. Halfway, `left` launches `inner`.
fn delegator(request: &model_api::Request) -> Reply {
    let says = |text| request.user_text.contains(text);
    match request.tool_results.len() {
        0 if says("Delegate.") => Reply::Calls(vec![launch("left"), launch("right")]),
        2 if says("Delegate.") => Reply::shell("hold end"),
        0 if says("You are inner.") => Reply::shell("true"),
        0 => Reply::shell("hold halfway"),
        1 if says("You are left.") => Reply::Calls(vec![launch("inner")]),
        _ => Reply::text("That is all."),
    }
}

/// The rows by description, without times, source, and the ids that each run draws anew.
fn comparable(rows: &[SubagentContext]) -> Vec<SubagentContext> {
    let name_of = |call: &String| {
        rows.iter().find(|row| row.tool_call_id == *call).unwrap().description().to_owned()
    };
    let mut rows: Vec<_> = (rows.iter().cloned())
        .map(|row| SubagentContext {
            tool_call_id: name_of(&row.tool_call_id),
            parent_tool_call_id: row.parent_tool_call_id.as_ref().map(name_of),
            agent_id: row.agent_id.as_ref().map(|_| String::new()),
            turn_id: row.turn_id.as_ref().map(|_| String::new()),
            duration_ms: row.duration_ms.map(|_| 0),
            settled_at: row.settled_at.map(|_| Default::default()),
            id: String::new(),
            task_session_id: String::new(),
            agent_execution_id: String::new(),
            source: String::new(),
            observed_at: None,
            updated_at: None,
            ..row
        })
        .collect();
    rows.sort_by(|a, b| a.tool_call_id.cmp(&b.tool_call_id));
    rows
}

#[test]
fn claude_codes_subagents_give_the_same_rows_when_its_executor_is_killed_halfway() {
    with_agent_programs(|programs| {
        let [calm, killed] = [false, true].map(|kills| {
            let sandbox = Sandbox::new();
            let _api = sandbox.real_agents(programs, delegator);
            let mut servers = Setup::four_processes().start(&sandbox);
            let id = sandbox.submit("prompt: Delegate.");
            sandbox.gate("halfway").reached(2);
            sandbox.status_when(&id, "two subagents are active", |run| run.active_subagents == 2);
            if kills {
                servers.get("executor").kill();
            }
            sandbox.gate("halfway").open();
            sandbox.gate("end").reached(1);
            servers.start();
            eventually("all three have settled", || {
                rows(&sandbox, &id).iter().filter(|row| row.settled_at.is_some()).count() == 3
            });
            sandbox.gate("end").open();
            assert_eq!(sandbox.wait(&id).completed().progress.unwrap().agent_jobs, 1);
            rows(&sandbox, &id)
        });

        let seen = comparable(&calm);
        let shape: Vec<_> = (seen.iter())
            .map(|it| (it.description(), it.parent_tool_call_id.as_deref(), it.tool_use_count))
            .collect();
        assert_eq!(
            shape,
            [("inner", Some("left"), Some(1)), ("left", None, Some(2)), ("right", None, Some(1))]
        );
        for row in &seen {
            assert_eq!((row.subagent_type(), row.tool_status()), ("general-purpose", "completed"));
            assert!(row.model.is_some() && row.total_tokens > Some(0) && !row.is_async, "{row:?}");
        }
        assert_eq!(comparable(&killed), seen);
        let sources = |rows: &[SubagentContext]| -> Vec<_> {
            rows.iter().map(|row| row.source.clone()).collect()
        };
        assert_eq!(sources(&calm), ["live"; 3]);
        assert_eq!(sources(&killed), ["live", "live", "backfill"]);
    });
}

#[test]
fn a_subagent_of_codex_is_recorded_with_its_thread() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let _api = sandbox.real_agents(programs, |request| match request.tool_results.len() {
            _ if request.user_text.contains("You are scout.") => Reply::text("Nothing here."),
            0 => Reply::Calls(vec![launch("scout")]),
            _ => Reply::text("That is all."),
        });
        let id = sandbox.run("{agent: codex, prompt: Delegate.}").completed().id;
        eventually("it has settled", || {
            rows(&sandbox, &id).iter().any(|it| it.settled_at.is_some())
        });
        let [row] = &rows(&sandbox, &id)[..] else { panic!("not one row") };
        assert!(row.child_session_id.is_some() && row.total_tokens.is_none(), "{row:?}");
    });
}

#[test]
fn subagents_are_shown_while_active_then_as_a_tree_with_only_what_was_reported() {
    let sandbox = Sandbox::new();
    sandbox.claude(&format!(
        r#"{VERBS}; launch outer; launch inner outer; hold working
        finish inner failed
        finish outer completed '"usage":{{"total_tokens":500,"tool_uses":0,"duration_ms":-5}}'
        system task_started '"task_type":"local_agent"'
        result"#
    ));
    let id = sandbox.submit("prompt: Delegate.");
    sandbox.status_when(&id, "two subagents are active", |run| run.active_subagents == 2);
    sandbox.retake(&["status", &id]).ok().says(&["2 active subagents"]);
    sandbox.gate("working").open();
    assert_eq!(sandbox.wait(&id).completed().active_subagents, 0);
    eventually("both have settled", || {
        rows(&sandbox, &id).iter().all(|it| it.settled_at.is_some())
    });

    let tree = sandbox.retake(&["subagents", &id]).ok().stdout;
    let lines: Vec<_> = tree
        .lines()
        .skip(1)
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let outer = "└─ scout Survey outer completed 500 tokens · 0 tool calls";
    assert_eq!(lines, [outer, "└─ scout Survey inner failed"], "{tree}");

    let json: Value = sandbox.retake(&["subagents", "--json", &id]).ok().json();
    let listed = json["subagentContexts"].as_array().unwrap();
    let row = |call| listed.iter().find(|row| row["toolCallId"] == call).unwrap();
    let (outer, inner) = (row("call-outer"), row("call-inner"));
    assert_eq!((&outer["totalTokens"], &outer["toolUseCount"]), (&"500".into(), &"0".into()));
    assert_eq!(inner["parentToolCallId"], "call-outer");
    for absent in [&outer["durationMs"], &inner["totalTokens"], &inner["toolUseCount"]] {
        assert!(absent.is_null(), "{json}");
    }
}

#[test]
fn subagents_are_paged_by_run_by_task_session_and_by_turn() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.claude(&format!(
        r#"{VERBS}
        case $RETAKE_TASK$resumed in
            a) launch 1; launch 2; launch 3; retake report question 'More?' >&2 ;;
            ayes) launch 4 ;;
            b) launch 5 ;;
        esac
        result"#
    ));
    let run = sandbox.run("tasks: [{key: a, prompt: A}, {key: b, prompt: B, needs: a}]");
    let id = run.in_state(RunState::Waiting).id;
    sandbox.retake(&["answer", &id, "a", "Yes."]).ok();
    let run = sandbox.wait(&id).completed();
    eventually("all five are stored", || rows(&sandbox, &id).len() == 5);

    let first = run.task("a").jobs.iter().find(|job| job.phase() == Phase::Build).unwrap().clone();
    let in_twos = Request { page_size: 2, ..Request::default() };
    let by_run = pages(&mut servers, Request { run_id: id, ..in_twos.clone() });
    assert_eq!(by_run, [&["call-1", "call-2"][..], &["call-3", "call-4"], &["call-5"]]);
    let by_session = Request { task_session_id: first.task_session_id, ..in_twos.clone() };
    assert_eq!(pages(&mut servers, by_session), by_run[..2]);
    let by_turn = Request { turn_id: first.turn_id, ..in_twos };
    assert_eq!(pages(&mut servers, by_turn), [&["call-1", "call-2"][..], &["call-3"]]);
}

fn delete_removes_only_that_runs_rows(setup: Setup) {
    let sandbox = Sandbox::new();
    let mut servers = setup.start(&sandbox);
    sandbox.claude(&format!("{VERBS}; launch one; result"));
    let plan = sandbox.plan("prompt: Delegate.");
    let [doomed, kept] =
        [(); 2].map(|()| sandbox.ended(sandbox.retake(&["run", "--json", &plan])).completed());
    for run in [&doomed, &kept] {
        eventually("its row is stored", || rows(&sandbox, &run.id).len() == 1);
    }
    sandbox.retake(&["delete", &doomed.id]).ok();

    // The store is asked, because the public API would refuse the run before it looked for rows.
    let mut store = servers.get("store").channel().store();
    let mut count = |run: &Run| {
        let task_session_id = run.task(".").jobs[0].task_session_id.clone();
        let query = Some(Request { task_session_id, ..Request::default() });
        let reply = block_on(store.query_subagent_contexts(QuerySubagentContextsRequest { query }));
        reply.unwrap().into_inner().page.unwrap().subagent_contexts.len()
    };
    assert_eq!((count(&doomed), count(&kept)), (0, 1));
}

#[test]
fn delete_removes_a_runs_rows_on_sqlite() {
    delete_removes_only_that_runs_rows(Setup::four_processes());
}

#[test]
fn delete_removes_a_runs_rows_on_postgres() {
    Setup::four_processes().postgres().into_iter().for_each(delete_removes_only_that_runs_rows);
}
