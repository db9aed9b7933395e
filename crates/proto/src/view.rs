//! What the API shows of a run. Views convert one way, and none outgrows a reply.

use std::collections::BTreeSet;

use retake_core::outcome::FailureCause;
use retake_core::plan::AgentKind;
use retake_core::run::{Ask, Hearers, Job, Need, Run, Stage, Task, TaskAction, Wait};
use retake_core::{TaskId, Time, Usage, text};

use crate::convert::{all, commit_text, enums};
use crate::time::from_time;
use crate::v1::{self, TaskState, WaitCause, WaitReason};

/// The most jobs and words that a task shows, and the most of each job's failure.
const MAX_JOBS: usize = 200;
const MAX_WORDS: usize = 10;
const MAX_FAILURE: usize = 1_024;

/// The most open findings that a task shows.
const MAX_OPEN_FINDINGS: usize = 20;
/// The most sets of labels that a run shows.
const MAX_WANTED_LABELS: usize = 8;

enums!(@to TaskAction: Answer, Approve, Override, Reject, Tell, Retry, Cancel, Skip, Add, Amend, HandBack, Update);

enums!(@to Hearers: Nobody, Reviewers, Builder);

/// What a scheduler knows of why a step gets no slot.
pub trait Executors {
    /// When the rate limit under a key ends, if one is in force.
    fn pause_end(&self, key: &str) -> Option<Time>;

    /// Whether some have what a step needs, but all of those are too old for it.
    fn are_too_old(&self, need: &Need) -> bool;

    /// If some have the labels that a step needs, but none can enforce its sandbox: what one lacks.
    fn lack_for_sandbox(&self, need: &Need) -> Option<String>;
}

/// A run, without its tasks.
pub fn run(run: &Run) -> v1::Run {
    let (plan, top) = (run.plan(), run.position(TaskId::ROOT));
    v1::Run {
        id: run.id().to_string(),
        namespace: run.namespace().to_owned(),
        creator: run.creator().to_owned(),
        labels: plan.labels.clone(),
        title: top.spec.headline(),
        state: v1::RunState::from(run.state).into(),
        reason: run.reason.to_string(),
        version: run.version,
        repo: plan.repo.clone().unwrap_or_default(),
        exchange: plan.exchange.clone().or_else(|| plan.repo.clone()).unwrap_or_default(),
        base_commit: commit_text(run.base.as_ref()),
        head_commit: commit_text(run.head.as_ref()),
        branch: run.branches.last().map(ToString::to_string).unwrap_or_default(),
        summary: run.root().map_or("", |root| run.summary(root.id)).to_owned(),
        usage: v1::Usage::known(top.spent.usage),
        progress: Some(v1::Progress {
            positions: run.position_count() as u32,
            completed_positions: run.completed_count() as u32,
            tasks: run.task_count() as u32,
            ready_jobs: run.ready_count() as u32,
            running_jobs: run.jobs_in_flight().len() as u32,
            agent_jobs: top.spent.jobs,
            unpriced_jobs: top.spent.unpriced_jobs,
            skipped_positions: run.skipped_count() as u32,
            stopped_positions: run.halted_tasks().len() as u32,
        }),
        needs_person: run.waiting_tasks().len() > 0,
        create_time: Some(from_time(run.create_time)),
        update_time: Some(from_time(run.update_time)),
        end_time: run.end_time.map(from_time),
        tasks: Vec::new(),
        active_subagents: 0,
        check_only: run.is_check_only(),
        base_branch: run.base_branch.as_deref().unwrap_or_default().to_owned(),
        earlier_base_commits: run.earlier_bases.iter().map(ToString::to_string).collect(),
        after_run_id: run.predecessor().map(ToString::to_string).unwrap_or_default(),
        notify_error: run.notify_error().unwrap_or_default().to_owned(),
        base_drift: None,
        wanted_labels: wanted_labels(run),
        forge: crate::forge::state(run),
        issue_url: plan.issue.clone().unwrap_or_default(),
        part: plan.part.as_ref().map(Into::into),
    }
}

