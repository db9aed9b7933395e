//! What one program of each kind of adapter does alike.

use std::sync::atomic::{AtomicBool, Ordering};

use retake_agents::{Action, Cause, Invocation, Kind, Renderer, Resume, Usage};
use retake_testkit::model_api::Reply;
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::json;

use super::{Bench, TASK_DIR, assert_answers};
use crate::driver;
use crate::replay::cause;

fn works_unattended(programs: &AgentPrograms, kind: Kind, model: &str) {
    let mut bench = Bench::new(programs, kind, |request| match request.tool_results.len() {
        0 => Reply::write("greeting.txt", "hello\n"),
        1 => Reply::shell("retake report summary greeted"),
        2 => Reply::mcp("report_verdict", json!({"verdict": "approve"})),
        _ => Reply::text("All done."),
    });
    let server = bench.api.url().replace("http://", "/dev/tcp/").replace(':', "/");
    let report = bench.path(TASK_DIR).join("report");
    bench.put_on_path("retake", &format!("true <{server} && echo \"$@\" >'{}'", report.display()));
    let prompt = format!("Greet. {}Mind the end.", "Some more detail.\n".repeat(12_000));

    let run = bench.run(&Invocation { model: Some(model.into()), ..bench.invocation(&prompt) });

    let requests = bench.api.requests();
    let last = requests.last().expect("a request");
    println!("{:?}\n{:#?}", last.tools, last.tool_results);
    assert_eq!(run.conclusion.outcome.as_deref(), Ok("All done."));
    assert!(last.user_text.contains(&prompt));
    assert!(last.tools.iter().any(|tool| tool.ends_with("report_verdict")));
    assert_eq!(last.model, model);
    assert_eq!(bench.read("work/greeting.txt"), "hello\n");
    assert_eq!(bench.read(&format!("{TASK_DIR}/report")), "report summary greeted\n");
    assert!(bench.read(&format!("{TASK_DIR}/calls")).contains(r#""verdict":"approve""#));
    assert!(last.tool_results[2].contains("The verdict is recorded."));
    assert_answers(run.conclusion.usage, 4);
    assert_eq!(run.conclusion.usage.cost_micro_usd.is_some(), kind == Kind::Claude);
    assert!(run.actions.contains(&Action::Finished));

    let mut renderer = Renderer::new(kind);
    let shown: Vec<_> = run.log.iter().flat_map(|line| renderer.render(line)).collect();
    assert_eq!(shown.iter().filter(|line| line.starts_with("> ")).count(), 3, "{shown:#?}");
    assert!(!shown.iter().any(|line| line.starts_with('{')), "{shown:#?}");
    assert_eq!(shown.last().unwrap(), "All done.");
}

fn resumes_without_counting_twice(programs: &AgentPrograms, kind: Kind) {
    let bench = Bench::new(programs, kind, |request| {
        match (request.user_text.contains("Carry on."), request.tool_results.len()) {
            (false, _) => Reply::text("Begun."),
            (true, 0) => Reply::mcp("report_verdict", json!({"verdict": "approve"})),
            (true, 1) => Reply::shell(format!("echo again >'../{TASK_DIR}/note'")),
            (true, _) => Reply::text("Carried on."),
        }
    });
    let first = bench.run(&bench.invocation("Begin the work.")).conclusion;
    let session_id = first.session_id.clone().unwrap();
    let resume = Some(Resume { session_id, earlier_usage: first.usage });

    let second = bench.run(&Invocation { resume, ..bench.invocation("Carry on.") }).conclusion;

    assert_eq!(second.outcome.as_deref(), Ok("Carried on."));
    assert_eq!(second.session_id, first.session_id);
    assert!(bench.api.requests().last().unwrap().user_text.contains("Begin the work."));
    assert!(bench.read(&format!("{TASK_DIR}/calls")).contains("approve"));
    assert_eq!(bench.read(&format!("{TASK_DIR}/note")), "again\n");
    assert_answers(first.usage, 1);
    assert_answers(second.usage, 3);
    assert_eq!(second.usage.cost_micro_usd, first.usage.cost_micro_usd.map(|cost| cost * 3));
}

fn says_that_a_session_is_unknown(programs: &AgentPrograms, kind: Kind) {
    let bench = Bench::new(programs, kind, |_| Reply::text("Nobody should be asking."));
    let session_id = "5a0c3f0e-7d1b-4c52-9e44-0b6f6d2a9c11".to_owned();
    let resume = Some(Resume { session_id, earlier_usage: Usage::default() });
    let run = bench.run(&Invocation { resume, ..bench.invocation("Carry on.") });
    assert_eq!(cause(&run.conclusion), Cause::UnknownSession);
    assert!(bench.api.requests().is_empty());
}

fn gives_up_on_a_bad_key(programs: &AgentPrograms, kind: Kind) {
    let bench = Bench::new(programs, kind, |_| Reply::error(401));
    let run = bench.run(&bench.invocation("Begin."));
    assert_eq!(cause(&run.conclusion), Cause::BadCredentials);
    assert!(run.actions.contains(&Action::GiveUp));
}

fn names_a_failing_provider(programs: &AgentPrograms, kind: Kind) {
    let statuses =
        [(500, Cause::Outage), (503, Cause::Outage), (529, Cause::Outage), (400, Cause::Other)];
    for (status, expected) in statuses {
        let mut bench = Bench::new(programs, kind, move |_| Reply::error(status));
        let invocation = bench.without_retries(programs, "Begin.");
        assert_eq!(cause(&bench.run(&invocation).conclusion), expected, "{status}");
    }
}

fn names_a_refused_connection(programs: &AgentPrograms, kind: Kind) {
    let mut bench = Bench::new(programs, kind, |_| Reply::text("Nobody should be asking."));
    let invocation = bench.without_retries(programs, "Begin.");
    let Bench { api, env, dir: _dir, .. } = bench;
    drop(api);
    assert_eq!(cause(&driver::run(&invocation, &env).conclusion), Cause::Outage);
}

/// How each provider's API refuses a conversation that is too long.
fn too_long(kind: Kind) -> Reply {
    let error = match kind {
        Kind::Claude => json!({
            "type": "invalid_request_error",
            "message": "prompt is too long: 250000 tokens > 200000 maximum",
        }),
        Kind::Codex => json!({
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
            "message": "Your input exceeds the context window of this model.",
        }),
        _ => json!({
            "code": 400,
            "status": "INVALID_ARGUMENT",
            "message": "The input token count (1200000) exceeds the maximum number of tokens \
                        allowed (1048576).",
        }),
    };
    Reply::Error { status: 400, headers: Vec::new(), body: Some(json!({"error": error})) }
}

/// Claude Code tries to compact the conversation, and that is refused too.
fn names_an_overflow(programs: &AgentPrograms, kind: Kind) {
    let has_begun = AtomicBool::new(false);
    let bench = Bench::new(programs, kind, move |_| match has_begun.swap(true, Ordering::SeqCst) {
        false => Reply::shell("true"),
        true => too_long(kind),
    });
    assert_eq!(cause(&bench.run(&bench.invocation("Begin.")).conclusion), Cause::ContextOverflow);
}

macro_rules! every_program {
    ($($program:ident: $kind:expr, $model:expr;)*) => {$(
        mod $program {
            use super::*;

            #[test]
            fn edits_runs_commands_and_calls_retakes_tools_unattended() {
                with_agent_programs(|programs| works_unattended(programs, $kind, $model));
            }

            #[test]
            fn resumes_a_session_and_is_charged_for_the_new_turn_alone() {
                with_agent_programs(|programs| resumes_without_counting_twice(programs, $kind));
            }

            #[test]
            fn an_unknown_session_is_named_as_the_cause() {
                with_agent_programs(|programs| says_that_a_session_is_unknown(programs, $kind));
            }

            #[test]
            fn a_bad_key_fails_without_waiting_for_retries() {
                with_agent_programs(|programs| gives_up_on_a_bad_key(programs, $kind));
            }

            #[test]
            fn a_failing_provider_is_an_outage() {
                with_agent_programs(|programs| names_a_failing_provider(programs, $kind));
            }

            #[test]
            fn a_refused_connection_is_an_outage() {
                with_agent_programs(|programs| names_a_refused_connection(programs, $kind));
            }

            #[test]
            fn a_conversation_that_is_too_long_is_an_overflow() {
                with_agent_programs(|programs| names_an_overflow(programs, $kind));
            }
        }
    )*};
}

every_program! {
    claude: Kind::Claude, "claude-sonnet-4-5";
    codex: Kind::Codex, "gpt-5.5";
    gemini: Kind::Acp, "gemini-3.1-pro-preview";
}
