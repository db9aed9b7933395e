//! Usage, budgets, caps and rate limits.

use std::time::{Duration, SystemTime};

use retake_proto::v1::{ListExecutorsResponse, Run, RunState, Task, WaitReason};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

const APPROVES_FOR_A_DOLLAR: &str = "retake report usage --usd 1; retake report verdict approve";

fn dollars(run: &Run) -> Option<f64> {
    run.usage.and_then(|usage| usage.cost_usd)
}

#[test]
fn jobs_that_cost_a_dollar_and_deliver_nothing_stop_at_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "retake report usage --usd 1; test -e $SANDBOX/mended");
    let run = sandbox.run("{agent: builder, prompt: Try., retries: 50, budget: {usd: 5}}").failed();
    assert_eq!(run.task(".").failure, "the run's budget is spent ($5.00 of $5.00)");
    assert_eq!((dollars(&run), sandbox.starts().len()), (Some(5.0), 5));
    sandbox.retake(&["status", &run.id]).ok().says(&["$5.00", "--budget USD"]);

    sandbox.write("mended", "");
    sandbox.ended(sandbox.retake(&["retry", "--json", &run.id])).failed();
    assert_eq!(sandbox.starts().len(), 5);
    let raised = sandbox.retake(&["retry", "--json", &run.id, "--budget", "6"]);
    assert_eq!(dollars(&sandbox.ended(raised).completed()), Some(6.0));
}

#[test]
fn reviews_count_against_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "agent",
        "retake report usage --usd 1
        [ $RETAKE_PHASE = build ] || retake report verdict reject --finding 'Not yet.'",
    );
    let plan = "{agent: agent, prompt: Try., review: light, max_attempts: 50, budget: {usd: 5}}";
    let run = sandbox.run(plan).failed();
    assert_holds(&run.task(".").failure, &["$5.00 of $5.00"]);
    assert_eq!((run.attempts(".").len(), sandbox.starts().len()), (3, 5));
}

#[test]
fn token_and_job_budgets_stop_an_agent_that_reports_no_cost() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "retake report usage --input-tokens 60 --output-tokens 40; false");
    let run = sandbox.run(
        "
        agent: builder
        retries: 50
        tasks:
          - {key: tokens, prompt: Try., budget: {tokens: 250}}
          - {key: jobs, prompt: Try., budget: {jobs: 2}}",
    );
    assert_eq!(run.task("tokens").failure, "the budget of `tokens` is spent (300 of 250 tokens)");
    assert_eq!(run.task("jobs").failure, "the budget of `jobs` is spent (2 of 2 jobs)");
    assert_eq!((dollars(&run), sandbox.starts().len()), (None, 5));
    let status = sandbox.retake(&["status", &run.id]).ok().says(&["unknown", "--budget-tokens N"]);
    assert!(!status.stdout.contains("$0"), "{status}");

    let raised = sandbox.retake(&["retry", "--json", &run.id, "jobs", "--budget-jobs", "3"]);
    assert_holds(&sandbox.ended(raised).task("jobs").failure, &["3 of 3 jobs"]);
    assert_eq!(sandbox.starts().len(), 6);
}

#[test]
fn cost_rolls_up_the_tree_and_is_a_lower_bound_when_some_is_unknown() {
    let sandbox = Sandbox::new();
    sandbox.agent("priced", "retake report usage --usd 0.25");
    sandbox.agent("silent", "true");
    sandbox.agent("reviewer", APPROVES_FOR_A_DOLLAR);
    let run = sandbox.run(
        "
        agent: priced
        tasks:
          - key: a
            prompt: A
            tasks: [{key: b, prompt: B, review: {evaluators: [{name: r, agent: reviewer, prompt: R}]}}]
          - {key: c, prompt: C, agent: silent}",
    );
    let costs = |task: &Task| [task.usage, task.total_usage].map(|usage| usage?.cost_usd);
    assert_eq!(costs(run.task("a/b")), [Some(1.25), Some(1.25)]);
    assert_eq!(costs(run.task("a")), [Some(0.25), Some(1.5)]);
    assert_eq!(costs(run.task("c")), [None, None]);
    sandbox.retake(&["status", &run.id]).ok().says(&["at least $1.50"]);
}

