//! Going on without a task.

use retake_core::outcome::FailureKind;
use retake_core::prompt;
use retake_core::run::{Phase, RunState, Stage};

use crate::story::*;

/// `a` has landed and `b` has failed. `c` needs `b`, and `d` needs `c`.
fn stuck() -> Story {
    let mut story = Story::new(
        "review: light\ntasks:
          - {key: a, prompt: A, review: none}
          - {key: b, prompt: B}
          - {key: c, prompt: C, needs: [b]}
          - {key: d, prompt: D, needs: [c]}",
    );
    story.build("a", "a1");
    story.finish("b", failed(FailureKind::Permanent));
    assert_eq!(story.run.state, RunState::Failed);
    story
}

#[test]
fn those_that_need_a_skipped_task_go_with_it_and_the_reviewers_above_are_told() {
    let mut story = stuck();
    story.say("b", skip(false)).unwrap();
    assert_eq!(["b", "c", "d"].map(|key| story.stage(key)), [const { Stage::Skipped }; 3]);
    assert_eq!(story.stage("."), Stage::Ready(Phase::Evaluate));
    assert_holds(
        &prompt::evaluate(&story.run, story.task(".").id, 0),
        &["Tasks that were skipped", "tester skipped it. Not tonight.", "`d` (D)"],
    );
}

#[test]
fn dependents_that_are_kept_start_without_it_and_are_told() {
    let mut story = stuck();
    story.say("b", skip(true)).unwrap();
    assert_eq!((story.stage("c"), story.stage("d")), (Stage::Ready(Phase::Build), Stage::Pending));
    assert_holds(&story.prompt("c"), &["Tasks that were skipped", "`b` (B)"]);
}

#[test]
fn neither_the_root_nor_what_has_landed_can_be_skipped() {
    let mut story = stuck();
    assert_holds(&story.say(".", skip(false)).unwrap_err().to_string(), &["only a subtask"]);
    assert_holds(&story.say("a", skip(false)).unwrap_err().to_string(), &["nothing left to skip"]);
}

#[test]
fn what_landed_in_a_skipped_roll_up_stays_out_of_the_result() {
    let mut story = Story::new(
        "tasks: [{key: a, prompt: A}, {key: b, tasks: [{key: x, prompt: X}, {key: y, prompt: Y}]}]",
    );
    story.build("a", "a1");
    story.build("b/x", "x1");
    story.say("b", skip(false)).unwrap();
    assert!(story.run.is_dropped(story.task("b/x").id));
    assert_eq!((story.run.completed_count(), story.run.skipped_count()), (1, 3));
    assert_eq!((story.stage("."), &story.run.head), (Stage::Ready(Phase::Publish), &commit("a1")));
}
