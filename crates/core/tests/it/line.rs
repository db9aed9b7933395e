//! Batches, kept places and the review of resolutions.

use retake_core::decide::Action;
use retake_core::outcome::{Built, Checked, FailureKind, LeftOut, Merged, Outcome};
use retake_core::run::{Phase, Stage, Wait};
use retake_core::{TaskId, format, prompt};

use crate::story::*;

/// Siblings `t0`, `t1`, … of which the first has landed, and all others are ready to.
fn in_line(count: usize, settings: &str) -> Story {
    let tasks: Vec<_> = (0..count).map(|n| format!("{{key: t{n}, prompt: P}}")).collect();
    let mut story = Story::new(&format!("{settings}\ntasks: [{}]", tasks.join(", ")));
    let has_gates = settings.contains("checks") || settings.contains("review");
    story.slots = if has_gates { usize::MAX } else { 0 };
    for number in 0..count {
        story.build(&format!("t{number}"), &format!("c{number}"));
    }
    // No merge starts until all have passed their gates.
    story.slots = 0;
    for key in (0..count).map(|number| format!("t{number}")) {
        while let Stage::Ready(phase @ (Phase::Check | Phase::Evaluate)) = story.stage(&key) {
            story.finish(&key, if phase == Phase::Check { passed() } else { approval() });
        }
    }
    story.slots = usize::MAX;
    story.assign();
    story
}

/// The tasks of the land job in flight.
fn batch(story: &Story) -> Vec<String> {
    let job = story.run.landing_job(TaskId(2)).into_iter().flat_map(|job| job.tasks());
    job.map(|task| story.run.position(task).path.to_string()).collect()
}

fn merge(name: &str, checked: Checked, left_out: Vec<LeftOut>) -> Outcome {
    Outcome::Merged(Merged { commit: name.into(), conflicted_files: vec![], checked, left_out })
}

/// `t1` has conflicted, and `t2` waits behind it.
fn with_a_kept_place(settings: &str) -> Story {
    let mut story = in_line(3, settings);
    let (first, second) = (story.task("t1").id, story.task("t2").id);
    let Outcome::Merged(conflict) = merged("marked", &["CHANGELOG"]) else { panic!() };
    let left_out = vec![LeftOut { task: second, behind: None }];
    story.finish("t1", Outcome::Merged(Merged { left_out, ..conflict }));
    let behind = vec![LeftOut { task: second, behind: Some(first) }];
    story.finish("t2", merge("c0", Checked::default(), behind));
    assert_eq!(story.run.wait_of(second), Some(Wait::Resolution(first)));
    story
}

#[test]
fn of_a_pair_that_fails_only_together_one_is_sent_back_and_nobody_else() {
    for pair in [["t1", "t2"], ["t1", "t31"], ["t7", "t20"], ["t30", "t31"]] {
        let mut story = in_line(32, "checks: [make test]");
        let mut jobs = 0;
        while let tasks @ [first, ..] = &batch(&story)[..] {
            let is_in = |key: &&str| {
                story.stage(key) == Stage::Completed || tasks.iter().any(|it| it == key)
            };
            let checked =
                if pair.iter().all(is_in) { check_failed("clash") } else { Checked::default() };
            jobs += 1;
            story.finish(first, merge(&format!("merge{jobs}"), checked, vec![]));
        }
        assert_eq!(story.task(pair[1]).attempt, 2);
        assert_eq!((story.run.completed_count(), story.run.task_count()), (31, 34));
        assert!(jobs <= 12, "{pair:?} took {jobs} jobs");
    }
}

#[test]
fn a_resolution_lands_ahead_of_those_behind_it_with_no_further_merge() {
    let mut story = with_a_kept_place("");
    assert_holds(&story.prompt("t1"), &["What landed meanwhile", "made c0"]);
    story.build("t1", "resolved");
    assert_eq!((story.stage("t1"), &story.run.head), (Stage::Completed, &commit("resolved")));
    assert_eq!(batch(&story), ["t2"]);
}

#[test]
fn a_place_is_given_up_for_a_question_a_failure_or_a_pause() {
    let question = Built { question: Some("Which?".into()), ..built("marked") };
    for outcome in [Outcome::Built(question), failed(FailureKind::Permanent)] {
        let mut story = with_a_kept_place("");
        story.finish("t1", outcome);
        assert_eq!(batch(&story), ["t2"]);
    }
    let mut story = with_a_kept_place("");
    story.finish("t1", failed(FailureKind::Crashed));
    assert_eq!(batch(&story), [""; 0], "a retry keeps it");
    story.paused = true;
    story.finish("t1", failed(FailureKind::RateLimited));
    assert_eq!(batch(&story), ["t2"]);
}

