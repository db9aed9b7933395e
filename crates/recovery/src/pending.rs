//! What goes into the queue of pending results. These functions do no I/O.

use std::collections::BTreeMap;

use prost::Message;
use retake_core::JobId;
use retake_core::outcome::{Failure, JobResult, Outcome};
use retake_core::reconcile::{self, Evidence, Judgement, judge};
use retake_proto::v1::{self, JobKey, JobRow, PendingResult, ReconcileRequest, SweepResponse};

/// What follows from an executor's evidence.
#[derive(Debug, Default)]
pub(crate) struct Reconciled {
    /// To be queued before the executor is answered.
    pub results: Vec<PendingResult>,
    /// Jobs whose supervisors live, and should not.
    pub unwanted: Vec<JobKey>,
}

/// Holds an executor's evidence against the jobs that the store has in flight on it.
pub(crate) fn reconcile(request: ReconcileRequest, in_flight: &[JobRow]) -> Reconciled {
    let mut reconciled = Reconciled::default();
    let mut on_disk = BTreeMap::new();
    for v1::Evidence { job, alive, result } in request.evidence {
        let key = job.unwrap_or_default();
        let evidence = match (&result, alive) {
            (Some(_), _) => Evidence::Result,
            (None, true) => Evidence::Alive,
            (None, false) => Evidence::Abandoned,
        };
        reconciled.results.extend(result.map(|result| pending(key.clone(), result, false)));
        on_disk.insert(key, evidence);
    }

    for row in in_flight.iter().filter(|row| row.connection < request.connection) {
        let key = row.job.clone().unwrap_or_default();
        match judge(on_disk.remove(&key).unwrap_or(Evidence::Absent)) {
            Judgement::Adopt if row.stopping => reconciled.unwanted.push(key),
            Judgement::Adopt | Judgement::QueueResult => {}
            Judgement::Fail(failure) => reconciled.results.push(presumed(key, failure)),
        }
    }
    let strays = on_disk.into_iter().filter(|(_, evidence)| *evidence == Evidence::Alive);
    reconciled.unwanted.extend(strays.map(|(key, _)| key));
    reconciled
}

/// The failures of the jobs that a sweep found due.
pub(crate) fn expired(swept: SweepResponse) -> Vec<PendingResult> {
    let fail = |rows: Vec<JobRow>, failure: fn() -> Failure| {
        rows.into_iter().map(move |row| presumed(row.job.unwrap_or_default(), failure()))
    };
    fail(swept.orphaned_jobs, reconcile::orphaned)
        .chain(fail(swept.overdue_jobs, reconcile::overdue))
        .collect()
}

fn presumed(job: JobKey, failure: Failure) -> PendingResult {
    let result = JobResult::new(JobId(job.job_id), Outcome::Failure(failure));
    pending(job, (&result).into(), true)
}

fn pending(job: JobKey, result: v1::JobResult, presumed: bool) -> PendingResult {
    let result = v1::JobResult { run_id: job.run_id.clone(), job_id: job.job_id, ..result };
    PendingResult { job: Some(job), presumed, result: result.encode_to_vec() }
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::FailureKind;
    use retake_proto::v1::job_result::Outcome;

    use super::*;

    fn key() -> JobKey {
        JobKey::new("abcdef", 1)
    }

    fn row(connection: u64, stopping: bool) -> JobRow {
        JobRow { job: Some(key()), executor_id: "e".into(), connection, stopping }
    }

    fn on_disk(alive: bool, done: bool) -> Vec<v1::Evidence> {
        let outcome = Some(Outcome::Checked(v1::Checked::default()));
        let result = done.then(|| v1::JobResult { outcome, ..Default::default() });
        vec![v1::Evidence { job: Some(key()), alive, result }]
    }

    /// What is queued, as the kind of each presumed failure, and whether the job is unwanted.
    fn outcome(evidence: Vec<v1::Evidence>, rows: &[JobRow]) -> (Vec<Option<FailureKind>>, bool) {
        let request = ReconcileRequest { executor_id: "e".into(), connection: 2, evidence };
        let Reconciled { results, unwanted } = reconcile(request, rows);
        let kind = |pending: PendingResult| {
            let result = v1::JobResult::decode(&*pending.result).unwrap();
            assert_eq!(result.key(), key());
            assert_eq!(pending.presumed, matches!(result.outcome, Some(Outcome::Failure(_))));
            match result.outcome {
                Some(Outcome::Failure(failure)) => Some(failure.kind()),
                _ => None,
            }
        };
        (results.into_iter().map(kind).collect(), unwanted == [key()])
    }

    #[test]
    fn a_written_result_is_queued() {
        assert_eq!(outcome(on_disk(false, true), &[row(1, false)]), (vec![None], false));
        assert_eq!(outcome(on_disk(false, true), &[]), (vec![None], false));
    }

    #[test]
    fn a_live_supervisor_stays_running_if_its_job_is_wanted() {
        assert_eq!(outcome(on_disk(true, false), &[row(1, false)]), (vec![], false));
        assert_eq!(outcome(on_disk(true, false), &[row(1, true)]), (vec![], true));
        assert_eq!(outcome(on_disk(true, false), &[]), (vec![], true));
    }

    #[test]
    fn a_directory_with_neither_is_a_lost_job() {
        let lost = vec![Some(FailureKind::Lost)];
        assert_eq!(outcome(on_disk(false, false), &[row(1, false)]), (lost, false));
    }

    #[test]
    fn a_job_with_no_directory_never_started_unless_it_is_of_this_connection() {
        let never_started = vec![Some(FailureKind::NeverStarted)];
        assert_eq!(outcome(vec![], &[row(1, false)]), (never_started, false));
        assert_eq!(outcome(vec![], &[row(2, false)]), (vec![], false));
    }
}