#[test]
fn a_resumed_session_is_charged_once_and_capped_at_what_is_left() {
    let sandbox = Sandbox::new();
    sandbox.claude(
        "init
        if [ $resumed ]; then result 3 300; else retake report question 'Go on?' >&2; result 1 100; fi",
    );
    let id = sandbox.run("{prompt: Ask., budget: {usd: 10}}").in_state(RunState::Waiting).id;
    sandbox.retake(&["answer", &id, ".", "Yes."]).ok();
    let run = sandbox.wait(&id).completed();
    let jobs: Vec<_> = run.task(".").jobs.iter().filter_map(|job| job.usage?.cost_usd).collect();
    assert_eq!((jobs, run.usage.unwrap().tokens.unwrap().output), (vec![1.0, 2.0], 300));
    assert_holds(&sandbox.read("claude-args"), &["budget-usd=10.0", "budget-usd=9.0"]);
}

#[test]
fn jobs_in_flight_share_a_budget_and_one_that_uses_up_its_share_goes_on() {
    let sandbox = Sandbox::new();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.claude(
        r#"init; hold all
        if [ $RETAKE_TASK != t0 ]; then result 1
        elif [ $resumed ]; then result 4
        else end '"subtype":"error_max_budget_usd","total_cost_usd":2.5'; fi"#,
    );
    let tasks: Vec<_> = (0..8).map(|number| format!("{{key: t{number}, prompt: Go.}}")).collect();
    let plan =
        format!("{{retries: 0, budget: {{usd: 20, jobs: 8}}, tasks: [{}]}}", tasks.join(","));
    let id = sandbox.submit(&plan);
    sandbox.gate("all").reached(8);
    assert_eq!(sandbox.read("claude-args").matches("--max-budget-usd=2.5").count(), 8);
    sandbox.gate("all").open();
    assert_eq!(dollars(&sandbox.wait(&id).completed()), Some(11.0));
}

#[test]
fn jobs_killed_before_they_report_a_cost_are_bounded_by_retries_and_by_tokens() {
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"init; echo '{"type":"assistant","message":{"id":"m","usage":{"input_tokens":100}}}'; kill -9 $$"#,
    );
    let run = sandbox.run(
        "
        budget: {usd: 5}
        tasks: [{key: a, prompt: A}, {key: b, prompt: B, retries: 50, budget: {tokens: 200}}]",
    );
    assert_holds(&run.task("a").failure, &["failed 3 times"]);
    assert_holds(&run.task("b").failure, &["200 of 200 tokens"]);
    assert_eq!((dollars(&run), run.progress.unwrap().unpriced_jobs), (None, 5));
    assert_eq!(sandbox.read("claude-args").matches("--max-budget-usd=").count(), 5);
    assert!(sandbox.read("claude-args").matches("--max-budget-usd=2.5").count() >= 2);
}

#[test]
fn exit_0_at_a_cap_is_a_failure_that_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"init; end '"subtype":"error_max_'$RETAKE_TASK'","errors":["Reached the limit on '$RETAKE_TASK'"]'"#,
    );
    let run =
        sandbox.run("tasks: [{key: turns, prompt: A}, {key: budget_usd, prompt: B}]").failed();
    for path in ["turns", "budget_usd"] {
        assert_holds(&run.task(path).failure, &["stopped at a cap", &format!("limit on {path}")]);
    }
    assert_eq!(sandbox.starts().len(), 2);
}

/// An agent that meets a usage limit while the file `resets-at` holds a time to come.
const LIMITED: &str = r#"init
resets_at=$(cat $SANDBOX/resets-at)
if [ "$ANTHROPIC_API_KEY" != another-key ] && [ $(date +%s) -lt $resets_at ]; then
    echo >>$SANDBOX/refusals
    echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$resets_at'}}'
    end '"subtype":"success","is_error":true,"api_error_status":429,"result":"Limit reached"'
    exit 1
fi
result"#;

/// Installs it, and gives the end of its limit in seconds since the epoch.
pub fn limit_for(sandbox: &Sandbox, time: Duration) -> i64 {
    let end = (SystemTime::now() + time).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    sandbox.write("resets-at", end.to_string());
    sandbox.set_env("ANTHROPIC_API_KEY", "the-usual-key");
    sandbox.claude(LIMITED);
    end.cast_signed()
}

