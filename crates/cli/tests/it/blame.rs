//! A change is blamed only for its own faults: not for the base's, a flake's or the provider's.

use retake_proto::v1::{FailureCause, RejectionCause, WaitCause};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, eventually};

const THREE: &str = "[{key: a, prompt: A}, {key: b, prompt: B}, {key: c, prompt: C}]";

fn three_with(settings: &str) -> String {
    format!("{{repo: repo, agent: builder, tasks: {THREE}, {settings}}}")
}

#[test]
fn a_red_test_on_the_base_costs_the_attempts_of_one_task_and_is_named() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >$RETAKE_TASK");
    sandbox.program("check", "echo 'test_old FAILED'; false");
    let run = sandbox.run(&three_with("checks: check")).failed();

    assert_eq!(sandbox.starts().len(), 3 + 2);
    let mender = run.tasks.iter().find(|it| it.failure_cause() == FailureCause::Base).unwrap();
    let base = mender.base_failure.clone().unwrap().on_base.unwrap();
    assert_eq!(base.commit, repo.rev("HEAD"));
    assert_holds(&base.output, &["test_old FAILED"]);
    let waits = run.tasks.iter().filter_map(|task| task.waiting.as_ref());
    assert_eq!(waits.filter(|waiting| waiting.cause() == WaitCause::Base).count(), 2);
}

#[test]
fn the_task_whose_job_it_is_mends_the_base_and_the_others_need_no_second_build() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.agent(
        "builder",
        "case $RETAKE_TASK-$RETAKE_ATTEMPT in
           a-1) touch a ;;
           a-2) hold mend; touch mended ;;
           *) hold others; touch $RETAKE_TASK ;;
         esac",
    );
    let id = sandbox.submit(&three_with("checks: test -e mended"));
    sandbox.gate("mend").reached(1);
    sandbox.gate("others").open();
    sandbox.status_when(&id, "b and c wait for a", |run| {
        ["b", "c"]
            .iter()
            .all(|key| run.task(key).waiting.as_ref().is_some_and(|it| it.paths == ["a"]))
    });
    sandbox.gate("mend").open();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "a", "b", "c", "mended"]);
    assert_eq!(sandbox.starts().len(), 4);
}

#[test]
fn a_missing_tool_buys_no_fix_attempt_and_retry_goes_on_once_it_is_installed() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let run = sandbox.run(&three_with("checks: my-linter .")).failed();
    assert_holds(&run.reason, &["`my-linter` was not found", "Install it"]);

    sandbox.program("my-linter", "true");
    sandbox.ended(sandbox.retake(&["retry", "--json", &run.id])).completed();
    assert_eq!(sandbox.starts().len(), 3);
}

#[test]
fn a_program_that_the_task_brings_is_not_called_missing_when_it_has_a_fault() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent(
        "builder",
        "if [ -e greet ]; then echo true; else echo ehco; fi >new; mv new greet; chmod +x greet",
    );
    let run =
        sandbox.run("{repo: repo, agent: builder, prompt: Go., checks: 'PATH=.:$PATH greet'}");
    assert_eq!(run.completed().task(".").attempt, 2);
}

#[test]
fn with_no_repository_a_check_cannot_pass_on_what_its_first_run_left() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    sandbox.program("check", "[ -e snapshot ] || { touch snapshot; false; }");
    sandbox.run("{agent: builder, prompt: Go., checks: check, max_attempts: 1}").failed();
}

#[test]
fn a_check_that_the_change_makes_hang_is_a_rejection_with_its_output_so_far() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "if [ -e loop ]; then mv loop done; else touch loop; fi");
    sandbox.program("check", "if [ -e loop ]; then echo 'running test_loop'; hold never; fi");
    let plan = "{repo: repo, agent: builder, prompt: Go., checks: check, check_timeout: 3s}";
    let run = sandbox.run(plan).completed();
    assert_eq!(run.attempts(".")[0].rejection.as_ref().unwrap().cause(), RejectionCause::Check);
    assert_holds(&sandbox.starts()[1].prompt, &["running test_loop", "time limit"]);
}

