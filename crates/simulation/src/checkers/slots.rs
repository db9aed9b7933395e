//! Slots are never overcommitted, and are shared fairly between runs.

use retake_core::event::EventKind;
use retake_core::run::Need;
use retake_core::{Time, format};

use super::{Checked, Committed};
use crate::records::Key;
use crate::world::{Millis, SECOND, World};

const CHECKER: &str = "slots";

/// How often a run that has nothing may be passed by one that has. Several slots can come free at
/// once, and the run that was due the first may be the last to commit.
const MAX_OVERTAKINGS: u32 = 3;

/// A run that has no job, and a step that any executor could take.
#[derive(Clone, Copy)]
pub(crate) struct Hunger {
    since: Millis,
    overtakings: u32,
}

pub(crate) fn started(key: Key, is_full: bool) -> Checked {
    ensure!(!is_full, "{key} reached an executor with no free slot");
    Ok(())
}

pub(super) fn committed(world: &mut World, commit: &Committed<'_>) -> Checked {
    let (run, now, wall) = (commit.run, world.now, world.wall());
    let records = &mut world.records;
    for event in commit.events {
        if let EventKind::JobEnded { pause_until, .. } = event.kind {
            records.last_pause = records.last_pause.max(pause_until.unwrap_or(Time(0)));
        }
    }
    let is_plain =
        |need: &Need| need.labels.is_empty() && need.home.is_none() && need.format == format::FIRST;
    let is_hungry = run.jobs_in_flight().len() == 0 && run.needs().any(is_plain);
    records.runs[commit.number.0].hunger =
        (is_hungry && !commit.request.delete).then_some(Hunger { since: now, overtakings: 0 });

    let takes_more = !commit.request.started_jobs.is_empty() && run.jobs_in_flight().len() > 1;
    // By then every replica has polled, and read the hungry run.
    let is_known = |since: Millis| now > since.max(world.disturbed_until) + 2 * world.tick + SECOND;
    let others = records.runs.iter_mut().filter_map(|other| other.hunger.as_mut());
    for hunger in others.filter(|it| takes_more && is_known(it.since) && wall > records.last_pause)
    {
        hunger.overtakings += 1;
        ensure!(
            hunger.overtakings <= MAX_OVERTAKINGS,
            "{} keeps taking slots, while another run has none",
            commit.number
        );
    }
    Ok(())
}