fn twenty_tasks() -> String {
    let tasks: Vec<_> =
        (0..20).map(|number| format!("{{key: t{number}, prompt: Work.}}")).collect();
    format!("{{retries: 0, max_attempts: 1, budget: {{jobs: 20}}, tasks: [{}]}}", tasks.join(", "))
}

pub fn paused(run: &Run) -> Vec<i64> {
    let waits = run.tasks.iter().filter_map(|task| task.waiting.as_ref());
    let limited = waits.filter(|waiting| waiting.reason() == WaitReason::RateLimit);
    limited.map(|waiting| waiting.end_time.unwrap().seconds).collect()
}

#[test]
fn a_usage_limit_pauses_one_program_and_key_across_a_restart_and_others_go_on() {
    let sandbox = Sandbox::new();
    let end = limit_for(&sandbox, Duration::from_secs(3_600));
    sandbox.agent("other", "true");
    let mut servers = Setup::one_process().flags(&["--slots=2"]).start(&sandbox);
    // Only with no server named does a run get the shell's key.
    sandbox.set_env("RETAKE_SERVER", "");
    let id = sandbox.submit(&twenty_tasks());
    sandbox.status_when(&id, "all twenty are paused", |run| paused(run).len() == 20);
    let refusals = sandbox.read("refusals").len();
    assert!(refusals <= 2, "{refusals} jobs met the limit, in 2 slots");

    servers.kill();
    servers.start();
    let same_key = sandbox.submit("prompt: Work.");
    sandbox.run("{agent: other, prompt: Work.}").completed();
    sandbox.set_env("ANTHROPIC_API_KEY", "another-key");
    sandbox.run("prompt: Work.").completed();

    assert_eq!(paused(&sandbox.status(&id)), [end; 20]);
    assert_eq!(paused(&sandbox.status(&same_key)), [end]);
    assert_eq!(sandbox.read("refusals").len(), refusals);
    let fleet: ListExecutorsResponse = sandbox.retake(&["executors", "--json"]).ok().json();
    assert_eq!(fleet.pauses.len(), 1);
    sandbox.retake(&["status", &id]).ok().says(&["rate limit"]);
    assert!(!sandbox.retake(&["events", "--json", &id]).ok().stdout.contains("the-usual-key"));
}

#[test]
fn paused_tasks_go_on_at_the_reset_after_a_restart_at_no_cost_in_attempts() {
    let sandbox = Sandbox::new();
    // The first job names a reset a few seconds ahead of itself, however late it starts.
    sandbox.claude(&format!(
        "[ -e $SANDBOX/resets-at ] || echo $(($(date +%s) + 5)) >$SANDBOX/resets-at\n{LIMITED}"
    ));
    let mut servers = Setup::one_process().flags(&["--slots=1"]).start(&sandbox);
    let id = sandbox.submit(&twenty_tasks());
    sandbox.status_when(&id, "a job has met the limit", |run| {
        run.tasks.iter().flat_map(|task| &task.jobs).any(|job| job.failure.is_some())
    });
    servers.kill();
    servers.start();

    let run = sandbox.wait(&id).completed();
    assert_eq!((sandbox.read("refusals").len(), sandbox.starts().len()), (1, 21));
    assert!(run.tasks.iter().all(|task| task.attempt == 1));
}

#[test]
fn a_dollar_budget_warns_of_an_agent_that_reports_no_cost() {
    let sandbox = Sandbox::new();
    sandbox.program("codex", "false");
    let warning = |plan| sandbox.retake(&["validate", &sandbox.plan(plan)]).ok().stderr;
    let unbounded = warning("{agent: codex, budget: {usd: 5}, tasks: [{key: a, prompt: A}]}");
    assert_holds(&unbounded, &["`codex` reports no cost", "`tokens` or `jobs`"]);
    assert_eq!(warning("{agent: codex, prompt: A, budget: {usd: 5, jobs: 9}}"), "");
    assert_eq!(warning("{agent: codex, prompt: A}"), "");
}
