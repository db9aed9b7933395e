//! Checks, evaluators, arbiters and the fix attempts that they cause.

use retake_proto::v1::{FailureKind, Phase, RejectionCause, TaskState, event};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

const COUNT_ATTEMPTS: &str = "echo $RETAKE_ATTEMPT >attempt";
const APPROVE: &str = "retake report verdict approve";
const REVIEWED: &str = "
repo: repo
agent: builder
prompt: Write the file.
review: {evaluators: [{name: only, agent: reviewer}]}";

/// A reviewer that rejects the first attempt for `finding`, and approves any other.
fn reject_once(finding: &str) -> String {
    let reject = format!("retake report verdict reject --finding '{finding}'");
    format!("if [ $RETAKE_ATTEMPT = 1 ]; then {reject}; else {APPROVE}; fi")
}

#[test]
fn a_failing_check_goes_back_to_the_builder_and_no_evaluator_is_paid_to_read_it() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >>attempts");
    sandbox.agent("reviewer", APPROVE);
    sandbox.program("check", "grep -q 2 attempts || { echo 'expected 2, found 1'; exit 1; }");
    let run = sandbox.run(&format!("{REVIEWED}\nchecks: check")).completed();

    assert_eq!(run.attempts(".")[0].rejection.as_ref().unwrap().cause(), RejectionCause::Check);
    let starts = sandbox.starts();
    let order: Vec<_> = starts.iter().map(|start| (&*start.agent, start.attempt)).collect();
    assert_eq!(order, [("builder", 1), ("builder", 2), ("reviewer", 2)]);
    assert_holds(&starts[1].prompt, &["Write the file.", "expected 2, found 1"]);
    assert_eq!(repo.show(&run.branch, "attempts"), "1\n2");
}

#[test]
fn evaluators_run_at_once_and_what_they_change_is_thrown_away() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "agent",
        &format!(
            "case $RETAKE_PHASE in
               build) echo built >file ;;
               evaluate) grep -q built file; echo spoilt >file; touch litter; hold all; {APPROVE} ;;
               arbitrate) grep -q built file; {APPROVE} ;;
             esac"
        ),
    );
    let id =
        sandbox.submit("{repo: repo, agent: agent, review: standard, retries: 0, prompt: Go.}");
    sandbox.gate("all").reached(4).open();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "file"]);
    assert_eq!(repo.show(&run.branch, "file"), "built");
}

#[test]
fn one_rejection_in_three_stops_a_task_under_all_but_not_under_majority() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    sandbox.agent("yes", APPROVE);
    sandbox.agent("no", "retake report verdict reject --finding 'Not like that'");
    let run = |rule| {
        let evaluators = "[{name: a, agent: yes}, {name: b, agent: no}, {name: c, agent: yes}]";
        let review = format!("{{evaluators: {evaluators}, arbiter: {{rule: {rule}}}}}");
        sandbox.run(&format!("{{agent: builder, max_attempts: 1, review: {review}, prompt: Go.}}"))
    };
    assert_holds(&run("all").failed().reason, &["rejected by b"]);
    run("majority").completed();
}

#[test]
fn after_a_rejection_and_a_restart_the_fix_prompt_holds_the_findings_text() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::one_process().flags(&["--name=worker"]).start(&sandbox);
    sandbox.agent("builder", COUNT_ATTEMPTS);
    let verdict = reject_once("[critical] src/db.rs:42: the connection is never closed");
    sandbox.agent("reviewer", &format!("hold verdict; {verdict}"));
    let id = sandbox.submit(REVIEWED);

    // A drained executor is given no job, so only the restarted server can write the fix prompt.
    sandbox.gate("verdict").reached(1);
    sandbox.retake(&["executors", "drain", "worker"]).ok();
    sandbox.gate("verdict").open();
    sandbox.status_when(&id, "there is a fix attempt", |run| run.task(".").attempt == 2);
    servers.kill();
    assert_eq!(sandbox.starts_of("builder").len(), 1);
    servers.start();

    sandbox.wait(&id).completed();
    let prompt = &sandbox.starts_of("builder")[1].prompt;
    assert_holds(prompt, &["Write the file.", "src/db.rs:42", "the connection is never closed"]);
}

#[test]
fn an_evaluator_that_gives_no_verdict_is_retried_alone_and_spends_no_attempt() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "echo 'VERDICT: approve' >file");
    sandbox.agent("steady", APPROVE);
    sandbox.agent(
        "erratic",
        &format!(
            r#"case $(grep -c ^erratic "$SANDBOX/starts") in
                 1) printf '{{"decision":\377 rubbish' ;;
                 2) git diff $RETAKE_BASE; echo approve ;;
                 3) {APPROVE}; exit 1 ;;
                 4) retake report verdict reject || true ;;
                 *) {APPROVE} ;;
               esac"#
        ),
    );
    let review = "{evaluators: [{name: a, agent: steady}, {name: b, agent: erratic}]}";
    let plan = format!("{{repo: repo, agent: builder, retries: 4, review: {review}, prompt: Go.}}");
    let run = sandbox.run(&plan).completed();
    assert_eq!(run.attempts(".").len(), 1);
    assert_eq!(["builder", "steady", "erratic"].map(|it| sandbox.starts_of(it).len()), [1, 1, 5]);
}

