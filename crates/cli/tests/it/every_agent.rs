//! Each real program, against a scripted API: a build with a question and a review, and a 401, a 429
//! and a 500 in mid-task. `docs/agents.md` has the same table for people.
//!
//! The programs are slow to start, so most cells are ignored unless `--include-ignored` is given.

use retake_proto::v1::{FailureCause, FailureKind, JobRecord, Phase, RunState, Usage};
use retake_testkit::model_api::{
    CACHE_READ_TOKENS, INPUT_TOKENS, ModelApi, OUTPUT_TOKENS, Reply, Request,
};
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::json;

use self::Counted::{All, LastRequest, Marked, Nothing};
use crate::harness::{RunExt, Sandbox, assert_holds};

/// Which of a job's tokens a program reports.
#[derive(Clone, Copy, PartialEq)]
enum Counted {
    All,
    LastRequest,
    /// Nothing, and Retake marks the usage as incomplete.
    Marked,
    Nothing,
}

struct Program {
    agent: &'static str,
    reports_dollars: bool,
    tokens: Counted,
    /// The same for a job that ends in a 401.
    before_a_bad_key: Counted,
    /// The same for one that ends in a 429 or a 500.
    before_a_pause: Counted,
    /// Part of what it is said to need after a 401.
    advice: &'static str,
}

