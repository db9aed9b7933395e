//! The log itself: it passes the audit, and replays to the state that its schedulers had.

use prost::Message;
use retake_core::audit::Audit;
use retake_core::event::Event;
use retake_core::format;
use retake_core::run::Run;
use retake_proto::decode_events;
use retake_proto::v1::job::Work;
use retake_proto::v1::{self, CommitRequest, Job, ReadEventsRequest, RunRow};
use retake_scheduler::commit;
use retake_store::Error;

use super::{Breach, Checked};
use crate::records::{Key, RunNumber, RunRecord};
use crate::world::World;

const CHECKER: &str = "log";

fn breach(error: impl std::fmt::Display) -> Breach {
    Breach::new(CHECKER, error)
}

/// Follows a commit that the store took, and gives its events and the run after them.
pub(super) fn committed(
    record: &mut RunRecord,
    request: &CommitRequest,
) -> Checked<(Vec<Event>, Run)> {
    let (previous, events) = decode_events(&request.events).map_err(breach)?;
    let before = record.audit.run();
    ensure!(
        !record.deleted
            && before.map_or(0, |run| run.version) == request.expected_version
            && before.map(|run| run.update_time) == previous,
        "the store took a commit that was decided on another state"
    );
    record.audit.commit(&events).map_err(breach)?;
    record.deleted = request.delete;
    let violations = record.audit.violations();
    ensure!(violations.is_empty(), "the audit says: {}", violations.join("; "));
    let run = record.audit.run().cloned().ok_or_else(|| breach("a commit has no events"))?;
    let summary = |row: &RunRow| v1::Run::decode(&*row.summary);
    let (had, replayed) = (request.run.clone().unwrap_or_default(), commit::row(&run));
    ensure!(
        had == replayed,
        "{} replays to another state than its scheduler had: {:?}, and not {:?}",
        run.id(),
        summary(&replayed),
        summary(&had)
    );
    Ok((events, run))
}

/// An executor is handed nothing that it would misread.
pub(super) fn assigned(key: Key, job: &Job, known: u32) -> Checked {
    let has_new_field = job.checking.is_some()
        || matches!(&job.work, Some(Work::Land(land)) if !land.batch.is_empty())
        || matches!(&job.work, Some(Work::Build(build)) if build.resolution.is_some() || build.call.is_none());
    let needed = if has_new_field { format::BATCHES } else { format::FIRST };
    ensure!((needed..=known).contains(&job.format), "{key} has the wrong format, {}", job.format);
    Ok(())
}

/// A run as it replays from the store, unless it was deleted.
pub(super) fn replayed(world: &mut World, number: RunNumber) -> Checked<Option<Run>> {
    let (record, mut audit) = (world.records.run(number), Audit::default());
    loop {
        let after_version = audit.run().map_or(0, |run| run.version);
        let request = ReadEventsRequest { run_id: number.to_string(), after_version };
        let batches = match world.store.database.read_events(&request) {
            Err(Error::NotFound(_)) if record.deleted => return Ok(None),
            read => read.map_err(breach)?.batches,
        };
        if batches.is_empty() {
            break;
        }
        for batch in batches {
            audit.commit(&decode_events(&batch.events).map_err(breach)?.1).map_err(breach)?;
        }
    }
    let row = |run: Option<&Run>| run.map(commit::row);
    ensure!(row(audit.run()) == row(record.stored()), "{number} is not stored as it was committed");
    Ok(audit.run().cloned())
}
