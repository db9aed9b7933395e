//! What the report says beside the tree, and that the commands which it suggests work.

use retake_proto::v1::{TaskState, WaitCause};

use crate::harness::{RunExt, Sandbox};

/// The commands under `Next`, without the program's name and with values for their placeholders.
fn suggestions(sandbox: &Sandbox, run: &str) -> Vec<Vec<String>> {
    let status = sandbox.retake(&["status", run]).ok().stdout;
    let lines = status.lines().skip_while(|line| *line != "Next").skip(1);
    let words = |line: &str| {
        let words = line.split_whitespace().skip(1).take_while(|word| *word != "#");
        words.map(|word| if word == "N" { "9" } else { word }.to_owned()).collect()
    };
    lines.map(words).collect()
}

/// Runs each suggested command on a failed run of its own, and returns their subcommands.
fn try_every_suggestion(fail: impl Fn(&Sandbox) -> String) -> Vec<String> {
    let mut tried = Vec::new();
    loop {
        let sandbox = Sandbox::new();
        sandbox.repo();
        let id = fail(&sandbox);
        let all = suggestions(&sandbox, &id);
        while let Some(words) = all.get(tried.len()) {
            tried.push(words[0].clone());
            let mut command = sandbox.command(&[]);
            command.args(words).args((words[0] == "retry").then_some("--detach"));
            sandbox.spawn(&mut command).finish().ok();
            if ["approve", "retry", "skip"].contains(&&*words[0]) {
                break;
            }
        }
        if tried.len() == all.len() {
            return tried;
        }
    }
}

#[test]
fn every_command_suggested_after_a_failed_check_works() {
    let tried = try_every_suggestion(|sandbox| {
        sandbox.agent("builder", "touch $RETAKE_TASK");
        let tasks = "[{key: a, prompt: A}, {key: b, prompt: B, needs: a, checks: test ! -e b}]";
        let plan = format!("{{repo: repo, agent: builder, max_attempts: 1, tasks: {tasks}}}");
        sandbox.run(&plan).failed().id
    });
    assert_eq!(tried, ["logs", "diff", "approve", "retry", "checkout", "skip", "export"]);
}

#[test]
fn after_a_conflict_no_override_is_suggested_and_the_rest_works() {
    let tried = try_every_suggestion(|sandbox| {
        sandbox.agent("builder", "[ $RETAKE_TASK = a ] || hold turn; echo $RETAKE_TASK >README.md");
        let tasks = "[{key: a, prompt: A}, {key: b, prompt: B}]";
        let plan = format!("{{repo: repo, agent: builder, max_conflicts: 1, tasks: {tasks}}}");
        let id = sandbox.submit(&plan);
        sandbox.status_when(&id, "a lands", |run| run.task("a").state() == TaskState::Completed);
        sandbox.gate("turn").open();
        sandbox.wait(&id).failed().id
    });
    assert_eq!(tried, ["logs", "diff", "retry", "checkout", "skip", "export"]);
}

#[test]
fn a_spent_budget_of_jobs_is_met_with_the_flag_that_raises_it() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    let tasks = "[{key: a, prompt: A}, {key: b, prompt: B, needs: a}]";
    let run = sandbox.run(&format!("{{agent: builder, budget: {{jobs: 1}}, tasks: {tasks}}}"));
    let all = suggestions(&sandbox, &run.failed().id);
    let retry = all.iter().find(|words| words[0] == "retry").unwrap();
    assert_eq!(retry[2..4], ["--budget-jobs", "9"]);
    sandbox.spawn(sandbox.command(&[]).args(retry)).finish().ok();
}

