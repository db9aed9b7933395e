//! The status event log: its lines, and what they add up to.

mod file;
mod json;
mod line;
mod order;
mod reduce;

use std::collections::BTreeMap;

pub use line::{Annotation, Transition};
pub use reduce::reduce;

/// A mission's events, by work package.
pub type Log = BTreeMap<String, History>;

/// One work package's events, in the order of the file.
#[derive(Debug, Default)]
pub struct History {
    pub transitions: Vec<Transition>,
    pub annotations: Vec<Annotation>,
}

impl History {
    /// Whether an arbiter has set its review aside.
    pub fn is_overridden(&self) -> bool {
        let reviews =
            self.annotations.iter().filter_map(|it| Some((it, it.delta.review.as_ref()?)));
        let latest = reviews.max_by_key(|(annotation, _)| (&annotation.at, &annotation.event_id));
        latest.is_some_and(|(_, review)| review.is_complete())
    }

    /// The last transition that refers to feedback, with that reference.
    pub fn last_feedback(&self) -> Option<(&Transition, &str)> {
        last_feedback(&self.transitions)
    }

    /// The same, unless the work has been accepted since.
    pub fn open_feedback(&self) -> Option<(&Transition, &str)> {
        last_feedback(self.since(|event| event.to_lane.is_accepted()))
    }

    /// The rejections that no approval has followed, oldest first.
    pub fn open_rejections(&self) -> impl DoubleEndedIterator<Item = &Transition> {
        let recent = self.since(|event| event.to_lane.is_accepted() && !event.is_rejection());
        recent.iter().filter(|event| event.is_rejection())
    }

    /// The transitions after the last one that `matches`.
    fn since(&self, matches: impl Fn(&Transition) -> bool) -> &[Transition] {
        self.transitions.rsplit(matches).next().unwrap_or_default()
    }
}

fn last_feedback(transitions: &[Transition]) -> Option<(&Transition, &str)> {
    transitions.iter().rev().find_map(|event| Some((event, event.feedback_ref()?)))
}
