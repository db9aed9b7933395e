use retake_core::decide::{Action, Command, Input, Remark, decide};
use retake_core::outcome::{Built, Failure, FailureKind, JobResult, MAX_TEXT, Outcome};
use retake_core::run::{Phase, Stage};
use retake_core::{JobId, TaskId};

use crate::story::*;

#[test]
fn a_repeated_or_unknown_result_changes_nothing() {
    let mut story = Story::new("prompt: P\nchecks: [x]");
    let job = story.jobs(".")[0];
    let result =
        JobResult { usage: dollars(1.0), ..JobResult::new(job, Outcome::Built(built("r1"))) };
    story.report(result.clone());
    let version = story.run.version;

    story.report(result);
    assert_eq!(story.remarks, [Remark::RepeatedResult(job)]);
    story.report(JobResult::new(JobId(99), approval()));
    assert_eq!(story.remarks, [Remark::UnknownJob(JobId(99))]);
    assert_eq!(story.run.version, version);
}

#[test]
fn a_late_result_is_dropped_and_its_cost_counted_once() {
    let mut story = Story::new("prompt: P");
    let job = story.jobs(".")[0];
    story.finish(".", failed(FailureKind::Lost));
    assert_eq!(story.run.position(TaskId::ROOT).spent.unpriced_jobs, 1);
    for _ in 0..2 {
        story.report(JobResult {
            usage: dollars(2.0),
            ..JobResult::new(job, Outcome::Built(built("late")))
        });
    }
    let spent = story.run.position(TaskId::ROOT).spent;
    assert_eq!((spent.usage, spent.unpriced_jobs), (dollars(2.0), 0));
    assert_eq!(story.stage("."), Stage::Ready(Phase::Build));
}

#[test]
fn a_result_of_another_phase_is_a_failure_and_never_a_verdict() {
    let mut story = Story::new("prompt: P\nreview: light");
    story.build(".", "r1");
    story.finish(".", passed());
    assert_eq!(story.stage("."), Stage::Ready(Phase::Evaluate));
}

#[test]
fn a_retry_goes_where_the_unpushed_work_is() {
    let mut story = Story::new("prompt: P");
    story.slots = 0;
    story.finish(
        ".",
        Outcome::Failure(Failure { checkout_kept: true, ..Failure::new(FailureKind::Lost, "") }),
    );
    assert_eq!(story.run.needs().next().unwrap().home, Some("e".into()));
}

#[test]
fn a_reopened_task_waits_for_its_stopped_job_and_goes_on_from_its_work() {
    let mut story = Story::new("prompt: P");
    let stopped = story.jobs(".");
    story.say(".", Action::Cancel).unwrap();
    story.say(".", retry()).unwrap();
    assert_eq!(story.jobs("."), stopped);

    story.finish(
        ".",
        Outcome::Failure(Failure {
            saved: commit("half"),
            ..Failure::new(FailureKind::Stopped, "")
        }),
    );
    assert_eq!(story.task(".").saved, Some((stopped[0], "half".into())));
    assert!(story.prompt(".").contains("has begun"));
}

#[test]
fn an_agents_text_is_cut_to_its_limit() {
    let mut story = Story::new("prompt: P");
    let long = Built { summary: "é".repeat(MAX_TEXT), ..built("r1") };
    story.finish(".", Outcome::Built(long));
    assert!(story.task(".").summary.len() <= MAX_TEXT);
}

#[test]
fn a_base_that_was_pushed_is_cleaned_up_even_if_its_result_was_dropped() {
    let deletes_at_once = |outcome| {
        let mut story = Story::without_repo("repo: /repo\nprompt: P");
        story.say("", Action::Cancel).unwrap();
        story.finish(".", outcome);
        let action = Action::Delete { keep_refs: false };
        let command = Command {
            person: "tester".into(),
            path: String::new(),
            wait_id: String::new(),
            action,
        };
        decide(&story.run, Input::Command(command), NOW).unwrap().deleted
    };
    assert!(!deletes_at_once(Outcome::Prepared("base".into())));
    assert!(!deletes_at_once(failed(FailureKind::Lost)));
    assert!(deletes_at_once(failed(FailureKind::Permanent)));
}
