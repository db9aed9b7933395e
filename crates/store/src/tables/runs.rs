//! `runs`, with `labels` and `run_ids`: a summary of each run, and the ids that are taken.

use std::collections::BTreeMap;

use diesel::dsl::{exists, not, row_number};
use diesel::insert_into;
use diesel::prelude::*;
use prost::Message;
use retake_proto::time::to_micros;
use retake_proto::v1::{CommitRequest, RunRow};

use super::run_texts;
use crate::clauses::{self, Clauses};
use crate::connection::Connection;
use crate::error::Result;
use crate::schema::{labels, run_ids, runs};
use crate::values::{Number, Text, number};

const MAX_BACKLOG: usize = 10_000;

/// Whether the id was free. If not, nothing was changed.
pub(crate) fn create(db: &mut Connection, run: &RunRow, commit: &CommitRequest) -> Result<bool> {
    let id = Text(&run.run_id);
    let claim = insert_into(run_ids::table).values(run_ids::id.eq(id)).on_conflict_do_nothing();
    if db.execute(claim)? == 0 {
        return Ok(false);
    }
    let create_time = to_micros(&run.create_time.unwrap_or_default());
    db.execute(insert_into(runs::table).values((
        runs::id.eq(id),
        runs::version.eq(number(run.version)),
        runs::format.eq(number(run.format)),
        runs::namespace.eq(Text(&run.namespace)),
        runs::state.eq(number(run.state)),
        runs::needs_person.eq(run.needs_person),
        runs::has_ready_jobs.eq(run.has_ready_jobs),
        runs::create_time.eq(create_time),
        runs::update_time.eq(to_micros(&run.update_time.unwrap_or_default())),
        runs::summary.eq(&run.summary),
        runs::stats.eq(commit.stats.as_ref().map(Message::encode_to_vec)),
    )))?;
    run_texts::create(db, run)?;
    label(db, run, commit).map(|()| true)
}

/// Gives a run the commit's labels, which it does not have yet.
pub(crate) fn label(db: &mut Connection, run: &RunRow, commit: &CommitRequest) -> Result<()> {
    for (key, value) in &commit.labels {
        db.execute(insert_into(labels::table).values((
            labels::run_id.eq(Text(&run.run_id)),
            labels::key.eq(Text(key)),
            labels::value.eq(Text(value)),
            labels::run_create_time.eq(to_micros(&run.create_time.unwrap_or_default())),
        )))?;
    }
    Ok(())
}

/// Whether the run was as `commit` expects. If not, nothing was changed.
pub(crate) fn update(db: &mut Connection, run: &RunRow, commit: &CommitRequest) -> Result<bool> {
    let row = runs::table
        .find(Text(&run.run_id))
        .filter(runs::version.eq(number(commit.expected_version)));
    let changes = (
        runs::version.eq(number(run.version)),
        runs::format.eq(number(run.format)),
        runs::state.eq(number(run.state)),
        runs::needs_person.eq(run.needs_person),
        runs::has_ready_jobs.eq(run.has_ready_jobs),
        runs::update_time.eq(to_micros(&run.update_time.unwrap_or_default())),
        runs::summary.eq(&run.summary),
        runs::stats.eq(commit.stats.as_ref().map(Message::encode_to_vec)),
    );
    let updated = match commit.expected_update_time.as_ref().map(to_micros) {
        Some(time) => db.execute(clauses::update(row.filter(runs::update_time.eq(time)), changes)),
        None => db.execute(clauses::update(row, changes)),
    };
    let is_updated = updated? == 1;
    if is_updated && commit.retitled {
        run_texts::rewrite(db, &run.run_id, &run.summary)?;
    }
    Ok(is_updated)
}

/// Whether the run is at `version`, where zero means that its id is free.
pub(crate) fn is_at(db: &mut Connection, id: &str, version: u64) -> Result<bool> {
    if version == 0 {
        return Ok(!db.finds(run_ids::table.find(Text(id)).select(run_ids::id))?);
    }
    db.finds(runs::table.find(Text(id)).filter(runs::version.eq(number(version))).select(runs::id))
}

/// Whether the run exists. If so, it does until the transaction ends.
pub(crate) fn hold(db: &mut Connection, id: &str) -> Result<bool> {
    db.finds(runs::table.find(Text(id)).select(runs::id).lock_keys())
}

/// Its labels, text, events, jobs, logs, task sessions and subagent contexts follow by cascade.
pub(crate) fn delete(db: &mut Connection, id: &str) -> Result<()> {
    db.execute(diesel::delete(runs::table.find(Text(id)))).map(drop)
}

pub(crate) fn deleted_among(db: &mut Connection, ids: &[String]) -> Result<Vec<String>> {
    let its_run = runs::table.filter(runs::id.eq(run_ids::id)).select(runs::id);
    let tombstones = run_ids::table.filter(not(exists(its_run))).select(run_ids::id);
    let mut deleted = Vec::new();
    // A list is one value to PostgreSQL. SQLite would prepare a statement for it each time.
    for ids in ids.chunks(if db.is_postgres() { 500 } else { 1 }) {
        deleted.extend(match ids {
            [id] => db.all::<String>(tombstones.filter(run_ids::id.eq(Text(id))))?,
            _ => db.all(tombstones.filter(run_ids::id.eq_any(ids.iter().map(Text))))?,
        });
    }
    deleted.sort();
    deleted.dedup();
    Ok(deleted)
}

/// The versions of the runs that have ready jobs. If there are too many, the namespaces take turns,
/// each with its oldest run, so that none can hide another.
pub(crate) fn ready(db: &mut Connection) -> Result<BTreeMap<String, u64>> {
    let all = runs::table.filter(runs::has_ready_jobs).select((runs::id, runs::version));
    let mut ready: Vec<(String, Number<u64>)> = db.all(all.at_most(MAX_BACKLOG + 1))?;
    if ready.len() > MAX_BACKLOG {
        let by_age = (runs::create_time, runs::id);
        let turn = row_number().partition_by(runs::namespace).window_order(by_age);
        ready = db.all(all.order((turn, runs::create_time, runs::id)).at_most(MAX_BACKLOG))?;
    }
    Ok(ready.into_iter().map(|(id, Number(version))| (id, version)).collect())
}
