//! Codex.

use retake_agents::{Cause, InvalidInvocation, Invocation, Kind, start};
use retake_testkit::model_api::{Call, Reply};
use retake_testkit::with_agent_programs;
use serde_json::json;

use super::{Bench, subagent};
use crate::replay::{cause, subagents, unix_time};

#[test]
fn codex_reports_a_subagent_with_its_thread() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Codex, |request| match request.tool_results.len() {
            _ if request.user_text.contains("You are helper.") => Reply::text("Helped."),
            0 => Reply::Calls(vec![subagent("helper", true)]),
            1 => Reply::Calls(vec![Call::Native("wait_agent".into(), json!({}))]),
            _ => Reply::text("Done."),
        });
        let run = bench.run(&bench.invocation("Delegate."));

        assert_eq!(run.conclusion.outcome.as_deref(), Ok("Done."));
        let rows = subagents(&run.actions, &run.conclusion);
        assert_eq!(rows.len(), 1);
        assert!(rows[0].child_session_id.is_some());
        assert!(bench.api.requests().iter().any(|r| r.user_text.contains("You are helper.")));
    });
}

#[test]
fn codex_names_when_its_usage_limit_resets() {
    with_agent_programs(|programs| {
        let resets_at = 4_102_488_000;
        let mut bench = Bench::new(programs, Kind::Codex, move |_| {
            let error = json!({"error": {"type": "usage_limit_reached", "resets_at": resets_at}});
            Reply::Error { status: 429, headers: Vec::new(), body: Some(error) }
        });
        bench.env.extend(std::env::var_os("TZ").map(|zone| ("TZ".to_owned(), zone)));
        let run = bench.run(&bench.invocation("Begin."));
        let end_of_that_minute = Some(unix_time(resets_at + 60));
        assert_eq!(cause(&run.conclusion), Cause::RateLimited { resets_at: end_of_that_minute });
    });
}

#[test]
fn the_users_own_arguments_override_codexs_sandbox() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Codex, |request| match request.tool_results.len() {
            0 => Reply::shell("touch made"),
            _ => Reply::text("Done."),
        });
        let args = vec!["--sandbox".into(), "read-only".into()];
        bench.run(&Invocation { args, ..bench.invocation("Make it.") });
        assert!(bench.api.requests()[1].tool_results[0].contains("Read-only file system"));
        assert!(!bench.path("work/made").exists());
    });
}

#[test]
fn codex_names_the_remedy_where_user_namespaces_are_refused_and_the_remedy_works() {
    with_agent_programs(|programs| {
        let mut bench =
            Bench::new(programs, Kind::Codex, |request| match request.tool_results.len() {
                0 => Reply::shell("touch made"),
                _ => Reply::text("Done."),
            });
        // The limit is that of the new namespace, and not the machine's.
        let refuse = r#"echo 0 >/proc/sys/user/max_user_namespaces && exec codex "$@""#;
        let script = format!(r#"exec unshare --user --map-root-user sh -c '{refuse}' sh "$@""#);
        bench.put_on_path("confined", &script);
        let confined = Invocation { program: Some("confined".into()), ..bench.invocation("Make.") };

        let failure = bench.run(&confined).conclusion.outcome.unwrap_err();
        assert_eq!(failure.cause, Cause::NoSandbox);
        assert!(failure.message.contains("[--sandbox, danger-full-access]"), "{failure}");

        let args = vec!["--sandbox".into(), "danger-full-access".into()];
        assert!(bench.run(&Invocation { args, ..confined }).conclusion.outcome.is_ok());
        assert!(bench.path("work/made").exists());
    });
}

#[test]
fn the_longest_prompt_that_is_let_through_is_one_that_codex_takes() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Codex, |_| Reply::text("Done."));
        let longest = "é ".repeat(1 << 19);
        assert_eq!(bench.run(&bench.invocation(&longest)).conclusion.outcome.unwrap(), "Done.");
        let refusal = start(&bench.invocation(&format!("{longest}x"))).err().unwrap();
        assert_eq!(refusal, InvalidInvocation::PromptTooLong { length: 1_048_577, most: 1 << 20 });
    });
}
