//! Why a call failed.

use tonic::Status;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, or a database could not be opened. No message holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request or the location is malformed. Nothing was changed.
    #[error("{0}")]
    Invalid(String),
    /// The run or the executor is unknown. Nothing was changed.
    #[error("{0}")]
    NotFound(String),
    /// The executor has connected again since. Nothing was changed.
    #[error("{0}")]
    StaleConnection(String),
    /// The database cannot be used for now. A change may or may not have been made.
    #[error("{0}")]
    Unavailable(String),
    /// Other writers to the same rows kept getting in first. Nothing was changed.
    #[error("other writers kept changing the same rows; try again")]
    Contended,
    /// This version cannot use the database at all.
    #[error("{0}")]
    Incompatible(String),
    /// The database rejected a statement, or holds something that it should not.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// A refusal comes before a call's first change, so it leaves a shared transaction sound.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::NotFound(_) | Self::StaleConnection(_))
    }

    pub(crate) fn unknown_run(run_id: &str) -> Self {
        Self::NotFound(format!("there is no run {run_id:?}"))
    }
}

/// A field that a request must have.
pub(crate) fn required<'a, T>(field: &'a Option<T>, name: &str) -> Result<&'a T> {
    field.as_ref().ok_or_else(|| Error::Invalid(format!("the request has no `{name}`")))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Invalid(_) => Self::invalid_argument(message),
            Error::NotFound(_) => Self::not_found(message),
            Error::StaleConnection(_) | Error::Incompatible(_) => {
                Self::failed_precondition(message)
            }
            Error::Unavailable(_) | Error::Contended => Self::unavailable(message),
            Error::Internal(_) => Self::internal(message),
        }
    }
}

/// An error and its sources, on one line.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
