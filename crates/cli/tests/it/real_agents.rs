//! The real Claude Code, Codex and Gemini CLI, with only their model scripted.

use retake_proto::v1::{AgentKind, Phase, Run, RunState, Task, WaitReason};
use retake_testkit::model_api::{Call, OUTPUT_TOKENS, Protocol, Reply, Request};
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::json;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

/// A builder whose first greeting is too curt for its reviewer.
fn greeter(request: &Request) -> Reply {
    let says = |text| request.user_text.contains(text);
    match (says("Judge the greeting."), request.tool_results.as_slice()) {
        (true, []) => Reply::shell("cat greeting"),
        (true, [seen]) if seen.contains("good morning") => {
            Reply::mcp("report_verdict", json!({"decision": "approve"}))
        }
        (true, [_]) => {
            let findings = json!([{"file": "greeting", "line": 1, "text": "Too curt."}]);
            Reply::mcp("report_verdict", json!({"decision": "reject", "findings": findings}))
        }
        (false, []) if says("Too curt.") => Reply::shell("echo good morning >greeting"),
        (false, []) => Reply::shell("echo hi >greeting"),
        (false, [_]) => Reply::mcp("report_summary", json!({"summary": "Greet the reader"})),
        _ => Reply::text("That is all."),
    }
}

/// Has `builder`'s work rejected, fixed and approved by `reviewer`, and gives what the model saw.
fn goes_through_review(
    programs: &AgentPrograms,
    builder: &str,
    reviewer: &str,
) -> (Run, Vec<Request>) {
    let sandbox = Sandbox::new();
    let (repo, api) = (sandbox.repo(), sandbox.real_agents(programs, greeter));
    let run = sandbox
        .run(&format!(
            "
            repo: repo
            agent: {builder}
            prompt: Write a greeting.
            review:
              evaluators: [{{name: manners, agent: {reviewer}, prompt: Judge the greeting.}}]"
        ))
        .completed();

    assert_eq!(repo.show(&run.branch, "greeting"), "good morning");
    assert_eq!(repo.files(&run.branch), ["README.md", "greeting"]);
    assert_eq!(repo.git(&["log", "-1", "--format=%s", &run.branch]), "Greet the reader");
    assert_eq!(run.attempts(".")[0].rejection.as_ref().unwrap().findings[0].text, "Too curt.");
    assert_eq!(output_tokens(&run), OUTPUT_TOKENS * api.requests().len() as u64);
    let logs = sandbox.retake(&["logs", &run.id]).ok();
    let logs = logs.says(&["echo hi >greeting", "report_verdict", "That is all."]);
    assert!(!logs.stdout.lines().any(|line| line.starts_with("{\"")), "{logs}");
    (run, api.requests())
}

fn output_tokens(run: &Run) -> u64 {
    run.usage.unwrap().tokens.unwrap().output
}

fn kinds(task: &Task) -> Vec<(Phase, AgentKind)> {
    let jobs = task.jobs.iter().filter(|job| job.agent_kind() != AgentKind::Unspecified);
    jobs.map(|job| (job.phase(), job.agent_kind())).collect()
}

#[test]
fn codex_takes_a_task_through_review() {
    with_agent_programs(|programs| {
        let (run, _) = goes_through_review(programs, "codex", "codex");
        assert_eq!(run.usage.unwrap().cost_usd, None);
    });
}

#[test]
fn gemini_cli_takes_a_task_through_review() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let (repo, api) = (sandbox.repo(), sandbox.real_agents(programs, greeter));
        // It is slow to start, so it is warned beforehand and needs only one round.
        let run = sandbox.run(
            "
            repo: repo
            agent: gemini
            prompt: Write a greeting, and not hi. Too curt.
            review: {evaluators: [{name: manners, prompt: Judge the greeting.}]}",
        );
        let run = run.completed();
        assert_eq!(repo.show(&run.branch, "greeting"), "good morning");
        assert_eq!(run.summary, "Greet the reader");
        let expected = [(Phase::Build, AgentKind::Acp), (Phase::Evaluate, AgentKind::Acp)];
        assert_eq!(kinds(run.task(".")), expected);
        assert_eq!(output_tokens(&run), OUTPUT_TOKENS * api.requests().len() as u64);
        sandbox.retake(&["logs", &run.id]).ok().says(&["report_verdict", "That is all."]);
    });
}

