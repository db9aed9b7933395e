//! `answers`: the first answer to each request.

use retake_proto::v1::{Answer, RunRow};

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::sql::sql;

pub(crate) fn find(db: &mut Connection, namespace: &str, id: &str) -> Result<Option<Answer>> {
    let query =
        sql!("SELECT run FROM answers WHERE namespace = ? AND request_id = ?", namespace, id);
    Ok(db.value(query)?.map(|run| Answer { request_id: id.to_owned(), run }))
}

/// Contended if another store has answered the request since the caller looked.
pub(crate) fn insert(db: &mut Connection, run: &RunRow, answer: &Answer) -> Result<()> {
    let inserted = db.execute(sql!(
        "INSERT INTO answers (namespace, request_id, run_id, run) VALUES (?, ?, ?, ?)
         ON CONFLICT DO NOTHING",
        &run.namespace,
        &answer.request_id,
        &run.run_id,
        &answer.run,
    ))?;
    if inserted == 1 { Ok(()) } else { Err(Error::Contended) }
}

pub(crate) fn delete_of_run(db: &mut Connection, run_id: &str) -> Result<()> {
    db.execute(sql!("DELETE FROM answers WHERE run_id = ?", run_id)).map(drop)
}
