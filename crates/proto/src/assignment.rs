//! A job of a run, as the message that its supervisor gets. It has no field that is newer than the
//! job's format.

use std::collections::BTreeSet;

use retake_core::run::{CheckTerms, Job, Phase, Run};
use retake_core::{JobId, Money, TaskId, format, prompt, text};

use crate::convert::{all, commit_text};
use crate::time::from_duration;
use crate::v1::job::Work;
use crate::v1::{self, AgentCall};

/// How much of a task's own prompt a build has a second time.
const MAX_REQUEST: usize = 64 << 10;

/// The assignment of a job, from the run as it was when the job was assigned.
pub fn assignment(run: &Run, id: JobId) -> v1::Job {
    let job = &run[id];
    let task = &run[job.step.task];
    let (plan, settings) = (run.plan(), run.settings(task.id));
    let terms = run.check_terms(job);
    let first_format = v1::Job {
        format: job.format,
        run_id: run.id().to_string(),
        job_id: id.0,
        namespace: run.namespace().to_owned(),
        task_id: task.id.0,
        anchor_id: task.anchor.0,
        task_path: run.position(task.id).path.to_string(),
        attempt: task.attempt,
        repository: repository(plan),
        base_commit: commit_text(run.base_of(job)),
        setup: settings.setup.to_string(),
        timeout: Some(from_duration(terms.map_or(settings.timeout, |terms| terms.timeout))),
        checking: terms.map(|terms| checking(run, job, terms)),
        idle_timeout: Some(settings.idle_timeout).filter(|idle| !idle.is_zero()).map(from_duration),
        setup_timeout: Some(from_duration(settings.setup_timeout)),
        prune_below: commit_text(run.prune_below(job)),
        traceparent: String::new(),
        work: Some(work(run, job)),
        ..v1::Job::default()
    };
    if job.format < format::BATCHES {
        return first_format;
    }
    v1::Job {
        workdir: settings.directory(),
        sandbox: settings.sandbox.is_on.then(|| settings.sandbox.as_ref().into()),
        warm: settings.warm,
        uses_forge: run.uses_forge(),
        setup_inputs: settings.setup_inputs.to_vec(),
        ..first_format
    }
}

fn work(run: &Run, job: &Job) -> Work {
    let task = job.step.task;
    let commit = commit_text(run[task].draft.commit.as_ref());
    let checks = || run.checks_of(task).map(|check| check.command.clone()).collect();
    match job.step.phase() {
        Phase::Prepare => {
            Work::Prepare(v1::PrepareJob { base: run.revision_to_pin().unwrap_or_default().into() })
        }
        Phase::Build => Work::Build(build(run, job, commit)),
        Phase::Check if job.onto.is_some() => Work::Land(land(run, job, commit, checks())),
        Phase::Check => Work::Check(v1::CheckJob { commit, commands: checks() }),
        Phase::Evaluate => Work::Evaluate(v1::ReviewJob {
            call: Some(review_call(run, job, prompt::evaluate(run, task, job.step.evaluator))),
            commit,
            evaluator: job.evaluator.as_deref().unwrap_or_default().to_owned(),
            finding_count: 0,
        }),
        Phase::Arbitrate => Work::Arbitrate(v1::ReviewJob {
            call: Some(review_call(run, job, prompt::arbitrate(run, task))),
            commit,
            evaluator: String::new(),
            finding_count: run.numbered_findings(task).count() as u32,
        }),
        Phase::Land => Work::Land(land(run, job, commit, checks())),
        Phase::Publish => Work::Publish(v1::PublishJob { commit, branch: run.next_branch() }),
        Phase::Cleanup => Work::Cleanup(v1::CleanupJob {}),
    }
}

