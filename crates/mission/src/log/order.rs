//! Which transitions count, and in what order.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::json::{is_set, to_line};
use super::{Log, Transition};
use crate::lane::Lane;

/// The one transition that counts for each event id, across all work packages.
pub struct Originals<'a>(HashMap<&'a str, &'a Transition>);

impl<'a> Originals<'a> {
    /// The first copy counts. Migrations may differ between clones, so among nothing but seeds
    /// the choice must not depend on the order in which their logs were merged.
    pub fn of(log: &'a Log) -> Self {
        let mut all: Vec<_> = log.values().flat_map(|history| &history.transitions).collect();
        all.sort_unstable_by_key(|event| (&event.event_id, event.line));
        let copies = all.chunk_by(|a, b| a.event_id == b.event_id);
        let chosen = copies.filter_map(|copies| match copies {
            [_, _, ..] if copies.iter().all(|copy| copy.is_seed()) => {
                copies.iter().min_by_key(|copy| copy.seed.as_deref().map(canonical))
            }
            _ => copies.first(),
        });
        Self(chosen.map(|&event| (event.event_id.as_str(), event)).collect())
    }

    pub fn contains(&self, event: &Transition) -> bool {
        self.0.get(event.event_id.as_str()).is_some_and(|original| original.line == event.line)
    }
}

/// A transition's line as Spec Kitty would write it again.
fn canonical(line: &str) -> String {
    const ALWAYS: &str = "actor at event_id evidence execution_mode force from_lane mission_slug \
                          policy_metadata reason review_ref to_lane wp_id";
    let event: Value = serde_json::from_str(line).unwrap_or_default();
    let if_set = ["mission_id", "review_result"].into_iter().filter(|&key| is_set(&event[key]));
    let keys = ALWAYS.split(' ').chain(if_set);
    let mut fields: Map<_, _> = keys.map(|key| (key.to_owned(), event[key].clone())).collect();
    if !is_set(&event["mission_slug"]) {
        fields.insert("mission_slug".into(), event["feature_slug"].as_str().unwrap_or("").into());
    }
    to_line(fields.into())
}

/// Where an event goes among those that count as of one instant.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Plain,
    /// It leaves approved, which another event of that instant reaches.
    AfterApproval,
    /// It was written earlier, by a clock that ran behind.
    Postponed,
}

/// Sorts one work package's transitions by time, except that nothing leaves approved before it got
/// there.
pub fn sort(mut events: Vec<&Transition>) -> Vec<&Transition> {
    events.sort_unstable_by_key(|event| event.key());
    let arrivals = events.iter().filter(|event| crosses_approved(event, event.to_lane));
    let arrivals: Vec<&str> = arrivals.map(|event| event.at.as_str()).collect();
    let postponed = early_departures(&events, &arrivals);
    let mut awaited = "";
    let follows_approval = |event: &Transition| {
        let leaves = !event.is_seed() && event.from_lane == Lane::Approved;
        leaves && arrivals.binary_search(&event.at.as_str()).is_ok()
    };
    let mut placed = Vec::with_capacity(events.len());
    for event in events {
        awaited = postponed.get(event.event_id.as_str()).unwrap_or(&awaited);
        placed.push(match event.at.as_str() {
            at if at < awaited => ((awaited, Tie::Postponed), event),
            at if follows_approval(event) => ((at, Tie::AfterApproval), event),
            at => ((at, Tie::Plain), event),
        });
    }
    placed.sort_by(|(a, _), (b, _)| a.cmp(b));
    placed.into_iter().map(|(_, event)| event).collect()
}

/// Whether `end`, one of a real event's two lanes, is approved and the other is not.
fn crosses_approved(event: &Transition, end: Lane) -> bool {
    !event.is_seed() && end == Lane::Approved && event.from_lane != event.to_lane
}

/// The ids of departures from approved that no arrival precedes, each with the time of the arrival
/// that it must wait for.
fn early_departures<'a>(
    events: &[&'a Transition],
    arrivals: &[&'a str],
) -> HashMap<&'a str, &'a str> {
    let mut coming = arrivals.iter().copied().peekable();
    let (mut unmatched, mut early) = (Vec::new(), Vec::new());
    for departure in events.iter().filter(|event| crosses_approved(event, event.from_lane)) {
        unmatched.extend(std::iter::from_fn(|| coming.next_if(|&at| at <= departure.at.as_str())));
        if unmatched.pop().is_none() {
            early.push(departure.event_id.as_str());
        }
    }
    early.into_iter().zip(unmatched.into_iter().chain(coming)).collect()
}
