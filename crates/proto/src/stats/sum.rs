//! Adding stats up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::v1::{self, AgentStats, EvaluatorStats, FlakyCheck, Stats};

/// Stats in which the rows that are about the same thing have become one.
#[derive(Default)]
pub struct Sum {
    runs: u64,
    agents: Rows<AgentStats, 2>,
    evaluators: Rows<EvaluatorStats, 3>,
    flaky_checks: Rows<FlakyCheck, 1>,
}

impl Sum {
    /// Adds more.
    pub fn add(&mut self, stats: Stats) {
        self.runs += stats.runs;
        self.agents.add(stats.agents);
        self.evaluators.add(stats.evaluators);
        self.flaky_checks.add(stats.flaky_checks);
    }

    /// The sum, with only the `most` weightiest rows of each kind, in that order.
    pub fn top(self, most: usize) -> Stats {
        Stats {
            runs: self.runs,
            agents: self.agents.top(most),
            evaluators: self.evaluators.top(most),
            flaky_checks: self.flaky_checks.top(most),
        }
    }
}

/// Counts about one thing, which `N` names tell from the others.
trait Row<const N: usize> {
    fn names(&mut self) -> [&mut String; N];
    fn absorb(&mut self, other: Self);
    fn weight(&self) -> u64;
}

/// Each row's names are moved into its key, so that adding a row copies no text.
#[derive(Default)]
struct Rows<R, const N: usize>(BTreeMap<[String; N], R>);

impl<R: Row<N>, const N: usize> Rows<R, N> {
    fn add(&mut self, rows: Vec<R>) {
        for mut row in rows {
            match self.0.entry(row.names().map(std::mem::take)) {
                Entry::Occupied(known) => known.into_mut().absorb(row),
                Entry::Vacant(place) => _ = place.insert(row),
            }
        }
    }

    fn top(self, most: usize) -> Vec<R> {
        let named = |(names, mut row): ([String; N], R)| {
            row.names().into_iter().zip(names).for_each(|(place, name)| *place = name);
            row
        };
        let mut rows: Vec<R> = self.0.into_iter().map(named).collect();
        rows.sort_by_key(|row| Reverse(row.weight()));
        rows.truncate(most);
        rows
    }
}

impl Row<2> for AgentStats {
    fn names(&mut self) -> [&mut String; 2] {
        [&mut self.agent, &mut self.model]
    }

    fn absorb(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.landed_first += other.landed_first;
        self.landed += other.landed;
        self.usage = add_usage(self.usage, other.usage);
        self.unpriced_jobs += other.unpriced_jobs;
        self.landed_millis = self.landed_millis.saturating_add(other.landed_millis);
        self.takeovers += other.takeovers;
        self.takeovers_landed += other.takeovers_landed;
    }

    fn weight(&self) -> u64 {
        self.tasks + self.takeovers
    }
}

impl Row<3> for EvaluatorStats {
    fn names(&mut self) -> [&mut String; 3] {
        [&mut self.evaluator, &mut self.agent, &mut self.model]
    }

    fn absorb(&mut self, other: Self) {
        self.reviews += other.reviews;
        self.findings += other.findings;
        self.upheld += other.upheld;
        self.dismissed += other.dismissed;
        self.sole_catches += other.sole_catches;
        self.usage = add_usage(self.usage, other.usage);
        self.unpriced_jobs += other.unpriced_jobs;
    }

    fn weight(&self) -> u64 {
        self.reviews
    }
}

impl Row<1> for FlakyCheck {
    fn names(&mut self) -> [&mut String; 1] {
        [&mut self.command]
    }

    fn absorb(&mut self, other: Self) {
        self.flakes += other.flakes;
        self.runs += other.runs;
    }

    fn weight(&self) -> u64 {
        self.flakes
    }
}

/// In whole millionths of a dollar, so that the order of the runs makes no difference.
fn add_usage(one: Option<v1::Usage>, other: Option<v1::Usage>) -> Option<v1::Usage> {
    let mut sum = retake_core::Usage::from(one.unwrap_or_default());
    sum += other.unwrap_or_default().into();
    v1::Usage::known(sum)
}
