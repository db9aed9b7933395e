//! The dashboard, in headless Chromium. The browser's side of each test is the script of
//! `crates/dashboard/browser` that it names.

use retake_proto::v1::RunState;
use retake_testkit::{Browser, Postgres, skip};
use rustix::process::Signal;

use crate::harness::{Client, RunExt, Sandbox, Setup, assert_holds, eventually, eventually_some};

/// Markup, script, a terminal's escapes and a change of direction, all fit for a file's name.
const HOSTILE: &str = "<img src=x onerror=alert(1)><script>alert(2)<\\script>\x1b[31m\x07\u{202e}";

fn browser() -> Option<Browser> {
    let browser = Browser::find();
    if browser.is_none() {
        skip(Browser::NEEDS);
    }
    browser
}

/// Starts `retake ui`, and returns the address that it prints.
fn ui(sandbox: &Sandbox) -> (Client<'_>, String) {
    let ui = sandbox.spawn(&mut sandbox.command(&["ui", "--listen=127.0.0.1:0"]));
    let address = || ui.stdout().strip_suffix('\n').map(str::to_owned);
    let address = eventually_some("`ui` prints its address", address);
    (ui, address)
}

fn browse<'a>(sandbox: &'a Sandbox, browser: &Browser, script: &str, args: &[&str]) -> Client<'a> {
    sandbox.spawn(browser.script(script, |node| sandbox.command_of(node)).args(args))
}

#[test]
fn a_person_follows_a_run_answers_rejects_and_sees_the_fix_land() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        r#"if [ "$RETAKE_ATTEMPT" = 2 ]; then
            hold fix; echo salutations >greeting
        elif grep -q French "$RETAKE_PROMPT_FILE"; then
            echo bonjour >greeting; echo same >untouched
        else
            echo thinking; hold think; echo still thinking; hold ask
            retake report question "Which language?"
        fi"#,
    );
    let id = sandbox.submit(
        "{title: Greetings, repo: repo, agent: builder,
          tasks: [{key: greet, prompt: Greet the world, approval: true}]}",
    );
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "story", &[&address]).finish().ok();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "greeting"), "salutations");
    assert_eq!(run.attempts("greet").len(), 2);
}

#[test]
fn markup_script_and_terminal_escapes_show_as_text() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.write("hostile", HOSTILE);
    let agent = |name, script| {
        sandbox.agent(name, &format!("text=$(cat \"$SANDBOX/hostile\")\n{script}"));
    };
    agent(
        "builder",
        r#"printf 'log %s\n' "$text"; printf 'diff %s\n' "$text" >"file $text"
        retake report summary "summary $text""#,
    );
    agent("critic", r#"retake report verdict reject --finding "finding $text""#);
    agent("judge", r#"retake report verdict reject --uphold "1:ruling $text""#);
    let plan = serde_json::json!({
        "title": format!("title {HOSTILE}"),
        "prompt": format!("prompt {HOSTILE}"),
        "repo": "repo",
        "agent": "builder",
        "max_attempts": 1,
        "checks": [r#"printf 'check '; cat "$SANDBOX/hostile""#],
        "review": {
            "evaluators": [{"name": "critic", "agent": "critic"}],
            "arbiter": {"agent": "judge"},
        },
    });
    sandbox.run(&plan.to_string()).failed();
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "hostile", &[&address]).finish().ok();
}

#[test]
fn the_page_says_that_the_server_is_away_and_catches_up() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", "hold build");
    sandbox.submit("{agent: builder, prompt: Work.}");
    sandbox.gate("build").reached(1);
    let (_ui, address) = ui(&sandbox);
    let browsing = browse(&sandbox, &browser, "outage", &[&address]);
    sandbox.gate("kill").reached(1);
    servers.kill();
    sandbox.gate("kill").open();
    sandbox.gate("start").reached(1).open();
    sandbox.gate("build").open();
    servers.start();
    browsing.finish().ok();
}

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
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "steering", &[&address]).finish().ok();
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
        touch divided; echo '[{key: part, prompt: Do the part, checks: [true || test -e divided]}]' | retake report subtasks -"#,
    );
    sandbox.submit(
        "{agent: builder, tasks: [
          {key: divide, prompt: Divide, approve_subtasks: true},
          {key: unlucky, prompt: Unlucky, max_attempts: 1, checks: [echo three tests failed; false]},
          {key: limited, prompt: Limited, agent: claude}]}",
    );
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "stuck", &[&address]).finish().ok();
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
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "skip", &[&address]).finish().ok();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "kept"), "done");
    let skipped: Vec<_> = run.tasks.iter().filter(|it| it.skipped).map(|it| &*it.path).collect();
    assert_eq!(skipped, ["broken", "dependent", "group", "group/inner", "group/bad", "optional"]);
}