fn wanted_labels(run: &Run) -> Vec<v1::Strings> {
    let sets: BTreeSet<_> = run.needs().map(|it| &it.labels).filter(|it| !it.is_empty()).collect();
    sets.into_iter().take(MAX_WANTED_LABELS).map(|it| v1::Strings { values: it.to_vec() }).collect()
}

/// A task, without its prompt.
pub fn task(run: &Run, task: &Task, executors: &dyn Executors) -> v1::Task {
    let (id, position) = (task.id, run.position(task.id));
    let moved = v1::TaskMoved::from(&task.stage);
    let running = matches!(task.stage, Stage::Ready(_)) && run.jobs_in_flight_of(id).count() > 0;
    let saved = task.saved.as_ref().map(|(_, commit)| commit);
    let mut usage = Usage::default();
    task.jobs.iter().for_each(|&job| usage += run[job].usage);
    let evaluation = |(name, verdict): (&str, _)| v1::Evaluation {
        evaluator: name.to_owned(),
        verdict: Some(v1::Verdict::from(verdict)),
    };
    let current = run.current(id).is_ok_and(|current| current.id == id);
    let is_completed = task.stage == Stage::Completed;
    let open_findings = if is_completed { run.open_findings(id) } else { Vec::new() };
    let flaky: BTreeSet<_> = run.flaky_checks(id).cloned().collect();
    let actions = current.then(|| run.actions(id)).into_iter().flatten();
    v1::Task {
        id: id.0,
        anchor_id: task.anchor.0,
        parent_id: position.parent.map_or(0, |parent| parent.0),
        supersedes_id: task.supersedes.map_or(0, |earlier| earlier.0),
        current,
        path: position.path.to_string(),
        attempt: task.attempt,
        title: position.spec.headline(),
        state: if running { TaskState::Running.into() } else { moved.state },
        phase: task.phase().map_or(v1::Phase::Unspecified, Into::into).into(),
        waiting: run.wait_of(id).map(|wait| waiting(run, task, wait, executors)),
        failure_cause: moved.cause,
        failure: moved.reason,
        actions: actions.map(|action| v1::TaskAction::from(action).into()).collect(),
        skipped: run.skipped_count() > 0 && run.is_dropped(id),
        unpriced_jobs: position.spent.unpriced_jobs,
        resolution: task.resolution.is_some(),
        landed_commit: commit_text(run.landed_head(id)),
        base_failure: run.base_failure(id).map(Into::into),
        base_advice: run.base_advice(id).unwrap_or_default(),
        flaky_checks: flaky.into_iter().collect(),
        waived_checks: task.waived.iter().map(|command| text::head(command, MAX_FAILURE)).collect(),
        undone: if is_completed { run.undone(id) } else { String::new() },
        open_findings: all(open_findings.iter().take(MAX_OPEN_FINDINGS)),
        warnings: all(&run.warnings(id)),
        need_ids: position.needs.iter().map(|anchor| anchor.0).collect(),
        given_commit: commit_text(task.given.as_ref().and_then(|it| it.commit.as_ref())),
        handed_back_by: task.given.as_ref().and_then(|it| it.person.clone()).unwrap_or_default(),
        rejection: task.rejected.as_ref().map(|rejected| (&rejected.rejection).into()),
        base_commit: commit_text(task.draft.base.as_ref()),
        commit: commit_text(saved.or(task.draft.commit.as_ref())),
        unchanged: task.built.is_some() && saved.is_none() && task.changes_nothing(),
        summary: task.summary.to_string(),
        agent: run
            .built_by(id)
            .filter(|_| task.stage.has_ended())
            .unwrap_or(run.builder(id))
            .into(),
        evaluations: run.evaluations(id).map(evaluation).collect(),
        arbitration: task.arbitration.as_deref().map(Into::into),
        usage: v1::Usage::known(usage),
        total_usage: v1::Usage::known(position.spent.usage),
        budget: (!position.budget.is_unlimited()).then(|| (&position.budget).into()),
        jobs: last(&task.jobs, MAX_JOBS).iter().map(|&id| job(run, &run[id])).collect(),
        words: words(run, task),
        interruptible: task.stage.can_take_a_turn(),
        start_time: task.start_time.map(from_time),
        end_time: task.end_time.map(from_time),
        prompt: String::new(),
        proposed_subtasks: Vec::new(),
        abridged: task.jobs.len() > MAX_JOBS || task.words.len() > MAX_WORDS,
    }
}