#[test]
fn a_check_that_fails_on_the_base_is_told_once_for_all_that_wait() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox
        .agent("builder", "[ $RETAKE_ATTEMPT = 1 ] || hold mend; touch $RETAKE_TASK-$RETAKE_JOB");
    sandbox.program("red", "echo the database is away; exit 1");
    let tasks = "[{key: a, prompt: A}, {key: b, prompt: B}, {key: c, prompt: C}]";
    let id =
        sandbox.submit(&format!("{{repo: repo, agent: builder, checks: red, tasks: {tasks}}}"));
    sandbox.status_when(&id, "two wait for the third", |run| {
        let waits = run.tasks.iter().filter_map(|task| task.waiting.as_ref());
        waits.filter(|wait| wait.cause() == WaitCause::Base).count() == 2
    });
    let is_told_once = || {
        let status = sandbox.retake(&["status", &id]).ok();
        for text in ["Fails on the base too\n  `red` fails on", "database is away", "retake check`"]
        {
            assert_eq!(status.stdout.matches(text).count(), 1, "{text}: {status}");
        }
        assert_eq!(status.stdout.matches(" to mend a check").count(), 2, "{status}");
    };
    is_told_once();
    sandbox.gate("mend").open();
    sandbox.wait(&id).failed();
    is_told_once();
    sandbox.retake(&["status", &id]).ok().says(&["max_attempts (3) is spent", "holds up a, b, c:"]);
}

#[test]
fn the_advice_on_a_missing_program_is_given_once() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let tasks = "[{key: a, prompt: A}, {key: b, prompt: B}]";
    let plan = format!("{{repo: repo, agent: builder, checks: no-linter, tasks: {tasks}}}");
    let id = sandbox.run(&plan).failed().id;
    let status = sandbox.retake(&["status", &id]).ok().says(&["holds up a, b:"]);
    assert_eq!(status.stdout.matches("Install it").count(), 1, "{status}");
}

#[test]
fn a_completed_run_owns_up_to_all_that_is_amiss_in_its_report_and_its_export() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        r#"touch $RETAKE_TASK
        case $RETAKE_TASK in
          a) printf 'Add a\n\nIt is \033[2Jempty.\n\nNot done: its docs.' ;;
          b) echo 'Add b' ;;
          c) exit 1 ;;
        esac >"$TMPDIR/$RETAKE_JOB"
        retake report summary - <"$TMPDIR/$RETAKE_JOB""#,
    );
    sandbox.agent("judge", "retake report verdict approve --finding '[minor] a:1: A poor name'");
    sandbox.program("moody", r#"! mkdir "$SANDBOX/tried""#);
    let run = sandbox.run(
        "
        title: Three files
        repo: repo
        agent: builder
        retries: 0
        max_attempts: 1
        tasks:
          - {key: a, prompt: A, checks: moody, review: {evaluators: [{name: names, agent: judge}]}}
          - {key: b, prompt: B, checks: test ! -e b}
          - {key: c, prompt: C}",
    );
    let id = run.failed().id;
    sandbox.retake(&["approve", &id, "b", "--override"]).ok();
    sandbox.retake(&["skip", &id, "c", "--reason", "Later."]).ok();
    sandbox.retake(&["wait", &id]).ok().says(&[
        "Flaky checks\n  `moody` failed and then passed, for a\n",
        "Waived checks\n  `test ! -e b` was overridden for b\n",
        "Skipped\n  c\n    skipped by tester: Later.\n",
        "Left undone\n  a\n    Not done: its docs.\n",
        "Open findings\n  a\n    - [names, minor] a:1: A poor name\n",
    ]);

    sandbox.retake(&["export", &id, "--branch", "pr", "--squash"]).ok();
    assert_eq!(
        repo.git(&["log", "-1", "--format=%B", "pr"]).trim(),
        "Three files\n\n\
         - Add a\n\n  It is empty.\n\n  Not done: its docs.\n- Add b\n\n\
         Left undone:\n- a: Not done: its docs.\n\n\
         Open findings:\n- a: a:1: A poor name\n\n\
         Waived checks:\n- b: `test ! -e b`\n\n\
         Skipped:\n- c: skipped by tester: Later."
    );
}
