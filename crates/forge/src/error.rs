//! What can go wrong, and whether waiting can help.

use tonic::{Code, Status};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text is complete, and never holds a token.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An outage or a rate limit, which may pass.
    #[error("{0}")]
    Later(String),
    /// Only a person can mend it.
    #[error("{0}")]
    Unusable(String),
    /// The forge answered with this status, and said no.
    #[error("{1}")]
    Refused(u16, String),
    /// The run has changed since it was read.
    #[error("the run has changed meanwhile")]
    Stale,
}

impl Error {
    /// Whether it will fail again until a person changes something.
    pub fn is_permanent(&self) -> bool {
        matches!(self, Self::Unusable(_) | Self::Refused(..))
    }
}

pub(crate) fn unusable(why: impl ToString) -> Error {
    Error::Unusable(why.to_string())
}

/// `None` in place of a refusal with one of these statuses.
pub(crate) fn unless<T>(statuses: &[u16], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused(status, _)) if statuses.contains(&status) => Ok(None),
        other => other.map(Some),
    }
}

impl From<retake_git::Error> for Error {
    fn from(error: retake_git::Error) -> Self {
        if error.is_permanent() { unusable(error) } else { Self::Later(error.to_string()) }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Later(error.to_string())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::FailedPrecondition => Self::Stale,
            Code::InvalidArgument | Code::AlreadyExists => unusable(status.message()),
            _ => Self::Later(format!("the scheduler: {}", retake_rpc::describe(&status))),
        }
    }
}
