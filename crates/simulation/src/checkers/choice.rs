//! A job goes to another agent than the plan's only after a rejection or a pause, and no agent is
//! given another's conversation.

use retake_core::event::{Event, EventKind};
use retake_core::outcome::{FailureKind, Outcome};
use retake_core::run::{Job, Phase};

use super::{Checked, Committed};
use crate::records::JobRecord;
use crate::world::World;

const CHECKER: &str = "choice";

pub(super) fn happened(world: &mut World, commit: &Committed<'_>, event: &Event) -> Checked {
    let EventKind::JobAssigned(assigned) = &event.kind else { return Ok(()) };
    let (run, key) = (commit.run, commit.key(assigned.job));
    let job: &Job = &run[assigned.job];
    let (Some((agent, turn)), Some(own)) = (&job.call, run.own_agent(job.step)) else {
        return Ok(());
    };
    ensure!(run[turn.session].agent() == Some(agent), "{key} goes on in another agent's session");

    let settings = run.settings(event.task);
    if job.step.phase() == Phase::Build && own != settings.agent {
        let rejections = run.attempts(event.task).filter_map(|attempt| attempt.rejected.as_ref());
        let count = rejections.filter(|it| !it.rejection.cause.is_conflict()).count();
        let is_due = settings.escalate.iter().take(count).any(|it| it == own);
        ensure!(is_due, "{key} has escalated to `{own}` after {count} rejections");
        world.totals.count("terms of jobs", "Escalated");
    }
    if agent != own {
        ensure!(settings.fallback.contains(agent), "{key} went to `{agent}`, which is no fallback");
        let was_paused = world.records.jobs.values().any(|it| has_met_a_limit(it, own));
        ensure!(was_paused, "{key} went to `{agent}`, though `{own}` has met no limit");
        world.totals.count("terms of jobs", "Fallback");
    }
    Ok(())
}

fn has_met_a_limit(job: &JobRecord, agent: &str) -> bool {
    let outcome = job.result.as_ref().map(|result| &result.outcome);
    job.agent.as_deref() == Some(agent)
        && matches!(outcome, Some(Outcome::Failure(it)) if it.kind == FailureKind::RateLimited)
}