/// Makes a module of four tests for each row. Those of the cells marked `slow` are ignored.
macro_rules! table {
    ($(
        $name:ident: $agent:literal, $dollars:literal, $tokens:ident, $bad_key:ident, $pause:ident,
        $advice:literal, [$work:tt $key:tt $limit:tt $outage:tt];
    )*) => {$(
        mod $name {
            use super::*;

            const PROGRAM: Program = Program {
                agent: $agent,
                reports_dollars: $dollars,
                tokens: $tokens,
                before_a_bad_key: $bad_key,
                before_a_pause: $pause,
                advice: $advice,
            };

            table!(@$work asks_builds_and_reviews: |it| asks_builds_reviews(it, &PROGRAM));
            table!(@$key a_401_is_a_bad_key: |it| meets(it, &PROGRAM, 401));
            table!(@$limit a_429_is_a_pause: |it| meets(it, &PROGRAM, 429));
            table!(@$outage a_500_is_an_outage: |it| meets(it, &PROGRAM, 500));
        }
    )*};
    (@slow $name:ident: $test:expr) => { table!(@always #[ignore = "slow"] $name: $test); };
    (@always $(#[$mark:meta])? $name:ident: $test:expr) => {
        #[test]
        $(#[$mark])?
        fn $name() {
            with_agent_programs($test);
        }
    };
}

table! {
    claude:    "claude",    true,  All,         All,     All,     "ANTHROPIC_API_KEY", [always slow slow always];
    codex:     "codex",     false, All,         Nothing, Nothing, "codex login",       [always slow slow slow];
    gemini:    "gemini",    false, All,         Marked,  Marked,  "GEMINI_API_KEY",    [slow   slow slow slow];
    opencode:  "opencode",  true,  LastRequest, Marked,  Marked,  "opencode auth",     [always slow slow slow];
    copilot:   "copilot",   false, All,         All,     All,     "copilot login",     [always slow slow slow];
    qwen:      "qwen",      false, All,         All,     All,     "OPENAI_API_KEY",    [always slow slow slow];
    codex_acp: "codex-acp", false, All,         Marked,  All,     "codex login",       [slow   slow slow slow];
}

const AGENTS: &str = "agents: {codex-acp: {kind: acp, program: codex-acp, model: gpt-5.5}, \
                      spare: {command: test -e half}}";

/// Each step counts the calls of its conversation's earlier turns, so only a resumed one goes on.
fn greeter(request: &Request) -> Reply {
    let says = |text| request.user_text.contains(text);
    match (says("Judge the greeting."), request.tool_results.as_slice()) {
        (true, []) => Reply::shell("cat greeting"),
        (true, [seen]) if seen.contains("bonjour") => {
            Reply::mcp("report_verdict", json!({"decision": "approve"}))
        }
        (false, []) => {
            let has_alias = request.tools.iter().any(|tool| tool.ends_with("report_question"));
            let tool = if has_alias { "report_question" } else { "ask_user" };
            Reply::mcp(tool, json!({"question": "In which language?"}))
        }
        (false, [_]) if says("French, please.") => {
            Reply::shell(r#"retake report summary 'Greet in French' && echo "«$PWD»""#)
        }
        (false, [_, output]) => {
            let directory = output.rsplit(['«', '»']).nth(1).unwrap_or("nowhere");
            Reply::write(format!("{directory}/greeting"), "bonjour\n")
        }
        _ => Reply::text("That is all."),
    }
}

fn asks_builds_reviews(programs: &AgentPrograms, program: &Program) {
    let sandbox = Sandbox::new();
    let (repo, _api) = (sandbox.repo(), sandbox.real_agents(programs, greeter));
    let review = "review: {evaluators: [{name: manners, prompt: Judge the greeting.}]}";
    let plan = format!("repo: repo, retries: 0, agent: {}, prompt: Greet.", program.agent);
    let run = sandbox.run(&format!("{{{plan}, {review}, {AGENTS}}}")).in_state(RunState::Waiting);
    assert_eq!(run.task(".").waiting.as_ref().unwrap().detail, "In which language?");

    sandbox.retake(&["answer", &run.id, ".", "French, please."]).ok();
    let run = sandbox.wait(&run.id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "greeting"]);
    assert_eq!(
        (&*repo.show(&run.branch, "greeting"), &*run.summary),
        ("bonjour", "Greet in French")
    );
    let jobs: Vec<_> = run.task(".").jobs.iter().filter(|job| !job.agent.is_empty()).collect();
    let [asked, built, reviewed] = jobs[..] else { panic!("{jobs:#?}") };
    assert_eq!(
        (&asked.task_session_id, reviewed.phase()),
        (&built.task_session_id, Phase::Evaluate)
    );
    let each_request = asked.usage.unwrap().cost_usd() / 2.0;
    for (job, requests) in [(asked, 2), (built, 3), (reviewed, 3)] {
        assert_used(job, program, program.tokens, requests);
        assert!((job.usage.unwrap().cost_usd() - each_request * requests as f64).abs() < 1e-5);
    }
    let logs = sandbox.retake(&["logs", &run.id]).ok().says(&["report_verdict", "That is all."]);
    assert!(!logs.stdout.lines().any(|line| line.starts_with(r#"{"jsonrpc""#)), "{logs}");
}

/// The API answers once, and from then on fails with `status`.
fn meets(programs: &AgentPrograms, program: &Program, status: u16) {
    let sandbox = Sandbox::new();
    let api = ModelApi::start(move |request| match request.tool_results.len() {
        0 => Reply::shell("touch half"),
        _ => Reply::Error {
            status,
            headers: vec![("retry-after-ms".into(), "1".into())],
            body: None,
        },
    });
    let (repo, api) = (sandbox.repo(), api.unwrap());
    sandbox.give_agents(programs.environment_without_retries(&api, sandbox.root()).unwrap());
    let plan = format!("repo: repo, agent: {}, fallback: [spare], prompt: Work.", program.agent);
    let id = sandbox.submit(&format!("{{{plan}, {AGENTS}}}"));
    let run = sandbox.wait(&id);

    let jobs: Vec<_> = run.task(".").jobs.iter().filter(|job| job.agent == program.agent).collect();
    let [job] = jobs[..] else { panic!("{jobs:#?}") };
    let failure = job.failure.as_ref().unwrap();
    let expected = match status {
        401 => (FailureKind::Permanent, FailureCause::BadCredentials),
        429 => (FailureKind::RateLimited, FailureCause::Unspecified),
        _ => (FailureKind::RateLimited, FailureCause::Outage),
    };
    assert_eq!((failure.kind(), failure.cause()), expected, "{}", failure.message);
    if status == 401 {
        assert_used(job, program, program.before_a_bad_key, 1);
        assert_holds(&run.failed().task(".").failure, &[program.advice]);
    } else {
        assert_used(job, program, program.before_a_pause, 1);
        assert_eq!(repo.files(&run.completed().branch), ["README.md", "half"]);
    }
}

#[track_caller]
fn assert_used(job: &JobRecord, program: &Program, counted: Counted, requests: u64) {
    let Usage { cost_usd, tokens, incomplete, .. } = job.usage.unwrap_or_default();
    let times = |count| [INPUT_TOKENS, CACHE_READ_TOKENS, OUTPUT_TOKENS].map(|each| each * count);
    let expected = match counted {
        All => (Some(times(requests)), false),
        LastRequest => (Some(times(1)), true),
        Marked => (None, true),
        Nothing => (None, false),
    };
    assert_eq!(
        (tokens.map(|it| [it.input, it.cache_read, it.output]), incomplete),
        expected,
        "{job:?}"
    );
    assert_eq!(cost_usd > Some(0.0), program.reports_dollars, "{job:?}");
}
