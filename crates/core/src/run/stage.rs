//! Where a task stands, and where it may go from there.

use std::fmt;
use std::sync::Arc;

use super::Phase;
use crate::outcome::FailureCause;

/// Where a task stands. One that is [`Ready`](Self::Ready) is *running* while it has a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its parent has not started, or what it needs has not landed.
    Pending,
    /// Its subtasks have not all landed.
    Blocked,
    /// It is in this phase.
    Ready(Phase),
    /// It needs a person.
    Waiting(Ask),
    /// It was approved and has landed.
    Completed,
    /// Another attempt took its place.
    Rejected,
    /// A bound was spent, or a job cannot succeed.
    Failed(Halt),
    /// A person stopped it.
    Cancelled,
    /// A person dropped it, and the run goes on without it.
    Skipped,
}

/// Why a task failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Halt {
    /// For programs, if it has a name.
    pub cause: Option<FailureCause>,
    /// For people.
    pub message: Arc<str>,
}

impl Stage {
    /// The table of a task's moves.
    pub fn may_become(&self, next: &Self) -> bool {
        use Stage::{
            Blocked, Cancelled, Completed, Failed, Pending, Ready, Rejected, Skipped, Waiting,
        };
        match self {
            Completed | Rejected | Skipped => false,
            _ if *next == Skipped => true,
            Pending => matches!(next, Blocked | Ready(_) | Cancelled),
            Blocked => matches!(next, Ready(_) | Waiting(_) | Cancelled),
            Ready(_) => !matches!(next, Pending),
            Waiting(_) => matches!(next, Blocked | Ready(_) | Waiting(_) | Rejected | Cancelled),
            Failed(_) => matches!(next, Blocked | Ready(_) | Waiting(_) | Rejected),
            Cancelled => matches!(next, Pending | Blocked | Ready(_) | Waiting(_) | Rejected),
        }
    }

    /// Whether only `retry` can move it.
    pub fn is_halted(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Cancelled)
    }

    /// Whether it has ended, well or badly.
    pub fn has_ended(&self) -> bool {
        self.is_halted() || self.is_done() || *self == Self::Rejected
    }

    /// Whether its parent, and the siblings that need it, have no more to wait for.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Completed | Self::Skipped)
    }

    /// Whether it has failed for this cause.
    pub fn failed_for(&self, cause: FailureCause) -> bool {
        matches!(self, Self::Failed(halt) if halt.cause == Some(cause))
    }
}

/// Completes "the task is …".
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.write_str("pending"),
            Self::Blocked => f.write_str("blocked on its subtasks"),
            Self::Ready(phase) => write!(f, "in its {phase} phase"),
            Self::Waiting(Ask::Answer) => f.write_str("waiting for an answer"),
            Self::Waiting(Ask::Approval) => f.write_str("waiting for approval"),
            Self::Waiting(Ask::SubtaskApproval) => {
                f.write_str("waiting for its subtasks' approval")
            }
            Self::Completed => f.write_str("completed"),
            Self::Rejected => f.write_str("rejected"),
            Self::Failed(_) => f.write_str("failed"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::Skipped => f.write_str("skipped"),
        }
    }
}

/// What a task wants of a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// An answer to its agent's question.
    Answer,
    /// Approval of its candidate.
    Approval,
    /// Approval of its agent's subtasks.
    SubtaskApproval,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// It has jobs that run, or that wait for an executor.
    Running,
    /// It can only go on with a person's word.
    Waiting,
    /// The root landed, and was published.
    Completed,
    /// Nothing can move.
    Failed,
    /// A person cancelled the root.
    Cancelled,
    /// Its refs are being removed.
    Deleting,
}

impl RunState {
    /// Whether it has ended. A person may still reopen it.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}
