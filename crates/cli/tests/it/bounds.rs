//! Every loop has a bound, and a person can stop a run or reopen it.

use retake_proto::v1::{Phase, RunState, TaskState, WaitReason};

use crate::harness::{RunExt, Sandbox, assert_holds, is_alive};

#[test]
fn when_max_attempts_is_spent_the_commit_is_kept_and_independent_work_goes_on() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >$RETAKE_TASK");
    let run = sandbox.run(
        "
        repo: repo
        agent: builder
        tasks:
          - {key: doomed, prompt: Go., checks: 'false', max_attempts: 2}
          - {key: dependent, prompt: Go., needs: [doomed]}
          - {key: free, prompt: Go.}",
    );
    let run = run.failed();
    assert_holds(&run.reason, &["doomed", "max_attempts (2)"]);
    let states = ["doomed", "dependent", "free"].map(|path| run.task(path).state());
    assert_eq!(states, [TaskState::Failed, TaskState::Pending, TaskState::Completed]);
    let waiting = run.task("dependent").waiting.as_ref().unwrap();
    assert_eq!((waiting.reason(), &*waiting.paths), (WaitReason::Needs, &["doomed".into()][..]));

    repo.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(repo.show(&run.task("doomed").commit, "doomed"), "2");
    assert_eq!(repo.refs("refs/heads"), ["refs/heads/main"]);
}

#[test]
fn a_crash_costs_a_retry_but_no_attempt_and_the_next_job_has_its_work() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo step >>steps; echo 'out of luck' >&2; [ $(wc -l <steps) = 4 ]");
    let run = sandbox.run("{repo: repo, agent: builder, retries: 2, prompt: Go.}").failed();
    assert_holds(&run.reason, &["3 times", "out of luck"]);
    assert_eq!(sandbox.starts().iter().map(|start| start.attempt).collect::<Vec<_>>(), [1; 3]);

    let run = sandbox.ended(sandbox.retake(&["retry", &run.id, "--json"])).completed();
    assert_eq!(repo.show(&run.branch, "steps").lines().count(), 4);
}

#[test]
fn an_agent_a_set_up_and_a_check_are_each_stopped_at_their_time_limit() {
    let sandbox = Sandbox::new();
    sandbox.agent("stuck", "hold for-good");
    sandbox.agent("quick", "true");
    let run = sandbox.run(
        "
        retries: 0
        max_attempts: 1
        agent: quick
        tasks:
          - {key: agent, prompt: Go., timeout: 0.3s, agent: stuck}
          - {key: setup, prompt: Go., setup_timeout: 0.3s, setup: hold for-good}
          - key: check
            timeout: 0.3s
            checks: hold for-good
            tasks: [{key: a, prompt: Go., timeout: 1h, checks: []}]",
    );
    let run = run.failed();
    assert_holds(&run.task("agent").failure, &["`timeout`"]);
    assert_holds(&run.task("setup").failure, &["`setup_timeout`"]);
    assert_holds(&run.task("check").failure, &["hold for-good"]);
    let processes = sandbox.processes();
    assert!(!processes.iter().any(|it| it.command.contains("for-good")), "{processes:#?}");
}

#[test]
fn a_budget_counts_failed_jobs_and_a_retry_can_raise_it() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "retake report usage --usd 1; echo >>steps; [ $(wc -l <steps) = 4 ]");
    let run = sandbox.run("{agent: builder, retries: 9, budget: {usd: 3}, prompt: Go.}").failed();
    assert_holds(&run.reason, &["budget is spent"]);
    assert_eq!((run.usage.unwrap().cost_usd, sandbox.starts().len()), (Some(3.0), 3));

    let run = sandbox.ended(sandbox.retake(&["retry", &run.id, "--budget=5", "--json"]));
    assert_eq!(run.completed().usage.unwrap().cost_usd, Some(4.0));
}

#[test]
fn budgets_of_jobs_and_tokens_stop_only_their_own_subtree() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "retake report usage --output-tokens 100");
    let run = sandbox.run(
        "
        agent: builder
        max_attempts: 9
        tasks:
          - {key: jobs, prompt: Go., checks: 'false', budget: {jobs: 2}}
          - {key: tokens, prompt: Go., checks: 'false', budget: {tokens: 250}}
          - {key: free, prompt: Go.}",
    );
    let run = run.failed();
    let starts = |path| sandbox.starts().iter().filter(|start| start.task == path).count();
    assert_eq!(["jobs", "tokens", "free"].map(starts), [2, 3, 1]);
    assert_holds(&run.task("tokens").failure, &["the budget of `tokens` is spent"]);
    assert_eq!(run.task("free").state(), TaskState::Completed);
}

#[test]
fn cancel_ends_the_agent_and_retry_goes_on_from_its_work() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo step >>steps; hold finish");
    let id = sandbox.submit("{repo: repo, agent: builder, retries: 0, prompt: Go.}");
    sandbox.gate("finish").reached(1);
    sandbox.retake(&["cancel", &id]).ok().says(&["Cancelled", "retry"]);
    sandbox.status_when(&id, "the job has ended", |run| run.progress.unwrap().running_jobs == 0);
    sandbox.wait(&id).in_state(RunState::Cancelled);
    assert!(!is_alive(sandbox.starts()[0].pid));

    sandbox.gate("finish").open();
    let run = sandbox.ended(sandbox.retake(&["retry", &id, "--json"])).completed();
    assert_eq!(repo.show(&run.branch, "steps"), "step\nstep");
    sandbox.retake(&["retry", &id]).exits(2).complains(&["completed"]);
}

#[test]
fn cancelling_one_task_leaves_its_sibling_running_and_a_retry_pays_for_nothing_twice() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let tasks = "[{key: a, prompt: Go.}, {key: b, prompt: Go.}]";
    let id =
        sandbox.submit(&format!("{{repo: repo, agent: builder, checks: hold it, tasks: {tasks}}}"));
    sandbox.gate("it").reached(2);
    sandbox.retake(&["cancel", &id, "a"]).ok();
    sandbox.gate("it").open();
    let run = sandbox.wait(&id).failed();
    assert_eq!(
        (run.task("a").state(), run.task("a").phase()),
        (TaskState::Cancelled, Phase::Check)
    );
    assert_eq!(run.task("b").state(), TaskState::Completed);

    let run = sandbox.ended(sandbox.retake(&["retry", &id, "a", "--json"])).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "a", "b"]);
    assert_eq!(sandbox.starts().len(), 2);
}

#[test]
fn a_retry_can_bring_feedback_and_another_agent() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("weak", "echo wrong >answer");
    sandbox.agent("strong", "echo right >answer");
    let plan = "{repo: repo, agent: weak, checks: grep right answer, max_attempts: 1, prompt: Go.}";
    let id = sandbox.run(plan).failed().id;
    sandbox.retake(&["retry", &id, "--agent=absent"]).exits(2).complains(&["`absent`"]);
    let retry = ["retry", &id, "--agent=strong", "--feedback=Think again", "--json"];
    sandbox.ended(sandbox.retake(&retry)).completed();
    assert_holds(&sandbox.starts_of("strong")[0].prompt, &["Think again", "grep right answer"]);
}
