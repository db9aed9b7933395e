//! `pending_results`: results on their way to a scheduler, one for each job.

use retake_proto::v1::{
    PendingResult, QueryResultsRequest, QueryResultsResponse, QueueResultsRequest,
    QueueResultsResponse, RemoveResultRequest, RemoveResultResponse,
};

use crate::connection::Connection;
use crate::error::{Result, required};
use crate::page::{Limit, MIB};
use crate::sql::sql;
use crate::text::check_key;

pub(crate) fn queue(
    db: &mut Connection,
    request: &QueueResultsRequest,
) -> Result<QueueResultsResponse> {
    let mut results = Vec::new();
    for pending in &request.results {
        let job = required(&pending.job, "job")?;
        check_key("the run's id", &job.run_id)?;
        results.push((job, pending));
    }
    // Stores that lock rows in one order do not deadlock.
    results.sort_by_key(|(job, _)| (&job.run_id, job.job_id));
    for (job, pending) in results {
        db.execute(sql!(
            "INSERT INTO pending_results (run_id, job_id, presumed, result) VALUES (?, ?, ?, ?)
             ON CONFLICT (run_id, job_id) DO UPDATE SET presumed = FALSE, result = excluded.result
             WHERE pending_results.presumed AND NOT excluded.presumed",
            &job.run_id,
            job.job_id,
            pending.presumed,
            &pending.result,
        ))?;
    }
    Ok(QueueResultsResponse {})
}

pub(crate) fn query(
    db: &mut Connection,
    request: &QueryResultsRequest,
) -> Result<QueryResultsResponse> {
    let after = request.after.as_ref();
    let (run_id, job_id) =
        after.map_or(("", -1), |job| (job.run_id.as_str(), i64::from(job.job_id)));
    let query = sql!(
        "SELECT run_id, job_id, presumed, result FROM pending_results
         WHERE (run_id, job_id) > (?, ?) ORDER BY run_id, job_id",
        run_id,
        job_id,
    );
    let page = db.page(query, Limit { items: 256, bytes: 3 * MIB }, |row| {
        Ok(PendingResult { job: Some(row.job_key()?), presumed: row.take()?, result: row.take()? })
    })?;
    Ok(QueryResultsResponse { results: page.items })
}

pub(crate) fn remove(
    db: &mut Connection,
    request: &RemoveResultRequest,
) -> Result<RemoveResultResponse> {
    let job = required(&request.job, "job")?;
    db.execute(sql!(
        "DELETE FROM pending_results WHERE run_id = ? AND job_id = ? AND presumed = ?",
        &job.run_id,
        job.job_id,
        request.presumed,
    ))?;
    Ok(RemoveResultResponse {})
}

pub(crate) fn delete_of_run(db: &mut Connection, run_id: &str) -> Result<()> {
    db.execute(sql!("DELETE FROM pending_results WHERE run_id = ?", run_id)).map(drop)
}
