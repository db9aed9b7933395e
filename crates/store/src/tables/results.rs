//! `pending_results`: results on their way to a scheduler, one for each job.

use diesel::dsl::not;
use diesel::query_dsl::methods::{FilterDsl, FindDsl, OrderDsl};
use diesel::upsert::excluded;
use diesel::{BoolExpressionMethods, ExpressionMethods, delete, insert_into};
use retake_proto::v1::{
    JobKey, PendingResult, QueryResultsRequest, QueryResultsResponse, QueueResultsRequest,
    QueueResultsResponse, RemoveResultRequest, RemoveResultResponse,
};

use crate::connection::Connection;
use crate::error::{Result, required};
use crate::page::{Limit, MIB};
use crate::schema::pending_results::{self, job_id, presumed, result, run_id};
use crate::text::check_key;
use crate::values::{Number, Text, number};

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
        let row = (
            run_id.eq(Text(&job.run_id)),
            job_id.eq(number(job.job_id)),
            presumed.eq(pending.presumed),
            result.eq(&pending.result),
        );
        let displaces = presumed.and(not(excluded(presumed)));
        let upsert = insert_into(pending_results::table)
            .values(row)
            .on_conflict((run_id, job_id))
            .do_update()
            .set((presumed.eq(false), result.eq(excluded(result))))
            .filter(displaces);
        db.execute(upsert)?;
    }
    Ok(QueueResultsResponse {})
}

pub(crate) fn query(
    db: &mut Connection,
    request: &QueryResultsRequest,
) -> Result<QueryResultsResponse> {
    let after = request.after.as_ref();
    let (run, job) = after.map_or((Text(""), -1), |job| (Text(&job.run_id), number(job.job_id)));
    let later = pending_results::table
        .filter(run_id.ge(run))
        .filter(run_id.gt(run).or(job_id.gt(job)))
        .order((run_id, job_id));
    let pending = |(run, Number(job), is_presumed, bytes)| PendingResult {
        job: Some(JobKey { run_id: run, job_id: job }),
        presumed: is_presumed,
        result: bytes,
    };
    let page = db.page(later, Limit { items: 256, bytes: 3 * MIB }, pending)?;
    Ok(QueryResultsResponse { results: page.items })
}

pub(crate) fn remove(
    db: &mut Connection,
    request: &RemoveResultRequest,
) -> Result<RemoveResultResponse> {
    let job = required(&request.job, "job")?;
    let row = pending_results::table.find((Text(&job.run_id), number(job.job_id)));
    db.execute(delete(row.filter(presumed.eq(request.presumed))))?;
    Ok(RemoveResultResponse {})
}

pub(crate) fn delete_of_run(db: &mut Connection, id: &str) -> Result<()> {
    db.execute(delete(pending_results::table.filter(run_id.eq(Text(id))))).map(drop)
}