#[test]
fn an_evaluator_that_times_out_is_retried_and_is_never_an_approval() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", COUNT_ATTEMPTS);
    sandbox.agent("reviewer", "hold for-good");
    // The limit is the roll-up's alone, so only the reviewer can meet it.
    let run = sandbox.run(
        "
        repo: repo
        timeout: 0.3s
        retries: 1
        review: {evaluators: [{name: only, agent: reviewer}]}
        tasks: [{key: a, agent: builder, timeout: 1h, review: none, prompt: Go.}]",
    );
    let run = run.failed();
    let [root] = run.attempts(".")[..] else { panic!("an attempt was spent") };
    let failures: Vec<_> =
        root.jobs.iter().filter_map(|it| Some(it.failure.as_ref()?.kind())).collect();
    assert_eq!(failures, [FailureKind::TimedOut; 2]);
    assert_holds(&root.failure, &["evaluator `only`", "timeout"]);
    assert_eq!(repo.refs("refs/heads"), ["refs/heads/main"]);
}

#[test]
fn a_fix_attempt_that_changes_nothing_ends_the_loop_at_once() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "echo same >file");
    sandbox.agent("reviewer", "retake report verdict reject --finding 'Still wrong'");
    let run = sandbox.run(&format!("{REVIEWED}\nmax_attempts: 10")).failed();
    assert_holds(&run.reason, &["changed nothing"]);
    assert_eq!(["builder", "reviewer"].map(|it| sandbox.starts_of(it).len()), [2, 1]);
}

#[test]
fn a_fix_attempt_that_undoes_everything_is_said_to_change_nothing_and_the_base_is_never_replaced() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        "case $RETAKE_ATTEMPT in 1) touch bad ;; 2) rm bad ;; 3) touch good ;; esac",
    );
    sandbox.agent(
        "reviewer",
        "if [ -e good ]; then retake report verdict approve; else retake report verdict reject --finding No; fi",
    );
    let run = sandbox.run(REVIEWED).completed();
    assert_eq!(
        run.attempts(".").iter().map(|it| it.unchanged).collect::<Vec<_>>(),
        [false, true, false]
    );
    assert_holds(&sandbox.starts_of("reviewer")[1].prompt, &["The builder changed nothing"]);
    assert_eq!(repo.rev(&format!("{}^", run.branch)), repo.rev("main"));
}

#[test]
fn the_arbiter_sees_earlier_rounds_and_may_dismiss_a_reviewer_that_reverses_itself() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", COUNT_ATTEMPTS);
    sandbox.agent(
        "reviewer",
        r#"[ $RETAKE_ATTEMPT = 1 ] && wish=tabs || wish=spaces
           retake report verdict reject --finding "Indent with $wish""#,
    );
    sandbox.agent(
        "arbiter",
        r#"if [ $(grep -o 'Indent with [a-z]*' | sort -u | wc -l) = 2 ]
           then retake report verdict approve --dismiss '1:It reverses the last round'
           else retake report verdict reject --uphold 1; fi"#,
    );
    let plan = REVIEWED.replace("}]}", "}], arbiter: {agent: arbiter}}");
    let run = sandbox.run(&plan).completed();
    assert_eq!(repo.show(&run.branch, "attempt"), "2");
    let ruling = &run.task(".").arbitration.as_ref().unwrap().rulings[0];
    assert_eq!((ruling.upheld, &*ruling.reason), (false, "It reverses the last round"));
}

#[test]
fn a_task_lands_once_after_a_crash_just_after_its_approval() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::one_process().flags(&["--name=worker"]).start(&sandbox);
    sandbox.agent("builder", "touch $RETAKE_TASK");
    sandbox.agent("reviewer", &format!("hold verdict; {APPROVE}"));
    let id = sandbox.submit(
        "
        repo: repo
        agent: builder
        tasks:
          - {key: a, prompt: Go.}
          - {key: b, prompt: Go., review: {evaluators: [{name: only, agent: reviewer}]}}",
    );
    sandbox.gate("verdict").reached(1);
    sandbox.status_when(&id, "a has landed", |run| run.task("a").state() == TaskState::Completed);
    sandbox.retake(&["executors", "drain", "worker"]).ok();
    sandbox.gate("verdict").open();
    sandbox.status_when(&id, "b is approved", |run| run.task("b").phase() == Phase::Land);
    servers.kill();
    servers.start();

    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "a", "b"]);
    assert_eq!(repo.git(&["rev-list", "--count", "--merges", &run.branch]), "1");
    let events = sandbox.events(&id);
    let landings = events.iter().filter(|it| matches!(it.kind, Some(event::Kind::TaskLanded(_))));
    assert_eq!(landings.map(|it| &it.task_path).collect::<Vec<_>>(), ["a", "b", "."]);
    assert_eq!(sandbox.starts().len(), 3);
}

#[test]
fn a_rejected_roll_up_is_fixed_on_top_of_its_subtasks_which_are_not_built_again() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "touch leaf-${RETAKE_TASK##*/}");
    sandbox.agent("joiner", "ls leaf-* >index");
    sandbox.agent("reviewer", &reject_once("Nothing lists the leaves"));
    let run = sandbox.run(
        "
        repo: repo
        tasks:
          - key: top
            tasks:
              - key: middle
                agent: joiner
                review: {evaluators: [{name: only, agent: reviewer}]}
                tasks:
                  - {key: a, agent: builder, review: none, prompt: Go.}
                  - {key: b, agent: builder, review: none, prompt: Go.}",
    );
    assert_eq!(repo.show(&run.completed().branch, "index"), "leaf-a\nleaf-b");
    assert_eq!(sandbox.starts_of("builder").len(), 2);
    let [fix] = &sandbox.starts_of("joiner")[..] else { panic!("{:#?}", sandbox.starts()) };
    assert_eq!((&*fix.task, fix.attempt), ("top/middle", 2));
    assert_holds(&fix.prompt, &["Nothing lists the leaves"]);
}
