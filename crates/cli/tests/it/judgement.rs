//! A change is judged as it is, and doing nothing does not count as being done.

use retake_proto::v1::{RunState, WaitReason, WarningKind};

use crate::harness::{RunExt, Sandbox, assert_holds};

#[test]
fn no_check_sees_anothers_edits_to_tracked_files_and_all_see_its_output() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file("lock", "old\n");
    sandbox
        .agent("builder", "if [ $RETAKE_ATTEMPT = 1 ]; then echo untidy; else echo tidy; fi >code");
    let run = sandbox
        .run(
            "
            repo: repo
            agent: builder
            prompt: Work.
            setup: echo new >lock
            checks:
              - if grep -q untidy code; then echo tidy >code; rm lock; fi; touch built
              - grep -qx new lock && test -e built && echo all but the code && grep -qx tidy code",
        )
        .completed();

    let first = run.attempts(".")[0];
    assert_holds(&first.rejection.as_ref().unwrap().findings[0].text, &["all but the code"]);
    assert_eq!(first.warnings[0].kind(), WarningKind::CheckEdits);
    assert_eq!(first.warnings[0].paths, ["code", "lock"]);
    assert_holds(&sandbox.starts()[1].prompt, &["edited tracked files", "  code\n"]);
    assert_eq!(run.warnings("."), []);
}

const NEEDED: &str = "
    repo: repo
    tasks:
      - {key: table, prompt: Add the table.}
      - {key: api, prompt: Serve it., agent: next, needs: table}";

#[test]
fn a_model_that_only_asks_in_prose_is_asked_once_more_and_then_waits_for_a_person() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("next", "touch api");
    sandbox.claude(
        r#"init; if grep -q 'Use SQLite' "$RETAKE_PROMPT_FILE"; then touch table; fi
           end '"subtype":"success","result":"PostgreSQL or SQLite?"'"#,
    );
    let run = sandbox.run(NEEDED).in_state(RunState::Waiting);
    let waiting = run.task("table").waiting.clone().unwrap();
    assert_eq!(waiting.reason(), WaitReason::Answer);
    assert_holds(&waiting.detail, &["PostgreSQL or SQLite?"]);
    let [_, again] = &sandbox.starts()[..] else { panic!("{:?}", sandbox.starts()) };
    assert_holds(&again.prompt, &["changed no file and reported nothing"]);

    sandbox.retake(&["answer", &run.id, "table", "Use SQLite"]).ok();
    sandbox.wait(&run.id).completed();
}

#[test]
fn a_model_that_reports_that_nothing_needs_changing_is_done_at_once() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("next", "true");
    sandbox.claude("init; retake report summary 'It is there already' >/dev/null; result");
    assert!(sandbox.run(NEEDED).completed().task("table").unchanged);
    assert_eq!(sandbox.starts().len(), 2);
}

#[test]
fn a_word_that_names_its_question_or_list_is_not_applied_to_the_next() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "builder",
        "case $RETAKE_JOB in
           1|2) retake report question \"Question $RETAKE_JOB\" ;;
           3|4) echo \"[{key: t$RETAKE_JOB, prompt: P}]\" | retake report subtasks - ;;
         esac",
    );
    let id = sandbox.submit("{agent: builder, prompt: Work., approve_subtasks: true}");
    let wait_id = || sandbox.wait(&id).task(".").waiting.clone().unwrap().id;
    let words: [&[&str]; 3] =
        [&["answer", &id, ".", "Yes"], &["reject", &id, "--feedback=No"], &["approve", &id]];
    let say =
        |word: usize, wait: &str| sandbox.retake(&[words[word], &["--wait-id", wait]].concat());

    let first = wait_id();
    sandbox.retake(&["status", &id]).ok().says(&[&format!("TEXT --wait-id {first}")]);
    say(0, &first).ok();
    let second = wait_id();
    say(0, &first).exits(2).complains(&["no longer waits for what you saw"]);
    say(0, &second).ok();
    let list = wait_id();
    say(1, &list).ok();
    let next_list = wait_id();
    say(2, &list).exits(2);
    say(1, &list).exits(2);
    say(2, &next_list).ok();
    assert_eq!(sandbox.wait(&id).completed().attempts("t4").len(), 1);
}
