//! What holds for a task once it has inherited its settings.

use std::time::Duration;

use crate::plan::*;

/// The settings of a subtask that sets `own`, under a root that sets `inherited`.
fn settings(inherited: &str, own: &str) -> Settings {
    let root = parse(&format!("{inherited}\ntasks: [{{key: a, prompt: p, {own}}}]")).unwrap().root;
    Settings::default().with(&root.overrides).with(&root.tasks[0].overrides)
}

fn review(text: &str) -> Review {
    Review::clone(&settings("", &format!("review: {text}")).review)
}

#[test]
fn checks_have_the_agents_time_unless_they_are_given_their_own() {
    for (inherited, own, seconds) in [
        ("", "", 3_600),
        ("timeout: 5", "", 5),
        ("check_timeout: 7", "timeout: 5", 7),
        ("check_timeout: 7", "timeout: 5, check_timeout: 0", 5),
    ] {
        let time = settings(inherited, own).time_for_checks();
        assert_eq!(time, Duration::from_secs(seconds), "{inherited}; {own}");
    }
}

#[test]
fn a_failed_check_is_confirmed_unless_the_plan_turns_that_off() {
    assert!(settings("", "").confirm_checks);
    assert!(!settings("confirm_checks: false", "").confirm_checks);
    assert!(settings("confirm_checks: false", "confirm_checks: true").confirm_checks);
}

#[test]
fn a_resolution_gets_the_tasks_review_unless_the_plan_or_the_standard_preset_gives_another() {
    for (inherited, own, expected) in [
        ("", "", "none"),
        ("review: {evaluators: [a, b]}", "", "{evaluators: [a, b]}"),
        ("review: standard", "", "light"),
        ("review: {preset: standard, arbiter: majority}", "", "light"),
        ("review: standard", "review: none", "none"),
        ("review: standard", "conflict_review: none", "none"),
        ("review: standard", "conflict_review: standard", "standard"),
        ("conflict_review: {evaluators: a}", "review: standard", "{evaluators: a}"),
    ] {
        let settings = settings(inherited, own);
        assert_eq!(**settings.review_of_resolution(), review(expected), "{inherited}; {own}");
    }
}

#[test]
fn only_the_presets_own_arbiter_is_left_out_when_there_is_no_finding() {
    let arbiter =
        |only_for_findings| Arbiter::Agent { agent: None, prompt: "".into(), only_for_findings };
    let spelled_out = review("{evaluators: [correctness, tests, security, design], arbiter: {}}");
    assert_eq!(review("standard").evaluators, spelled_out.evaluators);
    assert_eq!(review("standard").arbiter, arbiter(true));
    assert_eq!(spelled_out.arbiter, arbiter(false));
    assert_eq!(review("{preset: standard, arbiter: {}}").arbiter, arbiter(false));
}
