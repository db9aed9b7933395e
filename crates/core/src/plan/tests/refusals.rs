//! What is refused, and how the error reads.

use super::assert_refused;
use crate::plan::*;

/// Each case is the third line of a plan that is otherwise fine.
#[track_caller]
fn refuses(cases: &[(&str, &str, &str)]) {
    for (line, field, words) in cases {
        assert_refused(parse(&format!("prompt: p\n\n{line}\n")), 3, field, words);
    }
}

#[test]
fn an_error_reads_as_line_field_and_cause() {
    let text = "tasks:\n  - key: model\n    prompt: a\n  - key: flag\n    prompt: b\n    needs:\n      - modle\n";
    let error = parse(text).unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 7: tasks[1].needs[0]: unknown task `modle`; did you mean `model`?"
    );
    assert_eq!(error.location, Some(Location { line: 7, column: 9 }));
}

#[test]
fn a_missing_field_gets_the_line_of_its_task() {
    assert_refused(
        parse("tasks:\n- {key: a, prompt: p}\n- key: b"),
        3,
        "tasks[1].prompt",
        "nothing to do",
    );
    assert_refused(parse("# note\ntitle: t\nprompt: ' '"), 3, "prompt", "nothing to do");
    assert_refused(parse("# note\n"), 1, "", "the plan is empty");
}

#[test]
fn lines_are_found_behind_dotted_keys_and_aliases() {
    let dotted =
        "prompt: p\nagents:\n  gpt: {kind: codex}\n  gpt.5:\n    kind: codex\n    model: ''";
    assert_refused(parse(dotted), 6, "agents.gpt.5.model", "empty");
    let aliased = "x-a: &a\n  retries: 101\ntasks:\n- {key: a, prompt: p, <<: *a}";
    assert_refused(parse(aliased), 2, "tasks[0].retries", "0 to 100");
}

#[test]
fn a_caller_can_place_an_error_of_its_own() {
    let file = PlanFile::read("prompt: p\nrepo: ../gone").unwrap();
    let error = file.locate(PlanError::new("no such repository").under("repo"));
    assert_eq!(error.to_string(), "line 2: repo: no such repository");
}

#[test]
fn text_that_is_not_one_clear_document_is_refused() {
    refuses(&[
        ("title: a: b", "", "quote text"),
        ("title: \"a\\qb\"", "", "backslash"),
        ("copy: *.env", "", "starts with `*`"),
        ("prompt: again", "", "duplicate field `prompt`"),
        ("labels: {a: 1, 'a': 2}", "", "duplicate field `a`"),
        ("--- {title: t}", "", "second YAML document"),
        ("checks: ! grep TODO x", "", "quotes"),
        ("x-a: &a [*a]", "", "never end"),
        ("<<: text", "", "takes a mapping"),
        ("title: {{ name }}", "", "a key must be text"),
        ("\0checks: make", "", "NUL"),
    ]);
}

#[test]
fn a_field_of_the_wrong_name_or_shape_is_refused() {
    refuses(&[
        ("chekcs: x", "chekcs", "did you mean `checks`?"),
        ("maxAttempts: 1", "maxAttempts", "did you mean `max_attempts`?"),
        ("depends_on:", "depends_on", "the fields here are key, title"),
        ("budget: {used: 1}", "budget.used", "did you mean `usd`?"),
        ("tasks: [{key: a, prompt: p, repo: .}]", "tasks[0].repo", "only the root"),
        ("tasks: {a: {prompt: p}}", "tasks", "a list of tasks"),
        ("tasks: [do it]", "tasks[0]", "a mapping"),
        ("checks: [echo a: b]", "checks[0]", "quote text that holds `: `"),
        ("checks: [[ -f x ]]", "checks[0]", "starts with `[`"),
        ("budget: 20", "budget", "usd, tokens, jobs"),
        ("approval: maybe", "approval", "true or false"),
        ("retries: -1", "retries", "whole number"),
        ("retries: 1.5", "retries", "whole number"),
        ("retries: 4294967296", "retries", "whole number"),
        ("timeout: soon", "timeout", "not a duration"),
    ]);
}

