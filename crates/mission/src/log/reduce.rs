//! From transitions to each work package's lane and verdict.
//!
//! Logs are merged between branches, so events can contradict each other. A *seed* is an event that
//! a migration made up, a *rollback* sends work back from review, and the *setter* is the event that
//! set the present state.

use std::collections::BTreeMap;

use super::order::{Originals, sort};
use super::{Log, Transition};
use crate::lane::{Lane, Verdict};

/// What a work package's transitions add up to.
#[derive(Clone, Copy, Debug, Default)]
pub struct State<'a> {
    pub lane: Lane,
    pub verdict: Option<&'a Verdict>,
}

/// The state of each work package that has an event.
pub fn reduce(log: &Log) -> BTreeMap<&str, State<'_>> {
    let originals = Originals::of(log);
    let states = log.iter().filter_map(|(id, history)| {
        let events: Vec<_> =
            history.transitions.iter().filter(|it| originals.contains(it)).collect();
        let is_known = !events.is_empty() || !history.annotations.is_empty();
        is_known.then(|| (id.as_str(), fold(&sort(events))))
    });
    states.collect()
}

fn fold<'a>(events: &[&'a Transition]) -> State<'a> {
    let judge = Judge::of(events);
    let (mut state, mut setter) = (State::default(), None);
    let mut verdict_is_firm = false;
    for &event in events {
        match setter.map_or(Ruling::Applies, |setter| judge.rule(setter, event)) {
            Ruling::Applies => {
                (setter, state.lane) = (Some(event), event.to_lane);
                if event.verdict().is_some() || event.from_lane == Lane::InReview {
                    state.verdict = event.verdict();
                    verdict_is_firm |= !event.is_seed() || event.is_rollback();
                }
            }
            Ruling::OutOfStep if event.is_seed() && !verdict_is_firm => {
                state.verdict = event.verdict().or(state.verdict);
            }
            Ruling::OutOfStep | Ruling::LosesToRollback => {}
        }
    }
    state
}

enum Ruling {
    Applies,
    /// A rollback of the same instant stands.
    LosesToRollback,
    /// It starts from a lane that the work package is not in.
    OutOfStep,
}

struct Judge<'a> {
    /// The last time that a real event left approved.
    last_departure: Option<(&'a str, &'a str)>,
}

impl<'a> Judge<'a> {
    fn of(events: &[&'a Transition]) -> Self {
        let departures = events.iter().filter(|it| !it.is_seed() && it.from_lane == Lane::Approved);
        Self { last_departure: departures.map(|event| event.key()).max() }
    }

    fn rule(&self, setter: &Transition, event: &Transition) -> Ruling {
        if event.at == setter.at {
            match (event.is_rollback(), setter.is_rollback()) {
                (true, false) if !event.is_seed() || self.is_bare_sibling(setter, event) => {
                    return Ruling::Applies;
                }
                (false, true) if !self.yields(setter, event) => return Ruling::LosesToRollback,
                _ => {}
            }
        }
        if event.force || event.from_lane == setter.to_lane || self.may_jump(setter, event) {
            Ruling::Applies
        } else {
            Ruling::OutOfStep
        }
    }

    /// Whether an event applies from any lane.
    fn may_jump(&self, setter: &Transition, event: &Transition) -> bool {
        match (event.is_seed(), event.is_rollback()) {
            (false, true) => true,
            (false, false) => {
                (setter.is_seed() && !setter.is_rollback()) || self.yields(setter, event)
            }
            (true, true) => is_rollback_seed(setter) || self.is_bare_sibling(setter, event),
            (true, false) => false,
        }
    }

    /// Whether `approval` is the other outcome of the review that `seed` ended, and was never undone.
    fn is_bare_sibling(&self, approval: &Transition, seed: &Transition) -> bool {
        approval.to_lane == Lane::Approved
            && approval.from_lane == seed.from_lane
            && self.last_departure <= Some(approval.key())
    }

    fn yields(&self, setter: &Transition, event: &Transition) -> bool {
        is_rollback_seed(setter) && !event.is_seed() && !self.is_bare_sibling(event, setter)
    }
}

fn is_rollback_seed(event: &Transition) -> bool {
    event.is_seed() && event.is_rollback()
}
