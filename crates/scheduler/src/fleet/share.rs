//! Sharing free slots fairly: between namespaces, then between runs, then by who has waited longest.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use retake_core::run::Need;
use retake_core::{ExecutorId, RunId};

use super::{Claim, Executor, State};

/// A run's right to the next slot. The lowest is served first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    namespace_load: usize,
    running: usize,
    ticket: u64,
}

impl Rank {
    pub(super) fn new(state: &State, namespace: &str, running: usize, ticket: u64) -> Self {
        Self { namespace_load: state.loads.get(namespace).copied().unwrap_or(0), running, ticket }
    }
}

/// Free slots, with one set aside for each of some runs.
pub(super) struct Share<'a> {
    state: &'a State,
    set_aside: HashMap<&'a ExecutorId, usize>,
    /// Those runs.
    pub(super) runs: Vec<&'a RunId>,
}

impl State {
    /// Sets a slot aside for each waiting run that can use one, in order of rank, and stops short of
    /// the run `before`. Waking runs and serving them use this one order, so a run that is woken is
    /// not then refused.
    pub(super) fn share(&self, before: Option<(&RunId, Rank)>) -> Share<'_> {
        let mut share = Share { state: self, set_aside: HashMap::new(), runs: Vec::new() };
        let room = if self.claims.is_empty() { 0 } else { self.executors.values().map(room).sum() };
        if room == 0 {
            return share;
        }
        let mut line: BinaryHeap<_> = (self.claims.iter())
            .map(|(id, claim)| (Rank::new(self, &claim.namespace, claim.running, claim.ticket), id))
            .filter(|(rank, id)| before.is_none_or(|(run, own)| *id != run && *rank < own))
            .map(Reverse)
            .collect();
        while let Some(Reverse((_, id))) = line.pop().filter(|_| share.runs.len() < room) {
            let Claim { namespace, needs, .. } = &self.claims[id];
            if let Some(executor) =
                needs.iter().find_map(|(need, _)| share.place(namespace, need, None))
            {
                *share.set_aside.entry(executor).or_default() += 1;
                share.runs.push(id);
            }
        }
        share
    }

    /// Whether work is to wait for an executor that has its files.
    fn is_available(&self, executor: &ExecutorId, namespace: &str) -> bool {
        let is_listed = self.available.as_ref().is_none_or(|all| all.contains(executor));
        match self.executors.get(executor) {
            Some(here) => here.link.serves(namespace) && (is_listed || here.slots > 0),
            None => is_listed,
        }
    }

    /// Whether a rate limit holds back the jobs that have this need.
    pub(super) fn is_paused(&self, need: &Need) -> bool {
        need.pause_end(|key| self.pause_end(key)).is_some()
    }
}

impl<'a> Share<'a> {
    /// The executor for a job, among the slots that are left: the preferred one, or the emptiest.
    pub(super) fn place(
        &self,
        namespace: &str,
        need: &Need,
        prefer: Option<&ExecutorId>,
    ) -> Option<&'a ExecutorId> {
        if self.state.is_paused(need) {
            return None;
        }
        let home = need.home.as_ref().filter(|home| self.state.is_available(home, namespace));
        let fitting = self.state.executors.iter().filter(|(id, executor)| {
            home.is_none_or(|home| home == *id)
                && executor.link.serves(namespace)
                && executor.abilities.meet(need)
        });
        fitting
            .map(|(id, executor)| (id, room(executor) - self.set_aside.get(id).unwrap_or(&0)))
            .filter(|&(_, left)| left > 0)
            .max_by_key(|&(id, left)| (Some(id) == prefer, left))
            .map(|(id, _)| id)
    }
}

fn room(executor: &Executor) -> usize {
    executor.slots.saturating_sub(executor.jobs.len())
}