#[test]
fn claude_code_builds_and_codex_reviews() {
    with_agent_programs(|programs| {
        let (run, requests) = goes_through_review(programs, "claude", "codex");
        let expected = [(Phase::Build, AgentKind::Claude), (Phase::Evaluate, AgentKind::Codex)];
        assert_eq!(kinds(run.task(".")), expected);
        for request in requests {
            let is_review = request.user_text.contains("Judge the greeting.");
            assert_eq!(request.protocol == Protocol::OpenAi, is_review);
        }
        assert!(run.usage.unwrap().cost_usd > Some(0.0));
        assert_eq!(run.progress.unwrap().unpriced_jobs, 2);
    });
}

#[test]
fn gemini_cli_arbitrates_and_may_dismiss_a_finding() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        sandbox.agent(
            "script",
            "[ $RETAKE_PHASE = build ] || retake report verdict reject --finding Meh.",
        );
        let _api = sandbox.real_agents(programs, |request| match request.tool_results.len() {
            0 if request.user_text.contains("Meh.") => {
                let rulings = json!([{"finding": 1, "upheld": false, "reason": "No fault."}]);
                Reply::mcp("report_verdict", json!({"decision": "approve", "rulings": rulings}))
            }
            _ => Reply::text("That is all."),
        });
        let plan =
            "{agent: script, prompt: Rest., review: {preset: light, arbiter: {agent: gemini}}}";
        let run = sandbox.run(plan).completed();
        assert_eq!(run.task(".").arbitration.as_ref().unwrap().rulings[0].reason, "No fault.");
    });
}

/// Each step counts the calls of its conversation's earlier turns, so only a resumed one goes on.
fn splitter(request: &Request) -> Reply {
    let says = |text| request.user_text.contains(text);
    let subtasks = json!({"tasks": [{"key": "words", "prompt": "Choose the words."}]});
    match (says("Split it first"), request.tool_results.len()) {
        (true, 0) => Reply::mcp("create_subtasks", subtasks),
        (true, 1) if says("Greet in French") => Reply::shell("cp words greeting"),
        (false, 0) => Reply::mcp("ask_user", json!({"question": "In which language?"})),
        (false, 1) if says("French, please.") => Reply::shell("echo bonjour >words"),
        (false, 2) => Reply::mcp("report_summary", json!({"summary": "Greet in French"})),
        _ => Reply::text("That is all."),
    }
}

#[test]
fn claude_code_splits_asks_and_resumes_after_every_service_is_killed() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let (repo, api) = (sandbox.repo(), sandbox.real_agents(programs, splitter));
        let mut servers = Setup::four_processes().start(&sandbox);
        let args = ["run", "--json", "-p", "Write a greeting.", "--split", "--review", "none"];
        let asked = sandbox.spawn(sandbox.command(&args).current_dir(repo.path())).finish();
        let run = sandbox.ended(asked).in_state(RunState::Waiting);
        let waiting = run.task("words").waiting.clone().unwrap();
        assert_eq!(
            (waiting.reason(), &*waiting.detail),
            (WaitReason::Answer, "In which language?")
        );

        servers.kill();
        servers.start();
        sandbox.retake(&["answer", &run.id, "words", "French, please."]).ok();
        let run = sandbox.wait(&run.id).completed();

        assert_eq!(repo.show(&run.branch, "greeting"), "bonjour");
        for path in [".", "words"] {
            let jobs = run.task(path).jobs.iter().filter(|job| job.phase() == Phase::Build);
            let [first, second] = jobs.collect::<Vec<_>>()[..] else { panic!("{run:?}") };
            assert_eq!(first.task_session_id, second.task_session_id);
            assert_ne!(first.turn_id, second.turn_id);
        }
        assert_eq!(output_tokens(&run), OUTPUT_TOKENS * api.requests().len() as u64);
        // Every request costs the same, and the root's first turn made two.
        let first = run.task(".").jobs.iter().find_map(|job| job.usage?.cost_usd).unwrap();
        let expected = first / 2.0 * api.requests().len() as f64;
        assert!((run.usage.unwrap().cost_usd.unwrap() - expected).abs() < 1e-5, "{run:?}");
    });
}

#[test]
fn an_acp_agent_survives_a_kill_of_its_executor_in_mid_turn() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        let api = sandbox.real_agents(programs, |request| match request.tool_results.len() {
            0 => Reply::shell("hold before"),
            1 => Reply::mcp("report_summary", json!({"summary": "Outlive the executor"})),
            2 => Reply::shell("echo hello >greeting; hold during"),
            _ => Reply::text("That is all."),
        });
        let mut servers = Setup::four_processes().start(&sandbox);
        let id = sandbox.submit("{repo: repo, agent: gemini, prompt: Greet.}");
        sandbox.gate("before").reached(1);

        // The agent asks its client for permission, and gets it, while there is no executor.
        servers.get("executor").kill();
        sandbox.gate("before").open();
        sandbox.gate("during").reached(1);
        servers.start();
        sandbox.gate("during").open();

        let run = sandbox.wait(&id).completed();
        assert_eq!(repo.show(&run.branch, "greeting"), "hello");
        assert_eq!(run.summary, "Outlive the executor");
        assert_eq!((kinds(run.task(".")).len(), api.requests().len()), (1, 4));
    });
}