#[test]
fn keys_and_needs_that_cannot_work_are_refused() {
    refuses(&[
        ("needs: a", "needs", "the root has no siblings"),
        ("tasks: [{prompt: p}]", "tasks[0].key", "needs a `key`"),
        ("tasks: [{key: a/b, prompt: p}]", "tasks[0].key", "cannot be a key"),
        ("tasks: [{key: .., prompt: p}]", "tasks[0].key", "cannot be a key"),
        (
            "tasks: [{key: a, prompt: p}, {key: a, prompt: p}]",
            "tasks[1].key",
            "duplicate key `a`: tasks[0]",
        ),
        ("tasks: [{key: a, prompt: p, needs: a}]", "tasks[0].needs[0]", "itself"),
        (
            "tasks: [{key: a, prompt: p}, {key: b, prompt: p, needs: [a, a]}]",
            "tasks[1].needs[1]",
            "twice",
        ),
        (
            "tasks: [{key: a, prompt: p}, {key: b, tasks: [{key: c, prompt: p, needs: a}]}]",
            "tasks[1].tasks[0].needs[0]",
            "same list",
        ),
        (
            "tasks: [{key: z, prompt: p, needs: a}, {key: a, prompt: p, needs: b}, {key: b, prompt: p, needs: a}]",
            "tasks[2].needs[0]",
            ": a -> b -> a;",
        ),
        (
            "tasks: [{key: a, split: true, tasks: [{key: b, prompt: p}]}]",
            "tasks[0].split",
            "`prompt`",
        ),
    ]);
    assert!(parse("key: any thing/..\nprompt: p").is_ok());
}

#[test]
fn addresses_and_paths_that_are_unsafe_are_refused() {
    refuses(&[
        ("base: main", "base", "needs a repository"),
        ("exchange: x", "exchange", "needs a repository"),
        ("copy: x", "copy", "needs a repository"),
        ("repo: ''", "repo", "empty"),
        ("repo: --upload-pack=x", "repo", "option"),
        ("repo: \"a\\nb\"", "repo", "control character"),
        ("base: -b\nrepo: .", "base", "option"),
        ("exchange: https://t@example.com/x\nrepo: .", "exchange", "credentials"),
        ("copy: x\nrepo: git@example.com:x", "copy", "local repository"),
        ("copy: [a, a/../../b]\nrepo: .", "copy[1]", "leaves the repository"),
        ("copy: /etc/x\nrepo: .", "copy[0]", "leaves the repository"),
        ("copy: ./\nrepo: .", "copy[0]", "git's own"),
        ("copy: .GIT/config\nrepo: .", "copy[0]", "git's own"),
        ("author: {name: n}", "author.email", "empty"),
        ("author: {name: n, email: <e>}", "author.email", "`<`"),
        ("labels: {a: \"\\e[2J\"}", "labels.a", "control character"),
        ("labels: {\"\\e\": a}", "labels.\\u{1b}", "control character"),
    ]);
}

#[test]
fn a_password_is_not_repeated_in_its_refusal() {
    let error = parse("prompt: p\nrepo: https://me:hunter2@example.com/x").unwrap_err().to_string();
    assert!(error.contains("credentials") && !error.contains("hunter2"), "{error}");
}

#[test]
fn agents_that_cannot_start_are_refused() {
    refuses(&[
        ("agent: claud", "agent", "did you mean `claude`?"),
        ("agent: other", "agent", "claude, codex, copilot, gemini, opencode, qwen"),
        ("agents: {a: {model: m}}", "agents.a.kind", "give a `command`"),
        ("agents: {a: {kind: gpt}}", "agents.a.kind", "command, claude, codex, acp"),
        ("agents: {a: {kind: command}}", "agents.a.command", "empty"),
        ("agents: {a: {kind: acp}}", "agents.a.program", "which program"),
        ("agents: {a: {kind: claude, command: c}}", "agents.a.command", "not a `command`"),
        ("agents: {a: {command: c, program: p}}", "agents.a.program", "not a `program`"),
        ("agents: {a: {command: c, model: m}}", "agents.a.model", "no use"),
        ("agents: {a: {command: c, args: x}}", "agents.a.args", "no use"),
        ("agents: {a: {command: \"\\0\"}}", "agents.a.command", "NUL"),
        ("agents: {claude: {args: \"\\0\"}}", "agents.claude.args[0]", "NUL"),
        ("agents: {claude: {env: {A: \"\\0\"}}}", "agents.claude.env.A", "NUL"),
        ("agents: {claude: {env: {A=B: c}}}", "agents.claude.env.A=B", "variable's name"),
        ("agents: {claude: {env: {1A: c}}}", "agents.claude.env.1A", "variable's name"),
        (
            "agents: {claude: {env: {A: {secret: ../k}}}}",
            "agents.claude.env.A.secret",
            "secret's name",
        ),
    ]);
}

