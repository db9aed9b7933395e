//! `escalate`, `fallback`, new keys and prices.

use std::time::Duration;

use retake_proto::v1::{Run, Task};

use crate::harness::{RunExt, Sandbox, Setup};
use crate::money::{limit_for, paused};

const AN_HOUR: Duration = Duration::from_secs(3_600);

fn agents(task: &Task) -> Vec<&str> {
    task.jobs.iter().map(|job| &*job.agent).filter(|agent| !agent.is_empty()).collect()
}

#[test]
fn a_task_that_its_first_agent_fails_is_finished_by_its_second() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("cheap", "echo half >draft; echo 41 >answer");
    sandbox.agent("strong", "grep -q 'it is 41'; echo 42 >answer");
    let plan = sandbox.plan(
        "{repo: repo, agent: cheap, tasks: [{key: sum, prompt: Add up.}], \
          checks: ['echo it is $(cat answer); grep -q 42 answer']}",
    );
    sandbox.retake(&["validate", &plan, "--escalate", "strong"]).ok().says(&["cheap, then strong"]);
    let run = sandbox.ended(sandbox.retake(&["run", "--json", &plan, "--escalate", "strong"]));

    let run = run.completed();
    assert_eq!(["answer", "draft"].map(|file| repo.show(&run.branch, file)), ["42", "half"]);
    let builders: Vec<_> = run.attempts("sum").iter().map(|it| (&*it.agent, agents(it))).collect();
    assert_eq!(builders, [("cheap", vec!["cheap"]), ("strong", vec!["strong"])]);
    sandbox.retake(&["events", &run.id]).ok().says(&[", cheap)", ", strong)"]);
}

#[test]
fn a_run_whose_agent_meets_a_usage_limit_finishes_on_its_fallback_across_a_restart() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    limit_for(&sandbox, AN_HOUR);
    sandbox.agent(
        "spare",
        "case $RETAKE_PHASE in build) hold work; touch $RETAKE_TASK ;; \
         *) retake report verdict approve ;; esac",
    );
    let mut servers = Setup::four_processes().start(&sandbox);
    let id = sandbox.submit(
        "{repo: repo, fallback: [spare], retries: 0, \
          tasks: [{key: a, prompt: Work., review: light}, {key: b, prompt: Work., needs: [a]}]}",
    );
    sandbox.gate("work").reached(1);
    servers.kill();
    servers.start();
    sandbox.gate("work").open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "a", "b"]);
    assert_eq!(agents(run.task("a")), ["claude", "spare", "spare"]);
    assert_eq!(agents(run.task("b")), ["spare"]);
    assert_eq!(sandbox.starts_of("stand-in").len(), 1);
}

#[test]
fn a_retry_with_a_new_key_is_not_held_by_the_old_keys_pause() {
    let sandbox = Sandbox::new();
    limit_for(&sandbox, AN_HOUR);
    let is_paused = |run: &Run| paused(run).len() == 1;
    let [waiting, cancelled] = [(); 2].map(|()| sandbox.submit("prompt: Work."));
    for id in [&waiting, &cancelled] {
        sandbox.status_when(id, "it is paused", is_paused);
    }
    sandbox.retake(&["cancel", &cancelled]).ok();
    sandbox.retake(&["retry", &waiting]).exits(2);

    sandbox.set_env("ANTHROPIC_API_KEY", "another-key");
    for id in [&waiting, &cancelled] {
        sandbox.ended(sandbox.retake(&["retry", "--json", id])).completed();
        assert!(!sandbox.retake(&["events", "--json", id]).ok().stdout.contains("another-key"));
    }
}

#[test]
fn a_price_bounds_an_agent_that_reports_only_tokens_and_is_shown_as_an_estimate() {
    let sandbox = Sandbox::new();
    sandbox.program("spend", "retake report usage --input-tokens 500000 --output-tokens 100000");
    let run = sandbox.run(
        "
        agents: {counter: {command: spend && false, price: {input: 2, output: 10}}}
        agent: counter
        prompt: Try.
        retries: 50
        budget: {usd: 5}",
    );
    let run = run.failed();
    assert_eq!(run.task(".").failure, "the run's budget is spent (~$6.00 of $5.00)");
    assert_eq!((run.usage.unwrap().cost_usd, run.usage.unwrap().estimated), (Some(6.0), true));
    sandbox.retake(&["status", &run.id]).ok().says(&["Cost: ~$6.00", "estimated from prices"]);
}
