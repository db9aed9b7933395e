use std::time::Duration;

use retake_core::Time;
use retake_core::event::EventKind;
use retake_core::outcome::{Failure, FailureCause, FailureKind, Outcome};
use retake_core::run::{Phase, Stage};

use crate::story::*;

#[test]
fn the_last_rejection_fails_the_task_and_retry_gives_it_its_fix() {
    let mut story = Story::new("prompt: P\nreview: light\nmax_attempts: 2");
    for commit in ["r1", "r2"] {
        story.build(".", commit);
        story.finish(".", rejection(&["still wrong"]));
    }
    assert!(story.failure(".").starts_with("max_attempts (2) is spent"));
    assert_eq!(story.task(".").draft.commit, commit("r2"));

    story.say(".", retry()).unwrap();
    assert!(story.prompt(".").contains("still wrong"));
    story.build(".", "r3");
    story.finish(".", rejection(&["again"]));
    assert_eq!(story.task(".").attempt, 4, "the bound counts anew");
}

#[test]
fn a_fix_attempt_that_changes_nothing_ends_the_loop() {
    let mut story = Story::new("prompt: P\nreview: light\nmax_attempts: 9");
    story.build(".", "r1");
    story.finish(".", rejection(&["no"]));
    story.build(".", "r1");
    assert!(story.failure(".").contains("changed nothing"));
}

/// How many failures of one kind it takes to fail a task that has one retry.
fn failures_until_failed(kind: FailureKind) -> Option<usize> {
    let mut story = Story::new("prompt: P\nretries: 1");
    (1..=200).find(|_| {
        story.finish(".", failed(kind));
        story.stage(".").is_halted()
    })
}

#[test]
fn each_kind_of_failure_has_its_price() {
    use FailureKind::*;
    for kind in [Crashed, TimedOut, Lost] {
        assert_eq!(failures_until_failed(kind), Some(2));
    }
    assert_eq!(failures_until_failed(Permanent), Some(1));
    assert_eq!(failures_until_failed(NeverStarted), Some(6));
    assert_eq!(failures_until_failed(RateLimited), Some(101));
    assert_eq!(failures_until_failed(Stopped), None);
}

#[test]
fn each_phase_has_its_own_retries() {
    let mut story = Story::new("prompt: P\nretries: 1\nchecks: [x]");
    story.finish(".", failed(FailureKind::Crashed));
    story.build(".", "r1");
    story.finish(".", failed(FailureKind::Crashed));
    assert_eq!(story.stage("."), Stage::Ready(Phase::Check));
}

#[test]
fn a_rate_limit_pauses_until_its_reset_or_else_for_longer_each_time() {
    let mut story = Story::new("prompt: P");
    let after = |seconds| NOW + Duration::from_secs(seconds);
    for (reset_time, end) in
        [(None, after(30)), (Some(Time(0)), after(60)), (Some(after(7_200)), after(7_200))]
    {
        story.finish(
            ".",
            Outcome::Failure(Failure {
                reset_time,
                ..Failure::new(FailureKind::RateLimited, "429")
            }),
        );
        let pause = story.commits.iter().flatten().rev().find_map(|event| match event.kind {
            EventKind::JobEnded { pause_until, .. } => pause_until,
            _ => None,
        });
        assert_eq!(pause, Some(end));
    }
}

#[test]
fn a_failed_check_is_run_once_more_if_its_fix_changes_nothing() {
    let unfixed = || {
        let mut story = Story::new("prompt: P\nchecks: [x]\nreview: light\nmax_attempts: 9");
        story.build(".", "r1");
        story.finish(".", Outcome::Checked(check_failed("no network")));
        story.build(".", "r1");
        story
    };
    let (mut flaky, mut broken) = (unfixed(), unfixed());
    flaky.finish(".", passed());
    assert_eq!(flaky.stage("."), Stage::Ready(Phase::Evaluate));
    broken.finish(".", Outcome::Checked(check_failed("still none")));
    assert!(broken.failure(".").starts_with("the fix attempt changed nothing"));
}

#[test]
fn an_outage_pauses_for_hours_at_no_cost_in_retries_and_then_fails_the_task() {
    let mut story = Story::new("prompt: P\nretries: 0\nbudget: {jobs: 1}");
    while !story.jobs(".").is_empty() {
        story.finish(".", failed_for(FailureKind::RateLimited, FailureCause::Outage));
    }
    assert!(story.stage(".").failed_for(FailureCause::Outage));
    let pauses = story.commits.iter().flatten().filter_map(|event| match event.kind {
        EventKind::JobEnded { pause_until, .. } => Some(pause_until?.0 - NOW.0),
        _ => None,
    });
    assert_eq!(pauses.sum::<i64>() / 3_600_000_000, 6);
}

#[test]
fn the_key_of_a_pause_is_short_however_long_the_programs_name_is() {
    let key = |program: String| {
        let plan = format!("prompt: P\nagents: {{claude: {{kind: claude, program: {program}}}}}");
        Story::new(&plan).run.pause_key("claude").unwrap()
    };
    let [one, other] = ["a", "b"].map(|first| key(format!("/{first}/{}", "x".repeat(900))));
    assert!(one.len() < 400 && one != other, "{one} {other}");
}
