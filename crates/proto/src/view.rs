//! What the API shows of a run. Views convert one way, and none outgrows a reply.

use retake_core::plan::AgentKind;
use retake_core::run::{Ask, Job, Run, Stage, Task, Wait};
use retake_core::{TaskId, Time, Usage, text};

use crate::convert::commit_text;
use crate::time::from_time;
use crate::v1::{self, TaskState, WaitReason};

/// The most jobs and words that a task shows, and the most of each job's failure.
const MAX_JOBS: usize = 200;
const MAX_WORDS: usize = 10;
const MAX_FAILURE: usize = 1_024;

/// When the rate limit under a key ends, if one is in force.
pub type Pauses<'a> = &'a dyn Fn(&str) -> Option<Time>;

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
        }),
        needs_person: run.waiting_tasks().len() > 0,
        create_time: Some(from_time(run.create_time)),
        update_time: Some(from_time(run.update_time)),
        tasks: Vec::new(),
        active_subagents: 0,
    }
}

/// A task, without its prompt.
pub fn task(run: &Run, task: &Task, pauses: Pauses<'_>) -> v1::Task {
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
    v1::Task {
        id: id.0,
        anchor_id: task.anchor.0,
        parent_id: position.parent.map_or(0, |parent| parent.0),
        supersedes_id: task.supersedes.map_or(0, |earlier| earlier.0),
        current: run.current(id).is_ok_and(|current| current.id == id),
        path: position.path.to_string(),
        attempt: task.attempt,
        title: position.spec.headline(),
        state: if running { TaskState::Running.into() } else { moved.state },
        phase: task.phase().map_or(v1::Phase::Unspecified, Into::into).into(),
        waiting: run.wait_of(id).map(|wait| waiting(run, task, wait, pauses)),
        failure: moved.reason,
        rejection: task.rejected.as_ref().map(|rejected| (&rejected.rejection).into()),
        base_commit: commit_text(task.draft.base.as_ref()),
        commit: commit_text(saved.or(task.draft.commit.as_ref())),
        unchanged: task.built.is_some() && saved.is_none() && task.changes_nothing(),
        summary: task.summary.to_string(),
        agent: position.settings.agent.clone(),
        evaluations: run.evaluations(id).map(evaluation).collect(),
        arbitration: task.arbitration.as_deref().map(Into::into),
        usage: v1::Usage::known(usage),
        total_usage: v1::Usage::known(position.spent.usage),
        budget: (!position.budget.is_unlimited()).then(|| (&position.budget).into()),
        jobs: last(&task.jobs, MAX_JOBS).iter().map(|&id| job(run, &run[id])).collect(),
        words: last(&task.words, MAX_WORDS).iter().map(|word| word.as_ref().into()).collect(),
        start_time: task.start_time.map(from_time),
        end_time: task.end_time.map(from_time),
        prompt: String::new(),
        proposed_subtasks: Vec::new(),
        abridged: task.jobs.len() > MAX_JOBS || task.words.len() > MAX_WORDS,
    }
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
        evaluator: run.evaluator_name(job.step).to_owned(),
        executor_id: job.executor.to_string(),
        agent_kind: agent_kind(run, job).map_or(v1::AgentKind::Unspecified, Into::into).into(),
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
    Some(run.plan().agent(&job.call.as_ref()?.0)?.kind)
}

fn waiting(run: &Run, task: &Task, wait: Wait, pauses: Pauses<'_>) -> v1::Waiting {
    let said = |reason: WaitReason, detail: String| v1::Waiting {
        reason: reason.into(),
        detail,
        ..v1::Waiting::default()
    };
    let behind = |reason, tasks: &[TaskId], event: &str| {
        let paths: Vec<_> = tasks.iter().map(|&id| run.position(id).path.to_string()).collect();
        let detail = format!("{} to {event}", paths.join(", "));
        v1::Waiting { paths, ..said(reason, detail) }
    };
    match wait {
        Wait::Parent(parent) => behind(WaitReason::Parent, &[parent], "start"),
        Wait::Needs(tasks) => behind(WaitReason::Needs, &tasks, "land"),
        Wait::Subtasks(tasks) => behind(WaitReason::Subtasks, &tasks, "land"),
        Wait::LandingTurn(first) => behind(WaitReason::LandingTurn, &[first], "land"),
        Wait::Person(ask) => said(ask.into(), request(task, ask)),
        Wait::Executor(need) => match need.pause_key.as_deref().and_then(pauses) {
            Some(end) => v1::Waiting {
                end_time: Some(from_time(end)),
                ..said(WaitReason::RateLimit, "the end of a rate limit".into())
            },
            None => {
                let detail = match (&need.home, &*need.labels) {
                    (Some(home), _) => format!("a slot on executor {home}, which has its files"),
                    (None, []) => "a free slot".into(),
                    (None, labels) => {
                        format!("a slot on an executor labelled {}", labels.join(", "))
                    }
                };
                said(WaitReason::Executor, detail)
            }
        },
    }
}

/// What a person is asked.
fn request(task: &Task, ask: Ask) -> String {
    let built = task.built.as_deref();
    match ask {
        Ask::Answer => built.and_then(|built| built.question.clone()).unwrap_or_default(),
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
            .chain(checks.map(|check| format!("check: {check}")));
        lines.extend(details.map(|line| format!("{indent}  | {line}")));
        outline(&spec.tasks, depth + 1, lines);
    }
}
