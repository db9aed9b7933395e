use retake_core::decide::Action;
use retake_core::run::{Ask, Phase, Stage};

use crate::story::*;

#[test]
fn subtasks_start_from_their_makers_work_and_then_it_takes_another_turn() {
    let mut story = Story::new("prompt: P\nsplit: true");
    assert!(story.prompt(".").contains("# Split it first"));
    story.finish(".", split("start", "[{key: a, prompt: A}]"));
    assert_eq!((story.stage("."), &story.task("a").draft.base), (Stage::Blocked, &commit("start")));

    story.build("a", "a1");
    let (root, prompt) = (story.task("."), story.prompt("."));
    assert_eq!(
        (&root.stage, &root.draft.commit, root.draft.amend),
        (&Stage::Ready(Phase::Build), &commit("a1"), false)
    );
    assert!(prompt.contains("made a1") && !prompt.contains("# Split it first"), "{prompt}");
}

#[test]
fn an_agent_cannot_loosen_its_checks_or_choose_its_reviewers() {
    let mut story =
        Story::new("prompt: P\nchecks: [strict]\nreview: light\nagents: {lax: {command: x}}");
    story.finish(".", split("base", "[{key: a, prompt: A, agent: lax, checks: [mine]}]"));
    assert_eq!(*story.run.settings(story.task("a").id).checks, ["strict".into(), "mine".into()]);
    story.build("a", "a1");
    story.finish("a", passed());
    assert_eq!(story.run[story.jobs("a")[0]].call.as_ref().unwrap().0, "claude");
}

#[test]
fn a_key_that_the_position_has_had_is_refused_and_the_work_is_kept() {
    let mut story = Story::new("prompt: P\ntasks: [{key: a, prompt: A}]");
    story.build("a", "a1");
    story.finish(".", split("more", "[{key: a, prompt: Again}]"));
    assert!(story.prompt(".").contains("subtasks were refused"));
    assert_eq!(story.task(".").saved.as_ref().unwrap().1.as_str(), "more");
}

#[test]
fn a_person_can_send_proposed_subtasks_back_and_then_approve_them() {
    let mut story = Story::new("prompt: P\napprove_subtasks: true");
    story.finish(".", split("base", "[{key: a, prompt: A}]"));
    assert_eq!(
        (story.stage("."), story.run.task_count()),
        (Stage::Waiting(Ask::SubtaskApproval), 1)
    );
    story.say("", Action::Reject("Smaller.".into())).unwrap();
    assert!(story.prompt(".").contains("Smaller."));

    story.finish(".", split("base", "[{key: b, prompt: B}]"));
    story.say("", approve(false)).unwrap();
    assert_eq!(story.jobs("b").len(), 1);
}

#[test]
fn what_a_person_said_of_proposed_subtasks_outlasts_a_rejection() {
    let mut story = Story::new("prompt: P\napprove_subtasks: true\nreview: light");
    story.finish(".", split("base", "[{key: a, prompt: A}]"));
    story.say("", Action::Reject("Leave the database alone.".into())).unwrap();
    story.build(".", "r1");
    story.finish(".", rejection(&["no"]));
    assert_eq!(story.prompt(".").matches("Leave the database alone.").count(), 1);
}

#[test]
fn a_roll_up_with_no_summary_is_told_by_those_of_its_subtasks() {
    let mut story = Story::new(
        "tasks: [{key: api, tasks: [{key: x, tasks: [{key: y, prompt: Y}]}]}, {key: b, prompt: B, needs: api}]",
    );
    story.build("api/x/y", "y1");
    assert!(story.prompt("b").contains("api/x/y: made y1"), "{}", story.prompt("b"));
}
