//! Promise 1: what was acknowledged is on disk.

use prost::Message;
use retake_core::JobId;
use retake_core::decide::{Action, Command};
use retake_core::outcome::JobResult;
use retake_core::run::Run;
use retake_proto::v1::{self, PendingResult, QueryResultsRequest};

use super::{Breach, Checked};
use crate::records::{JobRecord, Key, Records, RunNumber};
use crate::world::World;

const CHECKER: &str = "durable";

/// A person was told that their request took effect. It needs no commit if it asks for what was so.
pub(crate) fn answered(
    records: &Records,
    run: RunNumber,
    id: &str,
    command: Option<&Command>,
) -> Checked {
    let record = records.run(run);
    let was_so = command.is_some_and(|command| match command.action {
        Action::Cancel => {
            let anchor = record.audit.run().and_then(|run| run.find(&command.path).ok());
            anchor.is_some_and(|anchor| record.once_cancelled.contains(&anchor))
        }
        Action::Delete { keep_refs: false } => record.was_deleting,
        _ => false,
    });
    ensure!(
        was_so || records.committed_requests.contains(id),
        "{id} was answered, but not committed"
    );
    Ok(())
}

pub(super) fn assigned(records: &Records, key: Key) -> Checked {
    ensure!(records.jobs.contains_key(&key), "{key} was handed out, but not committed");
    Ok(())
}

/// An executor has let go of a result, so the log or the pending queue must have it.
pub(crate) fn acknowledged(world: &mut World, key: Key) -> Checked {
    let Some(job) = world.records.jobs.get(&key) else { return Ok(()) };
    if world.records.run(key.run).deleted || is_settled(job) {
        return Ok(());
    }
    let queue = world.store.database.query_results(&QueryResultsRequest::default());
    let queue = queue.map_err(|error| Breach::new(CHECKER, error))?.results;
    let own = queue.iter().filter(|pending| pending.job == Some(key.into()));
    let mut own = own.filter_map(|pending| v1::JobResult::decode(&*pending.result).ok());
    ensure!(
        own.any(|result| Some(result.into()) == job.result),
        "the result of {key} was acknowledged, but is neither in the log nor pending"
    );
    Ok(())
}

/// Recovery has read a result from the queue, and is about to deliver it.
pub(crate) fn offered(records: &Records, pending: &PendingResult) -> Checked {
    let key = Key::from(&pending.job.clone().unwrap_or_default());
    let result: JobResult = v1::JobResult::decode(&*pending.result).unwrap_or_default().into();
    let Some(job) = records.jobs.get(&key).filter(|_| !records.run(key.run).deleted) else {
        return Ok(());
    };
    // An executor that refuses a job makes that result itself, with no task directory.
    let is_own = job.result.as_ref().map_or(!pending.presumed, |own| *own == result);
    ensure!(
        !job.queued || is_settled(job) || is_own,
        "the result of {key} was queued, but this is delivered in its place: {result:?}"
    );
    Ok(())
}

/// Whether the log has all that it will ever take of a job's result.
fn is_settled(job: &JobRecord) -> bool {
    job.end.is_some() && (job.counted || job.result.as_ref().is_none_or(|it| it.usage.is_unknown()))
}

/// Each acknowledged result was applied, or came after its job had rightly been given up.
pub(super) fn at_the_end(records: &Records, number: RunNumber, run: &Run) -> Checked {
    for (key, job) in records.jobs_of(number).filter(|(_, job)| job.acknowledged) {
        let is_stored = run.job(JobId(key.job)).is_some_and(|stored| stored.end.is_some());
        ensure!(is_stored && is_settled(job), "the acknowledged result of {key} is lost");
        ensure!(
            job.lost || job.end.is_some_and(|end| end.own),
            "the acknowledged result of {key} was dropped for a failure that had no cause"
        );
    }
    Ok(())
}
