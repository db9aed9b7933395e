//! Positions, the attempts at them, and their jobs.

use std::sync::Arc;

use imbl::Vector;

use super::{Need, Phase, Stage, Step};
use crate::event::{Disposition, Draft, Rejected, Word};
use crate::outcome::{AgentSession, Built, Failure, JobResult, Outcome, Verdict};
use crate::plan::{Budget, Settings, TaskSpec};
use crate::{Commit, ExecutorId, JobId, TaskId, Time, Usage};

/// A place in the tree: what all its attempts share.
#[derive(Clone, Debug)]
pub struct Position {
    /// Its first task, and so its identity.
    pub anchor: TaskId,
    /// The task that its attempts are subtasks of.
    pub parent: Option<TaskId>,
    /// Its keys joined by `/`, or `.`.
    pub path: Arc<str>,
    /// What was asked for, without the subtasks.
    pub spec: Arc<TaskSpec>,
    /// The settings in force.
    pub settings: Arc<Settings>,
    /// The anchors of the siblings that must land first.
    pub needs: Arc<[TaskId]>,
    /// The anchors of the siblings that need it.
    pub needed_by: Arc<[TaskId]>,
    /// What it and its subtasks may spend.
    pub budget: Budget,
    /// What they have spent.
    pub spent: Spent,
    /// Rejections by checks or review, since a person last reopened it.
    pub rejections: u32,
    /// Conflicts, since a person last reopened it.
    pub conflicts: u32,
}

/// What a subtree has spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    /// What its agents reported.
    pub usage: Usage,
    /// Jobs that were given an agent.
    pub jobs: u64,
    /// Those that ended without reporting a cost.
    pub unpriced_jobs: u64,
}

/// One attempt at a position.
#[derive(Clone, Debug)]
pub struct Task {
    /// Its id.
    pub id: TaskId,
    /// Its position.
    pub anchor: TaskId,
    /// Which attempt it is, from 1.
    pub attempt: u32,
    /// The attempt before.
    pub supersedes: Option<TaskId>,
    /// The other end of its successor's edge. Only the resolver reads it.
    pub(super) superseded_by: Option<TaskId>,
    /// Where it stands.
    pub stage: Stage,
    /// Where it stood before it failed or was cancelled.
    pub halted_in: Option<Stage>,
    /// Its work so far.
    pub draft: Draft,
    /// Unfinished work beyond the draft, and the job that saved it.
    pub saved: Option<(JobId, Commit)>,
    /// The executor that holds files of its which exist nowhere else.
    pub home: Option<ExecutorId>,
    /// Its builder's conversation.
    pub session: Option<TaskSession>,
    /// Counts accepted turns and a person's words: all that gives the agent something new to do.
    pub turn: u32,
    /// What its agent's last turn left.
    pub built: Option<Arc<Built>>,
    /// What its agent last said that it did.
    pub summary: Arc<str>,
    /// The evaluators' verdicts so far, by index.
    pub verdicts: Vec<Option<Arc<Verdict>>>,
    /// The verdict of an arbiter that is an agent.
    pub arbitration: Option<Arc<Verdict>>,
    /// Why it was rejected.
    pub rejected: Option<Arc<Rejected>>,
    /// The anchors of its subtasks.
    pub subtasks: Vector<TaskId>,
    /// How many of those positions are not completed. It only spares the gate a walk.
    pub(crate) open_subtasks: usize,
    /// Its subtasks that are in their land phase. Only the first may land.
    pub landing: Vector<TaskId>,
    /// Its jobs, oldest first.
    pub jobs: Vec<JobId>,
    /// How many of them came before its present stage.
    pub(super) earlier_jobs: usize,
    /// Its steps in the run's queue.
    pub(super) queued: Vec<(Need, Step)>,
    /// What people said about it.
    pub words: Vec<Arc<Word>>,
    /// When it stopped being pending.
    pub start_time: Option<Time>,
    /// When it ended.
    pub end_time: Option<Time>,
}

impl Task {
    pub(super) fn new(id: TaskId, anchor: TaskId) -> Self {
        Self {
            id,
            anchor,
            attempt: 1,
            supersedes: None,
            superseded_by: None,
            stage: Stage::Pending,
            halted_in: None,
            draft: Draft::default(),
            saved: None,
            home: None,
            session: None,
            turn: 0,
            built: None,
            summary: Arc::default(),
            verdicts: Vec::new(),
            arbitration: None,
            rejected: None,
            subtasks: Vector::new(),
            open_subtasks: 0,
            landing: Vector::new(),
            jobs: Vec::new(),
            earlier_jobs: 0,
            queued: Vec::new(),
            words: Vec::new(),
            start_time: None,
            end_time: None,
        }
    }

    /// The jobs of its present stage.
    pub fn stage_jobs(&self) -> &[JobId] {
        &self.jobs[self.earlier_jobs..]
    }

    /// The phase that it is in, or that it failed or was cancelled in.
    pub fn phase(&self) -> Option<Phase> {
        match self.halted_in.as_ref().unwrap_or(&self.stage) {
            Stage::Ready(phase) => Some(*phase),
            _ => None,
        }
    }

    /// Whether there is a repository, and its work so far changes nothing in it.
    pub fn changes_nothing(&self) -> bool {
        self.draft.commit.is_some() && self.draft.commit == self.draft.base
    }

    /// The verdict of the evaluator with this index, once it is in.
    pub fn verdict(&self, evaluator: usize) -> Option<&Verdict> {
        self.verdicts.get(evaluator)?.as_deref()
    }
}

/// The conversation with a builder that successive jobs continue.
#[derive(Clone, Debug)]
pub struct TaskSession {
    /// Its latest turn.
    pub turn: Turn,
    /// The program's own record of it, and the executor that has that record.
    pub kept: Option<(ExecutorId, AgentSession)>,
}

/// One prompt in a task session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    /// The session's first job, and so its identity.
    pub session: JobId,
    /// Which turn it is, from 1.
    pub number: u32,
}

/// One execution of a phase.
#[derive(Clone, Debug)]
pub struct Job {
    /// Its id.
    pub id: JobId,
    /// What it executes.
    pub step: Step,
    /// Where.
    pub executor: ExecutorId,
    /// If its phase has an agent, that agent's name and the turn.
    pub call: Option<(String, Turn)>,
    /// When it was assigned.
    pub start_time: Time,
    /// Whether its task moved on without it.
    pub stopping: bool,
    /// What it used, however late that was reported.
    pub usage: Usage,
    /// How it ended. `None` while it is in flight.
    pub end: Option<JobEnd>,
}

/// How a job ended.
#[derive(Clone, Debug)]
pub struct JobEnd {
    /// When.
    pub time: Time,
    /// Its result.
    pub result: Arc<JobResult>,
    /// What was made of it.
    pub disposition: Disposition,
}

impl Job {
    /// Why it gave no result, if it ended so.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.end.as_ref()?.result.outcome {
            Outcome::Failure(failure) => Some(failure),
            _ => None,
        }
    }

    /// What was made of its result, once it has one.
    pub fn disposition(&self) -> Option<Disposition> {
        self.end.as_ref().map(|end| end.disposition)
    }
}
