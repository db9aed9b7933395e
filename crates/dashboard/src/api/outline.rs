//! A run with just enough of each task for a row of its tree, and the changes to that.

use std::collections::BTreeMap;
use std::time::Duration;

use retake_proto::v1::{
    Failure, GetRunRequest, GetRunResponse, JobRecord, Rejection, Run, Task, WatchRunRequest,
    WatchRunResponse,
};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::Json;
use crate::access::Viewer;
use crate::error::Result;

/// How long a call waits for a change. Proxies allow at least this.
const PATIENCE: Duration = Duration::from_secs(15);
/// The most characters of a question or a failure.
const MAX_EXCERPT: usize = 800;
/// A reply is sent once it has this many tasks.
const FULL: usize = 5_000;

pub(super) async fn page(
    viewer: Viewer,
    Json(request): Json<GetRunRequest>,
) -> Result<Json<GetRunResponse>> {
    let mut page = viewer.client.clone().get_run(viewer.request(request)).await?.into_inner();
    if let Some(run) = &mut page.run {
        run.tasks = std::mem::take(&mut run.tasks).into_iter().map(outline).collect();
    }
    Ok(Json(page))
}

#[derive(Serialize)]
pub(super) struct Changes {
    /// With the tasks that changed.
    run: Run,
    /// Of the last event that this covers.
    version: u64,
}

/// Waits for events after a version, unless the run has ended.
pub(super) async fn changes(
    viewer: Viewer,
    Json(request): Json<WatchRunRequest>,
) -> Result<Json<Changes>> {
    let (known, deadline) = (request.after_version, Instant::now() + PATIENCE);
    let mut replies = viewer.client.clone().watch_run(viewer.request(request)).await?.into_inner();
    let (mut run, mut version, mut tasks) = (Run::default(), known, BTreeMap::new());
    let mut next = replies.message().await?;
    while let Some(WatchRunResponse { events, run: now }) = next {
        run = now.unwrap_or_default();
        version = events.last().map_or(version, |event| event.version);
        tasks.extend(run.tasks.drain(..).map(|task| (task.id, outline(task))));
        if (version > known && version >= run.version) || tasks.len() >= FULL {
            break;
        }
        next = timeout_at(deadline, replies.message()).await.unwrap_or(Ok(None))?;
    }
    run.tasks = tasks.into_values().collect();
    Ok(Json(Changes { run, version }))
}

fn outline(mut task: Task) -> Task {
    task.waiting.iter_mut().for_each(|waiting| shorten(&mut waiting.detail));
    shorten(&mut task.failure);
    let job = |job: JobRecord| JobRecord {
        failure: job.failure.map(|it| Failure { kind: it.kind, ..Failure::default() }),
        executor_id: String::new(),
        agent: String::new(),
        model: String::new(),
        task_session_id: String::new(),
        turn_id: String::new(),
        ..job
    };
    Task {
        rejection: task.rejection.map(|it| Rejection { cause: it.cause, ..Rejection::default() }),
        jobs: task.jobs.into_iter().map(job).collect(),
        base_commit: String::new(),
        summary: String::new(),
        agent: String::new(),
        evaluations: Vec::new(),
        arbitration: None,
        // It would go stale, since a subtask's events do not concern its ancestors.
        total_usage: None,
        words: Vec::new(),
        // The run's heading offers the root's. Other tasks' would go stale.
        actions: if task.parent_id == 0 { task.actions } else { Vec::new() },
        landed_commit: String::new(),
        base_failure: None,
        base_advice: String::new(),
        flaky_checks: Vec::new(),
        waived_checks: Vec::new(),
        undone: String::new(),
        open_findings: Vec::new(),
        ..task
    }
}

fn shorten(text: &mut String) {
    if let Some((end, _)) = text.char_indices().nth(MAX_EXCERPT) {
        text.replace_range(end.., "…");
    }
}