#[test]
fn a_flake_is_reported_as_one_and_buys_no_fix_attempt_unless_confirming_is_off() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >work");
    sandbox.program("check", "! mkdir $SANDBOX/failed-in-$RETAKE_RUN");
    let plan = "repo: repo\nagent: builder\nprompt: Go.\nchecks: check";
    let run = sandbox.run(plan).completed();
    assert_eq!((run.task(".").attempt, &*run.task(".").flaky_checks), (1, &["check".into()][..]));
    let unconfirmed = sandbox.run(&format!("{plan}\nconfirm_checks: false")).completed();
    assert_eq!(unconfirmed.task(".").attempt, 2);
}

/// Fails if another is running, as checks do that bind one port.
const ONE_AT_A_TIME: &str = "mkdir $SANDBOX/port || { echo >>$SANDBOX/clashes; false; }
hold port; rmdir $SANDBOX/port";

#[test]
fn checks_that_clash_are_confirmed_alone_and_send_nothing_back() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.agent("builder", "touch $RETAKE_TASK");
    sandbox.program("check", ONE_AT_A_TIME);
    let id = sandbox.submit(&three_with("checks: check"));
    eventually("two clash", || !sandbox.read("clashes").is_empty());
    sandbox.gate("port").open();
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.starts().len(), 3);
}

#[test]
fn exclusive_checks_never_meet() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.agent("builder", "touch $RETAKE_TASK");
    sandbox.program("check", ONE_AT_A_TIME);
    let checks = "setup: hold set-up-$RETAKE_PHASE, checks: [{command: check, exclusive: true}]";
    ["set-up-build", "set-up-land"].iter().for_each(|name| sandbox.gate(name).open());
    let id = sandbox.submit(&three_with(checks));
    sandbox.gate("set-up-check").reached(3).open();
    sandbox.gate("port").reached(1).open();
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.read("clashes"), "");
}

#[test]
fn a_fix_attempt_gets_the_summary_the_base_a_failure_of_setup_and_all_of_the_output() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        r#"case $RETAKE_ATTEMPT in
             1) touch long; retake report summary 'Add a long thing' ;;
             2) cp "$(grep -o '/.*check-output.txt' $RETAKE_PROMPT_FILE)" $SANDBOX/all-of-it
                mv long bad-dependency ;;
             3) mv bad-dependency good ;;
           esac"#,
    );
    sandbox.program("check", "if [ -e long ]; then seq 100000; false; fi");
    sandbox
        .program("install-all", "if [ -e bad-dependency ]; then echo 'no such package'; false; fi");
    let plan = "{repo: repo, agent: builder, prompt: Go., setup: install-all, checks: check}";
    sandbox.run(plan).completed();

    let starts = sandbox.starts();
    assert_holds(&starts[1].prompt, &["Add a long thing", &repo.rev("HEAD")]);
    assert_eq!(sandbox.read("all-of-it").lines().count(), 100_000);
    assert_holds(&starts[2].prompt, &["not fully set up", "no such package"]);
}

#[test]
fn an_outage_at_the_provider_pauses_and_spends_no_retry() {
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"init; end '"subtype":"success","is_error":true,"api_error_status":529,"result":"Overloaded"'; exit 1"#,
    );
    let id = sandbox.submit("{prompt: Go., retries: 0}");
    sandbox.status_when(&id, "it pauses", |run| {
        let waiting = run.task(".").waiting.clone().unwrap_or_default();
        waiting.cause() == WaitCause::Outage && waiting.end_time.is_some()
    });
}

#[test]
fn a_session_that_overflowed_starts_anew_from_the_work_so_far() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.claude(
        r#"init
        if [ -e half ] && [ ! $resumed ]; then touch whole; result; exit; fi
        touch half
        end '"subtype":"success","is_error":true,"terminal_reason":"prompt_too_long","result":"Prompt is too long"'
        exit 1"#,
    );
    let run = sandbox.run("{repo: repo, prompt: Go.}").completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "half", "whole"]);
    assert_eq!(sandbox.starts().len(), 2);
}
