use retake_core::decide::Action;
use retake_core::outcome::{FailureKind, Outcome, Ruling, Verdict};
use retake_core::prompt;
use retake_core::run::{Phase, Stage};

use crate::story::*;

fn three_evaluators(rule: &str) -> Story {
    let review = format!(
        "{{evaluators: [{{name: x}}, {{name: y}}, {{name: z}}], arbiter: {{rule: {rule}}}}}"
    );
    let mut story = Story::new(&format!("prompt: Do it\nreview: {review}"));
    story.build(".", "r1");
    story
}

#[test]
fn the_rule_all_waits_for_every_evaluator_and_rejects_for_one() {
    let mut story = three_evaluators("all");
    story.finish(".", rejection(&["off by one"]));
    story.finish(".", approval());
    assert_eq!(story.task(".").attempt, 1);
    story.finish(".", approval());
    let prompt = story.prompt(".");
    assert!(prompt.contains("Do it") && prompt.contains("[major, from x] off by one"), "{prompt}");
}

#[test]
fn the_rule_majority_outvotes_one_but_not_two() {
    for (second, attempt) in [(approval(), 1), (rejection(&["no"]), 2)] {
        let mut story = three_evaluators("majority");
        [rejection(&["no"]), second, approval()]
            .into_iter()
            .for_each(|verdict| story.finish(".", verdict));
        assert_eq!(story.task(".").attempt, attempt);
    }
}

#[test]
fn a_failed_check_pays_no_evaluator() {
    let mut story = Story::new("prompt: P\nchecks: [make test]\nreview: standard");
    story.build(".", "r1");
    story.finish(".", Outcome::Checked(check_failed("expected 2\n```\nfound 3")));
    assert_eq!(story.run.position(story.task(".").id).spent.jobs, 2, "two builds and nothing else");
    assert!(story.prompt(".").contains("````\nexpected 2\n```\nfound 3\n````"));
}

#[test]
fn an_inconclusive_evaluator_alone_is_retried_and_no_attempt_is_spent() {
    let mut story = three_evaluators("all");
    story.finish(".", approval());
    story.finish(".", approval());
    story.finish(".", rejection(&[]));
    story.finish(".", failed(FailureKind::TimedOut));
    assert_eq!((story.task(".").attempt, story.jobs(".").len()), (1, 1));

    story.finish(".", failed(FailureKind::Inconclusive));
    assert!(story.failure(".").starts_with("evaluator `z` failed 3 times"));
    story.say(".", retry()).unwrap();
    assert_eq!(story.jobs(".").len(), 1, "the verdicts that are in are not paid for again");
}

#[test]
fn only_upheld_findings_reach_the_fix_and_the_next_arbiter_sees_the_rest() {
    let mut story = Story::new("prompt: P\nreview: standard");
    story.build(".", "r1");
    for verdict in [rejection(&["a real bug"]), approval(), approval(), rejection(&["a quibble"])] {
        story.finish(".", verdict);
    }
    assert_eq!(story.stage("."), Stage::Ready(Phase::Arbitrate));
    assert!(
        prompt::arbitrate(&story.run, story.task(".").id)
            .contains("2. [major, from design] a quibble")
    );

    let ruling = |finding, upheld| Ruling { finding, upheld, reason: "only taste".into() };
    let rulings = vec![ruling(1, true), ruling(2, false)];
    story.finish(".", Outcome::Verdict(Verdict { rulings, ..Verdict::default() }));
    let fix = story.prompt(".");
    assert!(fix.contains("a real bug") && !fix.contains("a quibble"), "{fix}");

    story.build(".", "r2");
    let next = prompt::arbitrate(&story.run, story.task(".").id);
    assert!(
        next.contains("Dismissed: [major, from design] a quibble") && next.contains("only taste"),
        "{next}"
    );
}

#[test]
fn a_fix_prompt_has_the_earlier_rounds() {
    let mut story = Story::new("prompt: P\nreview: light");
    for round in ["first", "second"] {
        story.build(".", round);
        story.finish(".", rejection(&[&format!("{round} finding")]));
    }
    let prompt = story.prompt(".");
    let (earlier, now) = prompt.split_once("# What to fix now").unwrap();
    assert!(earlier.contains("first finding") && now.contains("second finding"), "{prompt}");
}

#[test]
fn reviewers_are_told_when_nothing_changed() {
    let mut story = Story::new("prompt: P\nreview: light");
    story.build(".", "base");
    assert!(prompt::evaluate(&story.run, story.task(".").id, 0).contains("changed nothing"));
}

#[test]
fn only_the_presets_arbiter_is_left_out_and_only_when_nobody_has_a_finding() {
    let after = |review: &str, last: Outcome| {
        let mut story = Story::new(&format!("prompt: P\nreview: {review}"));
        story.build(".", "r1");
        (0..3).for_each(|_| story.finish(".", approval()));
        story.finish(".", last);
        story.stage(".")
    };
    let Outcome::Verdict(verdict) = rejection(&["A nit."]) else { panic!() };
    let with_finding = Outcome::Verdict(Verdict { approved: true, ..verdict });
    assert_eq!(after("standard", approval()), Stage::Ready(Phase::Publish));
    assert_eq!(after("standard", with_finding), Stage::Ready(Phase::Arbitrate));
    let named = "{preset: standard, arbiter: {agent: claude}}";
    assert_eq!(after(named, approval()), Stage::Ready(Phase::Arbitrate));
}

#[test]
fn a_roll_ups_reviewers_see_what_people_told_its_subtasks() {
    let mut story = Story::new("review: light\ntasks: [{key: a, prompt: A, review: none}]");
    story.say("a", Action::Tell { text: "Use tabs.".into(), interrupt: false }).unwrap();
    story.build("a", "a1");
    let brief = prompt::evaluate(&story.run, story.task(".").id, 0);
    assert_holds(&brief, &["tester told `a`", "Use tabs."]);
}
