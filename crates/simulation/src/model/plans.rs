//! Random plans.

use std::sync::Arc;
use std::time::Duration;

use retake_core::Money;
use retake_core::plan::{Arbiter, Budget, Evaluator, Overrides, Plan, Review, TaskSpec};

use super::executor::LABEL;
use crate::dice::Dice;

pub(super) fn plan(dice: &mut Dice) -> Plan {
    let size = dice.pick([1, 1, 2, 3, 3, 4, 6]);
    let mut root = task(dice, String::new(), size, 60);
    root.overrides.timeout = Some(Duration::from_secs(10));
    root.overrides.setup_timeout = Some(Duration::from_secs(5));
    Plan { repo: dice.percent(80).then(|| "/repo".into()), root, ..Plan::default() }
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
        retries: dice.percent(own).then(|| dice.u32(0..=3)),
        max_attempts: dice.percent(own).then(|| dice.u32(1..=3)),
        max_conflicts: dice.percent(own).then(|| dice.u32(1..=2)),
        checks: dice.percent(own).then(|| vec!["test".to_owned(); dice.pick([0, 1, 1])].into()),
        review: dice.percent(own).then(|| Arc::new(review(dice))),
        runs_on: dice.percent(own / 5).then(|| [LABEL.to_owned()].into()),
        approve_subtasks: dice.percent(own).then(|| dice.bool()),
        ..Overrides::default()
    }
}

fn review(dice: &mut Dice) -> Review {
    let evaluator =
        |number| Evaluator { name: format!("r{number}"), agent: None, prompt: String::new() };
    let evaluators: Vec<_> = (0..dice.pick([0, 1, 1, 2, 2, 3])).map(evaluator).collect();
    let agent = Arbiter::Agent { agent: None, prompt: String::new() };
    let arbiter = dice.pick([Arbiter::All, Arbiter::Majority, agent]);
    if evaluators.is_empty() { Review::default() } else { Review { evaluators, arbiter } }
}
