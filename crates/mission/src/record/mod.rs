//! Recording a run in its mission's log.
//!
//! Nothing is remembered between calls. The log shows which of the run's milestones it has, because
//! their ids follow from the run's events; and the run shows which of the log's rejections it has,
//! because each is quoted with its id. So a call can be interrupted anywhere, and repeated.

mod lock;
mod pen;
mod progress;
mod stamp;

use std::collections::HashSet;

use retake_core::outcome::MAX_TEXT;
use retake_core::{RunId, text};

use self::lock::Lock;
use self::pen::{Pen, event_id};
pub use self::progress::{Delivery, Progress};
use self::progress::{Milestone, MilestoneKind, Track};
use crate::error::{Error, Result};
use crate::lane::Lane;
use crate::log::{History, Transition, reduce};
use crate::meta::Meta;
use crate::plan::LABEL;
use crate::resolve::Mission;

/// The actor of Retake's events.
const ACTOR: &str = "retake";
/// What their reasons start with, before the run's id.
const RUN: &str = "Retake run ";

/// What one call of [`Mission::record`] did, and what it leaves to its caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recorded {
    /// How many events it added.
    pub events: usize,
    /// Rejections to pass on to the run.
    pub relays: Vec<Relay>,
    /// Work packages with a rejection that the run cannot act on as it stands.
    pub held: Vec<String>,
}

/// A rejection that someone logged while the run went on. Until the run has it, nothing is recorded
/// for its work package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relay {
    /// The work package.
    pub package: String,
    /// The task to give it to.
    pub path: String,
    /// How.
    pub delivery: Delivery,
    /// Who rejected.
    pub person: String,
    /// What to say, word for word.
    pub text: String,
    /// The same for everyone who finds this rejection with the run's task in this state.
    pub request_id: String,
    /// What the user should know about it.
    pub warning: Option<String>,
}

/// Whether an event is someone else's doing, and not a migration's reconstruction.
pub(crate) fn is_foreign(event: &Transition) -> bool {
    event.actor != ACTOR && !event.is_seed()
}

/// The run that wrote this event, if it says that the run is at work.
pub(crate) fn working_run(event: &Transition) -> Option<&str> {
    let is_at_work = matches!(event.to_lane, Lane::InProgress | Lane::ForReview | Lane::InReview);
    let reason = event.reason.as_str().filter(|_| is_at_work && event.actor == ACTOR)?;
    let (run, _) = reason.strip_prefix(RUN)?.split_once(':')?;
    RunId::is_valid(run).then_some(run)
}

/// What one work package needs.
enum Due<'a> {
    Milestones(&'a [Milestone]),
    /// The oldest rejection that the run has not been given.
    Rejection(&'a Transition),
}

impl Mission {
    /// Adds to the log what it lacks of a run. `progress` must have all the run's events so far.
    pub fn record(&self, progress: &Progress) -> Result<Recorded> {
        let run = progress.run.id();
        if progress.run.plan().labels.get(LABEL) != Some(&self.slug) {
            let cause = format!("run {run} is not a run of this mission; name one that is");
            return Err(Error::invalid(&self.dir, cause));
        }
        let _lock = Lock::take(self)?;
        let (log, meta) = (self.status_dir.read_log()?, Meta::read(&self.dir)?);
        let (states, no_history) = (reduce(&log), History::default());
        let (mut recorded, mut events) = (Recorded::default(), Vec::new());
        for (package, track) in &progress.packages {
            let history = log.get(package).unwrap_or(&no_history);
            match due(progress, package, track, history) {
                Due::Rejection(rejection) => match self.relay(progress, track, rejection)? {
                    Some(relay) => recorded.relays.push(relay),
                    None => recorded.held.push(package.clone()),
                },
                Due::Milestones(milestones) => {
                    let lane = states.get(&**package).map(|state| state.lane).unwrap_or_default();
                    let latest = history.transitions.iter().map(|event| &event.at).max();
                    let latest = latest.cloned().unwrap_or_default();
                    let mission_id = meta.id();
                    let mut pen = Pen { mission: self, mission_id, run, package, lane, latest };
                    for milestone in milestones {
                        events.extend(pen.events(milestone)?);
                    }
                }
            }
        }
        recorded.events = events.len();
        if !events.is_empty() {
            self.status_dir.append(events)?;
        }
        Ok(recorded)
    }

    fn relay(
        &self,
        progress: &Progress,
        track: &Track,
        event: &Transition,
    ) -> Result<Option<Relay>> {
        let Some((task, delivery)) = progress.addressee(track) else { return Ok(None) };
        let (run, quote) = (&progress.run, self.quote(event)?);
        let request = format!("{} {} {delivery:?} {}", run.id(), task.id, event.event_id);
        Ok(Some(Relay {
            package: event.wp_id.clone(),
            path: run.position(task.id).path.to_string(),
            delivery,
            person: text::head(&event.actor.replace(char::is_control, " "), 100),
            text: text::head(&quote.text, MAX_TEXT),
            request_id: stamp::event_id(run.create_time, &request),
            warning: quote.warning,
        }))
    }
}

fn due<'a>(progress: &Progress, package: &str, track: &'a Track, history: &'a History) -> Due<'a> {
    let logged: HashSet<_> = history.transitions.iter().map(|event| &event.event_id).collect();
    let is_logged = |it: &Milestone| logged.contains(&event_id(progress.run.id(), package, it, 0));
    let written = track.milestones.iter().rposition(is_logged).map_or(0, |last| last + 1);
    let (old, new) = track.milestones.split_at(written);
    let is_end =
        |it: &Milestone| matches!(it.kind, MilestoneKind::Reached { lane: Lane::Done, .. });
    // Whatever happens to a work package after the run has finished it is for another run.
    if old.iter().any(is_end) {
        return Due::Milestones(&[]);
    }

    let (mut unheard, mut heard_at) = (None, 0);
    for rejection in history.open_rejections().filter(|event| is_foreign(event)) {
        match progress.heard_at(track, rejection) {
            Some(version) => (unheard, heard_at) = (None, heard_at.max(version)),
            None => unheard = unheard.or(Some(rejection)),
        }
    }
    // What the run did before it knew of a rejection must not be written over that rejection.
    let outdated = new.partition_point(|milestone| milestone.version < heard_at);
    unheard.map_or(Due::Milestones(&new[outdated..]), Due::Rejection)
}
