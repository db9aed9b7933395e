//! `log_chunks`: jobs' logs, a row for each append.

use diesel::dsl::{And, Eq, Filter};
use diesel::prelude::*;
use diesel::sql_types::Binary;
use diesel::{define_sql_function, insert_into};
use retake_proto::v1::{
    AppendLogRequest, AppendLogResponse, JobKey, LogStream, ReadLogRequest, ReadLogResponse,
};

use super::runs;
use crate::clauses::Clauses;
use crate::connection::Connection;
use crate::error::{Error, Result, required};
use crate::page::MIB;
use crate::schema::log_chunks::{self, start};
use crate::values::{Number, Text, number};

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
    let earlier = log.chunks().filter(start.le(number(offset))).order(start.desc());
    let Some(Number::<u64>(first)) = db.one(earlier.select(start).at_most(1))? else {
        return Ok(ReadLogResponse::default());
    };

    let end = offset.saturating_add(MAX_READ as u64);
    let chunks = log.chunks().filter(start.ge(number(first))).filter(start.lt(number(end)));
    let chunks = chunks.order(start).select(log_chunks::data).at_most(10_000);
    let mut data = db.all::<Vec<u8>>(chunks)?.concat();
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

    fn chunks(self) -> Filter<log_chunks::table, IsOfLog<'a>> {
        let is_of_run = log_chunks::run_id.eq(Text(&self.job.run_id));
        let is_of_job = is_of_run.and(log_chunks::job_id.eq(number(self.job.job_id)));
        log_chunks::table.filter(is_of_job.and(log_chunks::stream.eq(number(self.stream))))
    }
}

type IsOfLog<'a> = And<
    And<Eq<log_chunks::run_id, Text<&'a String>>, Eq<log_chunks::job_id, i64>>,
    Eq<log_chunks::stream, i64>,
>;

define_sql_function!(fn length(bytes: Binary) -> Integer);

fn size(db: &mut Connection, log: Log<'_>) -> Result<u64> {
    let last = log.chunks().order(start.desc()).select((start, length(log_chunks::data)));
    let last: Option<(Number<u64>, i32)> = db.one(last.at_most(1))?;
    Ok(last.map_or(0, |(Number(offset), bytes)| offset + u64::from(bytes.unsigned_abs())))
}

fn insert(db: &mut Connection, log: Log<'_>, offset: u64, data: &[u8]) -> Result<bool> {
    let chunk = (
        log_chunks::run_id.eq(Text(&log.job.run_id)),
        log_chunks::job_id.eq(number(log.job.job_id)),
        log_chunks::stream.eq(number(log.stream)),
        start.eq(number(offset)),
        log_chunks::data.eq(data),
    );
    Ok(db.execute(insert_into(log_chunks::table).values(chunk).on_conflict_do_nothing())? == 1)
}
