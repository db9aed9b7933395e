//! What can go wrong with a mission.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a mission cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The coordination worktree is a checkout of another branch.
    #[error(
        "COORDINATION_WORKTREE_BRANCH_MISMATCH: {} is on {actual}, but the mission's log is on \
         {expected}; switch that worktree back to it",
        worktree.display()
    )]
    BranchMismatch {
        /// The worktree.
        worktree: PathBuf,
        /// The coordination branch.
        expected: String,
        /// What is checked out.
        actual: String,
    },
    /// Neither the coordination worktree nor its branch exists.
    #[error(
        "COORDINATION_BRANCH_DELETED: the mission's log is on {branch}, which this repository does \
         not have; fetch or restore it, or, if it was merged, set `topology` to `lanes` and remove \
         `coordination_branch` in {}",
        meta.display()
    )]
    BranchDeleted {
        /// The coordination branch.
        branch: String,
        /// The file that names it.
        meta: PathBuf,
    },
    /// The coordination worktree has not been made.
    #[error(
        "COORDINATION_WORKTREE_UNMATERIALIZED: the mission's log is in a worktree that does not \
         exist; make it with `git worktree add {} {}`",
        worktree.display(),
        branch.as_deref().unwrap_or("BRANCH")
    )]
    Unmaterialized {
        /// Where it belongs.
        worktree: PathBuf,
        /// The coordination branch, if one is declared.
        branch: Option<String>,
    },
    /// A line of the log cannot be read.
    #[error("{}: line {line}: {cause}; mend that line, or restore the file from git", file.display())]
    DamagedLog {
        /// The log.
        file: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// A file or directory is not as a mission needs it.
    #[error("{}: {cause}", path.display())]
    Invalid {
        /// Which.
        path: PathBuf,
        /// What is wrong, and how to mend it.
        cause: String,
    },
    /// Another process kept the mission's lock.
    #[error("another process is holding {}; try again when it has finished", .0.display())]
    Locked(PathBuf),
    /// The system refused.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// On what.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },
}

impl Error {
    /// Whether trying again cannot help until someone changes the mission or its repository.
    pub fn is_permanent(&self) -> bool {
        !matches!(self, Self::Locked(_) | Self::Io { .. })
    }

    pub(crate) fn invalid(path: &Path, cause: impl Into<String>) -> Self {
        Self::Invalid { path: path.to_owned(), cause: cause.into() }
    }
}

/// For `map_err`.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause }
}