#[test]
fn only_a_mere_resolution_gets_the_conflict_review() {
    let reviewers = |settings: &str, only_resolves: bool| {
        let mut story = with_a_kept_place(settings);
        story.finish("t1", Outcome::Built(Built { only_resolves, ..built("resolved") }));
        let brief = prompt::evaluate(&story.run, story.task("t1").id, 0);
        assert_eq!(brief.contains("Review only the resolution"), only_resolves);
        story.jobs("t1").len()
    };
    assert_eq!(reviewers("review: standard", true), 1);
    assert_eq!(reviewers("review: standard", false), 4);
    assert_eq!(reviewers("review: standard\nconflict_review: none", true), 0);
    assert_eq!(reviewers("review: {evaluators: [{name: tests}, {name: design}]}", true), 2);
}

#[test]
fn a_batch_that_breaks_costs_nobody_a_retry_and_its_first_goes_alone() {
    let mut story = in_line(3, "retries: 0");
    story.finish("t1", failed(FailureKind::Crashed));
    assert_eq!(batch(&story), ["t1"]);
}

#[test]
fn a_batch_is_stopped_when_any_of_its_tasks_is_cancelled() {
    let mut story = in_line(3, "");
    story.say("t2", Action::Cancel).unwrap();
    story.finish("t1", merged("with-t2", &[]));
    assert_eq!((batch(&story), &story.run.head), (vec!["t1".to_owned()], &commit("c0")));
}

#[test]
fn an_old_executor_lands_one_at_a_time_and_the_run_keeps_the_first_format() {
    let mut story =
        Story::new("tasks: [{key: t0, prompt: P}, {key: t1, prompt: P}, {key: t2, prompt: P}]");
    (story.format, story.slots) = (format::FIRST, 0);
    (0..3).for_each(|number| story.build(&format!("t{number}"), &format!("c{number}")));
    story.slots = 8;
    story.assign();
    assert_eq!((batch(&story), story.run.format), (vec!["t1".to_owned()], format::FIRST));
}

#[test]
fn a_plan_that_formats_or_protects_needs_the_second_format() {
    for (settings, needed) in [
        ("format: tidy", format::BATCHES),
        ("protect: tests/", format::BATCHES),
        ("format: [], protect: []", format::FIRST),
    ] {
        let story = Story::new(&format!("tasks: [{{key: a, prompt: P, {settings}}}]"));
        assert_eq!(story.commits[0][0].format(), needed, "{settings}");
    }
}

#[test]
fn a_check_that_an_old_executor_would_misread_waits_for_a_newer_one() {
    let mut story = Story::new("prompt: P\nchecks: [{command: make test, exclusive: true}]");
    story.format = format::FIRST;
    story.build(".", "r1");
    let wait = story.run.wait_of(TaskId::ROOT);
    assert!(matches!(wait, Some(Wait::Executor(need)) if need.format == format::BATCHES));
}

#[test]
fn an_override_waives_only_the_checks_that_did_not_pass_and_holds_through_a_conflict() {
    let mut story = Story::new(
        "max_attempts: 1\ntasks: [{key: a, prompt: A}, {key: b, prompt: B, checks: [lint, make test]}]",
    );
    story.build("a", "a1");
    story.build("b", "b1");
    story.finish("b", Outcome::Checked(check_failed("no")));
    story.say("b", approve(true)).unwrap();
    let checks = |story: &Story| {
        story.run.checks_of(story.task("b").id).map(|it| it.command.clone()).collect::<Vec<_>>()
    };
    assert_eq!(checks(&story), ["lint"]);
    story.finish("b", merged("marked", &["f"]));
    story.build("b", "resolved");
    assert_eq!(checks(&story), ["lint"]);
    story.finish("b", passed());
    assert_eq!(story.stage("b"), Stage::Completed);
}

#[test]
fn only_tasks_whose_checks_are_one_and_the_same_share_a_batch() {
    let companions = |shared: &str, own: &str| {
        let tasks = format!(
            "[{{key: t0, prompt: P}}, {{key: t1, prompt: P}}, {{key: t2, prompt: P, {own}}}]"
        );
        let mut story = Story::new(&format!("{shared}\ntasks: {tasks}"));
        (0..3).for_each(|number| story.build(&format!("t{number}"), &format!("c{number}")));
        story.slots = 0;
        (0..3).for_each(|number| story.finish(&format!("t{number}"), passed()));
        story.slots = 1;
        story.assign();
        batch(&story).len() - 1
    };
    assert_eq!(companions("checks: [debug, test]", "retries: 1"), 1);
    assert_eq!(companions("checks: [debug, test]", "checks: [release, test]"), 0);
    assert_eq!(companions("checks: [test]", "check_timeout: 1m"), 0);
    assert_eq!(companions("checks: [test]\nsetup: make $RETAKE_TASK", "retries: 1"), 0);
}

#[test]
fn a_roll_up_is_checked_again_if_its_head_passed_only_against_another_base() {
    let mut story =
        Story::new("checks: [lint]\ntasks: [{key: a, prompt: A}, {key: b, prompt: B, needs: [a]}]");
    for key in ["a", "b"] {
        story.build(key, &format!("{key}1"));
        story.finish(key, passed());
    }
    assert_eq!(story.stage("."), Stage::Ready(Phase::Check));
}
