//! `codex-acp`, opencode, Copilot and Qwen Code. They are slow to start, so some tests are ignored
//! unless asked for.

use std::fs;

use retake_agents::{Cause, Invocation, Kind};
use retake_testkit::model_api::{Reply, Request};
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::json;

use super::{Bench, TASK_DIR};
use crate::replay::{cause, unix_time};

fn starting(bench: &Bench, command: &str) -> Invocation {
    let mut words = command.split(' ').map(str::to_owned);
    Invocation { program: words.next(), args: words.collect(), ..bench.invocation("Begin.") }
}

#[test]
fn codex_acp_logs_in_with_the_key_that_it_is_given_and_can_edit_and_report() {
    with_agent_programs(|programs| {
        let script = |request: &Request| match request.tool_results.len() {
            0 => Reply::shell("touch made && retake report summary"),
            _ => Reply::text("Done."),
        };
        let mut bench = Bench::new(programs, Kind::Acp, script);
        let config = format!(
            "model = 'gpt-5.5'\nopenai_base_url = '{}/v1'\nfeatures = {{apps = false, plugins = false}}",
            bench.api.url()
        );
        fs::write(bench.path("home/.codex/config.toml"), config).unwrap();
        let report = bench.path(TASK_DIR).join("report");
        bench.put_on_path("retake", &format!("echo \"$@\" >'{}'", report.display()));

        let failure = bench.run(&starting(&bench, "codex-acp")).conclusion.outcome.unwrap_err();
        assert_eq!(failure.cause, Cause::BadCredentials);
        assert!(failure.message.contains("CODEX_API_KEY"), "{failure}");

        bench.env.push(("CODEX_API_KEY".into(), "dummy".into()));
        assert_eq!(bench.run(&starting(&bench, "codex-acp")).conclusion.outcome.unwrap(), "Done.");
        assert!(bench.path("work/made").exists());
        assert_eq!(fs::read_to_string(report).unwrap(), "report summary\n");
    });
}

#[test]
fn codex_acp_names_when_its_usage_limit_resets() {
    with_agent_programs(|programs| {
        let resets_at = 4_102_488_000;
        let mut bench = Bench::new(programs, Kind::Acp, move |_| {
            let error = json!({"error": {"type": "usage_limit_reached", "resets_at": resets_at}});
            Reply::Error { status: 429, headers: Vec::new(), body: Some(error) }
        });
        bench.env.extend(std::env::var_os("TZ").map(|zone| ("TZ".to_owned(), zone)));
        let run = bench.run(&starting(&bench, "codex-acp"));
        let end_of_that_minute = Some(unix_time(resets_at + 60));
        assert_eq!(cause(&run.conclusion), Cause::RateLimited { resets_at: end_of_that_minute });
    });
}

const SLOW_ONES: [&str; 3] = ["opencode acp", "copilot --acp", "qwen --acp"];

#[test]
#[ignore = "slow"]
fn each_takes_the_model_that_it_is_given() {
    with_agent_programs(|programs| {
        for (command, model) in SLOW_ONES.into_iter().zip(["scripted/large", "large", "large"]) {
            let bench = Bench::new(programs, Kind::Acp, |_| Reply::text("Done."));
            let invocation = Invocation { model: Some(model.into()), ..starting(&bench, command) };
            assert_eq!(bench.run(&invocation).conclusion.outcome.unwrap(), "Done.");
            let request = &bench.api.requests()[0];
            assert_eq!(request.model, "large", "{command}");
            assert!(!request.tools.contains(&"ask_user_question".into()), "{command}");
        }
    });
}

fn cause_of_a_400(programs: &AgentPrograms, command: &str) -> Cause {
    let bench = Bench::new(programs, Kind::Acp, |_| Reply::error(400));
    cause(&bench.run(&starting(&bench, command)).conclusion)
}

#[test]
#[ignore = "slow"]
fn none_takes_a_request_that_is_refused_for_an_outage() {
    with_agent_programs(|programs| {
        assert_eq!(SLOW_ONES.map(|command| cause_of_a_400(programs, command)), [Cause::Other; 3]);
    });
}