#[test]
fn claude_code_is_interrupted_and_resumes_with_the_guidance() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        let api = sandbox.real_agents(programs, |request| match request.tool_results.len() {
            0 if request.user_text.contains("Greet.") => {
                Reply::shell("echo hello >greeting; hold turn")
            }
            1 if request.user_text.contains("Add a farewell.") => {
                Reply::shell("echo bye >>greeting")
            }
            _ => Reply::text("That is all."),
        });
        let id = sandbox.submit("{repo: repo, prompt: Greet.}");
        sandbox.gate("turn").reached(1);
        sandbox.retake(&["tell", &id, ".", "Add a farewell.", "--interrupt"]).ok();

        let run = sandbox.wait(&id).completed();
        assert_eq!(repo.show(&run.branch, "greeting"), "hello\nbye");
        let requests = api.requests().len() as u64;
        assert_eq!(output_tokens(&run), OUTPUT_TOKENS * requests);
        // The interrupted turn's dollars are not lost.
        let one_request = sandbox.run("prompt: Only talk.").usage.unwrap().cost_usd.unwrap();
        let cost = run.usage.unwrap().cost_usd.unwrap();
        assert!((cost - one_request * requests as f64).abs() < 1e-5, "{run:?}");
    });
}

#[test]
fn a_server_that_claude_code_leaves_running_does_not_hold_its_job() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let _api = sandbox.real_agents(programs, |request| match request.tool_results.len() {
            0 => {
                let server = json!({"command": "hold serving", "run_in_background": true});
                Reply::Calls(vec![Call::Native("Bash".into(), server)])
            }
            1 => Reply::mcp("report_summary", json!({"summary": "Start the server"})),
            _ => Reply::text("That is all."),
        });
        sandbox.set_env("RETAKE_GRACE_MS", "200");
        let run = sandbox.run("{prompt: Serve., retries: 0}").completed();
        assert_eq!(run.summary, "Start the server");
        assert!(run.usage.unwrap().cost_usd > Some(0.0));
        assert!(!sandbox.processes().iter().any(|it| it.command.contains("hold serving")));
    });
}

#[test]
fn a_bad_key_fails_at_once_and_retry_takes_the_corrected_shell() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let refusing = sandbox.real_agents(programs, |_| Reply::error(401));
        let run = sandbox.run("{prompt: Greet., retries: 5}").failed();
        assert_holds(&run.task(".").failure, &["no valid credentials", "ANTHROPIC_API_KEY"]);
        assert_eq!(kinds(run.task(".")).len(), 1);
        assert!(refusing.requests().len() < 5);

        let _accepting = sandbox.real_agents(programs, |_| Reply::text("Hello."));
        sandbox.ended(sandbox.retake(&["retry", "--json", &run.id])).completed();
    });
}

#[test]
fn claude_code_with_every_tool_denied_fails_though_it_exits_0() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let _api = sandbox.real_agents(programs, |request| match request.tool_results.len() {
            0 => Reply::shell("touch greeting"),
            _ => Reply::text("That is all."),
        });
        let plan =
            "{prompt: Greet., agents: {claude: {args: ['--disallowedTools=Bash(touch:*)']}}}";
        let run = sandbox.run(plan).failed();
        assert_holds(&run.task(".").failure, &["denied every tool", "Bash"]);
    });
}

#[test]
fn claude_code_is_stopped_in_mid_turn_at_the_budget() {
    with_agent_programs(|programs| {
        let sandbox = Sandbox::new();
        let api = sandbox.real_agents(programs, |_| Reply::shell("true"));
        let run = sandbox.run("{prompt: Never stop., budget: {usd: 0.01}}").failed();
        assert_holds(&run.task(".").failure, &["budget is spent"]);
        let job = run.task(".").jobs[0].failure.as_ref().unwrap();
        assert_holds(&job.message, &["stopped at a cap", "budget"]);
        let cost = run.usage.unwrap().cost_usd.unwrap();
        let one_request = cost / api.requests().len() as f64;
        assert!((0.01..0.01 + one_request).contains(&cost), "{cost}");

        let own_cap = "agents: {claude: {args: [--max-budget-usd=0.01]}}";
        let run = sandbox.run(&format!("{{prompt: Never stop., budget: {{usd: 1}}, {own_cap}}}"));
        assert_eq!(run.failed().usage.unwrap().cost_usd, Some(cost));
    });
}
