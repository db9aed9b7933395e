//! Any program that speaks version 1 of the Agent Client Protocol: JSON-RPC, line by line.
//!
//! Retake asks one thing at a time: first what [`opening`] lists, and last for a turn. It grants every
//! permission. What it sends is made of the protocol's own types. What it reads is taken field by
//! field, since programs put much in `_meta`, and one odd field must not cost the message.

mod child_sessions;
mod opening;
mod programs;
mod refusal;
mod tokens;
mod tool_calls;
mod turn;

use agent_client_protocol_schema::v1::{
    CLIENT_METHOD_NAMES, Error, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionResponse, SelectedPermissionOutcome, StopReason,
};
use serde_json::{Value, json};

use self::opening::{Opening, Request};
use self::programs::Program;
use self::turn::Turn;
use super::{Adapter, Opened, Reader};
use crate::json::Lenient;
use crate::progress::{Activity, Progress};
use crate::render::Entry;
use crate::usage::Cumulative;
use crate::{Ending, Failure, InvalidInvocation, Invocation, Kind, Launch};

pub(super) const ADAPTER: Adapter =
    Adapter { cumulative: Cumulative::CostOnly, launch, open, render };

fn launch(invocation: &Invocation) -> Result<Launch, InvalidInvocation> {
    let missing = InvalidInvocation::NothingToRun { kind: Kind::Acp, field: "program" };
    // They come last, since the user's own may name a subcommand, or the package for `npx` to run.
    let own_args = Program::started_by(invocation).args_for(invocation)?;
    Ok(Launch {
        program: invocation.program.clone().ok_or(missing)?,
        args: [invocation.args.clone(), own_args].concat(),
        env: Program::all_env().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
    })
}

fn open(invocation: &Invocation, progress: &mut Progress) -> Opened {
    let opening = Opening::new(invocation)?;
    let turn = Turn::new(opening.program);
    let mut acp = Acp { opening, pending: None, requests_sent: 0, turn, end: None };
    acp.ask_next(progress);
    Ok(Box::new(acp))
}

enum End {
    Stopped { reason: Value },
    Refused { request: Request, error: Value },
    Unfit(Failure),
}

struct Acp {
    opening: Opening,
    /// The request that awaits its answer. Its id is `requests_sent`.
    pending: Option<Request>,
    requests_sent: u64,
    turn: Turn,
    end: Option<End>,
}

impl Reader for Acp {
    fn read(&mut self, line: &Value, progress: &mut Progress) {
        match (line["method"].as_str(), line.get("id")) {
            (Some(method), Some(id)) if self.end.is_none() => {
                send(answer(method, id, &line["params"]), progress);
            }
            // Before the prompt, updates replay the session's history.
            (Some(method), None)
                if method == CLIENT_METHOD_NAMES.session_update
                    && self.pending == Some(Request::Prompt) =>
            {
                self.turn.update(&line["params"]["update"], progress);
                if let Some(failure) = self.turn.watch.hopeless() {
                    self.finish(End::Unfit(failure), progress);
                }
            }
            (None, Some(id)) if *id == self.requests_sent => self.answered(line, progress),
            _ => {}
        }
    }

    /// The exit status is no evidence: these programs exit 0 whatever happened.
    fn outcome(&self, ending: &Ending<'_>) -> Result<String, Failure> {
        match self.end.as_ref().ok_or_else(|| ending.without_result())? {
            End::Stopped { reason } => self.stopped(reason, ending),
            End::Refused { request, error } => {
                Err(refusal::failure(*request, error, &self.turn, ending))
            }
            End::Unfit(failure) => Err(failure.clone()),
        }
    }
}

impl Acp {
    fn ask_next(&mut self, progress: &mut Progress) {
        let Some((request, params)) = self.opening.next_request() else { return };
        self.requests_sent += 1;
        self.pending = Some(request);
        let method = request.method();
        send(json!({"id": self.requests_sent, "method": method, "params": params}), progress);
    }

