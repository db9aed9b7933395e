//! `answers`: the first answer to each request.

use diesel::prelude::*;
use diesel::{delete, insert_into};
use retake_proto::v1::{Answer, RunRow};

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::schema::answers;
use crate::values::Text;

/// An empty namespace stands for all.
pub(crate) fn find(db: &mut Connection, namespace: &str, id: &str) -> Result<Vec<Answer>> {
    let query = answers::table
        .filter(answers::request_id.eq(Text(id)))
        .select((answers::run, answers::purpose));
    let rows = match namespace {
        "" => db.all(query)?,
        _ => db.all(query.filter(answers::namespace.eq(Text(namespace))))?,
    };
    let answer = |(run, purpose)| Answer { request_id: id.into(), run, purpose };
    Ok(rows.into_iter().map(answer).collect())
}

/// Contended if another store has answered the request since the caller looked.
pub(crate) fn insert(db: &mut Connection, run: &RunRow, answer: &Answer) -> Result<()> {
    let row = (
        answers::namespace.eq(Text(&run.namespace)),
        answers::request_id.eq(Text(&answer.request_id)),
        answers::run_id.eq(Text(&run.run_id)),
        answers::run.eq(&answer.run),
        answers::purpose.eq(Text(&answer.purpose)),
    );
    let inserted = db.execute(insert_into(answers::table).values(row).on_conflict_do_nothing())?;
    if inserted == 1 { Ok(()) } else { Err(Error::Contended) }
}

pub(crate) fn delete_of_run(db: &mut Connection, run_id: &str) -> Result<()> {
    db.execute(delete(answers::table.filter(answers::run_id.eq(Text(run_id))))).map(drop)
}
