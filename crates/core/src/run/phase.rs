//! The phases of a task, and the one table of what each is like.

use std::fmt;

/// A step of a task, in the order in which they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// The root pins the plan's base.
    Prepare,
    /// The agent works.
    Build,
    /// The plan's commands run on the candidate.
    Check,
    /// The evaluators read the candidate.
    Evaluate,
    /// An agent weighs their verdicts.
    Arbitrate,
    /// The candidate is merged into the parent's head.
    Land,
    /// The root creates the run's branch.
    Publish,
    /// The root removes a deleted run's refs.
    Cleanup,
}

/// What a phase's job starts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Starts {
    OnlyGit,
    Agent,
    Checks,
}

/// How far the task's own work has come in a phase.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Work {
    /// The phase belongs to the run as a whole.
    None,
    BeingMade,
    BeingJudged,
    Approved,
}

struct Row {
    name: &'static str,
    activity: &'static str,
    starts: Starts,
    work: Work,
}

impl Phase {
    const fn row(self) -> Row {
        let (name, activity, starts, work) = match self {
            Self::Prepare => ("prepare", "preparing", Starts::OnlyGit, Work::None),
            Self::Build => ("build", "building", Starts::Agent, Work::BeingMade),
            Self::Check => ("check", "checking", Starts::Checks, Work::BeingJudged),
            Self::Evaluate => ("evaluate", "evaluating", Starts::Agent, Work::BeingJudged),
            Self::Arbitrate => ("arbitrate", "arbitrating", Starts::Agent, Work::BeingJudged),
            Self::Land => ("land", "landing", Starts::Checks, Work::Approved),
            Self::Publish => ("publish", "publishing", Starts::OnlyGit, Work::None),
            Self::Cleanup => ("cleanup", "cleaning up", Starts::OnlyGit, Work::None),
        };
        Row { name, activity, starts, work }
    }

    /// Its name in messages, in metrics and in `RETAKE_PHASE`.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// Completes "the task is …".
    pub const fn activity(self) -> &'static str {
        self.row().activity
    }

    /// Whether its jobs start an agent, unless the work was given.
    pub fn has_agent(self) -> bool {
        self.row().starts == Starts::Agent
    }

    /// Whether its jobs may run the plan's checks.
    pub fn runs_checks(self) -> bool {
        self.row().starts == Starts::Checks
    }

    /// Whether the task has a whole candidate, which is being checked or reviewed.
    pub fn judges_candidate(self) -> bool {
        self.row().work == Work::BeingJudged
    }

    /// Whether a person can send a task in this phase back to its builder.
    pub fn can_return_to_builder(self) -> bool {
        self.row().work != Work::None
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
