//! Starting runs, and steering them.

use super::{browser, visit};
use crate::harness::{RunExt, Sandbox, assert_holds};

#[test]
fn a_person_tells_cancels_and_retries_from_a_phone() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"init
        system task_started '"task_type":"local_agent","task_id":"a","tool_use_id":"b","description":"Survey the code"'
        echo '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Read","input":{"file_path":"notes.md"}}]}}'
        hold work
        system task_notification '"task_id":"a","status":"completed"'
        result 1.25"#,
    );
    let id = sandbox.submit("{agent: claude, prompt: Work.}");
    visit(&sandbox, &browser, "steering", &[]);
    sandbox.wait(&id).completed();
    assert_holds(&sandbox.starts().last().unwrap().prompt, &["Mind the gap", "Once more"]);
}

#[test]
fn a_person_approves_subtasks_overrides_a_check_and_sees_a_rate_limit() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"init
        echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(($(date +%s) + 3600))'}}'
        end '"subtype":"success","is_error":true,"api_error_status":429,"result":"Limit reached"'
        exit 1"#,
    );
    sandbox.agent(
        "builder",
        r#"[ "$RETAKE_TASK" = divide ] && [ ! -e divided ] || exit 0
        touch divided; echo '[{key: part, prompt: Do the part, budget: {jobs: 7}, approval: true, checks: [true || test -e divided]}]' | retake report subtasks -"#,
    );
    sandbox.submit(
        "{agent: builder, tasks: [
          {key: divide, prompt: Divide, approve_subtasks: true},
          {key: unlucky, prompt: Unlucky, max_attempts: 1, checks: [echo three tests failed; false]},
          {key: limited, prompt: Limited, agent: claude}]}",
    );
    visit(&sandbox, &browser, "stuck", &[]);
}

#[test]
fn a_person_skips_failed_tasks_and_the_run_goes_on() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", r#"echo done >"${RETAKE_TASK##*/}""#);
    let run = sandbox.run(
        "{title: Everything, repo: repo, agent: builder, max_attempts: 1, tasks: [
          {key: broken, prompt: Broken, checks: [test ! -e broken]},
          {key: dependent, prompt: Dependent, needs: [broken]},
          {key: group, title: Group, tasks: [
            {key: inner, prompt: Inner}, {key: bad, prompt: Bad, checks: [test ! -e bad]}]},
          {key: optional, prompt: Optional, checks: [test ! -e optional]},
          {key: kept, prompt: Kept, needs: [optional]}]}",
    );
    let id = run.failed().id;
    visit(&sandbox, &browser, "skip", &[]);
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "kept"), "done");
    let skipped: Vec<_> = run.tasks.iter().filter(|it| it.skipped).map(|it| &*it.path).collect();
    assert_eq!(skipped, ["broken", "dependent", "group", "group/inner", "group/bad", "optional"]);
}

#[test]
fn a_person_allows_a_change_to_a_protected_path() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo needed >guarded");
    let run = sandbox.run(
        "{repo: repo, agent: builder, prompt: Work., max_attempts: 1,
          protect: [guarded], checks: hold check}",
    );
    let id = run.failed().id;
    visit(&sandbox, &browser, "protect", &[]);
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "guarded"), "needed");
    assert!(run.task(".").waived_checks.is_empty());
}

#[test]
fn a_word_that_was_begun_for_one_request_is_refused_for_the_next() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.agent(
        "builder",
        r#"echo >>"$SANDBOX/turns"; turn=$(grep -c '' "$SANDBOX/turns")
        case $turn in
          1|2) retake report question "Question $turn?" ;;
          3|4|5) echo "[{key: part, prompt: List $turn}]" | retake report subtasks - ;;
        esac"#,
    );
    // With no repository there is no commit, so only the wait's id tells the lists apart.
    let id = sandbox.submit("{agent: builder, prompt: Divide., approve_subtasks: true}");
    visit(&sandbox, &browser, "overtaken", &[]);
    let run = sandbox.wait(&id).completed();
    assert_eq!(run.task("part").title, "List 5");
    let said: Vec<_> = run.task(".").words.iter().map(|word| &*word.text).collect();
    assert_eq!(said, ["In time", "Second answer", "Another list", "Another list", ""]);
}

#[test]
fn a_retry_offers_what_would_work_and_the_record_tells_what_was_done() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.claude(r#"init; echo "$RETAKE_ATTEMPT" >wordy; result 0.5 900"#);
    sandbox.agent("builder", r#"echo "$RETAKE_ATTEMPT" >"$RETAKE_TASK""#);
    sandbox.agent("spare", r#"echo 2 >"$RETAKE_TASK""#);
    sandbox.agent("crasher", "exit 1");
    let run = sandbox.run(
        "{title: Everything, repo: repo, agent: builder, retries: 0, tasks: [
          {key: busy, prompt: Busy, budget: {jobs: 1}, checks: [test ! -e busy || grep 2 busy]},
          {key: wordy, prompt: Wordy, agent: claude, budget: {tokens: 500},
           checks: [test ! -e wordy || grep 2 wordy]},
          {key: unread, prompt: Unread, review: {evaluators: [{name: critic, agent: crasher}]}}]}",
    );
    let id = run.failed().id;
    visit(&sandbox, &browser, "retry", &[]);
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.starts_of("spare").len(), 1);
}

#[test]
fn guidance_says_who_has_heard_it_and_half_written_words_are_kept() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.agent(
        "builder",
        r#"case $RETAKE_TASK in
          asks) grep -q Blue "$RETAKE_PROMPT_FILE" || retake report question "Which colour?" ;;
          *) hold "$RETAKE_TASK" ;;
        esac"#,
    );
    let id = sandbox.submit(
        "{title: Everything, agent: builder, tasks: [
          {key: asks, prompt: Asks}, {key: late, prompt: Late}, {key: stopped, prompt: Stopped}]}",
    );
    sandbox.gate("late").reached(1);
    sandbox.gate("stopped").reached(1);
    visit(&sandbox, &browser, "guidance", &[]);
    sandbox.wait(&id).completed();
}

#[test]
fn a_person_starts_runs_and_then_adds_amends_hands_back_and_updates() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", r#"echo "$FLAVOUR" >"task-${RETAKE_TASK#.}""#);
    let defaults = "agents: {builder: {command: exec builder}}\nagent: builder\nreview: none\n";
    repo.commit_file(".retake.yaml", format!("{defaults}checks: [test -e README.md]\n"));
    repo.git(&["checkout", "-qb", "by-hand"]);
    let by_hand = repo.commit_file("mended", "by hand\n");
    repo.git(&["checkout", "-qb", "newer", "HEAD~"]);
    repo.commit_file("news", "since\n");
    repo.git(&["checkout", "-q", "--detach", "HEAD~"]);
    // The server is older than this variable, so only the shell of `ui` has it.
    sandbox.retake(&["list"]).ok();
    sandbox.set_env("FLAVOUR", "mint");

    let path = repo.path().to_str().unwrap();
    visit(&sandbox, &browser, "start", &[path, &by_hand]);
    let run = sandbox.wait("last").completed();
    let files = ["mended", "news", "task-amended", "task-more"];
    assert_eq!(files.map(|it| repo.show(&run.branch, it)), ["by hand", "since", "mint", "mint"]);
    assert_holds(&sandbox.starts()[0].prompt, &["Say: \"hello\"", "test -e README.md"]);
}
