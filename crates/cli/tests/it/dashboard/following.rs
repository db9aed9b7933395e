//! Watching a run as it goes.

use super::{browse, browser, ui, visit};
use crate::harness::{RunExt, Sandbox, Setup, eventually};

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
    visit(&sandbox, &browser, "story", &[]);
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "greeting"), "salutations");
    assert_eq!(run.attempts("greet").len(), 2);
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
    visit(&sandbox, &browser, "batch", &[]);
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
    visit(&sandbox, &browser, "base", &[]);
    sandbox.wait(&id).completed();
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
    visit(&sandbox, &browser, "large", &[]);
}
