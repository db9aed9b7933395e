//! The ways in which a commit can differ from the files that an agent left.

use std::fmt;
use std::path::PathBuf;

use crate::command::as_path;

/// A path at which the commit is not simply what is on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Relative to the checkout. For a directory, it stands for all that is in it.
    pub path: PathBuf,
    /// What became of it.
    pub fate: Fate,
}

/// What became of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is left out, since it is ignored or since `setup` made it.
    Ignored,
    /// It is a linked worktree with work of its own, and is left out.
    Worktree,
    /// It is a repository of its own. Its files are in the commit, and its history is not.
    NestedRepository,
    /// It is left out, since git stores no such file or no such name.
    Unstorable,
    /// It is in the commit as it is on disk, though its attributes name this filter.
    Unfiltered(String),
    /// It is in the commit with `***` in the place of a secret.
    Masked,
    /// The commit has what it had before, if anything.
    Refused(Refusal),
}

/// Why a file cannot be committed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Git cannot compare a file of its size.
    TooLarge,
    /// It cannot be read, and belongs to another user.
    Unreadable,
    /// A pipe, a socket or a device has taken a tracked file's place.
    NotAFile,
    /// It must pass this filter, which cannot be applied to it.
    Filter(String),
}

impl Difference {
    pub(crate) fn at(path: &[u8], fate: Fate) -> Self {
        Self { path: as_path(path).to_owned(), fate }
    }
}

/// Completes "they are not in the commit, since …".
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => f.write_str("git cannot compare a file of 1 GiB, except through LFS"),
            Self::Unreadable => f.write_str("they cannot be read, and belong to another user"),
            Self::NotAFile => {
                f.write_str("a pipe, socket or device stands in a tracked file's place")
            }
            Self::Filter(name) => {
                write!(f, "the git filter `{name}` cannot be applied to them here")
            }
        }
    }
}
