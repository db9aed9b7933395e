//! The largest plans that are accepted, and the refusal of what is larger.

use std::fmt::Write;

use super::assert_refused;
use crate::plan::*;

/// Parses, and drops the plan, on the stack that a server's thread has.
fn on_small_stack(text: String) -> Result<(), PlanError> {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(move || parse(&text).map(drop)).unwrap().join().unwrap()
}

fn nested(depth: usize) -> String {
    let leaf = "prompt: p, review: {evaluators: [{name: a}]}";
    format!("{{{}{leaf}{}}}", "tasks: [{key: k, ".repeat(depth), "}]".repeat(depth))
}

/// Each task needs the next, so that a search has to go all the way down.
fn chain(length: usize) -> Plan {
    let task = |i: usize| TaskSpec {
        key: format!("t{i}"),
        prompt: "p".into(),
        needs: (i + 1 < length).then(|| format!("t{}", i + 1)).into_iter().collect(),
        ..TaskSpec::default()
    };
    let root = TaskSpec { tasks: (0..length).map(task).collect(), ..TaskSpec::default() };
    Plan { root, ..Plan::default() }
}

#[test]
fn each_size_is_accepted_at_its_limit_and_refused_past_it() {
    let text = |n| "x".repeat(n);
    let list = |n, suffix| (0..n).map(|i| format!("n{i}{suffix},")).collect::<String>();
    let check = |max, field, words, plan: &dyn Fn(usize) -> String| {
        assert_eq!(parse(&plan(max)).err(), None);
        assert_refused(parse(&plan(max + 1)), 1, field, words);
    };
    check(4 << 20, "prompt", "4 MiB", &|n| format!("prompt: {}", text(n)));
    check(1 << 10, "title", "1 KiB", &|n| format!("{{prompt: p, title: {}}}", text(n)));
    check(64 << 10, "checks[0]", "64 KiB", &|n| format!("{{prompt: p, checks: {}}}", text(n)));
    check(256, "labels.a", "256 bytes", &|n| format!("{{prompt: p, labels: {{a: {}}}}}", text(n)));
    check(64, "tasks[0].key", "64 bytes", &|n| format!("tasks: [{{prompt: p, key: {}}}]", text(n)));
    check(64, "labels", "limit of 64", &|n| {
        format!("{{prompt: p, labels: {{{}}}}}", list(n, ": v"))
    });
    check(16, "review.evaluators", "limit of 16", &|n| {
        format!("{{prompt: p, review: {{evaluators: [{}]}}}}", list(n, ""))
    });
}

#[test]
fn depth_32_is_accepted_and_33_is_not() {
    assert_eq!(on_small_stack(nested(32)), Ok(()));
    assert_refused(
        on_small_stack(nested(33)),
        1,
        &("tasks[0].".repeat(32) + "tasks"),
        "depth limit of 32",
    );

    let mut plan = parse(&nested(32)).unwrap();
    plan.root =
        TaskSpec { tasks: vec![TaskSpec { key: "k".into(), ..plan.root }], ..TaskSpec::default() };
    assert!(plan.validate().unwrap_err().cause.contains("depth limit of 32"));
}

#[test]
fn nesting_100_000_deep_is_refused_in_every_notation() {
    let mut aliases = "x-0: &a0 x\n".to_owned();
    for i in 1..2_000 {
        writeln!(aliases, "x-{i}: &a{i} {}*a{}{}", "[".repeat(50), i - 1, "]".repeat(50)).unwrap();
    }
    let repeated = ["[", "{a: ", "- ", "? "].map(|opener| opener.repeat(100_000));
    for text in repeated.into_iter().chain([nested(100_000), aliases]) {
        let error = on_small_stack(text).unwrap_err();
        assert!(error.cause.contains("depth limit of 32") && error.location.is_some(), "{error}");
    }
}

#[test]
fn an_alias_bomb_is_refused_at_the_alias_that_passes_the_limit() {
    let bomb = |seed: &str| {
        (1..30).fold(format!("x-0: &a0 {seed}\n"), |text, i| {
            text + &format!("x-{i}: &a{i} [{}]\n", format!("*a{},", i - 1).repeat(10))
        })
    };
    assert_refused(on_small_stack(bomb("[]")), 8, "", "2000000 keys and values");
    assert_refused(
        on_small_stack(bomb(&"x".repeat(1_000))),
        6,
        "",
        "expanded, the plan is over the limit of 32 MiB",
    );
}

#[test]
fn a_plan_over_32_mib_is_refused_as_bytes_as_text_and_as_a_value() {
    let text = "#".repeat(MAX_PLAN_BYTES + 1);
    let mut plan = chain(9);
    plan.root.tasks.iter_mut().for_each(|task| task.prompt = "x".repeat(MAX_PROMPT_BYTES));
    for error in [decode(text.as_bytes()).err(), parse(&text).err(), plan.validate().err()] {
        assert!(error.unwrap().cause.contains("the plan is over the limit of 32 MiB"));
    }
}

#[test]
fn a_file_of_100_000_tasks_is_accepted() {
    let mut text = "tasks:\n- {key: t1, prompt: First.}\n".to_owned();
    for i in 2..MAX_TASKS {
        writeln!(text, "- {{key: t{i}, prompt: Next., needs: [t{}]}}", i - 1).unwrap();
    }
    assert_eq!(on_small_stack(text), Ok(()));
}

#[test]
fn one_task_more_is_refused() {
    assert!(chain(MAX_TASKS).validate().unwrap_err().cause.contains("limit of 100000 tasks"));
    for count in [MAX_TASKS, MAX_TASKS + 1] {
        let error = parse(&format!("tasks: [{}]", "{},".repeat(count))).unwrap_err();
        assert!(error.cause.contains("limit of 100000 tasks"), "{error}");
    }
}

#[test]
fn a_cycle_through_the_longest_chain_is_named_briefly() {
    let mut plan = chain(MAX_TASKS - 1);
    assert_eq!(plan.validate(), Ok(()));
    plan.root.tasks[MAX_TASKS - 2].needs.push("t0".into());
    let error = plan.validate().unwrap_err();
    assert_eq!(error.field, "tasks[99998].needs[0]");
    assert!(
        error.cause.contains("t0 -> t1 -> t2 -> (99994 more) -> t99997 -> t99998 -> t0;"),
        "{error}"
    );
}
