//! Checks that fail on the base too.

use retake_core::outcome::{BaseFailure, FailureCause, Outcome};
use retake_core::run::{Phase, RunState, Stage, Wait};

use crate::story::*;

fn as_on_base(missing_program: Option<&str>) -> Outcome {
    let mut checked = check_failed("1 failed");
    checked.failed.as_mut().unwrap().on_base = Some(BaseFailure {
        commit: "base".into(),
        output: "1 failed there".into(),
        missing_program: missing_program.map(Into::into),
    });
    Outcome::Checked(checked)
}

/// Both of two siblings have failed their check as the base does, `a` first.
fn both_blocked(missing_program: Option<&str>) -> Story {
    let mut story = Story::new(
        "checks: [make test]\nmax_attempts: 2\ntasks: [{key: a, prompt: A}, {key: b, prompt: B}]",
    );
    for key in ["a", "b"] {
        story.build(key, &format!("{key}1"));
        story.finish(key, as_on_base(missing_program));
    }
    story
}

#[test]
fn one_task_keeps_its_attempts_and_the_others_are_checked_again_once_it_has_mended_the_base() {
    let mut story = both_blocked(None);
    assert_holds(&story.prompt("a"), &["fails on the base base too", "1 failed there"]);
    assert_eq!(story.run.wait_of(story.task("b").id), Some(Wait::Mender(story.task("a").anchor)));

    story.build("a", "a2");
    story.finish("a", passed());
    assert_eq!(story.run[story.jobs("b")[0]].onto, commit("a2"));
    story.finish("b", merged("a2b1", &[]));
    assert_eq!((story.task("b").attempt, &story.run.head), (1, &commit("a2b1")));
}

#[test]
fn a_base_that_nobody_mends_costs_the_attempts_of_one_task() {
    let mut story = both_blocked(None);
    story.build("a", "a2");
    story.finish("a", as_on_base(None));
    assert!(story.stage("a").failed_for(FailureCause::Base));
    assert_eq!((story.run.state, story.task("b").attempt), (RunState::Failed, 1));
}

#[test]
fn the_next_task_gets_its_turn_to_mend_when_the_first_is_skipped() {
    let mut story = both_blocked(None);
    story.say("a", skip(false)).unwrap();
    assert_eq!((story.stage("b"), story.task("b").attempt), (Stage::Ready(Phase::Build), 2));
}

#[test]
fn a_missing_program_buys_no_fix_attempt_and_retry_only_checks_again() {
    let mut story = both_blocked(Some("make"));
    assert_holds(&story.failure("a"), &["`make` was not found", "`setup`"]);
    story.say(".", retry()).unwrap();
    story.finish("a", passed());
    story.finish("b", passed());
    assert_eq!((story.stage("b"), story.run.task_count()), (Stage::Ready(Phase::Land), 3));
}
