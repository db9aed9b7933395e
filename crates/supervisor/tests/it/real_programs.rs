//! The real agent programs under a supervisor, with Retake's own MCP server and a scripted model.

use retake_proto::v1::job::Work;
use retake_proto::v1::*;
use retake_testkit::model_api::{ModelApi, OUTPUT_TOKENS, Reply, Request};
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::json;

use crate::world::*;

fn model(request: &Request) -> Reply {
    let is_review = request.user_text.contains("Judge the greeting.");
    let is_answered = request.user_text.contains("The answer is French.");
    let has_alias = request.tools.iter().any(|tool| tool.ends_with("report_question"));
    let ask = if has_alias { "report_question" } else { "ask_user" };
    match (is_review, is_answered, request.tool_results.len()) {
        (true, _, 0) => Reply::mcp(
            "report_verdict",
            json!({"decision": "reject", "findings": [{"line": 1, "text": "Too curt."}]}),
        ),
        (false, false, 0) => Reply::shell("echo hello >greeting && retake report summary Greet"),
        (false, false, 1) => Reply::mcp(ask, json!({"question": "Which language?"})),
        (false, true, 2) => Reply::mcp("report_summary", json!({"summary": "Greet in French"})),
        _ => Reply::text("Done."),
    }
}

fn builds_resumes_and_reviews(programs: &AgentPrograms, agent: Agent) {
    let (world, api) = (World::new(), ModelApi::start(model).unwrap());
    let variables = programs.environment(&api, &world.file("agent")).unwrap();
    let mut variables: Vec<_> = variables.iter().map(|(name, it)| (&**name, it.clone())).collect();
    variables.push(("RETAKE_GRACE_MS", "5000".into()));
    world.environment(&variables);
    let call = |prompt: &str| AgentCall {
        agent: Some(agent.clone()),
        prompt: prompt.into(),
        ..command("")
    };

    let first = world.run(&world.build_with("", |it| it.call = Some(call("Write a greeting."))));
    let Built { commit, summary, question, .. } = first.built().clone();
    assert_eq!((&*summary, &*question), ("Greet", "Which language?"), "{}", first.output());
    assert_eq!(world.repo.files(&commit), ["README.md", "greeting"]);

    let (session, resume_prompt) = (first.result.session, "The answer is French.".to_owned());
    let second = world.run(&world.build_with("", |it| {
        (it.origin_commit, it.amend, it.turn) = (commit.clone(), true, 2);
        it.call = Some(AgentCall { session, resume_prompt, ..call("Not to be sent.") });
    }));
    assert_eq!(second.built().summary, "Greet in French", "{}", second.output());
    assert_eq!(second.result.usage.unwrap().tokens.unwrap().output, 2 * OUTPUT_TOKENS);

    let review = ReviewJob { call: Some(call("Judge the greeting.")), commit, ..world.review("") };
    let ended = world.run(&world.job(Work::Evaluate(review)));
    assert_eq!(ended.verdict().findings[0].text, "Too curt.");
}

fn agent(kind: AgentKind) -> Agent {
    Agent { kind: kind.into(), ..Agent::default() }
}

#[test]
fn claude_code_builds_resumes_and_reviews() {
    with_agent_programs(|programs| builds_resumes_and_reviews(programs, agent(AgentKind::Claude)));
}

#[test]
fn codex_builds_resumes_and_reviews() {
    with_agent_programs(|programs| builds_resumes_and_reviews(programs, agent(AgentKind::Codex)));
}

#[test]
fn gemini_cli_builds_resumes_and_reviews() {
    let gemini =
        Agent { program: "gemini".into(), args: vec!["--acp".into()], ..agent(AgentKind::Acp) };
    with_agent_programs(|programs| builds_resumes_and_reviews(programs, gemini));
}
