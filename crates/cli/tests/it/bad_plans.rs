//! Plans that are refused before anything runs.

use retake_proto::v1::ListRunsResponse;

use crate::harness::{RunExt, Sandbox, Setup};

/// Asserts that every command that takes a plan refuses this one at `line`, with nothing started.
#[track_caller]
fn refused(plan: impl AsRef<[u8]>, line: u32, cause: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.write("plans/bad.yaml", plan);
    for command in ["run", "submit", "validate"] {
        let output = sandbox.retake(&[command, "plans/bad.yaml"]).exits(2);
        let output = output.complains(&[&format!("plans/bad.yaml:{line}:")]).complains(cause);
        assert_eq!(output.stdout, "");
    }
    assert!(!sandbox.data_dir().join("retake.db").exists(), "a server was started");
}

#[test]
fn an_unknown_field_is_refused_with_the_likely_one() {
    refused("tasks:\n  - key: a\n    promt: Go.\n", 3, &["unknown field `promt`", "`prompt`"]);
}

#[test]
fn an_unknown_agent_is_refused() {
    refused("prompt: Go.\nagent: clade\n", 2, &["unknown agent `clade`", "`claude`"]);
    let plan = "prompt: Go.\nreview:\n  evaluators:\n    - {name: a, agent: nobody}\n";
    refused(plan, 4, &["unknown agent `nobody`"]);
}

#[test]
fn an_unknown_need_is_refused() {
    let plan = "tasks:\n- {key: model, prompt: Go.}\n- {key: flag, prompt: Go., needs: [modle]}\n";
    refused(plan, 3, &["tasks[1].needs[0]", "unknown task `modle`"]);
}

#[test]
fn a_cycle_is_refused_and_spelt_out() {
    let plan = "tasks:\n- {key: a, prompt: Go., needs: [b]}\n- {key: b, prompt: Go., needs: [a]}\n";
    refused(plan, 3, &["cycle", "a -> b -> a"]);
}

#[test]
fn a_duplicate_key_or_field_is_refused() {
    refused(
        "tasks:\n- {key: a, prompt: Go.}\n- {key: a, prompt: Go.}\n",
        3,
        &["duplicate key `a`"],
    );
    refused("prompt: Go.\ntitle: One\ntitle: Two\n", 3, &["title"]);
}

#[test]
fn a_prompt_over_the_limit_is_refused() {
    let plan = format!("title: Long\nprompt: {}\n", "x".repeat((4 << 20) + 1));
    refused(plan, 2, &["prompt", "4 MiB"]);
}

#[test]
fn a_tree_past_the_depth_limit_is_refused() {
    let (down, up) = ("tasks: [{key: a, ".repeat(33), "}]".repeat(33));
    refused(format!("title: Deep\n{down}prompt: Go.{up}\n"), 2, &["depth limit of 32"]);
}

#[test]
fn aliases_that_expand_past_the_limit_are_refused() {
    let (text, uses) = ("x".repeat(64 << 10), ["*text"; 600].join(", "));
    refused(format!("x-text: &text {text}\nx-uses: [{uses}]\n"), 2, &["aliases", "32 MiB"]);
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("big.yaml", vec![b' '; (32 << 20) + 1]);
    sandbox.retake(&["run", "big.yaml"]).exits(2).complains(&["big.yaml", "32 MiB"]);
}

#[test]
fn a_value_out_of_range_is_refused() {
    refused("prompt: Go.\nmax_attempts: 0\n", 2, &["max_attempts", "from 1 to 50"]);
    refused("prompt: Go.\ntimeout: soon\n", 2, &["timeout", "`soon`"]);
}

#[test]
fn a_missing_repository_base_or_copy_is_refused() {
    refused("prompt: Go.\nrepo: repo\n", 2, &["no git repository", "plans/repo"]);
    refused("prompt: Go.\nrepo: ../repo\nbase: trunk\n", 3, &["base", "trunk"]);
    refused("prompt: Go.\nrepo: ../repo\ncopy: [.env]\n", 3, &["copy[0]", ".env"]);
}

#[test]
fn a_branch_that_would_block_the_result_is_refused_before_anything_is_paid_for() {
    let sandbox = Sandbox::new();
    sandbox.repo().git(&["branch", "retake"]);
    sandbox
        .write("plan.yaml", "{repo: repo, prompt: Go., agent: a, agents: {a: {command: 'true'}}}");
    sandbox.retake(&["run", "plan.yaml"]).exits(2).complains(&["the branch `retake`; rename"]);
}

#[test]
fn text_that_is_not_yaml_or_json_is_refused() {
    refused("title: Fine\nprompt: Fix this: now\n", 2, &["not valid YAML"]);
    refused("{\n  \"prompt\": \"Go.\",\n  \"task\": []\n}\n", 3, &["unknown field `task`"]);
    refused(b"title: Fine\nprompt: caf\xe9\n", 2, &["UTF-8"]);
}

#[test]
fn a_plan_that_cannot_be_read_or_a_prompt_outside_a_repository_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.set_env("GIT_CEILING_DIRECTORIES", sandbox.root().parent().unwrap());
    sandbox.retake(&["run", "absent.yaml"]).exits(2).complains(&["cannot read absent.yaml"]);
    sandbox.retake(&["run", "-p", "Go."]).exits(2).complains(&["no git repository"]);
}

#[test]
fn a_missing_agent_program_is_refused_at_once() {
    let sandbox = Sandbox::new();
    for agent in ["claude", "codex", "gemini"] {
        let plan = sandbox.plan(&format!("{{agent: {agent}, prompt: Go.}}"));
        sandbox.retake(&["run", &plan]).exits(2).complains(&[&format!("`{agent}`"), "not on PATH"]);
    }
    assert_eq!(sandbox.retake(&["list", "--json"]).ok().json::<ListRunsResponse>().runs, []);
}

#[test]
fn a_program_that_only_the_executor_can_miss_fails_its_task_with_no_retry() {
    let sandbox = Sandbox::new();
    let _servers = Setup::one_process().start(&sandbox);
    for agent in ["{command: no-such-agent}", "{kind: claude, program: no-such-agent}"] {
        let run =
            sandbox.run(&format!("{{agents: {{a: {agent}}}, agent: a, prompt: Go.}}")).failed();
        assert!(run.reason.contains("no-such-agent"), "{}", run.reason);
        assert_eq!(run.progress.unwrap().agent_jobs, 1);
    }
}
