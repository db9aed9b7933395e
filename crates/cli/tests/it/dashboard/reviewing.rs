//! Reading a change and its logs, and commenting on it.

use retake_proto::v1::RunState;
use retake_testkit::model_api::{Call, Reply, Request};
use retake_testkit::{Postgres, with_agent_programs};

use super::{HOSTILE, browse, browser, ui, visit};
use crate::diffs::random_run;
use crate::harness::{RunExt, Sandbox, Setup, assert_holds, eventually};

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
    visit(&sandbox, &browser, "hostile", &[]);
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
    visit(&sandbox, &browser, "caveats", &[]);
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
    visit(&sandbox, &browser, "warnings", &[]);
    sandbox.wait(&id).completed();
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

    // Now no executor can read the change, and only the stored patch is left.
    for dir in ["repo", "data/executor/git"] {
        std::fs::remove_dir_all(sandbox.path(dir)).unwrap();
    }

    let (_ui, address) = ui(&sandbox);
    let browsing = browse(&sandbox, &browser, "incomplete", &[&address]);
    sandbox.gate("arrive").reached(1);
    sql("UPDATE log_chunks SET data = (SELECT data FROM whole WHERE stream = 3) WHERE stream = 3");
    sandbox.gate("arrive").open();
    browsing.finish().ok();
}

#[test]
fn the_change_that_the_page_shows_is_that_of_retake_diff_over_random_runs() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut views = Vec::new();
    for seed in 101..103 {
        let run = random_run(&sandbox, &repo, seed);
        let whole = sandbox.retake(&["diff", &run.id]).ok().stdout;
        views.push((format!("/runs/{}?task=.&tab=changes", run.id), whole));
        for task in &run.tasks {
            let (id, path, attempt) = (&run.id, &task.path, task.attempt.to_string());
            let patch = sandbox.retake(&["diff", id, path, "--attempt", &attempt]).ok().stdout;
            let link = format!("/runs/{id}?task={path}&attempt={attempt}&tab=changes&diff=own");
            views.push((link, patch));
        }
    }
    sandbox.write("views.json", serde_json::to_string(&views).unwrap());
    visit(&sandbox, &browser, "equal", &[]);
}

#[test]
fn a_person_reads_a_large_change_and_sends_comments_on_its_lines() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file("src/main.rs", "// Greets.\nfn main() {\n    old();\n    gone();\n}\n");
    sandbox.agent(
        "builder",
        r#"[ "$RETAKE_ATTEMPT" = 1 ] || { echo mended >second; exit; }
        seq -f 'a line of a lock file that is long enough to pass the limit of a log: %g' 130000 >Cargo.lock
        printf '// Greets.\nfn main() {\n    let name = "world";\n}\n' >src/main.rs
        mv README.md README.txt; printf '\0\1' >logo.png; echo last >zebra.txt"#,
    );
    sandbox.agent(
        "critic",
        r#"retake report verdict approve --finding "[minor] src/main.rs:3: Unused." \
            --finding "[minor] src/main.rs:90: Far away." --finding "[minor] Overall fine.""#,
    );
    let run = sandbox.run(
        "{repo: repo, agent: builder, prompt: Work., approval: true,
          review: {evaluators: [{name: critic, agent: critic}]}}",
    );
    run.in_state(RunState::Waiting);
    visit(&sandbox, &browser, "review", &[]);
    let prompt = sandbox.starts_of("builder").remove(1).prompt;
    let removed = "src/main.rs:3: About the removed line 4, `gone();`: Keep this";
    assert_holds(&prompt, &["Nearly there", "src/main.rs:3: Use the name", removed]);
}

#[test]
fn a_log_is_searched_downloaded_and_opened_at_either_end_in_its_colours() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "true");
    sandbox.program(
        "suite",
        r#"echo begin; seq 20000; printf '\033[1;31merror\033[0m: a Needle\n'; seq 20001 40000
        printf '\033[32mgreen\nstill green\033[m plain \033[2J\033]0;title\007\nthe end\n'; false"#,
    );
    sandbox.run("{agent: builder, prompt: Work., checks: suite, max_attempts: 1}").failed();
    visit(&sandbox, &browser, "logs", &[]);
}

#[test]
fn the_real_claude_codes_log_is_rendered_and_its_subagents_have_rows() {
    with_agent_programs(|programs| {
        let Some(browser) = browser() else { return };
        let sandbox = Sandbox::new();
        let _api = sandbox.real_agents(programs, |request: &Request| {
            let (description, prompt) = ("Survey the code".into(), "Look around.".into());
            match (request.user_text.contains("Delegate."), request.tool_results.len()) {
                (true, 0) => {
                    Reply::Calls(vec![Call::Subagent { description, prompt, background: false }])
                }
                (true, 1) => Reply::shell("echo hello from the shell"),
                _ => Reply::text("That is all."),
            }
        });
        sandbox.run("{agent: claude, prompt: Delegate.}").completed();
        visit(&sandbox, &browser, "real", &[]);
    });
}

#[test]
fn the_page_finds_the_scheduler_whose_executor_can_read_a_roll_ups_change() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.repo();
    let mut servers = Setup::four_processes().tcp().start(&sandbox);
    let alone = servers.add("scheduler-2", "scheduler");
    alone.start();
    let alone = alone.address().to_string();
    sandbox.agent("builder", "echo merged >file");
    sandbox.run("{repo: repo, agent: builder, tasks: [{key: a, prompt: A}]}").completed();

    // A client starts with any of its addresses.
    let served = servers.get("scheduler").address().to_string();
    sandbox.set_env("RETAKE_SERVER", [&*alone, &alone, &alone, &served].join(","));
    visit(&sandbox, &browser, "replicas", &[]);
}