fn words(run: &Run, task: &Task) -> Vec<v1::Word> {
    let shown = task.words.iter().enumerate().skip(task.words.len().saturating_sub(MAX_WORDS));
    shown
        .map(|(index, word)| {
            let hearers = run.hearers(task.id, index).map_or(v1::Hearers::Unspecified, Into::into);
            v1::Word { heard_by: hearers.into(), ..word.as_ref().into() }
        })
        .collect()
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

/// A job, as its task shows it.
pub fn job(run: &Run, job: &Job) -> v1::JobRecord {
    let turn = job.call.as_ref().map(|(_, turn)| turn);
    let session = turn.map(|turn| format!("{}.{}", run.id(), turn.session));
    v1::JobRecord {
        id: job.id.0,
        phase: v1::Phase::from(job.step.phase()).into(),
        evaluator: job.evaluator.as_deref().unwrap_or_default().to_owned(),
        companion_ids: job.companions.iter().map(|task| task.0).collect(),
        executor_id: job.executor.to_string(),
        agent_kind: agent_kind(run, job).map_or(v1::AgentKind::Unspecified, Into::into).into(),
        agent: job.agent().unwrap_or_default().to_owned(),
        model: job.agent().map_or("", |agent| run.plan().model_of(agent)).to_owned(),
        start_time: Some(from_time(job.start_time)),
        end_time: job.end.as_ref().map(|end| from_time(end.time)),
        failure: job.failure().map(|failure| v1::Failure {
            message: text::head(&failure.message, MAX_FAILURE),
            ..failure.into()
        }),
        usage: v1::Usage::known(job.usage),
        turn_id: (session.as_ref().zip(turn))
            .map(|(session, turn)| format!("{session}.{}", turn.number))
            .unwrap_or_default(),
        task_session_id: session.unwrap_or_default(),
    }
}

/// The kind of agent that a job starts.
pub fn agent_kind(run: &Run, job: &Job) -> Option<AgentKind> {
    Some(run.plan().agent(job.agent()?)?.kind)
}

fn waiting(run: &Run, task: &Task, wait: Wait, executors: &dyn Executors) -> v1::Waiting {
    let behind = |reason, tasks: &[TaskId], event: &str| {
        let paths: Vec<_> = tasks.iter().map(|&id| run.position(id).path.to_string()).collect();
        let detail = format!("{} to {event}", paths.join(", "));
        v1::Waiting { paths, ..said(reason, detail) }
    };
    match wait {
        Wait::Forge => {
            let detail = "the forge service (`retake serve forge`) to try its token".into();
            because(WaitCause::Forge, said(WaitReason::Needs, detail))
        }
        Wait::Run(other) => {
            because(WaitCause::Run, said(WaitReason::Needs, format!("run {other} to complete")))
        }
        Wait::Parent(parent) if run[parent].start_time.is_some() && run.base.is_some() => {
            behind(WaitReason::Parent, &[parent], "be ready for its subtasks")
        }
        Wait::Parent(parent) => behind(WaitReason::Parent, &[parent], "start"),
        Wait::Needs(tasks) => behind(WaitReason::Needs, &tasks, "land"),
        Wait::Subtasks(tasks) => behind(WaitReason::Subtasks, &tasks, "land"),
        Wait::LandingTurn(first) => behind(WaitReason::LandingTurn, &[first], "land"),
        Wait::Batch(first) => because(
            WaitCause::Batch,
            behind(WaitReason::LandingTurn, &[first], "land, together with it"),
        ),
        Wait::Resolution(holder) => {
            let event = "resolve its conflict and land, as both change the same files";
            because(WaitCause::Resolution, behind(WaitReason::LandingTurn, &[holder], event))
        }
        Wait::Mender(mender) => {
            let event = "mend a check that fails on the base too";
            because(WaitCause::Base, behind(WaitReason::Needs, &[mender], event))
        }
        Wait::Share => {
            let detail = "a share of the budget, which jobs in flight hold".into();
            because(WaitCause::BudgetShare, said(WaitReason::Executor, detail))
        }
        Wait::Person(ask) => {
            let id = run.wait_id(task.id).unwrap_or_default();
            v1::Waiting { id, ..said(ask.into(), request(run, task, ask)) }
        }
        Wait::Executor(need) => match need.pause_end(|key| executors.pause_end(key)) {
            Some(end) => v1::Waiting { end_time: Some(from_time(end)), ..pause(run, task) },
            None if executors.are_too_old(&need) => {
                let detail =
                    "a newer executor, which knows all of its settings: upgrade one".into();
                because(WaitCause::NewerExecutor, said(WaitReason::Executor, detail))
            }
            None if let Some(lack) = executors.lack_for_sandbox(&need) => {
                let detail = format!("an executor that can enforce its `sandbox`: {lack}");
                because(WaitCause::Sandbox, said(WaitReason::Executor, detail))
            }
            None => v1::Waiting {
                labels: need.labels.to_vec(),
                ..said(WaitReason::Executor, slot(&need))
            },
        },
    }
}

fn said(reason: WaitReason, detail: String) -> v1::Waiting {
    v1::Waiting { reason: reason.into(), detail, ..v1::Waiting::default() }
}

fn because(cause: WaitCause, waiting: v1::Waiting) -> v1::Waiting {
    v1::Waiting { cause: cause.into(), ..waiting }
}

fn pause(run: &Run, task: &Task) -> v1::Waiting {
    let last = task.stage_jobs().last().and_then(|&job| run[job].failure());
    if last.is_some_and(|failure| failure.cause == Some(FailureCause::Outage)) {
        let detail = "the end of an outage at the model's provider".into();
        return because(WaitCause::Outage, said(WaitReason::RateLimit, detail));
    }
    said(WaitReason::RateLimit, "the end of a rate limit".into())
}

fn slot(need: &Need) -> String {
    match (&need.home, &*need.labels) {
        (Some(home), _) => format!("a slot on executor {home}, which has its files"),
        (None, []) => "a free slot".into(),
        (None, labels) => format!("a slot on an executor labelled {}", labels.join(", ")),
    }
}

/// What a person is asked.
fn request(run: &Run, task: &Task, ask: Ask) -> String {
    let built = task.built.as_deref();
    match ask {
        Ask::Answer => run.question(task.id),
        Ask::Approval => "approval of its candidate".into(),
        Ask::SubtaskApproval => {
            let mut lines = vec!["approval of these subtasks:".to_owned()];
            outline(built.map_or(&[], |built| &built.subtasks), 1, &mut lines);
            text::head(&lines.join("\n"), 256 * 1024)
        }
    }
}

fn outline(specs: &[retake_core::plan::TaskSpec], depth: usize, lines: &mut Vec<String>) {
    for spec in specs {
        let indent = "  ".repeat(depth);
        let needs = match &*spec.needs {
            [] => String::new(),
            needs => format!(" (after {})", needs.join(", ")),
        };
        lines.push(format!("{indent}{}{needs}: {}", spec.key, spec.title).trim_end().to_owned());
        let agent = spec.overrides.agent.iter().map(|agent| format!("agent: {agent}"));
        let checks = spec.overrides.checks.iter().flat_map(|checks| checks.iter());
        let details = (spec.prompt.lines().map(str::to_owned))
            .chain(agent)
            .chain((!spec.budget.is_unlimited()).then(|| format!("budget: {}", spec.budget)))
            .chain(spec.approval.then(|| "approval: true".to_owned()))
            .chain(checks.map(|check| format!("check: {}", check.command)));
        lines.extend(details.map(|line| format!("{indent}  | {line}")));
        outline(&spec.tasks, depth + 1, lines);
    }
}
