//! What lies behind an error that a request is answered with.
//!
//! The protocol has a code only for a missing login. So this goes by an HTTP status where the program
//! passes one on, and otherwise by the words of the model's provider.

use agent_client_protocol_schema::v1::ErrorCode;
use serde_json::Value;

use super::opening::Request;
use super::turn::Turn;
use crate::adapters::claude;
use crate::json::Lenient;
use crate::{Ending, Failure};

const LIMITS: &[&str] = &[
    "exceeded your current quota",
    "quota exhausted",
    "rate limit",
    "resource has been exhausted",
    "too many requests",
    "usage limit",
];
const BAD_KEYS: &[&str] = &[
    "api key is invalid",
    "api key is missing",
    // Google says so with status 400.
    "api key not valid",
    "authentication failed",
    "incorrect api key",
    "invalid api key",
    "invalid bearer token",
    "invalid credentials",
    "invalid x-api-key",
    "missing authentication",
    "no auth credentials",
    "unauthorized",
];
const NO_CREDIT: &[&str] =
    &["credit balance is too low", "insufficient balance", "insufficient credits"];
const OVERFLOWS: &[&str] = &[
    "autocompact is thrashing",
    "exceeds the context window",
    "exceeds the maximum number of tokens allowed",
    "maximum context length",
    "prompt is too long",
    "ran out of room in the model's context window",
];
const OUTAGES: &[&str] = &[
    "bad gateway",
    "cannot connect to api",
    "connection error",
    "fetch failed",
    "internal server error",
    "overloaded",
    "service unavailable",
    // Google's body for status 500.
    r#""code":500"#,
];

fn parts(error: &Value) -> impl Iterator<Item = &str> {
    let data = &error["data"];
    [&error["message"], &data["details"], &data["message"]].into_iter().filter_map(Value::as_str)
}

/// All that an error says.
pub(super) fn text(error: &Value) -> String {
    parts(error).collect::<Vec<_>>().join(": ")
}

/// The HTTP status that is the error's code, or that one of its texts starts with. Gemini CLI gives
/// the code 500 to its own faults too, so that one proves nothing.
fn status(error: &Value) -> Option<u64> {
    let code = error["code"].as_u64().filter(|&code| code != 500);
    let leading = parts(error).filter_map(|text| text.split_once(' ')?.0.parse().ok());
    code.into_iter().chain(leading).find(|status| (400..600).contains(status))
}

pub(super) fn failure(
    request: Request,
    error: &Value,
    turn: &Turn,
    ending: &Ending<'_>,
) -> Failure {
    let detail = text(error);
    if request == Request::LoadSession {
        // Whatever the reason: Gemini CLI refuses here a key that it accepts for a new session.
        return Failure::unknown_session(&detail);
    }
    let (prose, status, kind) =
        (detail.to_lowercase(), status(error), error["data"]["errorKind"].text());
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| prose.contains(phrase));
    if status == Some(429) || kind == "rate_limit" || mentions(LIMITS) {
        Failure::rate_limited(&detail, turn.limit_resets_at, ending.now)
    } else if status == Some(402) || mentions(NO_CREDIT) {
        Failure::no_credit(&detail)
    } else if request == Request::Authenticate
        || error["code"].read() == Some(ErrorCode::AuthRequired)
        || status == Some(401)
        || kind == "authentication_failed"
        || mentions(BAD_KEYS)
    {
        Failure::bad_credentials(&detail, turn.program.log_in_advice)
    } else if mentions(OVERFLOWS) {
        Failure::context_overflow(&detail)
    } else if status >= Some(500) || claude::OUTAGES.contains(&kind) || mentions(OUTAGES) {
        Failure::outage(&detail)
    } else {
        let other = || Failure::other(&format!("it refused `{}`: {detail}", request.method()));
        turn.watch.explain(error, ending).unwrap_or_else(other)
    }
}
