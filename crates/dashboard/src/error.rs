//! Why a request failed: an HTTP status, and a sentence that the page shows.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use retake_rpc::{describe, is_transient};
use tonic::{Code, Status};

#[derive(Debug)]
pub(crate) struct Error(StatusCode, String);

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let code = match status.code() {
            // The words of these two are for whoever runs a server, or a command.
            _ if is_transient(&status) => {
                tracing::debug!("the dashboard's call failed: {}", describe(&status));
                let why = "Retake's server does not answer: try again in a moment";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, why);
            }
            Code::Unauthenticated => {
                let why = "the server does not know this token: check it, or ask for a new one";
                return Self::new(StatusCode::UNAUTHORIZED, why);
            }
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::FailedPrecondition | Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(code, describe(&status))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
