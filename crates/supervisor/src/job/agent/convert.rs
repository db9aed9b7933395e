//! Between the adapters' words and the contract's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use retake_agents::{Cause, Kind, SubagentFrame, Usage};
use retake_core::outcome::{Failure, FailureCause, FailureKind};
use retake_core::{Money, Time, Tokens, text};
use retake_proto::v1::{self, AgentKind};

use crate::environment::Variables;
use crate::job::{Step, permanent};
use crate::mask::Mask;

/// The longest text in a subagent frame, in bytes.
const MAX_FRAME_TEXT: usize = 1024;

pub(super) fn kind(agent: &v1::Agent) -> Step<Kind> {
    match AgentKind::try_from(agent.kind) {
        Ok(kind) => Ok(kind.try_into().unwrap_or_default()),
        Err(_) => Err(permanent("this executor does not know this kind of agent: upgrade it")),
    }
}

/// For [`retake_agents::Invocation::set_variables`]: the job's variables, and then the agent's `own`.
pub(super) fn set_variables(own: &Variables) -> BTreeSet<String> {
    let all: BTreeMap<_, _> = std::env::vars_os().chain(own.iter().cloned()).collect();
    let set = all.into_iter().filter(|(_, value)| !value.is_empty() && value != "false");
    set.filter_map(|(name, _)| name.into_string().ok()).collect()
}

pub(super) fn failure(failure: retake_agents::Failure) -> Failure {
    use FailureKind::{Crashed, Permanent, RateLimited};
    let (kind, cause) = match failure.cause {
        Cause::RateLimited { .. } => (RateLimited, None),
        Cause::Outage => (RateLimited, Some(FailureCause::Outage)),
        Cause::BadCredentials => (Permanent, Some(FailureCause::BadCredentials)),
        Cause::SpendingCap => (Permanent, Some(FailureCause::ShareSpent)),
        Cause::CapReached | Cause::ToolsDenied | Cause::NoSandbox => (Permanent, None),
        Cause::ContextOverflow => (Crashed, Some(FailureCause::ContextOverflow)),
        Cause::UnknownSession | Cause::Other => (Crashed, None),
    };
    let reset_time = match failure.cause {
        Cause::RateLimited { resets_at } => resets_at.and_then(time),
        _ => None,
    };
    Failure { cause, reset_time, ..Failure::new(kind, failure.message) }
}

fn time(time: SystemTime) -> Option<Time> {
    time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_micros().try_into().ok().map(Time)
}

pub(super) fn to_usage(usage: Usage) -> Option<v1::Usage> {
    let counts = [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
    ];
    let [input, output, cache_read, cache_write] = counts.map(Option::unwrap_or_default);
    let tokens = Tokens { input, output, cache_read, cache_write };
    v1::Usage::known(retake_core::Usage {
        cost: usage.cost_micro_usd.map(Money),
        tokens: counts.iter().any(Option::is_some).then_some(tokens),
        estimated: false,
        incomplete: usage.is_incomplete,
    })
}

pub(super) fn from_usage(usage: Option<v1::Usage>) -> Usage {
    let retake_core::Usage { cost, tokens, incomplete, .. } = usage.unwrap_or_default().into();
    Usage {
        cost_micro_usd: cost.map(|cost| cost.0),
        input_tokens: tokens.map(|tokens| tokens.input),
        output_tokens: tokens.map(|tokens| tokens.output),
        cache_read_tokens: tokens.map(|tokens| tokens.cache_read),
        cache_write_tokens: tokens.map(|tokens| tokens.cache_write),
        is_incomplete: incomplete,
    }
}

pub(super) fn frame(frame: SubagentFrame, mask: &Mask) -> v1::SubagentFrame {
    let text = |it: Option<String>| text::head(&mask.text(&it.unwrap_or_default()), MAX_FRAME_TEXT);
    v1::SubagentFrame {
        time: Some(retake_proto::time::now()),
        tool_call_id: text(Some(frame.tool_call_id)),
        parent_tool_call_id: text(frame.parent_tool_call_id),
        subagent_type: text(frame.subagent_type),
        description: text(frame.description),
        agent_id: text(frame.agent_id),
        child_session_id: text(frame.child_session_id),
        model: text(frame.model),
        is_async: frame.is_async.unwrap_or_default(),
        tool_status: text(frame.tool_status),
        agent_status: text(frame.agent_status),
        total_tokens: frame.total_tokens,
        tool_use_count: frame.tool_use_count,
        duration_ms: frame.duration_ms,
    }
}
