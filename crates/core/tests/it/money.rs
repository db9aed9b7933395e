use retake_core::decide::Action;
use retake_core::outcome::{FailureCause, FailureKind, Outcome};
use retake_core::plan::Budget;
use retake_core::run::{Phase, Stage, Wait};
use retake_core::{Money, TaskId};

use crate::story::*;

#[test]
fn failed_jobs_spend_a_budget_and_retry_can_raise_it() {
    let mut story = Story::new("retries: 50\nbudget: {usd: 5}\ntasks: [{key: a, prompt: A}]");
    (0..5).for_each(|_| story.finish_for("a", 1.0, failed(FailureKind::Crashed)));
    assert_eq!(story.failure("a"), "the run's budget is spent ($5.00 of $5.00)");

    let budget = Budget { usd: Some(Money::from_usd(7.0)), ..Budget::default() };
    story
        .say(
            "a",
            Action::Retry { feedback: String::new(), agent: None, budget, credentials_id: None },
        )
        .unwrap();
    assert_eq!(story.run.usd_left(story.task("a").id), Some(Money::from_usd(2.0)));
    assert_eq!(story.jobs("a").len(), 1);
}

#[test]
fn jobs_are_charged_when_assigned_and_those_paid_for_may_finish() {
    let mut story = Story::new("prompt: P\nreview: standard\nbudget: {jobs: 3}");
    story.build(".", "r1");
    assert_eq!(story.jobs(".").len(), 2);
    // Or else a scheduler would offer it a free slot again and again.
    assert_eq!(story.run.needs().count(), 0);
    story.finish(".", approval());
    story.finish(".", approval());
    assert!(story.failure(".").contains("3 of 3 jobs"));
    assert_eq!(story.run.evaluations(TaskId::ROOT).count(), 2);
}

#[test]
fn a_budget_stops_only_its_own_subtree_and_no_check() {
    let mut story = Story::new(
        "checks: [x]\ntasks: [{key: a, prompt: A, budget: {usd: 1}}, {key: b, prompt: B}]",
    );
    story.finish_for("a", 3.0, Outcome::Built(built("a1")));
    assert_eq!((story.stage("a"), story.jobs("a").len()), (Stage::Ready(Phase::Check), 1));
    story.finish("a", Outcome::Checked(check_failed("no")));
    assert!(story.failure("a").contains("the budget of `a` is spent"));
    story.finish_for("b", 0.5, failed(FailureKind::Crashed));
    assert_eq!(story.jobs("b").len(), 1);
    assert_eq!(story.run.position(TaskId::ROOT).spent.usage, dollars(3.5));
}

fn shares(story: &Story) -> Vec<f64> {
    story.run.jobs_in_flight().filter_map(|job| job.share).map(Money::usd).collect()
}

#[test]
fn jobs_in_flight_share_what_is_left_and_one_that_uses_up_its_share_goes_on_for_free() {
    let tasks: Vec<_> = (0..8).map(|n| format!("{{key: t{n}, prompt: P}}")).collect();
    let plan = format!("retries: 0\nbudget: {{usd: 20, jobs: 9}}\ntasks: [{}]", tasks.join(", "));
    let mut story = Story::new(&plan);
    assert_eq!(shares(&story), [2.5; 8]);

    for number in 1..8 {
        story.finish_for(&format!("t{number}"), 1.0, Outcome::Built(built("base")));
    }
    let spent = || failed_for(FailureKind::Permanent, FailureCause::ShareSpent);
    story.finish_for("t0", 2.5, spent());
    assert_eq!((shares(&story), story.run.position(TaskId::ROOT).spent.jobs), (vec![10.5], 8));
    story.finish_for("t0", 10.5, spent());
    assert!(story.stage("t0").failed_for(FailureCause::BudgetUsd));
}

#[test]
fn a_job_waits_while_those_in_flight_hold_all_that_is_left() {
    let mut story =
        Story::new("budget: {usd: 0.3}\ntasks: [{key: a, prompt: A}, {key: b, prompt: B}]");
    assert_eq!(story.run.wait_of(story.task("b").id), Some(Wait::Share));
    story.finish_for("a", 0.1, Outcome::Built(built("a1")));
    assert_eq!(shares(&story), [0.2]);
}