#[test]
fn a_task_that_lands_in_a_siblings_job_is_shown_at_work() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", r#"hold "$RETAKE_TASK"; echo done >"$RETAKE_TASK""#);
    sandbox.program(
        "suite",
        "if [ -e a ] && [ -e b ]; then hold single; fi
        if [ -e c ] && [ -e d ]; then echo checking c and d; hold batch; fi",
    );
    let keys = ["a", "b", "c", "d"];
    let tasks = keys.map(|key| format!("{{key: {key}, prompt: Task {key}}}")).join(", ");
    let id =
        sandbox.submit(&format!("{{repo: repo, agent: builder, checks: suite, tasks: [{tasks}]}}"));
    for key in keys {
        sandbox.gate(key).reached(1);
    }
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "batch", &[&address]).finish().ok();
    sandbox.wait(&id).completed();
}

#[test]
fn a_task_that_waits_for_its_base_to_be_mended_names_who_mends_it() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent(
        "builder",
        r#"[ "$RETAKE_TASK" = first ] || hold second
        if [ "$RETAKE_ATTEMPT" = 2 ]; then hold mend; touch mended; fi
        echo done >"$RETAKE_TASK""#,
    );
    let id = sandbox.submit(
        "{repo: repo, agent: builder, checks: test -e mended,
          tasks: [{key: first, prompt: First}, {key: second, prompt: Second}]}",
    );
    sandbox.gate("mend").reached(1);
    sandbox.gate("second").open();
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "base", &[&address]).finish().ok();
    sandbox.wait(&id).completed();
}

#[test]
fn a_task_shows_what_its_result_leaves_open() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.write("hostile", HOSTILE);
    let text = r#"$(cat "$SANDBOX/hostile")"#;
    sandbox.claude("init; touch priced; result 1.25");
    sandbox.agent(
        "builder",
        &format!(r#"echo done >"$RETAKE_TASK"; retake report summary "Not done: {text}""#),
    );
    sandbox.agent(
        "critic",
        &format!(r#"retake report verdict approve --finding "[minor] finding {text}""#),
    );
    sandbox.program("second-try", r#"! mkdir "$SANDBOX/tried""#);
    sandbox.program("always-fails", &format!(r#"printf 'base %s\n' "{text}"; false"#));
    let run = sandbox.run(
        "{title: Everything, repo: repo, agent: builder, tasks: [
          {key: partial, prompt: Partial, checks: ['second-try # <img src=x>'],
           review: {evaluators: [{name: critic, agent: critic}]}},
          {key: blameless, prompt: Blameless, max_attempts: 1, checks: ['always-fails # <img src=x>']},
          {key: priced, prompt: Priced, agent: claude}]}",
    );
    run.failed();
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "caveats", &[&address]).finish().ok();
}

#[test]
fn a_person_sees_warnings_before_approving_and_after_landing() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.write("hostile", HOSTILE);
    sandbox.agent(
        "builder",
        r#"echo done >"$RETAKE_TASK"
        [ "$RETAKE_TASK" = risky ] || exit 0
        mkdir -p .github/workflows; cd .github/workflows
        touch "$(cat "$SANDBOX/hostile")" $(seq -f ci-%g.yml 52)"#,
    );
    sandbox.program("tidy", r#"printf 'untidy '; cat "$SANDBOX/hostile"; false"#);
    let id = sandbox.submit(
        "{title: Everything, repo: repo, agent: builder, approval: true, tasks: [
          {key: risky, prompt: Risky, approval: true, format: tidy}, {key: plain, prompt: Plain}]}",
    );
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "warnings", &[&address]).finish().ok();
    sandbox.wait(&id).completed();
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
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "protect", &[&address]).finish().ok();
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
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "overtaken", &[&address]).finish().ok();
    let run = sandbox.wait(&id).completed();
    assert_eq!(run.task("part").title, "List 5");
    let said: Vec<_> = run.task(".").words.iter().map(|word| &*word.text).collect();
    assert_eq!(said, ["In time", "Second answer", "Another list", "Another list", ""]);
}