fn build(run: &Run, job: &Job, origin_commit: String) -> v1::BuildJob {
    let task = &run[job.step.task];
    let kept = task.session.as_ref().and_then(|session| session.kept.as_ref());
    // An executor may know of a conversation that a lost job never got to report.
    let has_history = task.jobs.len() > 1;
    let message =
        if task.resolution.is_some() { prompt::merge_message } else { prompt::commit_message };
    let first_format = v1::BuildJob {
        call: job.call.is_some().then(|| AgentCall {
            session: kept.map(|(_, session)| session.into()),
            resume_prompt: if has_history { prompt::resume(run, task.id) } else { String::new() },
            ..call(run, job, prompt::build(run, task.id))
        }),
        origin_commit,
        amend: task.draft.amend,
        saved_commit: commit_text(task.saved.as_ref().map(|(_, commit)| commit)),
        saved_job_id: task.saved.as_ref().map_or(0, |(job, _)| job.0),
        turn: task.turn,
        default_message: message(run, task.id),
        subtask_limits: Some((&run.subtask_limits(task.id)).into()),
        ..v1::BuildJob::default()
    };
    if job.format < format::BATCHES {
        return first_format;
    }
    let (settings, earlier) = (run.settings(task.id), run.earlier_warnings(task.id));
    let checks_above = run.lineage(task.id).flat_map(|position| position.settings.checks.iter());
    let checks_above: BTreeSet<_> = checks_above.map(|check| check.command.clone()).collect();
    let given = task.work_to_take().cloned().unwrap_or_default();
    v1::BuildJob {
        given_commit: commit_text(given.commit.as_ref()),
        given_summary: given.summary,
        resolution: task.resolution.as_ref().map(|it| v1::Resolution {
            merge_commit: it.merge.to_string(),
            conflicted_files: it.files.clone(),
        }),
        failed_check_job_id: run.failed_check_job(task.id).map_or(0, |it| it.0),
        format_commands: settings.format.to_vec(),
        protected_patterns: settings.protect.to_vec(),
        allowed_paths: run.position(task.id).allowed_paths.clone(),
        check_commands: checks_above.into_iter().collect(),
        request: text::head(&run.position(task.id).spec.prompt, MAX_REQUEST),
        lasting_warnings: all(earlier.iter().filter(|warning| warning.kind.lasts())),
        ..first_format
    }
}

fn land(run: &Run, job: &Job, commit: String, checks: Vec<String>) -> v1::LandJob {
    let task = job.step.task;
    let change = |id: TaskId| v1::Change {
        task_id: id.0,
        base_commit: commit_text(run[id].draft.base.as_ref()),
        commit: commit_text(run[id].draft.commit.as_ref()),
        message: prompt::merge_message(run, id),
        has_place: run.has_place(id),
        checked: run.unproven_checks(id).next().is_none(),
    };
    let is_recent = job.format >= format::BATCHES;
    // A task that only catches up with the head gets in nobody's way.
    let is_in_line = is_recent && job.step.phase() == Phase::Land;
    v1::LandJob {
        head_commit: commit_text(job.onto.as_ref()),
        commit,
        checks,
        message: prompt::merge_message(run, task),
        batch: job.tasks().filter(|_| is_recent).map(change).collect(),
        reserved: run.places_beside(task).filter(|_| is_in_line).map(change).collect(),
        onto_new_base: run.lacks_new_base(task),
    }
}

fn checking(run: &Run, job: &Job, terms: CheckTerms) -> v1::Checking {
    let task = job.step.task;
    let base = job.onto.as_ref().or(run[task].draft.base.as_ref());
    let checks = run.checks_of(task).enumerate().map(|(index, check)| v1::Check {
        command: check.command.clone(),
        exclusive: check.exclusive,
        passes_on_base: run.has_passed(base, task, index),
    });
    v1::Checking {
        checks: checks.collect(),
        // With no repository there is no new checkout, and what the first run left could make it pass.
        confirm: run.settings(task).confirm_checks && run.has_repo(),
        base_commit: commit_text(base),
        round: run.reopenings,
        cold: job.step.phase() == Phase::Check && run.needs_cold_check(task),
        wait_limit: Some(from_duration(terms.wait_limit)),
    }
}

/// A reviewer that only ran out of its share goes on in its conversation.
fn review_call(run: &Run, job: &Job, prompt: String) -> AgentCall {
    let earlier = run.interrupted_review(job.step).filter(|it| it.agent() == job.agent());
    let session = earlier.and_then(|earlier| earlier.end.as_ref()?.result.session.as_ref());
    AgentCall {
        session: session.map(Into::into),
        resume_prompt: session.map_or("", |_| prompt::RESUME_REVIEW).to_owned(),
        ..call(run, job, prompt)
    }
}

fn call(run: &Run, job: &Job, prompt: String) -> AgentCall {
    let name = job.agent().unwrap_or_default();
    AgentCall {
        name: name.to_owned(),
        agent: run.plan().agent(name).map(|agent| v1::Agent { price: None, ..(&agent).into() }),
        prompt,
        usd_left: job.share.or(run.usd_left(job.step.task)).map(Money::usd),
        ..AgentCall::default()
    }
}

/// A plan's repository, as an executor is told of it.
pub fn repository(plan: &retake_core::plan::Plan) -> Option<v1::Repository> {
    plan.repo.as_ref().map(|url| v1::Repository {
        url: url.clone(),
        exchange: plan.exchange.as_ref().unwrap_or(url).clone(),
        copy: plan.copy.clone(),
        author: (plan.author.clone()).map(|by| v1::Author { name: by.name, email: by.email }),
    })
}
