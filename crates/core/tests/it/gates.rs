use retake_core::TaskId;
use retake_core::decide::{Action, Input, decide};
use retake_core::event::{Event, EventKind};
use retake_core::outcome::{FailureKind, Outcome};
use retake_core::run::{Phase, RunState, Stage, Wait};

use crate::story::*;

/// `parent` has the subtasks `a` and `b`, and `a` is completed when a person rejects it.
fn a_fix_attempt_holds_its_parent(plan: &str, parent: &str, prefix: &str) {
    let (a, b) = (&format!("{prefix}a"), &format!("{prefix}b"));
    let mut story = Story::new(plan);
    story.build(a, "a1");
    let first = story.task(a).id;
    story.say(a, Action::Reject("again".into())).unwrap();
    story.build(b, "b1");
    story.finish(b, merged("a1+b1", &[]));

    assert_eq!([&story.run[first].stage, &story.stage(b)], [&Stage::Completed; 2]);
    assert_eq!(story.jobs(a).len(), 1, "the fix attempt is running");
    story.input(Input::Revisit).unwrap();
    assert_eq!(story.stage(parent), Stage::Blocked);

    story.build(a, "a2");
    story.slots = 0;
    story.finish(a, merged("all", &[]));
    assert_eq!(story.stage(parent), Stage::Ready(Phase::Build));
    assert_eq!(story.task(parent).draft.commit, commit("all"));
}

const PAIR: &str = "[{key: a, prompt: A}, {key: b, prompt: B}]";

#[test]
fn a_blocked_parent_waits_for_the_fix_of_a_completed_subtask_at_depth_1() {
    a_fix_attempt_holds_its_parent(&format!("prompt: P\ntasks: {PAIR}"), ".", "");
}

#[test]
fn a_blocked_parent_waits_for_the_fix_of_a_completed_subtask_at_depth_3() {
    let plan = format!("tasks: [{{key: x, tasks: [{{key: y, prompt: P, tasks: {PAIR}}}]}}]");
    a_fix_attempt_holds_its_parent(&plan, "x/y", "x/y/");
}

#[test]
fn a_task_starts_from_the_fixed_code_that_it_needs() {
    let plan = "title: The goal\ntasks: [{key: a, prompt: A, review: light}, {key: b, prompt: B, needs: [a]}]";
    let mut story = Story::new(plan);
    story.build("a", "a1");
    story.finish("a", rejection(&["wrong"]));
    let a = story.task("a").anchor;
    assert_eq!(story.run.wait_of(story.task("b").id), Some(Wait::Needs(vec![a])));

    story.build("a", "a2");
    story.finish("a", approval());
    assert_eq!(story.task("b").draft.base, commit("a2"));
    let prompt = story.prompt("b");
    assert!(prompt.contains("made a2") && prompt.contains("The goal"), "{prompt}");
}

#[test]
fn a_roll_up_without_a_prompt_skips_its_build_but_not_its_fix() {
    let mut story = Story::new("checks: [make test]\ntasks: [{key: a, prompt: A, checks: []}]");
    story.build("a", "a1");
    assert_eq!(story.stage("."), Stage::Ready(Phase::Check));
    story.finish(".", Outcome::Checked(check_failed("1 failed")));

    let fix = story.task(".");
    assert_eq!((fix.attempt, &fix.draft.commit, fix.draft.amend), (2, &commit("a1"), false));
    assert!(story.prompt(".").contains("made a1"), "the finished subtasks stay in view");
}

#[test]
fn work_that_does_not_depend_on_a_failure_goes_on() {
    let mut story = Story::new(
        "tasks: [{key: a, prompt: A}, {key: b, prompt: B}, {key: c, prompt: C, needs: [a]}]",
    );
    story.finish("a", failed(FailureKind::Permanent));
    assert_eq!(story.run.state, RunState::Running);
    story.build("b", "b1");
    assert_eq!((story.run.state, &*story.run.reason), (RunState::Failed, "`a` failed: it broke"));
    assert_eq!((story.stage("c"), &story.run.head), (Stage::Pending, &commit("b1")));
}

#[test]
fn later_phases_are_served_first() {
    let mut story =
        Story::without_repo("checks: [x]\ntasks: [{key: a, prompt: A}, {key: b, prompt: B}]");
    story.slots = 0;
    story.finish("a", failed(FailureKind::Crashed));
    story.finish("b", Outcome::Built(Default::default()));
    story.slots = 1;
    story.assign();
    assert_eq!((story.jobs("a").len(), story.jobs("b").len()), (0, 1));
}

#[test]
fn a_revisit_promotes_a_stale_blocked_parent() {
    let mut story = Story::new("prompt: P\ntasks: [{key: a, prompt: A}]");
    story.slots = 0;
    story.build("a", "a1");
    let mut stale = story.run.clone();
    stale
        .apply(&Event { time: NOW, task: TaskId::ROOT, kind: EventKind::TaskMoved(Stage::Blocked) })
        .unwrap();
    let promoted = decide(&stale, Input::Revisit, NOW).unwrap().run;
    assert_eq!(promoted[TaskId::ROOT].stage, Stage::Ready(Phase::Build));
}

#[test]
fn an_override_does_not_land_in_a_cancelled_parent() {
    let plan = "max_attempts: 1\nreview: light\ntasks: [{key: a, prompt: A}, {key: b, prompt: B}]";
    let mut story = Story::new(plan);
    story.build("a", "a1");
    story.finish("a", rejection(&["no"]));
    story.say(".", Action::Cancel).unwrap();
    let refusal = story.say("a", approve(true)).unwrap_err();
    assert!(refusal.to_string().contains("its parent was cancelled"), "{refusal}");
    story.say("b", retry()).unwrap();
    story.say("a", approve(true)).unwrap();
    assert_eq!(story.stage("a"), Stage::Completed);
}
