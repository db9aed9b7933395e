//! Gemini CLI.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use retake_agents::{Cause, Kind};
use retake_testkit::model_api::Reply;
use retake_testkit::with_agent_programs;
use serde_json::json;

use super::{Bench, subagent};
use crate::replay::{cause, subagents};

#[test]
fn a_request_that_gemini_finds_too_long_to_send_is_an_overflow() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Acp, |_| Reply::text("Nobody should be asking."));
        let run = bench.run(&bench.invocation(&"word ".repeat(1_500_000)));
        assert_eq!(cause(&run.conclusion), Cause::ContextOverflow);
        assert!(bench.api.requests().is_empty());
    });
}

#[test]
fn gemini_tells_a_spent_quota_from_the_400_that_is_a_bad_key() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Acp, |request| {
            let (status, message, details) = if request.user_text.contains("Overspend.") {
                let quota = json!({
                    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
                });
                (429, "You exceeded your current quota.", vec![quota])
            } else {
                (400, "API key not valid. Please pass a valid API key.", vec![])
            };
            let error = json!({"error": {"code": status, "message": message, "details": details}});
            Reply::Error { status, headers: Vec::new(), body: Some(error) }
        });
        let cause_of = |prompt| cause(&bench.run(&bench.invocation(prompt)).conclusion);
        assert_eq!(cause_of("Overspend."), Cause::RateLimited { resets_at: None });
        assert_eq!(cause_of("Begin."), Cause::BadCredentials);
    });
}

#[test]
fn gemini_fails_when_its_policy_denies_its_only_call_which_was_for_a_subagent() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Acp, |request| match request.tool_results.len() {
            0 => Reply::Calls(vec![subagent("helper", false)]),
            _ => Reply::text("Done."),
        });
        let run = bench.run(&bench.invocation("Delegate."));

        assert_eq!(cause(&run.conclusion), Cause::ToolsDenied);
        let rows = subagents(&run.actions, &run.conclusion);
        assert_eq!(rows.len(), 1);
        assert_eq!(rows[0].tool_status.as_deref(), Some("failed"));
    });
}

#[test]
fn gemini_fails_when_its_model_makes_only_malformed_calls_and_not_when_it_recovers() {
    with_agent_programs(|programs| {
        let has_failed = AtomicBool::new(false);
        let bench = Bench::new(programs, Kind::Acp, move |request| {
            let recovers = request.user_text.contains("Recover.");
            let malformed = json!({"finishReason": "MALFORMED_FUNCTION_CALL"});
            match request.tool_results.len() {
                0 => Reply::shell("touch half"),
                _ if recovers && has_failed.swap(true, Ordering::SeqCst) => Reply::text("Done."),
                _ => Reply::Events(vec![json!({"candidates": [malformed]})]),
            }
        });
        let failure = bench.run(&bench.invocation("Begin.")).conclusion.outcome.unwrap_err();
        assert!(failure.message.contains("MALFORMED_FUNCTION_CALL"), "{failure}");
        assert_eq!(bench.run(&bench.invocation("Recover.")).conclusion.outcome.unwrap(), "Done.");
    });
}

#[test]
fn gemini_works_on_vertex_with_only_its_variables_set() {
    with_agent_programs(|programs| {
        let mut bench = Bench::new(programs, Kind::Acp, |_| Reply::text("Done."));
        let settings = json!({"privacy": {"usageStatisticsEnabled": false}});
        fs::write(bench.path("home/.gemini/settings.json"), settings.to_string()).unwrap();
        bench
            .env
            .retain(|(name, _)| !["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"].contains(&&**name));
        let vertex = [
            ("GOOGLE_GENAI_USE_VERTEXAI", "true"),
            ("GOOGLE_API_KEY", "dummy"),
            ("GOOGLE_VERTEX_BASE_URL", &bench.api.url()),
        ];
        bench.env.extend(vertex.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(bench.run(&bench.invocation("Begin.")).conclusion.outcome.unwrap(), "Done.");
    });
}
