//! Random plans.

use std::sync::Arc;
use std::time::Duration;

use retake_core::plan::{Arbiter, Budget, Check, Evaluator, Overrides, Plan, Review, TaskSpec};
use retake_core::{Money, format};

use super::checks::{LINT, TEST};
use super::machine::LABEL;
use crate::dice::Dice;

/// A plan that executors of this format can run.
pub(super) fn plan(dice: &mut Dice, format: u32) -> Plan {
    let size = dice.pick([1, 1, 2, 3, 3, 4, 6]);
    let mut root = task(dice, String::new(), size, 60);
    if dice.percent(20) {
        crowd(dice, &mut root);
    }
    root.overrides.timeout = Some(Duration::from_secs(10));
    root.overrides.setup_timeout = Some(Duration::from_secs(5));
    if format >= format::BATCHES && dice.percent(15) {
        root.overrides.check_timeout = Some(Duration::from_secs(5));
    }
    Plan { repo: dice.percent(80).then(|| "/repo".into()), root, ..Plan::default() }
}

/// Adds siblings that start together and share a check, and so meet in the landing line.
fn crowd(dice: &mut Dice, root: &mut TaskSpec) {
    let sibling = |number| TaskSpec {
        key: format!("s{number}"),
        prompt: "Do it.".into(),
        ..TaskSpec::default()
    };
    root.tasks.extend((0..dice.u32(3..=6)).map(sibling));
    root.overrides.checks = Some([TEST.into()].into());
    (root.overrides.max_attempts, root.overrides.max_conflicts) = (None, None);
}

/// A tree of `size` tasks, whose root sets about `own` percent of its settings itself.
fn task(dice: &mut Dice, key: String, size: usize, own: u32) -> TaskSpec {
    let mut tasks: Vec<TaskSpec> = Vec::new();
    let mut left = size - 1;
    while left > 0 {
        let share = if dice.percent(65) { 1 } else { dice.usize(1..=left) };
        let mut subtask = task(dice, format!("t{}", tasks.len()), share, 15);
        subtask.needs =
            tasks.iter().filter(|_| dice.percent(30)).map(|it| it.key.clone()).collect();
        tasks.push(subtask);
        left -= share;
    }
    let has_prompt = tasks.is_empty() || dice.percent(40);
    TaskSpec {
        key,
        prompt: if has_prompt { "Do it.".into() } else { String::new() },
        approval: dice.percent(15),
        split: has_prompt && dice.percent(5),
        budget: if dice.percent(15) { budget(dice) } else { Budget::default() },
        overrides: overrides(dice, own),
        tasks,
        ..TaskSpec::default()
    }
}

/// A subtask that a person adds.
pub(super) fn addition(dice: &mut Dice, key: String) -> TaskSpec {
    let size = dice.pick([1, 1, 1, 2]);
    task(dice, key, size, 15)
}

/// What a person amends.
pub(super) fn changes(dice: &mut Dice) -> TaskSpec {
    TaskSpec {
        prompt: if dice.percent(20) { format!("Do {}.", dice.u32(..3)) } else { String::new() },
        budget: if dice.percent(10) { budget(dice) } else { Budget::default() },
        // Fewer retries hold only from the next failure on, and a task that is tied to a machine
        // would wait for good for a label which that lacks.
        overrides: Overrides { retries: None, runs_on: None, ..overrides(dice, 30) },
        ..TaskSpec::default()
    }
}

pub(super) fn budget(dice: &mut Dice) -> Budget {
    let (jobs, none) = (dice.u64(1..10), Budget::default());
    dice.pick([
        Budget { jobs: Some(jobs), ..none },
        Budget { usd: Some(Money(jobs * 500_000)), ..none },
        Budget { tokens: Some(jobs * 400), ..none },
    ])
}

fn overrides(dice: &mut Dice, own: u32) -> Overrides {
    Overrides {
        agent: dice.percent(own).then(|| dice.pick(["claude", "codex"]).into()),
        escalate: dice.percent(own / 2).then(|| agents(dice)),
        fallback: dice.percent(own).then(|| agents(dice)),
        retries: dice.percent(own).then(|| dice.u32(0..=3)),
        max_attempts: dice.percent(own).then(|| dice.u32(1..=3)),
        max_conflicts: dice.percent(own).then(|| dice.u32(1..=2)),
        checks: dice.percent(own).then(|| checks(dice)),
        confirm_checks: dice.percent(own / 3).then(|| dice.bool()),
        review: dice.percent(own).then(|| review(dice, "r")),
        conflict_review: dice.percent(own).then(|| Some(review(dice, "c"))),
        runs_on: dice.percent(own / 5).then(|| [LABEL.to_owned()].into()),
        approve_subtasks: dice.percent(own).then(|| dice.bool()),
        ..Overrides::default()
    }
}

fn agents(dice: &mut Dice) -> Arc<[String]> {
    (0..dice.u32(..=2)).map(|_| dice.pick(["claude", "codex", "gemini"]).into()).collect()
}

fn checks(dice: &mut Dice) -> Arc<[Check]> {
    let commands: &[&str] = dice.pick([&[], &[TEST], &[TEST], &[LINT], &[LINT, TEST]]);
    commands.iter().map(|&command| command.into()).collect()
}

/// A review whose evaluators' names start with `prefix`.
fn review(dice: &mut Dice, prefix: &str) -> Arc<Review> {
    let evaluator = |number| Evaluator {
        name: format!("{prefix}{number}"),
        agent: None,
        prompt: String::new(),
    };
    let evaluators: Vec<_> = (0..dice.pick([0, 1, 1, 2, 2, 3])).map(evaluator).collect();
    let agent =
        Arbiter::Agent { agent: None, prompt: String::new(), only_for_findings: dice.bool() };
    let arbiter = dice.pick([Arbiter::All, Arbiter::Majority, agent]);
    let arbiter = if evaluators.is_empty() { Arbiter::default() } else { arbiter };
    Arc::new(Review { evaluators, arbiter, conflict_default: None })
}
