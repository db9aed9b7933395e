//! The list of runs, and addresses.

use retake_proto::v1::SubmitRunRequest;
use retake_proto::v1::submit_run_request::Source;

use super::{browser, visit};
use crate::harness::{RunExt, Sandbox, Setup, block_on};

#[test]
fn an_old_run_is_found_and_back_returns_to_the_same_place() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", "true");
    let tasks = ["a", "b", "c"].map(|key| format!("{{key: {key}, prompt: Task {key}}}")).join(", ");
    let oldest = format!(
        "{{title: Set DEBUG=1, agent: builder, tasks: [{tasks}],
          labels: {{sprint: week 42, long: {}}}}}",
        "x".repeat(200)
    );
    let id = sandbox.run(&oldest).completed().id;
    let mut api = servers.api();
    for number in 0..120 {
        let plan = format!(
            "{{prompt: Filler {number}, runs_on: gpu, agent: a, agents: {{a: {{command: 'true'}}}}}}"
        );
        let source = Some(Source::PlanText(plan));
        block_on(api.submit_run(SubmitRunRequest { source, ..Default::default() })).unwrap();
    }
    visit(&sandbox, &browser, "finding", &[&id]);
    let listed = sandbox.retake(&["list", "--search", "sprint=week 42"]).ok().says(&[&id]);
    assert!(!listed.stdout.contains("Filler"), "{listed}");
}

#[test]
fn the_list_shows_every_kind_of_trouble_with_its_cause() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.claude("init; result 1.25");
    sandbox.agent(
        "builder",
        r#"case $RETAKE_TASK in q*) retake report question "Why $RETAKE_TASK?" ;; slow) hold slow ;; esac"#,
    );
    let failing = "{key: a-task-with-quite-a-long-key, prompt: Bad, max_attempts: 1,
                    checks: [test -e the-file-whose-lack-is-the-cause]}";
    let priced = "{key: priced, prompt: Priced, agent: claude}";
    sandbox
        .run(&format!("{{title: Ended, agent: builder, tasks: [{failing}, {priced}]}}"))
        .failed();
    let questions: Vec<_> = (1..=6).map(|it| format!("{{key: q{it}, prompt: Ask {it}}}")).collect();
    sandbox.run(&format!("{{title: Curious, agent: builder, tasks: [{}]}}", questions.join(", ")));
    sandbox.submit(&format!(
        "{{title: Limping, agent: builder, tasks: [{failing}, {{key: slow, prompt: Slow}}]}}"
    ));
    visit(&sandbox, &browser, "trouble", &[]);
    sandbox.retake(&["list"]).ok().says(&["a task has stopped"]);
}

#[test]
fn stats_compare_builders_evaluators_and_checks_and_estimates_are_marked() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.program("second-try", r#"! mkdir "$SANDBOX/tried""#);
    sandbox.program("count-tokens", "touch a; retake report usage --output-tokens 1000000");
    sandbox.program(
        "critic",
        r#"[ "$RETAKE_ATTEMPT" = 1 ] || exec retake report verdict approve
        retake report verdict reject --finding Wrong."#,
    );
    let run = sandbox.run(
        "{title: Counted, prompt: Work., agent: cheap, escalate: [strong], checks: second-try,
          repo: repo, labels: {team: web}, review: {evaluators: [{name: picky, agent: critic}]},
          agents: {cheap: {command: count-tokens, price: {input: 1, output: 2}},
                   strong: {command: touch b}, critic: {command: critic}}}",
    );
    run.completed();
    visit(&sandbox, &browser, "stats", &[]);
}
