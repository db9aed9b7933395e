//! The public API, as another program would call it.

use retake_proto::v1::get_current_attempt_request::Position;
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{
    CancelTaskRequest, DeleteRunRequest, Event, GetCurrentAttemptRequest, GetRunRequest,
    ListRunsRequest, Plan, RetryTaskRequest, Run, RunState, SubmitRunRequest, TaskSpec,
    WatchRunRequest,
};
use retake_rpc::RunClient;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::harness::{RunExt, Sandbox, Setup, block_on};

/// No executor has the label, so the run stays as it was submitted.
const IDLE: &str = "{prompt: Go., runs_on: [nowhere]}";

fn submit(api: &mut RunClient, plan: &str, request_id: &str) -> Result<Run, Status> {
    let source = Some(Source::PlanText(plan.into()));
    let request = SubmitRunRequest { source, request_id: request_id.into(), ..Default::default() };
    block_on(api.submit_run(request)).map(|reply| reply.into_inner().run.unwrap())
}

#[test]
fn a_repeated_request_changes_nothing_and_gets_the_first_answer_even_after_a_restart() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let mut api = servers.api();
    let first = submit(&mut api, IDLE, "submit").unwrap();
    let run_id = first.id.clone();
    let cancel = CancelTaskRequest {
        run_id: run_id.clone(),
        request_id: "cancel".into(),
        ..Default::default()
    };
    let cancelled = block_on(api.cancel_task(cancel.clone())).unwrap().into_inner();
    block_on(api.retry_task(RetryTaskRequest { run_id, ..Default::default() })).unwrap();

    servers.get("scheduler").restart();
    let mut api = servers.api();
    assert_eq!(submit(&mut api, IDLE, "submit").unwrap(), first);
    assert_eq!(block_on(api.cancel_task(cancel)).unwrap().into_inner(), cancelled);
    let runs = block_on(api.list_runs(ListRunsRequest::default())).unwrap().into_inner().runs;
    assert_eq!(runs.iter().map(Run::state).collect::<Vec<_>>(), [RunState::Running]);
}

#[test]
fn a_request_id_serves_one_call_and_a_repeat_never_reaches_another_run() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let mut api = servers.api();
    let mut submit_as = |run_id: &str, namespace: &str| {
        let source = Some(Source::PlanText(IDLE.into()));
        let [run_id, request_id, namespace] = [run_id, "submit", namespace].map(Into::into);
        let request =
            SubmitRunRequest { source, run_id, request_id, namespace, ..Default::default() };
        block_on(api.submit_run(request)).unwrap();
    };
    let mut api = servers.api();
    let mut cancel = |request_id: &str| {
        let (run_id, request_id) = ("last".into(), request_id.into());
        let reply = block_on(api.cancel_task(CancelTaskRequest {
            run_id,
            request_id,
            ..Default::default()
        }));
        reply.map(|reply| reply.into_inner().run.unwrap().id).map_err(|status| status.code())
    };
    submit_as("build1", "search");
    assert_eq!(cancel("submit"), Err(Code::AlreadyExists));
    assert_eq!(cancel("cancel"), Ok("build1".into()));
    submit_as("build12", "ads");
    assert_eq!(cancel("cancel"), Ok("build1".into()));

    let (run_id, request_id) = ("build1".into(), "delete".into());
    let delete = DeleteRunRequest { run_id, request_id, ..Default::default() };
    let first = block_on(api.delete_run(delete.clone())).unwrap().into_inner();
    assert_eq!(block_on(api.delete_run(delete)).unwrap().into_inner(), first);
    sandbox.retake(&["cancel", "build1"]).exits(2).complains(&["there is no run"]);
    assert_eq!(sandbox.status("build12").state(), RunState::Running);
}

#[test]
fn a_plan_message_too_deep_to_decode_is_the_callers_mistake() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let nest = |below, _| TaskSpec { tasks: vec![below], ..Default::default() };
    let plan = Plan { root: Some((0..150).fold(TaskSpec::default(), nest)), ..Default::default() };
    let request = SubmitRunRequest { source: Some(Source::Plan(plan)), ..Default::default() };
    let refusal = block_on(servers.api().submit_run(request)).unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert!(refusal.message().contains("depth limit"), "{refusal}");
}

#[test]
fn pages_of_runs_have_each_run_once_though_more_arrive() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let mut api = servers.api();
    let mut ids: Vec<_> = (0..7).map(|_| submit(&mut api, IDLE, "").unwrap().id).collect();
    let (mut request, mut pages) = (ListRunsRequest { page_size: 3, ..Default::default() }, vec![]);
    while pages.is_empty() || !request.page_token.is_empty() {
        let page = block_on(api.list_runs(request.clone())).unwrap().into_inner();
        pages.push(page.runs.into_iter().map(|run| run.id).collect::<Vec<_>>());
        request.page_token = page.next_page_token;
        submit(&mut api, IDLE, "").unwrap();
    }
    ids.reverse();
    assert_eq!(pages, ids.chunks(3).collect::<Vec<_>>());

    request.page_token = "not a token".into();
    assert_eq!(block_on(api.list_runs(request)).unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn a_run_larger_than_a_default_clients_limit_is_read_in_pages_and_can_be_watched() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let mut api = servers.api();
    let title = "t".repeat(1_000);
    let tasks: String =
        (0..4_500).map(|n| format!("{{key: k{n}, title: *t, prompt: Go.}},")).collect();
    let plan = format!("{{title: &t {title}, runs_on: [nowhere], tasks: [{tasks}]}}");
    let run = submit(&mut api, &plan, "").unwrap();

    let mut request =
        GetRunRequest { run_id: run.id.clone(), page_size: 10_000, ..Default::default() };
    let mut ids = Vec::new();
    while ids.is_empty() || !request.page_token.is_empty() {
        let page = block_on(api.get_run(request.clone())).unwrap().into_inner();
        ids.extend(page.run.unwrap().tasks.iter().map(|task| task.id));
        request.page_token = page.next_page_token;
    }
    assert!(ids.into_iter().eq(1..=4_501));

    let request =
        WatchRunRequest { run_id: run.id, after_version: 0, history_only: true, unabridged: false };
    assert!(watch(&mut api, request, usize::MAX).iter().map(|it| it.version).eq(1..=run.version));
}

