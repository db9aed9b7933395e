//! The log itself: decisions fit their run, pass the audit, and replay to the state that they left.

use retake_core::decide::{Decision, Refusal, Remark};
use retake_core::event::Event;
use retake_core::format;
use retake_core::run::Run;
use retake_proto::decode_events;
use retake_proto::v1::job::Work;
use retake_proto::v1::{CommitRequest, Job};
use retake_store::Error;

use super::{Breach, Checked, Committed};
use crate::model::replay;
use crate::records::{Key, RunNumber, RunRecord};
use crate::world::World;

const CHECKER: &str = "log";

pub(crate) fn decided(decided: Result<&Decision, &Refusal>) -> Checked {
    match decided {
        Ok(decision) => {
            let shut = decision.remarks.iter().find(|it| matches!(it, Remark::GateShut(_)));
            ensure!(shut.is_none(), "a position cannot be resolved: {shut:?}");
            Ok(())
        }
        // Every plan of the model is valid, and so are the subtasks that come up for approval.
        Err(refusal @ (Refusal::Inconsistent(_) | Refusal::Plan(_))) => {
            Err(Breach::new(CHECKER, refusal))
        }
        Err(_) => Ok(()),
    }
}

pub(super) fn decode(request: &CommitRequest) -> Checked<Vec<Event>> {
    decode_events(&request.events).map_err(|error| Breach::new(CHECKER, error))
}

pub(super) fn committed(record: &mut RunRecord, commit: &Committed<'_>) -> Checked {
    let version = record.audit.run().map_or(0, |run| run.version);
    ensure!(
        !record.deleted && version == commit.request.expected_version,
        "the store took a commit that was decided on an old state"
    );
    record.audit.commit(commit.events).map_err(|error| Breach::new(CHECKER, error))?;
    record.decided = Some(commit.run.clone());
    record.deleted = commit.request.delete;
    let violations = record.audit.violations();
    ensure!(
        violations.is_empty(),
        "the audit of {} says: {}",
        commit.number,
        violations.join("; ")
    );
    Ok(())
}

/// An executor is handed nothing that it would misread.
pub(super) fn assigned(key: Key, job: &Job, known: u32) -> Checked {
    let has_new_field = job.checking.is_some()
        || matches!(&job.work, Some(Work::Land(land)) if !land.batch.is_empty())
        || matches!(&job.work, Some(Work::Build(build)) if build.resolution.is_some());
    let needed = if has_new_field { format::BATCHES } else { format::FIRST };
    ensure!((needed..=known).contains(&job.format), "{key} has the wrong format, {}", job.format);
    Ok(())
}

/// A run as it replays from the store, unless it was deleted.
pub(super) fn replayed(world: &mut World, number: RunNumber) -> Checked<Option<Run>> {
    let record = world.records.run(number);
    match replay(&mut world.database, number, None) {
        Err(Error::NotFound(_)) if record.deleted => Ok(None),
        Err(error) => Err(Breach::new(CHECKER, error)),
        Ok(run) => {
            ensure!(!record.deleted, "{number} was deleted, but is still stored");
            let (replayed, cached) = (format!("{:?}", Some(&run)), format!("{:?}", record.decided));
            ensure!(
                replayed == cached,
                "{number} replays to {replayed}, but was cached as {cached}"
            );
            Ok(Some(run))
        }
    }
}
