//! A decision, as the one write that makes it true.

use prost::Message;
use retake_core::event::{Assignment, Event, EventKind};
use retake_core::plan::AgentKind;
use retake_core::run::Run;
use retake_core::{ExecutorId, JobId, Time};
use retake_proto::time::{from_duration, from_time};
use retake_proto::v1::{CommitRequest, Pause, RunRow, StartedJob};
use retake_proto::{encode_events, stats, view};

/// The label by which runs that want a pull request are found. No plan can have one of this name.
pub(crate) const FORGE_LABEL: &str = "retake: forge";

/// The commit of the `events` that led to `run`, with the rows that follow from them. `previous` is
/// the time of the event before them, and `connection` gives the number under which each executor
/// that gets a job is connected.
pub(crate) fn request(
    run: &Run,
    previous: Option<Time>,
    events: &[Event],
    connection: impl Fn(&ExecutorId) -> u64,
) -> CommitRequest {
    let mut commit = CommitRequest {
        run: Some(row(run)),
        expected_version: run.version - events.len() as u64,
        expected_update_time: previous.map(from_time),
        events: encode_events(previous, events),
        stats: stats::at_rest(run),
        ..CommitRequest::default()
    };
    for event in events {
        match &event.kind {
            EventKind::RunSubmitted(submission) => commit.labels = submission.plan.labels.clone(),
            EventKind::JobAssigned(Assignment { job, executor, .. }) => {
                commit.started_jobs.push(started(run, *job, connection(executor)));
            }
            EventKind::TaskAmended(_) => commit.retitled = true,
            EventKind::JobStopRequested(job) => commit.stopping_job_ids.push(job.0),
            EventKind::JobEnded { result, .. } => commit.ended_job_ids.push(result.job.0),
            _ => {}
        }
        commit.pauses.extend(pause(run, event));
    }
    if run.pull_request_wanted_since().is_some_and(|since| since > commit.expected_version) {
        commit.labels.insert(FORGE_LABEL.into(), String::new());
    }
    commit
}

/// A commit of no events, which writes a run's row and stats as this version makes them.
pub(crate) fn unchanged(run: &Run) -> CommitRequest {
    CommitRequest { events: Vec::new(), ..request(run, Some(run.update_time), &[], |_| 0) }
}

/// A run's summary row.
pub fn row(run: &Run) -> RunRow {
    let summary = view::run(run);
    RunRow {
        summary: summary.encode_to_vec(),
        run_id: summary.id,
        version: run.version,
        format: run.format,
        namespace: summary.namespace,
        state: summary.state,
        needs_person: summary.needs_person,
        // Either way, every scheduler is to look at it.
        has_ready_jobs: run.ready_count() > 0 || run.has_errands(),
        create_time: summary.create_time,
        update_time: summary.update_time,
    }
}

/// The rate limit that an event records.
pub(crate) fn pause(run: &Run, event: &Event) -> Option<Pause> {
    let EventKind::JobEnded { result, pause_until: Some(end), .. } = &event.kind else {
        return None;
    };
    let key = run[result.job].pause_key.as_ref()?;
    Some(Pause { key: key.to_string(), end_time: Some(from_time(*end)) })
}

fn started(run: &Run, id: JobId, connection: u64) -> StartedJob {
    let job = &run[id];
    // Only an agent whose stream is read can be seen to launch subagents.
    let is_read = view::agent_kind(run, job).is_some_and(|kind| kind != AgentKind::Command);
    let begins = is_read && job.call.as_ref().is_some_and(|(_, turn)| turn.session == id);
    StartedJob {
        job_id: id.0,
        executor_id: job.executor.to_string(),
        connection,
        deadline: Some(from_duration(run.deadline(job))),
        new_task_session_id: if begins {
            view::job(run, job).task_session_id
        } else {
            String::new()
        },
    }
}