#[test]
fn a_default_client_lists_and_reads_a_run_of_100_000_tasks() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let mut api = servers.api().max_decoding_message_size(4 << 20);
    let tasks: String = (1..100_000).map(|n| format!("{{key: k{n}, prompt: Go.}},")).collect();
    submit(&mut api, &format!("{{runs_on: [nowhere], tasks: [{tasks}]}}"), "").unwrap();

    let runs = block_on(api.list_runs(ListRunsRequest::default())).unwrap().into_inner().runs;
    let run_id = runs[0].id.clone();
    let mut request = GetRunRequest { run_id, page_size: u32::MAX, ..Default::default() };
    let mut ids = Vec::new();
    while ids.is_empty() || !request.page_token.is_empty() {
        let page = block_on(api.get_run(request.clone())).unwrap().into_inner();
        ids.extend(page.run.unwrap().tasks.iter().map(|task| task.id));
        request.page_token = page.next_page_token;
    }
    assert!(ids.into_iter().eq(1..=100_000));
}

/// The events of at most so many replies.
fn watch(api: &mut RunClient, request: WatchRunRequest, replies: usize) -> Vec<Event> {
    block_on(async {
        let mut stream = api.watch_run(request).await.unwrap().into_inner();
        let mut events = Vec::new();
        for _ in 0..replies {
            let Some(reply) = stream.message().await.unwrap() else { break };
            events.extend(reply.events);
        }
        events
    })
}

#[test]
fn a_watch_resumes_from_any_version_with_no_gap_or_repeat() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::four_processes().start(&sandbox);
    sandbox.agent("builder", "hold start");
    let tasks = "[{key: a, prompt: Go.}, {key: b, prompt: Go.}, {key: c, prompt: Go., needs: [a]}]";
    let id = sandbox.submit(&format!("{{agent: builder, checks: 'true', tasks: {tasks}}}"));
    let after = |after_version| WatchRunRequest {
        run_id: id.clone(),
        after_version,
        history_only: false,
        unabridged: false,
    };

    let mut seen = watch(&mut servers.api(), after(0), 1);
    servers.get("scheduler").restart();
    let mut api = servers.api();
    sandbox.gate("start").open();
    // Each watch is dropped at its first news, until one ends with none.
    loop {
        let news = watch(&mut api, after(seen.last().unwrap().version), 2);
        if news.is_empty() {
            break;
        }
        seen.extend(news);
    }
    let run = sandbox.wait(&id).completed();
    assert!(seen.iter().map(|event| event.version).eq(1..=run.version));
    for version in 0..=seen.len() {
        assert_eq!(watch(&mut api, after(version as u64), usize::MAX), seen[version..]);
    }
}

#[test]
fn the_current_attempt_is_the_same_by_path_and_from_any_attempt() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", "true");
    let leaf = "{key: b, prompt: Go., checks: test $RETAKE_ATTEMPT = 3}";
    let plan = format!("{{agent: builder, tasks: [{{key: a, tasks: [{leaf}]}}]}}");
    let run = sandbox.run(&plan).completed();
    let mut api = servers.api();
    let mut current = |position| {
        let request = GetCurrentAttemptRequest { run_id: run.id.clone(), position };
        let reply = block_on(api.get_current_attempt(request));
        reply.map(|reply| reply.into_inner().task.unwrap().id).map_err(|status| status.code())
    };

    let attempts: Vec<_> = run.attempts("a/b").iter().map(|task| task.id).collect();
    assert_eq!(attempts.len(), 3);
    assert_eq!(current(Some(Position::Path("a/b".into()))), Ok(attempts[2]));
    for &id in &attempts {
        assert_eq!(current(Some(Position::TaskId(id))), Ok(attempts[2]));
    }
    assert_eq!(current(None), Ok(1));
    assert_eq!(current(Some(Position::Path("b".into()))), Err(Code::NotFound));
    assert_eq!(current(Some(Position::TaskId(99))), Err(Code::NotFound));
}

#[test]
fn a_bad_plans_field_is_named_in_the_errors_details() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let mut api = servers.api();
    let status = submit(&mut api, "tasks:\n- {key: a, prompt: Go., needs: [z]}", "").unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
    assert!(status.message().contains("line 2"), "{status}");
    let violation = &status.get_details_bad_request().unwrap().field_violations[0];
    assert_eq!(violation.field, "tasks[0].needs[0]");
    assert!(violation.description.contains("unknown task `z`"), "{violation:?}");

    let empty = block_on(api.submit_run(SubmitRunRequest::default())).unwrap_err();
    assert_eq!(empty.code(), Code::InvalidArgument);
    assert_eq!(block_on(api.list_runs(ListRunsRequest::default())).unwrap().get_ref().runs, []);
}

#[test]
fn a_repository_that_the_executor_cannot_see_fails_the_run_with_that_reason() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    let path = sandbox.path("elsewhere").display().to_string();
    let id =
        submit(&mut servers.api(), &format!("{{repo: '{path}', prompt: Go.}}"), "").unwrap().id;
    let run = sandbox.wait(&id).failed();
    assert!(run.reason.contains(&path), "{}", run.reason);
    assert_eq!(run.progress.unwrap().agent_jobs, 0);
}
