//! How agents, evaluators and checks have done: counted for one run, and added up over many.

mod builders;
mod evaluators;
mod sum;

use std::collections::BTreeMap;

use retake_core::event::Disposition;
use retake_core::run::{Job, Run};
use retake_core::{TaskId, Usage};
pub use sum::Sum;

use crate::v1::{FlakyCheck, Stats};

/// The most rows of each kind that one run has.
const MAX_ROWS: usize = 200;

/// Counts a run. This visits every job.
pub fn of(run: &Run) -> Stats {
    let mut sum = Sum::default();
    let mut flakes = BTreeMap::<&String, u64>::new();
    for task in run.tasks_from(TaskId::ROOT) {
        let agents =
            if task.id == task.anchor { builders::count(run, task.id) } else { Vec::new() };
        sum.add(Stats { agents, evaluators: evaluators::count(run, task), ..Stats::default() });
        run.flaky_checks(task.id).for_each(|command| *flakes.entry(command).or_default() += 1);
    }
    let check = |(command, flakes): (&String, u64)| FlakyCheck {
        command: command.clone(),
        flakes,
        runs: 1,
    };
    let flaky_checks = flakes.into_iter().map(check).collect();
    sum.add(Stats { runs: 1, flaky_checks, ..Stats::default() });
    sum.top(MAX_ROWS)
}

/// The stats to store with a run: none while it is still changing.
pub fn at_rest(run: &Run) -> Option<Stats> {
    (run.state.has_ended() && run.jobs_in_flight().len() == 0).then(|| of(run))
}

/// What some jobs used, and how many of them were given an agent and ended without a cost.
fn spent<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> (Option<crate::v1::Usage>, u64) {
    let (mut usage, mut unpriced) = (Usage::default(), 0);
    for job in jobs.into_iter().filter(|job| job.agent().is_some()) {
        let is_charged = job.disposition().is_some_and(|it| it != Disposition::Excused);
        usage += job.usage;
        unpriced += u64::from(is_charged && job.usage.cost.is_none());
    }
    (crate::v1::Usage::known(usage), unpriced)
}
