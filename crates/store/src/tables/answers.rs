//! `answers`: the first answer to each request.

use retake_proto::v1::{Answer, RunRow};

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::sql::sql;

/// An empty namespace stands for all.
pub(crate) fn find(db: &mut Connection, namespace: &str, id: &str) -> Result<Vec<Answer>> {
    let query = sql!(
        "SELECT run, purpose FROM answers WHERE request_id = ? AND ? IN ('', namespace)",
        id,
        namespace,
    );
    db.all(query, |row| {
        Ok(Answer { request_id: id.into(), run: row.take()?, purpose: row.take()? })
    })
}

/// Contended if another store has answered the request since the caller looked.
pub(crate) fn insert(db: &mut Connection, run: &RunRow, answer: &Answer) -> Result<()> {
    let inserted = db.execute(sql!(
        "INSERT INTO answers (namespace, request_id, run_id, run, purpose) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING",
        &run.namespace,
        &answer.request_id,
        &run.run_id,
        &answer.run,
        &answer.purpose,
    ))?;
    if inserted == 1 { Ok(()) } else { Err(Error::Contended) }
}

pub(crate) fn delete_of_run(db: &mut Connection, run_id: &str) -> Result<()> {
    db.execute(sql!("DELETE FROM answers WHERE run_id = ?", run_id)).map(drop)
}
