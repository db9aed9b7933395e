//! The audit must be able to fail.

use retake_core::TaskId;
use retake_core::audit::Audit;
use retake_core::event::{Event, EventKind};
use retake_core::run::{Phase, Stage};

use crate::story::*;

/// The violations when `story` goes on with a commit of forged events about its root.
fn after_forging(story: &Story, forged: impl IntoIterator<Item = EventKind>) -> String {
    let forged =
        forged.into_iter().map(|kind| Event { time: NOW, task: TaskId::ROOT, kind }).collect();
    let mut audit = Audit::default();
    story.commits.iter().chain([&forged]).for_each(|events| audit.commit(events).unwrap());
    audit.violations().join("\n")
}

#[test]
fn it_notices_a_landing_without_checks_or_review() {
    for (settings, fault) in [
        ("checks: [x]", "its checks"),
        ("review: light", "its review"),
        ("approval: true", "a person"),
    ] {
        let mut story = Story::new(&format!("prompt: P\n{settings}"));
        story.build(".", "r1");
        assert!(after_forging(&story, [EventKind::TaskLanded(commit("r1"))]).contains(fault));
    }
}

#[test]
fn it_notices_an_agent_that_is_started_twice() {
    let story = Story::new("prompt: P");
    let job = story.run.next_job_id();
    let again = EventKind::JobAssigned(retake_core::event::Assignment {
        agent: None,
        job,
        phase: Phase::Build,
        evaluator: 0,
        executor: "e".into(),
        format: 1,
        companions: Vec::new(),
        share: None,
    });
    assert!(after_forging(&story, [again]).contains("was given a job that was running"));
}

#[test]
fn it_notices_a_parent_that_is_blocked_behind_an_open_gate() {
    let mut story = Story::new("prompt: P\ntasks: [{key: a, prompt: A}]");
    story.slots = 0;
    story.build("a", "a1");
    assert!(
        after_forging(&story, [EventKind::TaskMoved(Stage::Blocked)]).contains("for no reason")
    );
}