#[test]
fn reviews_that_cannot_decide_are_refused() {
    refuses(&[
        ("review: standrd", "review", "did you mean `standard`?"),
        ("review: {preset: light, evaluators: a}", "review.preset", "its own evaluators"),
        ("review: {evaluators: [a, a]}", "review.evaluators[1].name", "another evaluator"),
        ("review: {evaluators: [{prompt: p}]}", "review.evaluators[0].name", "missing"),
        (
            "review: {evaluators: [{name: a, agent: x}]}",
            "review.evaluators[0].agent",
            "unknown agent",
        ),
        ("review: {evaluators: a, arbiter: {agent: x}}", "review.arbiter.agent", "unknown agent"),
        ("review: {evaluators: a, arbiter: {rule: any}}", "review.arbiter.rule", "all, majority"),
        (
            "review: {evaluators: a, arbiter: {rule: all, agent: codex}}",
            "review.arbiter.rule",
            "remove one",
        ),
        ("review: {arbiter: {agent: codex}}", "review.arbiter", "nothing would be reviewed"),
    ]);
}

#[test]
fn a_review_of_resolutions_keeps_the_rules_of_any_review() {
    refuses(&[
        ("conflict_review: ligth", "conflict_review", "did you mean `light`?"),
        ("conflict_review: [a]", "conflict_review", "preset, evaluators, arbiter"),
        (
            "conflict_review: {evaluators: [{name: a, agent: x}]}",
            "conflict_review.evaluators[0].agent",
            "unknown agent",
        ),
        ("conflict_review: {arbiter: {}}", "conflict_review.arbiter", "nothing would be reviewed"),
        ("review: {conflict_default: light}", "review.conflict_default", "unknown field"),
    ]);
}

#[test]
fn reviews_that_were_never_text_cannot_nest_without_end() {
    let validated = |conflict_default: Review| {
        let mut plan = parse("prompt: p").unwrap();
        let review =
            Review { conflict_default: Some(conflict_default.into()), ..Review::default() };
        plan.root.overrides.review = Some(review.into());
        plan.validate()
    };
    let standard = Review::from(Preset::Standard);
    assert_eq!(validated(standard.clone()), Ok(()));
    let deeper = Review { conflict_default: Some(standard.into()), ..Review::default() };
    let error = validated(deeper).unwrap_err();
    assert_eq!(error.field, "review.conflict_default");
    assert!(error.cause.contains("remove its own `conflict_default`"), "{error}");
}

#[test]
fn checks_that_cannot_run_as_written_are_refused() {
    refuses(&[
        ("checks: {command: make}", "checks", "expected a list"),
        ("checks: [{exclusive: true}]", "checks[0]", "empty"),
        ("checks: [{command: [a]}]", "checks[0].command", "expected text"),
        ("checks: [{command: a, exclusive: maybe}]", "checks[0].exclusive", "true or false"),
        (
            "checks: [{command: a, exclusiv: true}]",
            "checks[0].exclusiv",
            "did you mean `exclusive`?",
        ),
        ("checks: [{comand: a, exclusive: true}]", "checks[0].comand", "did you mean `command`?"),
        ("checks: [a, b, {command: a, exclusive: true}]", "checks[0]", "also listed as exclusive"),
        ("confirm_checks: twice", "confirm_checks", "true or false"),
        ("check_timeout: soon", "check_timeout", "not a duration"),
        ("check_timeout: 30d1s", "check_timeout", "30 days"),
    ]);
}

#[test]
fn settings_out_of_range_are_refused() {
    refuses(&[
        ("timeout: 0", "timeout", "zero"),
        ("setup_timeout: 0s", "setup_timeout", "zero"),
        ("idle_timeout: 30d1s", "idle_timeout", "30 days"),
        ("max_attempts: 0", "max_attempts", "1 to 50"),
        ("max_attempts: 51", "max_attempts", "1 to 50"),
        ("max_conflicts: 41", "max_conflicts", "1 to 40"),
        ("budget: {usd: 0}", "budget.usd", "more than zero"),
        ("budget: {usd: -1}", "budget.usd", "positive"),
        ("budget: {usd: NaN}", "budget.usd", "positive"),
        ("budget: {usd: 1e10}", "budget.usd", "billion"),
        ("budget: {tokens: 0}", "budget.tokens", "more than zero"),
        ("budget: {jobs: 0}", "budget.jobs", "more than zero"),
        ("checks: ['']", "checks[0]", "empty"),
        ("setup: \"\\0\"", "setup", "NUL"),
        ("runs_on: ['']", "runs_on[0]", "missing"),
    ]);
    assert!(
        parse("{prompt: p, timeout: 30d, retries: 100, max_attempts: 50, max_conflicts: 40}")
            .is_ok()
    );
}
