//! Positions, the attempts at them, and their jobs.

use std::sync::Arc;

use imbl::Vector;

use super::{Ask, Need, Phase, Stage, Step};
use crate::event::{Disposition, Draft, GivenWork, Rejected, RejectionCause, Word};
use crate::outcome::{
    AgentSession, Built, FailedCheck, Failure, JobResult, Merged, Outcome, Verdict,
};
use crate::plan::{Budget, Review, Settings, TaskSpec};
use crate::{Commit, ExecutorId, JobId, Money, TaskId, Time, Usage};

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
    /// Its attempts' rejections since a person last reopened it. Decisions say which of them count.
    pub setbacks: Vec<Setback>,
    /// How often its builders' work was rejected since it was given its `agent`, conflicts aside.
    pub(super) rejections: usize,
    /// The protected paths that a person has let it change.
    pub allowed_paths: Vec<String>,
}

/// One rejection of an attempt.
#[derive(Clone, Copy, Debug)]
pub struct Setback {
    /// The gate that it failed.
    pub cause: RejectionCause,
    /// Whether the attempt had already failed as its base does, and was only checked again.
    pub was_rechecked: bool,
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
    /// The shares of its jobs in flight, which they may yet spend.
    pub reserved: Money,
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
    /// What its first build takes in place of an agent's turn.
    pub given: Option<Arc<GivenWork>>,
    /// Whether its prompt has been amended since its builder last finished a turn.
    pub has_new_prompt: bool,
    /// Whether its checks or its review have been amended since it last went to them.
    pub(crate) has_new_gates: bool,
    /// Whether it only merges the run's result with a new base, so that nothing in it is unreviewed.
    pub only_updates: bool,
    /// Set if it mends the merge of an approved attempt with what landed meanwhile.
    pub resolution: Option<Arc<Resolution>>,
    /// Whether its reviewers are those for a resolution, and read only that.
    pub has_narrow_review: bool,
    /// The checks that a person's override covers.
    pub waived: Arc<[String]>,
    /// The check that its candidate, or the merge of that, last failed, and the job that ran it.
    pub failed_check: Option<(JobId, Arc<FailedCheck>)>,
    /// The task that it waits for, since that may mend a check which fails on the base.
    pub mender: Option<TaskId>,
    /// Whether its next check is on a merge with its parent's head.
    pub is_catching_up: bool,
    /// Whether it is checked again after failing as its base does.
    pub is_rechecked: bool,
    /// The review that its verdicts belong to, which a later amendment does not change.
    pub(super) review: Option<Arc<Review>>,
    /// The evaluators' verdicts so far, by index.
    pub verdicts: Vec<Option<Arc<Verdict>>>,
    /// The verdict of an arbiter that is an agent.
    pub arbitration: Option<Arc<Verdict>>,
    /// Why it was rejected.
    pub rejected: Option<Arc<Rejected>>,
    /// The anchors of its subtasks.
    pub subtasks: Vector<TaskId>,
    /// How many of those positions are not done. It only spares the gate a walk.
    pub(crate) open_subtasks: usize,
    /// In its land phase, the anchor of the sibling whose kept place it waits behind.
    pub behind: Option<TaskId>,
    /// Its jobs, oldest first.
    pub jobs: Vec<JobId>,
    /// How many of them came before its present stage.
    pub(super) earlier_jobs: usize,
    /// Its steps in the run's queue.
    pub(super) queued: Vec<(Need, Step)>,
    /// What people said about it.
    pub words: Vec<Arc<Word>>,
    /// For each of those words, the run's first job after it.
    pub(super) jobs_after_words: Vec<JobId>,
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
            given: None,
            has_new_prompt: false,
            has_new_gates: false,
            only_updates: false,
            review: None,
            resolution: None,
            has_narrow_review: false,
            waived: Arc::default(),
            failed_check: None,
            mender: None,
            is_catching_up: false,
            is_rechecked: false,
            verdicts: Vec::new(),
            arbitration: None,
            rejected: None,
            subtasks: Vector::new(),
            open_subtasks: 0,
            behind: None,
            jobs: Vec::new(),
            earlier_jobs: 0,
            queued: Vec::new(),
            words: Vec::new(),
            jobs_after_words: Vec::new(),
            start_time: None,
            end_time: None,
        }
    }

    /// The jobs of its present stage.
    pub fn stage_jobs(&self) -> &[JobId] {
        &self.jobs[self.earlier_jobs..]
    }

    /// What its steps that are ready need of an executor.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &Need> {
        self.queued.iter().map(|(need, _)| need)
    }

    /// The phase that it is in, or that it failed or was cancelled in.
    pub fn phase(&self) -> Option<Phase> {
        match self.last_stage() {
            Stage::Ready(phase) => Some(*phase),
            _ => None,
        }
    }

    /// Where it stands, or stood before it failed or was cancelled.
    pub fn last_stage(&self) -> &Stage {
        self.halted_in.as_ref().unwrap_or(&self.stage)
    }

    /// Whether its builder is done, and nothing that it left has gone back to it.
    pub fn has_candidate(&self) -> bool {
        match self.last_stage() {
            Stage::Ready(phase) => phase.judges_candidate() || *phase == Phase::Land,
            stage => *stage == Stage::Waiting(Ask::Approval),
        }
    }

    /// The work that its next build takes, if that runs no agent.
    pub fn work_to_take(&self) -> Option<&GivenWork> {
        self.given.as_deref().filter(|_| self.built.is_none())
    }

    pub(super) fn forget_verdicts(&mut self) {
        self.verdicts.clear();
        (self.review, self.arbitration) = (None, None);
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

/// The merge of an approved attempt that could not land as it was.
#[derive(Clone, Debug)]
pub struct Resolution {
    /// That attempt.
    pub approved: TaskId,
    /// The merge as git left it.
    pub merge: Commit,
    /// The files that conflicted. None if only a check failed.
    pub files: Vec<String>,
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
    /// The [format](crate::format) of its assignment.
    pub format: u32,
    /// If it runs an evaluator, that one's name.
    pub evaluator: Option<Arc<str>>,
    /// If it merges, the head that it merges into.
    pub onto: Option<Commit>,
    /// The siblings that it merges and checks with its task.
    pub companions: Vec<TaskId>,
    /// The dollars that are set aside for it while it is in flight.
    pub share: Option<Money>,
    /// If its phase has an agent, that agent's name and the turn.
    pub call: Option<(String, Turn)>,
    /// What a rate limit that it meets pauses: that agent, with the keys of when it was assigned.
    pub pause_key: Option<Arc<str>>,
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
    /// The name of the agent that it starts, if any.
    pub fn agent(&self) -> Option<&str> {
        self.call.as_ref().map(|(name, _)| name.as_str())
    }

    /// Its task, and then its companions.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        [self.step.task].into_iter().chain(self.companions.iter().copied())
    }

    /// Those of them whose candidates are in its merge.
    pub fn merged_tasks(&self, merged: &Merged) -> Vec<TaskId> {
        self.tasks().filter(|&task| merged.left_out.iter().all(|it| it.task != task)).collect()
    }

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
