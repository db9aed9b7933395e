//! `runs`, with `labels` and `run_ids`: a summary of each run, and the ids that are taken.

use std::collections::BTreeMap;

use retake_proto::v1::{CommitRequest, RunRow};

use crate::connection::Connection;
use crate::error::Result;
use crate::sql::{Sql, sql};

const MAX_BACKLOG: usize = 10_000;

/// Whether the id was free. If not, nothing was changed.
pub(crate) fn create(
    db: &mut Connection,
    run: &RunRow,
    labels: &BTreeMap<String, String>,
) -> Result<bool> {
    let claim = sql!("INSERT INTO run_ids (id) VALUES (?) ON CONFLICT DO NOTHING", &run.run_id);
    if db.execute(claim)? == 0 {
        return Ok(false);
    }
    let create_time = run.create_time.unwrap_or_default();
    db.execute(sql!(
        "INSERT INTO runs (id, version, format, namespace, state, needs_person, has_ready_jobs,
                           create_time, update_time, summary)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        &run.run_id,
        run.version,
        run.format,
        &run.namespace,
        run.state,
        run.needs_person,
        run.has_ready_jobs,
        create_time,
        run.update_time.unwrap_or_default(),
        &run.summary,
    ))?;
    for (key, value) in labels {
        db.execute(sql!(
            "INSERT INTO labels (run_id, key, value, run_create_time) VALUES (?, ?, ?, ?)",
            &run.run_id,
            key,
            value,
            create_time,
        ))?;
    }
    Ok(true)
}

/// Whether the run was as `commit` expects. If not, nothing was changed.
pub(crate) fn update(db: &mut Connection, run: &RunRow, commit: &CommitRequest) -> Result<bool> {
    let update = sql!(
        "UPDATE runs SET version = ?, format = ?, state = ?, needs_person = ?, has_ready_jobs = ?,
                         update_time = ?, summary = ?
         WHERE id = ? AND version = ?",
        run.version,
        run.format,
        run.state,
        run.needs_person,
        run.has_ready_jobs,
        run.update_time.unwrap_or_default(),
        &run.summary,
        &run.run_id,
        commit.expected_version,
    );
    let update = match commit.expected_update_time {
        Some(time) => update.then(sql!("AND update_time = ?", time)),
        None => update,
    };
    Ok(db.execute(update)? == 1)
}

/// Whether the run is at `version`, where zero means that its id is free.
pub(crate) fn is_at(db: &mut Connection, id: &str, version: u64) -> Result<bool> {
    match version {
        0 => Ok(!db.exists(sql!("SELECT id FROM run_ids WHERE id = ?", id))?),
        _ => db.exists(sql!("SELECT id FROM runs WHERE id = ? AND version = ?", id, version)),
    }
}

/// Whether the run exists. If so, it does until the transaction ends.
pub(crate) fn hold(db: &mut Connection, id: &str) -> Result<bool> {
    db.exists(sql!("SELECT id FROM runs WHERE id = ?", id).for_key_share())
}

/// Its labels, events, jobs, logs, task sessions and subagent contexts follow by cascade.
pub(crate) fn delete(db: &mut Connection, id: &str) -> Result<()> {
    db.execute(sql!("DELETE FROM runs WHERE id = ?", id)).map(drop)
}

pub(crate) fn deleted_among(db: &mut Connection, ids: &[String]) -> Result<Vec<String>> {
    let mut deleted = Vec::new();
    for ids in ids.chunks(500) {
        let query = sql!(
            "SELECT id FROM run_ids
             WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = run_ids.id) AND id IN"
        );
        deleted.extend(db.all(query.then(Sql::list(ids)), |row| row.take::<String>())?);
    }
    deleted.sort();
    deleted.dedup();
    Ok(deleted)
}

/// The versions of the runs that have ready jobs. If there are too many, the namespaces take turns,
/// each with its oldest run, so that none can hide another.
pub(crate) fn ready(db: &mut Connection) -> Result<BTreeMap<String, u64>> {
    let all = || sql!("SELECT id, version FROM runs WHERE has_ready_jobs");
    let some = all().then(sql!("LIMIT ?", MAX_BACKLOG as u64 + 1));
    let mut ready = db.all(some, |row| Ok((row.take()?, row.take()?)))?;
    if ready.len() > MAX_BACKLOG {
        let in_turns = all().then(sql!(
            "ORDER BY row_number() OVER (PARTITION BY namespace ORDER BY create_time, id),
                      create_time, id LIMIT ?",
            MAX_BACKLOG as u64,
        ));
        ready = db.all(in_turns, |row| Ok((row.take()?, row.take()?)))?;
    }
    Ok(ready.into_iter().collect())
}
