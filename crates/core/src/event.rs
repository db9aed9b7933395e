//! The facts that make up a run's log.
//!
//! An event says what happened, never what should: replaying it takes no judgement, so a log means
//! the same under every later policy.

use std::sync::Arc;

use crate::outcome::{Finding, JobResult};
use crate::plan::{Budget, Occasion, Plan, TaskSpec};
use crate::run::{Phase, RunState, Stage};
use crate::{Commit, ExecutorId, JobId, Money, RunId, TaskId, Time, Usage};

/// One fact.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// When it was decided.
    pub time: Time,
    /// The task that it concerns. Events of the whole run name the root's current attempt.
    pub task: TaskId,
    /// What happened.
    pub kind: EventKind,
}

/// What can happen to a run.
#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    /// Always the first event.
    RunSubmitted(Arc<Submission>),
    /// The run as a whole changed state.
    RunStateChanged {
        /// The new state.
        state: RunState,
        /// Why it failed.
        reason: String,
    },
    /// The task's starting commit was chosen.
    TaskStarted(Commit),
    /// The task changed state or phase.
    TaskMoved(Stage),
    /// A job went to an executor.
    JobAssigned(Assignment),
    /// The task moved on without this job.
    JobStopRequested(JobId),
    /// A job's first result, or its failure, was recorded.
    JobEnded {
        /// The result.
        result: Arc<JobResult>,
        /// What was made of it.
        disposition: Disposition,
        /// With a rate limit, until when its program and credential are paused.
        pause_until: Option<Time>,
    },
    /// A job that had been given up reported what it cost.
    LateUsageCounted(JobId, Usage),
    /// The task's candidate was turned down.
    TaskRejected(Arc<Rejected>),
    /// The task was superseded by this new one. If it was not rejected, a person began that one.
    FixAttemptCreated(TaskId),
    /// The task's work was accepted, and this is its parent's new head.
    TaskLanded(Option<Commit>),
    /// The task gained subtasks.
    SubtasksCreated(Arc<[TaskSpec]>),
    /// A person spoke.
    WordGiven(Arc<Word>),
    /// The task conflicted, and its position keeps its place in the landing line.
    PlaceKept,
    /// The task's position no longer does.
    PlaceGivenUp,
    /// Only the task's resolution of its conflict is reviewed.
    ReviewNarrowed,
    /// A person's override covers these checks until the task has landed.
    ChecksWaived(Arc<[String]>),
    /// The check that the task last failed ends the same way without its change.
    BaseBlamed {
        /// The task that keeps its attempts, since mending the check may be its job. Any other
        /// waits for that one.
        mender: TaskId,
    },
    /// The task is to be checked again, on a merge with its parent's head.
    CatchUpDue,
    /// That merge became the task's candidate.
    CaughtUp {
        /// The head, from which its change is now measured.
        base: Commit,
        /// The merge.
        commit: Commit,
    },
    /// A person lets every attempt at the task change some protected paths.
    PathsAllowed {
        /// Their name.
        person: String,
        /// The paths.
        paths: Vec<String>,
    },
    /// The task's position has this prompt, if it is not empty, and these settings. Its subtasks
    /// inherit those that they do not set themselves.
    TaskAmended(Arc<TaskSpec>),
    /// The task's next build runs no agent.
    WorkGiven(Arc<GivenWork>),
    /// The root began a round that merges the run's result with this revision.
    UpdateBegun(String),
    /// The run that this one was queued after has completed, with this result.
    PredecessorCompleted(Commit),
    /// People are to be told of something. Notices are numbered from 1.
    NoticeRaised(Arc<Notice>),
    /// A notice is not to be sent again for a while.
    NoticeDeferred {
        /// The notice.
        number: u32,
        /// Until when.
        until: Time,
        /// Why a try failed. `None` when a try begins.
        error: Option<String>,
    },
    /// A notice is not sent again.
    NoticeSettled {
        /// The notice.
        number: u32,
        /// Why it was given up, unless it arrived.
        error: Option<String>,
    },
    /// What the run has on its forge is now this.
    ForgeRecorded(Arc<ForgeRecord>),
    /// The root's candidate is this commit, which needs checks but no review: its pull request's tip
    /// in an update, or work that another run has reviewed.
    CommitAdopted(Commit),
}

/// What the forge service keeps with a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeRecord {
    /// Whether the service has found that it can open the run's pull request.
    pub has_access: bool,
    /// All of it, as `retake-proto` encodes it. No decision reads this.
    pub encoded: Vec<u8>,
}

/// Work that is taken as if a builder had left it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GivenWork {
    /// The commit that has its files, if there is a repository.
    pub commit: Option<Commit>,
    /// Who made it by hand. `None` if it is an earlier attempt's.
    pub person: Option<String>,
    /// What they say that they did.
    pub summary: String,
}

