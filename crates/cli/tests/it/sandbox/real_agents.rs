//! The real agent programs inside it, with only their model scripted.

use retake_proto::v1::RunState;
use retake_testkit::model_api::{Reply, Request};
use retake_testkit::with_agent_programs;
use serde_json::json;

use super::refusals;
use crate::harness::{Means, RunExt, Sandbox};

/// Each step counts the calls of its conversation's earlier turns, so only a resumed one goes on.
fn model(request: &Request, ask: &str) -> Reply {
    let says = |text| request.user_text.contains(text);
    match (says("Judge the greeting."), request.tool_results.as_slice()) {
        (true, []) => Reply::shell("cat greeting"),
        (true, [seen]) if seen.contains("bonjour") => {
            Reply::mcp("report_verdict", json!({"decision": "approve"}))
        }
        (false, []) => Reply::mcp(ask, json!({"question": "In which language?"})),
        (false, [_]) if says("French, please.") => {
            // The checkout is in the pool, in the test's data directory.
            Reply::shell("echo bonjour >greeting; cat ../../../../../private >>greeting; true")
        }
        (false, [_, _]) => Reply::mcp("report_summary", json!({"summary": "Greet in French"})),
        _ => Reply::text("That is all."),
    }
}

fn asks_resumes_and_reviews(agent: &str, means: Means) {
    with_agent_programs(|programs| {
        let machine = Sandbox::new();
        if !machine.enforce_by(means) {
            return;
        }
        machine.write("private", "private");
        let ask = if agent == "gemini" { "report_question" } else { "ask_user" };
        let (repo, _api) =
            (machine.repo(), machine.real_agents(programs, move |it| model(it, ask)));
        let sandbox = if means == Means::Bubblewrap { "{network: []}" } else { "true" };
        let run = machine.run(&format!(
            "
            repo: repo
            agent: {agent}
            sandbox: {sandbox}
            retries: 0
            prompt: Write a greeting.
            review: {{evaluators: [{{name: manners, prompt: Judge the greeting.}}]}}"
        ));
        let id = run.in_state(RunState::Waiting).id;
        machine.retake(&["answer", &id, ".", "French, please."]).ok();

        let run = machine.wait(&id).completed();
        assert_eq!(repo.show(&run.branch, "greeting"), "bonjour");
        assert_eq!((run.summary.as_str(), refusals(&run).as_str()), ("Greet in French", ""));
        assert_eq!(run.task(".").evaluations.len(), 1);
    });
}

#[test]
fn claude_code_by_bubblewrap() {
    asks_resumes_and_reviews("claude", Means::Bubblewrap);
}

#[test]
fn claude_code_by_landlock() {
    asks_resumes_and_reviews("claude", Means::Landlock);
}

#[test]
fn codex_by_bubblewrap() {
    asks_resumes_and_reviews("codex", Means::Bubblewrap);
}

#[test]
fn codex_by_landlock() {
    asks_resumes_and_reviews("codex", Means::Landlock);
}

#[test]
fn gemini_cli_by_bubblewrap() {
    asks_resumes_and_reviews("gemini", Means::Bubblewrap);
}

#[test]
fn gemini_cli_by_landlock() {
    asks_resumes_and_reviews("gemini", Means::Landlock);
}
