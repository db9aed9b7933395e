//! How the process ends: its exit codes, and which error means which.

use std::fmt::Display;
use std::process::ExitCode;

use tonic::{Code, Status};
use tonic_types::StatusExt;

/// The exit codes. Scripts depend on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    BadInput = 2,
    NeedsPerson = 3,
    Unreachable = 4,
    /// As if by SIGINT.
    Interrupted = 130,
    /// As if by SIGPIPE.
    OutputClosed = 141,
}

impl Exit {
    /// The code that an error ends the process with.
    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Stop>().map_or(Self::Failure, |stop| stop.exit)
    }

    /// Success or failure.
    pub fn success_if(condition: bool) -> Self {
        if condition { Self::Success } else { Self::Failure }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// An error that knows its exit code.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Stop {
    exit: Exit,
    message: String,
    /// What the server answered, if this is its refusal.
    code: Option<Code>,
}

/// An error that ends the process with `exit`.
pub fn stop(exit: Exit, message: impl Display) -> anyhow::Error {
    Stop { exit, message: message.to_string(), code: None }.into()
}

/// An error that the user can mend by changing what they typed or wrote.
pub fn bad_input(message: impl Display) -> anyhow::Error {
    stop(Exit::BadInput, message)
}

/// A git error. One that trying again cannot mend is bad input.
pub fn from_git(error: retake_git::Error) -> anyhow::Error {
    stop(if error.is_permanent() { Exit::BadInput } else { Exit::Failure }, error)
}

/// The same for a forge's error.
pub fn from_forge(error: retake_forge::Error) -> anyhow::Error {
    stop(if error.is_permanent() { Exit::BadInput } else { Exit::Failure }, error)
}

/// A server's refusal.
pub fn refused(status: &Status) -> anyhow::Error {
    let exit = match status.code() {
        Code::InvalidArgument
        | Code::NotFound
        | Code::AlreadyExists
        | Code::FailedPrecondition
        | Code::OutOfRange
        | Code::Unauthenticated
        | Code::PermissionDenied => Exit::BadInput,
        _ => Exit::Failure,
    };
    let mut message = match status.message() {
        "" => format!("the server answered: {}", status.code()),
        message => message.to_owned(),
    };
    let violations = status.get_details_bad_request().map(|details| details.field_violations);
    for violation in violations.unwrap_or_default() {
        if !message.contains(&violation.description) {
            message += &format!("\n{}: {}", violation.field, violation.description);
        }
    }
    if status.code() == Code::Unauthenticated && !message.contains("RETAKE_TOKEN") {
        message += "; set RETAKE_TOKEN or pass --token-file";
    }
    Stop { exit, message, code: Some(status.code()) }.into()
}

/// `None` in place of the server's answer that there is no such thing.
pub fn if_found<T>(result: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    let code = |error: &anyhow::Error| error.downcast_ref::<Stop>().and_then(|stop| stop.code);
    match result {
        Err(error) if code(&error) == Some(Code::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_code_under_context() {
        assert_eq!(Exit::of(&bad_input("no").context("while reading")), Exit::BadInput);
        assert_eq!(Exit::of(&anyhow::anyhow!("other")), Exit::Failure);
    }

    #[test]
    fn a_refusal_is_bad_input_unless_the_server_is_at_fault() {
        assert_eq!(Exit::of(&refused(&Status::not_found("no such run"))), Exit::BadInput);
        assert_eq!(Exit::of(&refused(&Status::internal("broken"))), Exit::Failure);
    }

    #[test]
    fn only_not_found_counts_as_absent() {
        assert!(if_found::<()>(Err(refused(&Status::not_found("gone")))).unwrap().is_none());
        assert!(if_found::<()>(Err(refused(&Status::invalid_argument("bad")))).is_err());
    }
}