/// Something that one of a plan's `notify` is to be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The index in `notify`.
    pub target: usize,
    /// What kind of thing it is.
    pub occasion: Occasion,
    /// The same for people.
    pub text: String,
    /// When the pause ends that it tells of.
    pub pause_end: Option<Time>,
}

/// A new job, and the terms that were chosen for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The job.
    pub job: JobId,
    /// Its phase.
    pub phase: Phase,
    /// In [`Phase::Evaluate`], the evaluator's index.
    pub evaluator: usize,
    /// Its executor.
    pub executor: ExecutorId,
    /// The newest [format](crate::format) that both it and the scheduler know.
    pub format: u32,
    /// In [`Phase::Land`], the siblings that are merged and checked with the task.
    pub companions: Vec<TaskId>,
    /// The dollars that are set aside for it until it ends.
    pub share: Option<Money>,
    /// The agent that it starts. The first release did not say, as that was always the step's own.
    pub agent: Option<String>,
}

/// What a run begins with.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    /// The run.
    pub id: RunId,
    /// Its namespace.
    pub namespace: String,
    /// Who submitted it.
    pub creator: String,
    /// Tells the keys in the submitter's environment from others, without revealing them.
    pub credentials_id: String,
    /// Whether it only runs the plan's `setup` and checks on the base.
    pub check_only: bool,
    /// The run whose result it starts from.
    pub after: Option<RunId>,
    /// The plan.
    pub plan: Plan,
}

/// What was made of a job's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// It is the phase's result.
    Accepted,
    /// A failure that counts against `retries`.
    Charged,
    /// A failure that counts against nothing.
    Excused,
    /// The phase had moved on.
    Dropped,
}

/// A rejection, and where its fix attempt starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejected {
    /// Why.
    pub rejection: Rejection,
    /// Where the fix attempt starts.
    pub restart: Draft,
}

/// Why a candidate did not land.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// Which gate it failed.
    pub cause: RejectionCause,
    /// What the fix attempt must mend.
    pub findings: Vec<Finding>,
    /// The decision, in a sentence.
    pub reason: String,
}

/// The gates that a candidate can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectionCause {
    /// A check failed, or conflict markers were left.
    Check,
    /// The review rejected it.
    Review,
    /// It conflicts with its parent's head.
    Conflict,
    /// A check failed only after merging.
    MergedCheck,
    /// A person rejected it.
    Person,
}

impl RejectionCause {
    /// Whether the candidate was good, and only the head that it met was not the one it started from.
    pub fn is_conflict(self) -> bool {
        matches!(self, Self::Conflict | Self::MergedCheck)
    }
}

/// A task's work so far. Without a repository it has no commits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draft {
    /// The commit that the change is measured from.
    pub base: Option<Commit>,
    /// The work: a candidate, or a roll-up's head.
    pub commit: Option<Commit>,
    /// Whether further work replaces `commit` instead of following it. That keeps whatever was
    /// rejected out of the history that lands.
    pub amend: bool,
}

impl Draft {
    /// No work yet, on top of `base`.
    pub fn on(base: Option<Commit>) -> Self {
        Self { commit: base.clone(), base, amend: false }
    }
}

/// What a person said about a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// Their name.
    pub person: String,
    /// What they did.
    pub kind: WordKind,
    /// Their answer, guidance or feedback.
    pub text: String,
    /// With an answer, the question. With an approval or a rejection, the commit that they saw. With a
    /// retry, the new budget in words. With a change to the run, what it changed.
    pub subject: String,
    /// With a retry, the agent to use from now on.
    pub agent: Option<String>,
    /// With a retry or an amendment, limits that replace the position's own.
    pub budget: Budget,
    /// With a retry that brought other keys, the run's [`Submission::credentials_id`] from now on.
    pub credentials_id: Option<String>,
    /// With an approval, whether it was in spite of the checks and the review.
    pub overrode: bool,
    /// With guidance, whether it began the task's next turn.
    pub interrupted: bool,
}

impl Word {
    /// A word with nothing but its text.
    pub fn new(person: &str, kind: WordKind, text: &str) -> Self {
        Self {
            person: person.to_owned(),
            kind,
            text: text.to_owned(),
            subject: String::new(),
            agent: None,
            budget: Budget::default(),
            credentials_id: None,
            overrode: false,
            interrupted: false,
        }
    }
}

/// What a person can do to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordKind {
    /// Answer its question.
    Answer,
    /// Approve its candidate or its subtasks.
    Approve,
    /// Reject its candidate or its subtasks.
    Reject,
    /// Give guidance.
    Tell,
    /// Reopen it.
    Retry,
    /// Cancel it.
    Cancel,
    /// Drop it, and go on without it.
    Skip,
    /// Delete its run.
    Delete,
    /// Give it more subtasks.
    Add,
    /// Change its prompt, settings or budget.
    Amend,
    /// Do its work by hand.
    HandBack,
    /// Move the run onto a new base.
    Update,
}
