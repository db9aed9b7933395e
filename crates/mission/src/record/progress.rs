//! What a run's events mean for its work packages.

use std::collections::BTreeMap;

use retake_core::event::{Event, EventKind, Rejection, WordKind};
use retake_core::outcome::Finding;
use retake_core::run::{ApplyError, Phase, Run, RunState, Stage, Task};
use retake_core::{TaskId, Time};

use crate::feedback::Quote;
use crate::lane::Lane;
use crate::log::Transition;

/// A run, as far as its events have been applied.
#[derive(Clone, Debug)]
pub struct Progress {
    pub(super) run: Run,
    pub(super) packages: BTreeMap<String, Track>,
    /// The rejections that were passed on to it, each with the run's version then.
    heard: Vec<(u64, String)>,
}

/// One work package's way through the run.
#[derive(Clone, Debug)]
pub(super) struct Track {
    anchor: TaskId,
    pub milestones: Vec<Milestone>,
}

/// Something that the log should say.
#[derive(Clone, Debug)]
pub(super) struct Milestone {
    /// The run's event that it comes from.
    pub version: u64,
    pub time: Time,
    pub kind: MilestoneKind,
}

#[derive(Clone, Debug)]
pub(super) enum MilestoneKind {
    Reached { lane: Lane, reason: String },
    Rejected { reason: String, feedback: String },
}

/// How a person's rejection gets to an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// The task has landed: reject it.
    Reject,
    /// The task has not landed: tell it, and interrupt it.
    Tell,
}

impl Progress {
    /// Starts from a run's first event.
    pub fn begin(event: &Event) -> Result<Self, ApplyError> {
        let run = Run::begin(event)?;
        let packages = run[TaskId::ROOT].subtasks.iter().map(|&anchor| {
            (run.position(anchor).path.to_string(), Track { anchor, milestones: Vec::new() })
        });
        Ok(Self { packages: packages.collect(), run, heard: Vec::new() })
    }

    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Takes the run's next event.
    pub fn apply(&mut self, event: &Event) -> Result<(), ApplyError> {
        self.run.apply(event)?;
        let (version, task) = (self.run.version, &self.run[event.task]);
        if let EventKind::WordGiven(word) = &event.kind
            && word.text.starts_with(Quote::OPENING)
            && (word.kind == WordKind::Reject || delivery(task).is_some())
        {
            self.heard.push((version, word.text.clone()));
        }
        let Some(kind) = self.meaning(event) else { return Ok(()) };
        let milestone = Milestone { version, time: event.time, kind };
        if matches!(event.kind, EventKind::RunStateChanged { .. }) {
            // The run's branch does not have the work of one that was skipped.
            let is_skipped =
                |anchor| self.run.current(anchor).is_ok_and(|task| task.stage == Stage::Skipped);
            for track in self.packages.values_mut().filter(|track| !is_skipped(track.anchor)) {
                track.milestones.push(milestone.clone());
            }
        } else if let Some(track) = self.packages.get_mut(&*self.run.position(event.task).path) {
            track.milestones.push(milestone);
        }
        Ok(())
    }

    fn meaning(&self, event: &Event) -> Option<MilestoneKind> {
        let task = &self.run[event.task];
        let (lane, reason) = match &event.kind {
            // Nothing leaves done, so it waits until the work is on the run's branch.
            EventKind::RunStateChanged { state: RunState::Completed, .. } => {
                (Lane::Done, format!("on branch {}", self.run.branches.last()?))
            }
            EventKind::TaskRejected(rejected) => return rejected_for(&rejected.rejection),
            EventKind::TaskMoved(stage) => match stage {
                Stage::Ready(Phase::Build) | Stage::Blocked => {
                    (Lane::InProgress, format!("attempt {}", task.attempt))
                }
                Stage::Ready(Phase::Check) => (Lane::ForReview, "checking".into()),
                Stage::Ready(Phase::Evaluate) => (Lane::InReview, "reviewing".into()),
                Stage::Completed => (Lane::Approved, "landed".into()),
                Stage::Failed(halt) => (Lane::Blocked, halt.message.to_string()),
                // The run was given up, not the work package.
                Stage::Cancelled if task.halted_in != Some(Stage::Pending) => {
                    (Lane::Planned, "cancelled".into())
                }
                Stage::Skipped if task.start_time.is_some() => (Lane::Planned, "skipped".into()),
                _ => return None,
            },
            _ => return None,
        };
        Some(MilestoneKind::Reached { lane, reason })
    }

    /// The run's version when it was given this rejection, if it has been.
    pub(super) fn heard_at(&self, track: &Track, rejection: &Transition) -> Option<u64> {
        let prompt = (0, self.run.position(track.anchor).spec.prompt.as_str());
        let words = self.heard.iter().map(|(version, text)| (*version, text.as_str()));
        words.chain([prompt]).find(|(_, text)| Quote::is_in(text, rejection)).map(|(at, _)| at)
    }

    /// The task that can act on a rejection of this work package now, and how to give it there.
    pub(super) fn addressee(&self, track: &Track) -> Option<(&Task, Delivery)> {
        let mut task = self.run.current(track.anchor).ok()?;
        if task.stage == Stage::Completed && self.run[TaskId::ROOT].stage != Stage::Blocked {
            task = self.run.root().ok()?;
        }
        let delivery = delivery(task).filter(|_| self.run.state != RunState::Deleting)?;
        Some((task, delivery))
    }
}

/// A task that is halted or publishing accepts guidance, but no agent is sure to get it. A skipped
/// one accepts none.
fn delivery(task: &Task) -> Option<Delivery> {
    match &task.stage {
        Stage::Completed => Some(Delivery::Reject),
        Stage::Ready(Phase::Publish) | Stage::Failed(_) | Stage::Cancelled | Stage::Skipped => None,
        _ => Some(Delivery::Tell),
    }
}

/// A conflict is no verdict on the work, and a rejection that came from the log is already there.
fn rejected_for(Rejection { cause, findings, reason }: &Rejection) -> Option<MilestoneKind> {
    if cause.is_conflict() || findings.iter().any(|it| it.text.starts_with(Quote::OPENING)) {
        return None;
    }
    let findings: String = (1..).zip(findings).map(|(number, it)| section(number, it)).collect();
    let feedback = format!("Changes requested: {reason}\n{findings}");
    Some(MilestoneKind::Rejected { reason: reason.clone(), feedback })
}

fn section(number: usize, Finding { severity, file, line, text, source }: &Finding) -> String {
    let place = match (file.as_str(), line) {
        ("", _) => String::new(),
        (file, 0) => format!(", in `{file}`"),
        (file, line) => format!(", at `{file}:{line}`"),
    };
    format!("\n## {number}. {severity:?}, from {source}{place}\n\n{text}\n")
}
