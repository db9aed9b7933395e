//! From a work package's milestones to events of the log.

use retake_core::{RunId, text};
use serde_json::{Value, json};

use super::progress::{Milestone, MilestoneKind};
use super::{ACTOR, RUN, stamp};
use crate::cycle::Cycle;
use crate::error::{Error, Result};
use crate::lane::{Lane, Verdict};
use crate::resolve::Mission;

const MAX_REASON: usize = 500;

/// The id of the event that records a milestone's `step`th move.
pub fn event_id(run: &RunId, package: &str, milestone: &Milestone, step: usize) -> String {
    stamp::event_id(milestone.time, &format!("{run} {} {package} {step}", milestone.version))
}

/// Writes one work package's events, from where the log has it.
pub struct Pen<'a> {
    pub mission: &'a Mission,
    pub mission_id: Option<&'a str>,
    pub run: &'a RunId,
    pub package: &'a str,
    pub lane: Lane,
    /// The time of its latest event.
    pub latest: String,
}

impl Pen<'_> {
    /// The events that take it to a milestone. There are none if it is there, or in a final lane.
    pub fn events(&mut self, milestone: &Milestone) -> Result<Vec<Value>> {
        match &milestone.kind {
            MilestoneKind::Reached { lane, reason } => self.walk(milestone, *lane, reason),
            MilestoneKind::Rejected { reason, feedback } => {
                self.reject(milestone, reason, feedback)
            }
        }
    }

    fn walk(&mut self, milestone: &Milestone, goal: Lane, reason: &str) -> Result<Vec<Value>> {
        let mut events = Vec::new();
        while let Some(next) = self.lane.toward(goal) {
            let mut event = self.step(milestone, events.len(), next, reason)?;
            let approval = || review(Verdict::Approved, &format!("{RUN}{}", self.run));
            match next {
                Lane::Approved => event["review_result"] = approval(),
                Lane::Done => event["evidence"] = json!({ "review": approval() }),
                _ => {}
            }
            events.push(event);
        }
        Ok(events)
    }

    fn reject(&mut self, milestone: &Milestone, reason: &str, body: &str) -> Result<Vec<Value>> {
        let mut events = match self.lane {
            Lane::Done | Lane::Canceled => return Ok(Vec::new()),
            Lane::Approved => Vec::new(),
            _ => self.walk(milestone, Lane::InReview, "reviewing")?,
        };
        let mut event = self.step(milestone, events.len(), Lane::Planned, reason)?;
        let reviewed_at = &stamp::written(milestone.time);
        let cycle = Cycle { package: self.package, reviewer: ACTOR, reviewed_at, body };
        let reference = cycle.write(self.mission)?;
        event["review_result"] = review(Verdict::ChangesRequested, &reference);
        event["review_ref"] = reference.into();
        events.push(event);
        Ok(events)
    }

    fn step(
        &mut self,
        milestone: &Milestone,
        step: usize,
        to: Lane,
        reason: &str,
    ) -> Result<Value> {
        self.latest = stamp::after(&self.latest, milestone.time).ok_or_else(|| {
            let (package, at) = (self.package, &self.latest);
            let cause =
                format!("no time sorts after {package}'s event at `{at}`; correct its `at`");
            Error::invalid(self.mission.status_dir(), cause)
        })?;
        let from = std::mem::replace(&mut self.lane, to);
        let mut event = json!({
            "event_id": event_id(self.run, self.package, milestone, step),
            "mission_slug": self.mission.slug,
            "wp_id": self.package,
            "from_lane": if from == Lane::Uninitialized { Lane::Genesis } else { from },
            "to_lane": to,
            "at": self.latest,
            "actor": ACTOR,
            "force": false,
            "execution_mode": "worktree",
            "reason": format!("{RUN}{}: {}", self.run, text::first_line(reason, MAX_REASON)),
        });
        if let Some(id) = self.mission_id {
            event["mission_id"] = id.into();
        }
        Ok(event)
    }
}

fn review(verdict: Verdict, reference: &str) -> Value {
    json!({ "reviewer": ACTOR, "verdict": verdict, "reference": reference })
}
