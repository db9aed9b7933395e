//! `log_chunks`: jobs' logs, a row for each append.

use retake_proto::v1::{
    AppendLogRequest, AppendLogResponse, JobKey, LogStream, ReadLogRequest, ReadLogResponse,
};

use super::runs;
use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::page::MIB;
use crate::sql::{Sql, sql};

const MAX_APPEND: usize = MIB;
const MAX_READ: usize = 2 * MIB;

/// Contended if another store has appended to the log since its size was read.
pub(crate) fn append(db: &mut Connection, request: &AppendLogRequest) -> Result<AppendLogResponse> {
    let log = Log::new(&request.job, request.stream)?;
    if request.data.len() > MAX_APPEND {
        return Err(Error::Invalid("append at most 1 MiB to a log at a time".into()));
    }
    if !runs::hold(db, &log.job.run_id)? {
        return Err(Error::unknown_run(&log.job.run_id));
    }
    let size = size(db, log)?;
    let stored = size.checked_sub(request.offset).and_then(|stored| usize::try_from(stored).ok());
    let new = stored.and_then(|stored| request.data.get(stored..)).unwrap_or_default();
    if !new.is_empty() && !insert(db, log, size, new)? {
        return Err(Error::Contended);
    }
    Ok(AppendLogResponse { size: size + new.len() as u64 })
}

pub(crate) fn read(db: &mut Connection, request: &ReadLogRequest) -> Result<ReadLogResponse> {
    let (log, offset) = (Log::new(&request.job, request.stream)?, request.offset);
    let first = sql!("SELECT start").then(log.chunks());
    let first = first.then(sql!("AND start <= ? ORDER BY start DESC LIMIT 1", offset));
    let Some(first) = db.value::<u64>(first)? else { return Ok(ReadLogResponse::default()) };

    let end = offset.saturating_add(MAX_READ as u64);
    let range = sql!("AND start >= ? AND start < ? ORDER BY start LIMIT 10000", first, end);
    let chunks = sql!("SELECT data").then(log.chunks()).then(range);
    let mut data = db.all(chunks, |row| row.take::<Vec<u8>>())?.concat();
    data.drain(..usize::try_from(offset - first).unwrap_or(usize::MAX).min(data.len()));
    data.truncate(MAX_READ);
    Ok(ReadLogResponse { data, size: size(db, log)? })
}

#[derive(Clone, Copy)]
struct Log<'a> {
    job: &'a JobKey,
    stream: i32,
}

impl<'a> Log<'a> {
    fn new(job: &'a Option<JobKey>, stream: i32) -> Result<Self> {
        let unspecified = stream == i32::from(LogStream::Unspecified);
        let stream = if unspecified { LogStream::Output.into() } else { stream };
        Ok(Self { job: required(job, "job")?, stream })
    }

    fn chunks(self) -> Sql<'a> {
        sql!(
            "FROM log_chunks WHERE run_id = ? AND job_id = ? AND stream = ?",
            &self.job.run_id,
            self.job.job_id,
            self.stream,
        )
    }
}

fn size(db: &mut Connection, log: Log<'_>) -> Result<u64> {
    let ends = sql!("SELECT start + length(data)").then(log.chunks());
    Ok(db.value(ends.then(sql!("ORDER BY start DESC LIMIT 1")))?.unwrap_or(0))
}

fn insert(db: &mut Connection, log: Log<'_>, start: u64, data: &[u8]) -> Result<bool> {
    let inserted = db.execute(sql!(
        "INSERT INTO log_chunks (run_id, job_id, stream, start, data) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING",
        &log.job.run_id,
        log.job.job_id,
        log.stream,
        start,
        data,
    ))?;
    Ok(inserted == 1)
}
