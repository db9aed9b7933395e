//! ACP programs that end a turn with `end_turn` after a fatal error.

use retake_agents::{Action, Cause, Kind};
use serde_json::{Value, json};

use crate::acp::{says, update};
use crate::replay::{Replay, exit, invocation};

const CODEX: &str = "@agentclientprotocol/codex-acp";

fn prompted(program: &str) -> Replay {
    let mut replay = Replay::new(&invocation(Kind::Acp));
    replay.answer("initialize", json!({"protocolVersion": 1, "agentInfo": {"name": program}}));
    replay.answer("session/new", json!({"sessionId": "s1"}));
    replay
}

fn turn(program: &str, updates: impl IntoIterator<Item = Value>) -> Result<String, Cause> {
    let mut replay = prompted(program);
    replay.feed(updates);
    replay.end_turn();
    replay.end(exit(0)).outcome.map_err(|failure| failure.cause)
}

fn retry(failed: u32, reason: &str) -> Value {
    let text = format!("[Retry {failed}/4] {reason}. Retrying in 1s...");
    update("agent_thought_chunk", json!({"content": {"type": "text", "text": text}}))
}

fn codex(meta: Value) -> Value {
    update("session_info_update", json!({"_meta": {"codex": meta}}))
}

#[test]
fn gemini_fails_only_if_its_last_try_brought_nothing_new() {
    let last = || retry(3, "MALFORMED_FUNCTION_CALL");
    let call = || update("tool_call", json!({"toolCallId": "t1"}));
    let gemini = |updates: &[Value]| turn("gemini-cli", updates.to_vec());
    assert_eq!(gemini(&[call(), last()]), Err(Cause::Other));
    assert_eq!(gemini(&[retry(3, "SAFETY_BLOCKED")]), Err(Cause::Other));
    assert_eq!(gemini(&[says("Now I will"), last(), says("Now I will")]), Err(Cause::Other));
    assert_eq!(gemini(&[says("First."), call(), last(), says("Done.")]).unwrap(), "Done.");
    assert_eq!(gemini(&[last(), call()]).unwrap(), "");
    assert_eq!(gemini(&[retry(1, "MALFORMED_FUNCTION_CALL")]).unwrap(), "");
    assert_eq!(gemini(&[retry(3, "SERVER_ERROR")]).unwrap(), "");
}

#[test]
fn copilots_last_words_name_the_cause() {
    let retried = "Failed to get response from the AI model; retried 5 times (total retry wait \
                   time: 5.70 seconds) Last error:";
    let limited = Cause::RateLimited { resets_at: None };
    for (error, cause) in [
        (&*format!("{retried} 429 Slow down"), limited),
        ("429 Slow down", limited),
        ("You've reached your weekly rate limit.", limited),
        (&format!("{retried} 500 Oops"), Cause::Outage),
        ("Could not connect to local model provider at http://localhost/v1.", Cause::Outage),
        ("Authentication failed with provider at URL (HTTP 401).", Cause::BadCredentials),
        ("The context window is full and the request cannot be processed.", Cause::ContextOverflow),
        ("400 Bad request", Cause::Other),
    ] {
        let updates = [says("Half done."), says(&format!("Error: {error}"))];
        assert_eq!(turn("Copilot", updates), Err(cause), "{error}");
    }
}

#[test]
fn an_answer_that_talks_about_errors_is_a_success() {
    for program in ["Copilot", "gemini-cli", CODEX, "another"] {
        for pieces in [
            &["Error: messages now end in a full stop."][..],
            &["Error", ": 429 Too Many Requests", " is now retried."],
            &["It printed:\n", "Error: 500 Oops", "\nThat is mended."],
            &["unexpected status 503 is handled, and so is MALFORMED_FUNCTION_CALL."],
            &["[Retry 3/4] MALFORMED_FUNCTION_CALL. Retrying in 4s..."],
        ] {
            assert_eq!(turn(program, pieces.iter().map(|it| says(it))), Ok(pieces.concat()));
        }
    }
}

#[test]
fn a_system_error_of_codexs_thread_is_a_failure_with_the_cause_that_follows_it() {
    for (error, cause) in [
        ("We’re currently experiencing high demand.\n\n", Cause::Outage),
        (
            "exceeded retry limit, last status: 429 Too Many Requests",
            Cause::RateLimited { resets_at: None },
        ),
        ("Something new.", Cause::Other),
    ] {
        let broken = codex(json!({"threadStatus": {"type": "systemError"}}));
        assert_eq!(turn(CODEX, [says("The rate limit is next."), broken, says(error)]), Err(cause));
    }
}

#[test]
fn codex_is_stopped_when_it_would_wait_for_the_network_for_ever() {
    let waits = || codex(json!({"error": {"message": "Reconnecting... waiting for network"}}));
    assert_eq!(turn(CODEX, [waits(), waits(), says("Back."), waits()]).unwrap(), "Back.");
    let mut replay = prompted(CODEX);
    assert!(replay.feed([waits(), waits(), waits()]).contains(&Action::GiveUp));
    assert_eq!(replay.end(exit(-9)).outcome.unwrap_err().cause, Cause::Outage);
}

#[test]
fn codex_fails_if_its_sandbox_never_started() {
    let ran = |code: i32, output: &str| {
        let meta = json!({"terminal_exit": {"exit_code": code}, "terminal_output_delta": {"data": output}});
        update("tool_call_update", json!({"toolCallId": "t1", "_meta": meta}))
    };
    let refused = || ran(1, "bwrap: setting up uid map: Permission denied\n");
    assert_eq!(turn(CODEX, [refused(), says("Done.")]), Err(Cause::NoSandbox));
    assert_eq!(turn(CODEX, [refused(), ran(0, ""), says("Done.")]).unwrap(), "Done.");
}
