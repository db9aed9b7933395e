use retake_core::decide::Action;
use retake_core::outcome::{Built, FailureKind, Merged, Outcome};
use retake_core::run::{Phase, RunState, Stage, Wait};

use crate::story::*;

const THREE: &str = "tasks: [{key: a, prompt: A}, {key: b, prompt: B}, {key: c, prompt: C}]";

fn all_built(settings: &str) -> Story {
    let mut story = Story::new(&format!("{settings}\n{THREE}"));
    ["a", "b", "c"].into_iter().for_each(|key| story.build(key, &format!("{key}1")));
    story
}

#[test]
fn siblings_land_one_at_a_time_and_only_a_moved_head_takes_a_job() {
    let mut story = all_built("");
    assert_eq!((story.stage("a"), story.task("a").jobs.len()), (Stage::Completed, 1));
    assert_eq!(story.run.wait_of(story.task("c").id), Some(Wait::LandingTurn(story.task("b").id)));
    assert_eq!(story.run.head, commit("a1"));

    story.finish("b", merged("ab", &[]));
    story.finish("c", merged("abc", &[]));
    assert_eq!(story.stage("."), Stage::Ready(Phase::Publish));
    story.finish(".", Outcome::Published(story.run.next_branch()));
    assert_eq!((story.run.state, &story.run.head), (RunState::Completed, &commit("abc")));
    assert_eq!(&*story.run.branches[0], "retake/abc123");
}

#[test]
fn a_conflict_makes_a_fix_attempt_from_the_merge_and_spends_no_attempt() {
    let mut story = all_built("max_attempts: 1");
    story.finish("b", merged("marked", &["src/lib.rs"]));
    let fix = story.task("b");
    assert_eq!(
        (&fix.draft.base, &fix.draft.commit, fix.draft.amend),
        (&commit("a1"), &commit("marked"), true)
    );
    assert!(story.prompt("b").contains("src/lib.rs"));
    assert_eq!(story.jobs("c").len(), 1, "the line moves on");
}

#[test]
fn keeping_what_is_there_resolves_a_conflict_only_if_it_has_no_markers() {
    let after = |answer: Outcome| {
        let mut story = all_built("");
        story.finish("b", merged("merge", &["logo.png"]));
        story.finish("b", answer);
        story
    };
    let marked = Built { unresolved_files: vec!["logo.png".into()], ..built("merge") };
    assert_eq!(after(Outcome::Built(built("merge"))).stage("b"), Stage::Ready(Phase::Land));
    assert!(after(Outcome::Built(marked.clone())).failure("b").contains("changed nothing"));

    let Outcome::Built(Built { subtasks, .. }) = split("merge", "[{key: x, prompt: X}]") else {
        panic!()
    };
    let story = after(Outcome::Built(Built { subtasks, ..marked }));
    assert!(story.prompt("b").contains("its subtasks were not created"));
}

#[test]
fn a_check_that_fails_only_after_merging_counts_as_a_conflict() {
    let mut story = all_built("max_conflicts: 1");
    let merge = Merged {
        commit: "ab".into(),
        conflicted_files: vec![],
        checked: check_failed("no such name"),
        left_out: vec![],
    };
    story.finish("b", Outcome::Merged(merge));
    assert!(story.failure("b").starts_with("max_conflicts (1) is spent"));
    assert_eq!(story.run.head, commit("a1"));
}

#[test]
fn conflict_markers_never_land_even_by_override() {
    let mut story = Story::new("prompt: P\nmax_attempts: 1");
    story.finish(
        ".",
        Outcome::Built(Built { unresolved_files: vec!["f".into()], ..built("marked") }),
    );
    assert!(story.failure(".").contains("conflict markers"));
    assert!(story.say(".", approve(true)).is_err());
}

#[test]
fn a_task_that_changes_nothing_lands_without_a_merge() {
    let mut story = Story::new(THREE);
    story.build("a", "a1");
    story.build("b", "base");
    assert_eq!((story.stage("b"), &story.run.head), (Stage::Completed, &commit("a1")));
}

#[test]
fn the_merge_of_a_cancelled_task_does_not_move_the_head() {
    let mut story = all_built("");
    story.say("b", Action::Cancel).unwrap();
    story.finish("c", merged("ac", &[]));
    story.say("b", retry()).unwrap();
    story.finish("b", merged("ab", &[]));
    assert_eq!((story.stage("b"), &story.run.head), (Stage::Ready(Phase::Land), &commit("ac")));
}

#[test]
fn a_failed_publish_is_retried_without_building_again() {
    let mut story = Story::new("prompt: P");
    story.build(".", "r1");
    story.finish(".", failed(FailureKind::Permanent));
    let feedback = Action::Retry {
        feedback: "now".into(),
        agent: None,
        budget: Default::default(),
        credentials_id: None,
    };
    story.say(".", feedback).unwrap();
    assert_eq!(story.stage("."), Stage::Ready(Phase::Publish));
}
