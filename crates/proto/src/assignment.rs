//! A job of a run, as the message that its supervisor gets.

use retake_core::run::{Job, Phase, Run};
use retake_core::{JobId, Money, prompt};

use crate::JOB_FORMAT;
use crate::convert::commit_text;
use crate::time::from_duration;
use crate::v1::job::Work;
use crate::v1::{self, AgentCall};

/// The assignment of a job, from the run as it was when the job was assigned.
pub fn assignment(run: &Run, id: JobId) -> v1::Job {
    let job = &run[id];
    let task = &run[job.step.task];
    let (plan, settings) = (run.plan(), run.settings(task.id));
    v1::Job {
        format: JOB_FORMAT,
        run_id: run.id().to_string(),
        job_id: id.0,
        namespace: run.namespace().to_owned(),
        task_id: task.id.0,
        anchor_id: task.anchor.0,
        task_path: run.position(task.id).path.to_string(),
        attempt: task.attempt,
        repository: plan.repo.as_ref().map(|url| v1::Repository {
            url: url.clone(),
            exchange: plan.exchange.as_ref().unwrap_or(url).clone(),
            copy: plan.copy.clone(),
            author: (plan.author.clone()).map(|by| v1::Author { name: by.name, email: by.email }),
        }),
        base_commit: commit_text(task.draft.base.as_ref()),
        setup: settings.setup.to_string(),
        timeout: Some(from_duration(settings.timeout)),
        idle_timeout: Some(settings.idle_timeout).filter(|idle| !idle.is_zero()).map(from_duration),
        setup_timeout: Some(from_duration(settings.setup_timeout)),
        prune_below: commit_text(run.prune_below(job)),
        traceparent: String::new(),
        work: Some(work(run, job)),
    }
}

fn work(run: &Run, job: &Job) -> Work {
    let task = job.step.task;
    let commit = commit_text(run[task].draft.commit.as_ref());
    let checks = || run.settings(task).checks.to_vec();
    match job.step.phase() {
        Phase::Prepare => {
            Work::Prepare(v1::PrepareJob { base: run.plan().base.clone().unwrap_or_default() })
        }
        Phase::Build => Work::Build(build(run, job, commit)),
        Phase::Check => Work::Check(v1::CheckJob { commit, commands: checks() }),
        Phase::Evaluate => Work::Evaluate(v1::ReviewJob {
            call: Some(call(run, job, prompt::evaluate(run, task, job.step.evaluator))),
            commit,
            evaluator: run.evaluator_name(job.step).to_owned(),
            finding_count: 0,
        }),
        Phase::Arbitrate => Work::Arbitrate(v1::ReviewJob {
            call: Some(call(run, job, prompt::arbitrate(run, task))),
            commit,
            evaluator: String::new(),
            finding_count: run.numbered_findings(task).count() as u32,
        }),
        Phase::Land => Work::Land(v1::LandJob {
            head_commit: commit_text(run.parent_head(task)),
            commit,
            checks: checks(),
            message: prompt::merge_message(run, task),
        }),
        Phase::Publish => Work::Publish(v1::PublishJob { commit, branch: run.next_branch() }),
        Phase::Cleanup => Work::Cleanup(v1::CleanupJob {}),
    }
}

fn build(run: &Run, job: &Job, origin_commit: String) -> v1::BuildJob {
    let task = &run[job.step.task];
    let kept = task.session.as_ref().and_then(|session| session.kept.as_ref());
    // An executor may know of a conversation that a lost job never got to report.
    let has_history = task.jobs.len() > 1;
    v1::BuildJob {
        call: Some(AgentCall {
            session: kept.map(|(_, session)| session.into()),
            resume_prompt: if has_history { prompt::resume(run, task.id) } else { String::new() },
            ..call(run, job, prompt::build(run, task.id))
        }),
        origin_commit,
        amend: task.draft.amend,
        saved_commit: commit_text(task.saved.as_ref().map(|(_, commit)| commit)),
        saved_job_id: task.saved.as_ref().map_or(0, |(job, _)| job.0),
        turn: task.turn,
        default_message: prompt::commit_message(run, task.id),
        subtask_limits: Some((&run.subtask_limits(task.id)).into()),
    }
}

fn call(run: &Run, job: &Job, prompt: String) -> AgentCall {
    let name = run.agent_name(job.step).unwrap_or_default();
    AgentCall {
        name: name.to_owned(),
        agent: run.plan().agent(name).as_ref().map(Into::into),
        prompt,
        usd_left: run.usd_left(job.step.task).map(Money::usd),
        ..AgentCall::default()
    }
}
