//! What can go wrong, and whether trying again can help.

use std::io;
use std::path::Path;

use crate::Commit;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text is complete, and holds no password from a URL.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Git failed, for a reason that may pass.
    #[error("could not {action}: {stderr}")]
    Git {
        /// What was tried.
        action: String,
        /// The end of what git said.
        stderr: String,
    },
    /// A remote answered, and said no.
    #[error("could not {action}: {stderr}")]
    Refused {
        /// What was tried.
        action: String,
        /// The end of what git said.
        stderr: String,
    },
    /// A file or pipe failed.
    #[error("could not {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
    /// An argument cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The `git` program is missing.
    #[error("git is not on PATH; install git 2.39 or later")]
    GitMissing,
    /// The repository needs `git-lfs`, which is missing.
    #[error("the repository uses Git LFS, but git-lfs is not on PATH; install it")]
    LfsMissing,
    /// There is no repository at this path.
    #[error("there is no git repository at {0}")]
    RepositoryMissing(String),
    /// This repository has nothing to start from.
    #[error("{0} has no commit at HEAD; make a first commit, or name a base")]
    NoCommits(String),
    /// A revision names no commit.
    #[error("{repo} has no branch, tag or commit called {revision:?}")]
    UnknownRevision {
        /// Where it was looked for.
        repo: String,
        /// What was asked for.
        revision: String,
    },
    /// Every place that could have this commit answered, and none has it.
    #[error("commit {commit} is not in {searched}")]
    CommitMissing {
        /// The commit.
        commit: Commit,
        /// Where it was looked for.
        searched: String,
    },
    /// This branch is in the way.
    #[error("the branch {0} already exists, and Retake never moves a branch; rename or delete it")]
    BranchExists(String),
    /// A submodule holds work that no commit of the outer repository can carry.
    #[error(
        "the submodule {path} {change}, which a commit of the outer repository would lose; \
         make that change in the submodule's own repository"
    )]
    SubmoduleChanged {
        /// Where the submodule is.
        path: String,
        /// What happened to it.
        change: String,
    },
    /// A submodule could not be fetched or checked out.
    #[error("submodule {path}: {cause}")]
    Submodule {
        /// Where the submodule is.
        path: String,
        /// What went wrong there.
        cause: Box<Error>,
    },
}

impl Error {
    /// Whether the same call is bound to fail again until a person changes something.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Git { .. } | Self::Io { .. } => false,
            Self::Submodule { cause, .. } => cause.is_permanent(),
            Self::Refused { .. }
            | Self::Invalid(_)
            | Self::GitMissing
            | Self::LfsMissing
            | Self::RepositoryMissing(_)
            | Self::NoCommits(_)
            | Self::UnknownRevision { .. }
            | Self::CommitMissing { .. }
            | Self::BranchExists(_)
            | Self::SubmoduleChanged { .. } => true,
        }
    }

    /// Git's failure to do `action`, classified by what it said.
    pub(crate) fn from_git(action: &str, said: &str) -> Self {
        const REFUSALS: &[&str] = &[
            "does not appear to be a git repository",
            "repository not exported",
            "Repository not found",
            "' not found",
            "Authentication failed",
            "terminal prompts disabled",
            "Permission denied (",
            "hook declined",
            // GitHub's rulesets and permissions, Gerrit's access rules, and `receive.hideRefs`.
            "push declined",
            "Permission to ",
            "prohibited by Gerrit",
            "deny updating a hidden ref",
            "shallow update not allowed",
            "exists; cannot create",
        ];
        let (action, stderr) = (redact(action), redact(said.trim()));
        if REFUSALS.iter().any(|refusal| stderr.contains(refusal)) {
            Self::Refused { action, stderr }
        } else {
            Self::Git { action, stderr }
        }
    }
}

/// Turns an I/O error into one that says what was tried on which path.
pub(crate) fn on(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action: format!("{verb} {}", path.display()), cause }
}

/// `text` without the user and password of any URL in it. Tokens travel in both.
pub(crate) fn redact(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', ' ', '\n']).next().unwrap_or_default();
        clean.push_str("://");
        clean.push_str(&piece[authority.rfind('@').map_or(0, |at| at + 1)..]);
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_urls_stay_out_of_errors() {
        let error = Error::from_git(
            "fetch from https://me:p@ss@git.example/a@b",
            "fatal: unable to access 'https://token@git.example/': timed out\n",
        );
        assert_eq!(
            error.to_string(),
            "could not fetch from https://git.example/a@b: \
             fatal: unable to access 'https://git.example/': timed out"
        );
        assert!(!error.is_permanent());
    }
}