    fn answered(&mut self, line: &Value, progress: &mut Progress) {
        let Some(request) = self.pending.take() else { return };
        let result = &line["result"];
        let end = match (request, line.get("error").filter(|error| !error.is_null())) {
            (_, Some(error)) if self.opening.gets_past(request, error) => None,
            (_, Some(error)) => Some(End::Refused { request, error: error.clone() }),
            (Request::Initialize, None) => {
                let unfit = self.opening.initialized(result).err();
                self.turn = Turn::new(self.opening.program);
                unfit.map(End::Unfit)
            }
            (Request::NewSession | Request::LoadSession, None) => {
                progress.session(&self.opening.session_opened(result));
                None
            }
            (Request::Prompt, None) => {
                self.turn.ended(result, progress);
                Some(End::Stopped { reason: result["stopReason"].clone() })
            }
            (Request::Authenticate | Request::SetMode(_) | Request::SetModel(_), None) => None,
        };
        match end {
            None => self.ask_next(progress),
            Some(end) => self.finish(end, progress),
        }
    }

    fn finish(&mut self, end: End, progress: &mut Progress) {
        progress.close_stdin();
        match end {
            End::Stopped { .. } => progress.set_activity(Activity::Finished),
            End::Refused { .. } | End::Unfit(_) => {
                self.turn.broke_off(progress);
                progress.give_up();
            }
        }
        (self.pending, self.end) = (None, Some(end));
    }

    fn stopped(&self, reason: &Value, ending: &Ending<'_>) -> Result<String, Failure> {
        let name = reason.text();
        match reason.read() {
            Some(StopReason::EndTurn) => self.turn.message(ending),
            Some(StopReason::MaxTokens) if self.turn.program.max_tokens_is_overflow => {
                Err(Failure::context_overflow(name))
            }
            Some(StopReason::MaxTokens | StopReason::MaxTurnRequests) => {
                Err(Failure::cap_reached(name))
            }
            _ => Err(Failure::other(&format!("its turn ended with the reason `{name}`"))),
        }
    }
}

fn send(mut message: Value, progress: &mut Progress) {
    message["jsonrpc"] = "2.0".into();
    progress.write(format!("{message}\n").into_bytes());
}

/// The answer to a request of the agent's. A lasting permission could be saved in the user's own
/// settings, so a single one is preferred.
fn answer(method: &str, id: &Value, params: &Value) -> Value {
    use PermissionOptionKind::{AllowAlways, AllowOnce};
    if method != CLIENT_METHOD_NAMES.session_request_permission {
        return json!({"id": id, "error": Error::method_not_found()});
    }
    let offered =
        |kind| params["options"].items().iter().find(|it| it["kind"].read() == Some(kind));
    let option = offered(AllowOnce).or_else(|| offered(AllowAlways));
    let outcome = match option.and_then(|option| option["optionId"].string()) {
        Some(id) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id)),
        None => RequestPermissionOutcome::Cancelled,
    };
    json!({"id": id, "result": RequestPermissionResponse::new(outcome)})
}

fn render(line: &Value) -> Option<Vec<Entry>> {
    line.get("jsonrpc")?;
    if line["error"].is_object() {
        return Some(vec![Entry::Error(refusal::text(&line["error"]))]);
    }
    if let Some(reason) = line["result"]["stopReason"].as_str() {
        // Even an empty text shows what is held back of the last message.
        let text = || Entry::Text(String::new());
        let error = || Entry::Error(format!("stopped: {reason}"));
        return Some(vec![if reason == "end_turn" { text() } else { error() }]);
    }
    // Qwen Code describes a call that needs permission only when it asks for that.
    let asked_about = &line["params"]["toolCall"];
    if let Some(tool) = asked_about["_meta"]["toolName"].as_str() {
        return Some(vec![Entry::call(tool, &asked_about["rawInput"])]);
    }
    let update = &line["params"]["update"];
    let text = update["content"]["text"].text();
    Some(match update["sessionUpdate"].text() {
        // Gemini CLI confirms a change of mode as if the model had spoken.
        "agent_message_chunk" if text.starts_with("[MODE_UPDATE]") => vec![],
        "agent_message_chunk" if Program::is_anyones_notice(text) => vec![Entry::Note(text.into())],
        "agent_message_chunk" => vec![Entry::Fragment(text.into())],
        "tool_call" | "tool_call_update" => tool_calls::render(update),
        _ => vec![],
    })
}