#[test]
fn a_patch_or_a_log_that_has_not_arrived_in_full_says_so() {
    let Some(browser) = browser() else { return };
    let Some(postgres) = Postgres::shared() else { return };
    let url = postgres.create_database();
    let sql = |script: &str| postgres.sql(&url, script);
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", r"echo working; printf 'first\nsecond\n' >file");
    let _servers = Setup::one_process().flags(&["--database-url", &url]).start(&sandbox);
    let id = sandbox.run("{repo: repo, agent: builder, prompt: Work.}").completed().id;

    // Job 2 is the build. Its streams are 1 for the output, 2 for the prompt and 3 for the patch.
    sandbox.retake(&["logs", &id, "--raw"]).ok().says(&["working"]);
    let streams = "SELECT count(DISTINCT stream) FROM log_chunks WHERE job_id = 2 AND stream <= 3";
    eventually("the logs are stored", || sql(streams).trim() == "3");
    sql("CREATE TABLE whole AS SELECT * FROM log_chunks WHERE job_id = 2;
         DELETE FROM log_chunks WHERE job_id = 2 AND (stream = 2 OR start > 0);
         UPDATE log_chunks SET data = substr(data, 1, 2) WHERE job_id = 2 AND stream = 1;
         UPDATE log_chunks SET data = substr(data, 1, length(data) - 8) WHERE stream = 3");

    let (_ui, address) = ui(&sandbox);
    let browsing = browse(&sandbox, &browser, "incomplete", &[&address]);
    sandbox.gate("arrive").reached(1);
    sql("UPDATE log_chunks SET data = (SELECT data FROM whole WHERE stream = 3) WHERE stream = 3");
    sandbox.gate("arrive").open();
    browsing.finish().ok();
}

#[test]
fn a_large_tree_and_a_long_log_are_shown_in_part() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "seq 200000; hold build");
    let task = |number| format!(", {{key: t{number}, prompt: Task {number}, needs: [first]}}");
    let tasks: String = (0..3_000).map(task).collect();
    sandbox.submit(&format!(
        "{{title: Everything, agent: builder, tasks: [{{key: first, prompt: Count}}{tasks}]}}"
    ));
    let logged = || sandbox.retake(&["logs", "last", "first", "--raw"]).stdout;
    eventually("the log is stored", || logged().ends_with("200000\n"));
    let (_ui, address) = ui(&sandbox);
    browse(&sandbox, &browser, "large", &[&address]).finish().ok();
}

#[test]
fn people_sign_in_and_may_do_what_their_own_tokens_allow() {
    const VIEWER: &str = "a-viewers-token;\"0123456789";
    const OPERATOR: &str = "an-operators-token-0123456789";
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let tokens = serde_json::json!({"tokens": [
        {"name": "auditor", "role": "viewer", "namespaces": ["*"], "token": VIEWER},
        {"name": "maintainer", "role": "operator", "namespaces": ["*"], "token": OPERATOR},
    ]});
    sandbox.write("tokens.yaml", tokens.to_string());
    let mut servers = Setup::one_process().tcp().flags(&["--tokens=tokens.yaml"]).start(&sandbox);
    // The dashboard has it too, and must not lend it to anyone.
    sandbox.set_env("RETAKE_TOKEN", OPERATOR);
    sandbox.agent("builder", "true");
    let run = sandbox.run("{agent: builder, prompt: Work., approval: true}");
    let id = run.in_state(RunState::Waiting).id;

    let scheduler = format!("--scheduler={}", servers.get("scheduler").address());
    let serve = ["serve", "dashboard", "--listen=127.0.0.1:0", &scheduler];
    let dashboard = sandbox.spawn(&mut sandbox.command(&serve));
    let address = eventually_some("the dashboard listens", || {
        let log = dashboard.stderr();
        Some(log.split_once("the dashboard is at ")?.1.split_once('\n')?.0.to_owned())
    });
    browse(&sandbox, &browser, "tokens", &[&address, VIEWER, OPERATOR]).finish().ok();
    sandbox.wait(&id).completed();
}

#[test]
fn a_dashboard_that_asks_for_no_token_stays_on_loopback() {
    let sandbox = Sandbox::new();
    for command in [&["ui"][..], &["serve", "dashboard", "--plaintext"]] {
        let refused = sandbox.retake(&[command, &["--listen=0.0.0.0:0"]].concat()).exits(2);
        refused.complains(&["not a loopback address", "--scheduler"]);
    }
}

#[test]
fn ui_starts_the_local_server_again() {
    let sandbox = Sandbox::new();
    let _ui = ui(&sandbox);
    let servers = || {
        let all = sandbox.processes().into_iter();
        all.filter(|it| it.command.contains("--exit-when-idle")).map(|it| it.pid)
    };
    let first = servers().next().unwrap();
    sandbox.signal(first, Signal::KILL);
    eventually("another server runs", || servers().any(|pid| pid != first));
}
