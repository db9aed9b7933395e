//! Errors, as clients get them: standard codes, with `google.rpc` details.

use retake_core::attempt::ResolveError;
use retake_core::decide::Refusal;
use retake_core::plan::PlanError;
use retake_rpc::{describe, is_transient};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

pub(crate) fn refused(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Plan(error) => bad_plan(error),
        Refusal::Invalid(message) => bad_request("", &message, message.clone()),
        Refusal::Unresolved(ResolveError::Unknown(_) | ResolveError::UnknownPath(_)) => {
            missing("task", &refusal.to_string())
        }
        Refusal::NotNow(message) => {
            let details =
                ErrorDetails::with_precondition_failure_violation("STATE", "run", &message);
            Status::with_error_details(Code::FailedPrecondition, message, details)
        }
        Refusal::Unresolved(_) | Refusal::Inconsistent(_) => Status::internal(refusal.to_string()),
    }
}

pub(super) fn bad_plan(error: PlanError) -> Status {
    bad_request(&error.field, &error.cause, error.to_string())
}

fn bad_request(field: &str, cause: &str, message: String) -> Status {
    let details = ErrorDetails::with_bad_request_violation(field, cause);
    Status::with_error_details(Code::InvalidArgument, message, details)
}

/// There is no such thing of this kind.
pub(crate) fn missing(kind: &str, message: &str) -> Status {
    about(Code::NotFound, kind, message)
}

/// The id of a thing of this kind is taken.
pub(crate) fn in_use(kind: &str, message: &str) -> Status {
    about(Code::AlreadyExists, kind, message)
}

fn about(code: Code, kind: &str, message: &str) -> Status {
    Status::with_error_details(
        code,
        message,
        ErrorDetails::with_resource_info(kind, "", "", message),
    )
}

pub(super) fn bad_field(field: &str, cause: &str) -> Status {
    bad_plan(PlanError::new(cause).under(field))
}

/// The scheduler's trouble with the store is not the client's, which should only try again.
pub(super) fn for_client(status: Status) -> Status {
    if is_transient(&status) {
        return Status::unavailable(format!("the store is unavailable: {}", describe(&status)));
    }
    if status.code() == Code::Unauthenticated {
        return Status::internal(
            "the store refused the scheduler's token: give it one that it accepts",
        );
    }
    status
}
