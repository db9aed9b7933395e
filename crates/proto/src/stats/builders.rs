//! What came of a task, put down to the agent that began it. So a cheap agent is charged for the
//! attempts that a strong one then had to make.

use std::collections::BTreeSet;

use retake_core::run::{Job, Run, Stage, Task};
use retake_core::{TaskId, Time};

use crate::v1::AgentStats;

/// A row for the first builder at a position, and one for each that took over. None if no agent
/// began it, or if it is too early to say how it went.
pub(super) fn count(run: &Run, anchor: TaskId) -> Vec<AgentStats> {
    let (Some(first), Ok(current)) = (run.built_by(anchor), run.current(anchor)) else {
        return Vec::new();
    };
    let attempts: Vec<&Task> = run.attempts(current.id).collect();
    let has_landed = attempts.iter().any(|attempt| run.has_landed(attempt.id));
    let mut rejections = attempts.iter().filter_map(|attempt| attempt.rejected.as_ref());
    let was_rejected = rejections.any(|it| !it.rejection.cause.is_conflict());
    let is_decided = has_landed
        || matches!(current.stage, Stage::Failed(_))
        || (current.stage.has_ended() && was_rejected);
    if !is_decided {
        return Vec::new();
    }

    let jobs = || attempts.iter().rev().flat_map(|attempt| &attempt.jobs).map(|&job| &run[job]);
    let is_by_hand = |attempt: &&Task| attempt.given.as_ref().is_some_and(|it| it.person.is_some());
    let was_mended = was_rejected || attempts.iter().any(is_by_hand);
    let row = |agent: &str| AgentStats {
        agent: agent.to_owned(),
        model: run.plan().model_of(agent).to_owned(),
        ..AgentStats::default()
    };
    let (usage, unpriced_jobs) = super::spent(jobs());
    let began = AgentStats {
        tasks: 1,
        landed_first: u64::from(has_landed && !was_mended),
        landed: u64::from(has_landed),
        usage,
        unpriced_jobs,
        landed_millis: if has_landed { busy_millis(jobs()) } else { 0 },
        ..row(first)
    };

    let builders = || attempts.iter().filter_map(|attempt| run.built_by(attempt.id));
    let successors: BTreeSet<_> = builders().filter(|&agent| agent != first).collect();
    let took_over = |agent| AgentStats {
        takeovers: 1,
        takeovers_landed: u64::from(has_landed && builders().next() == Some(agent)),
        ..row(agent)
    };
    [began].into_iter().chain(successors.into_iter().map(took_over)).collect()
}

/// For how long any of these jobs was in flight. They come in the order of their starts.
fn busy_millis<'a>(jobs: impl Iterator<Item = &'a Job>) -> u64 {
    let (mut micros, mut busy_until) = (0_i64, Time(i64::MIN));
    for job in jobs {
        let start = job.start_time.max(busy_until);
        busy_until = job.end.as_ref().map_or(start, |end| end.time.max(start));
        micros = micros.saturating_add(busy_until.0.saturating_sub(start.0));
    }
    micros.unsigned_abs() / 1_000
}
