//! The subtasks that an agent makes.

use super::assert_refused;
use crate::plan::*;

fn read(text: &str) -> Result<Vec<TaskSpec>, PlanError> {
    let limits = SubtaskLimits {
        agents: vec!["strong".into()],
        taken_keys: vec!["old".into()],
        depth_left: 2,
        tasks_left: 3,
    };
    parse_subtasks(text, &limits)
}

#[test]
fn a_list_and_a_mapping_with_tasks_mean_the_same() {
    let list = "[{key: a, prompt: p, agent: strong, checks: make}, \
                {key: b, needs: a, tasks: [{key: old, prompt: p, agent: codex}]}]";
    let tasks = read(list).unwrap();
    assert_eq!(tasks[0].overrides.checks, Some(["make".into()].into()));
    assert_eq!(tasks[1].tasks[0].key, "old");
    assert_eq!(read(&format!("tasks: {list}")), Ok(tasks));
}

#[test]
fn an_agent_can_add_an_exclusive_check() {
    let tasks = read("[{key: a, prompt: p, checks: [{command: make, exclusive: true}]}]").unwrap();
    let check = Check { command: "make".into(), exclusive: true };
    assert_eq!(tasks[0].overrides.checks, Some([check].into()));
}

#[test]
fn an_agent_cannot_change_how_its_work_is_judged_at_any_depth() {
    for (field, value) in [
        ("review", "none"),
        ("conflict_review", "none"),
        ("confirm_checks", "false"),
        ("check_timeout", "1h"),
        ("setup", "x"),
        ("timeout", "1h"),
        ("idle_timeout", "0"),
        ("setup_timeout", "1h"),
        ("retries", "9"),
        ("max_attempts", "9"),
        ("max_conflicts", "9"),
        ("runs_on", "[]"),
        ("approve_subtasks", "false"),
        ("workdir", "elsewhere"),
        ("cold_check", "false"),
        ("format", "tidy"),
        ("format", "[]"),
        ("protect", "'!tests'"),
        ("protect", "[]"),
    ] {
        let text = format!("- key: a\n  tasks:\n  - key: b\n    prompt: p\n    {field}: {value}");
        assert_refused(
            read(&text),
            5,
            &format!("tasks[0].tasks[0].{field}"),
            "you cannot change it",
        );
    }
    assert_refused(read("- {key: a, agents: {}}"), 1, "tasks[0].agents", "only the root");
    assert_refused(read("tasks: []\nreview: none"), 2, "review", "unknown field");
}

#[test]
fn subtasks_keep_to_what_the_run_has_left() {
    for (text, field, words) in [
        ("", "tasks", "the list is empty"),
        ("[]", "tasks", "the list is empty"),
        ("[{key: old, prompt: p}]", "tasks[0].key", "an earlier subtask"),
        ("[{key: a, prompt: p, needs: old}]", "tasks[0].needs[0]", "same list"),
        ("[{key: a, prompt: p, agent: weak}]", "tasks[0].agent", "unknown agent"),
        ("[{tasks: [{}, {}]}, {}]", "tasks[0].tasks", "at most 3"),
        ("[{tasks: [{tasks: [{}]}]}]", "tasks[0].tasks[0].tasks", "to a depth of 2"),
    ] {
        assert_refused(read(text), 1, field, words);
    }
}

#[test]
fn the_limits_hold_for_subtasks_that_were_never_text() {
    let task = TaskSpec { key: "a".into(), prompt: "x".repeat(2 << 20), ..TaskSpec::default() };
    for (depth_left, tasks_left, words) in
        [(0, 1, "do the work yourself"), (1, 0, "at most 0"), (1, 1, "2 MiB")]
    {
        let limits = SubtaskLimits { depth_left, tasks_left, ..SubtaskLimits::default() };
        let error = validate_subtasks(std::slice::from_ref(&task), &limits).unwrap_err();
        assert!(error.cause.contains(words), "{error}");
    }
}
