//! The real Claude Code, Codex and Gemini CLI, started by their adapters, against a scripted API.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use retake_agents::{Action, Cause, Invocation, Kind, McpServer, Renderer, Resume, Usage};
use retake_testkit::model_api::{
    CACHE_READ_TOKENS, Call, INPUT_TOKENS, ModelApi, OUTPUT_TOKENS, Reply, Request,
};
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::driver::{self, Run};
use crate::replay::{cause, subagents, unix_time};

struct Bench {
    /// Neither in a repository nor in `/tmp`, which would make Codex's options needless.
    dir: TempDir,
    api: ModelApi,
    env: Vec<(String, OsString)>,
    kind: Kind,
}

impl Bench {
    fn new(
        programs: &AgentPrograms,
        kind: Kind,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let dir = TempDir::new_in("/var/tmp").unwrap();
        let api = ModelApi::start(script).unwrap();
        let env = programs.environment(&api, dir.path()).unwrap();
        let bench = Self { dir, api, env, kind };
        for dir in ["work", "bin", TASK_DIR] {
            fs::create_dir(bench.path(dir)).unwrap();
        }
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn put_on_path(&mut self, name: &str, script: &str) {
        let bin = self.path("bin");
        fs::write(bin.join(name), format!("#!/bin/bash\n{script}\n")).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        let (_, path) = self.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
        *path = format!("{}:{}", bin.display(), path.display()).into();
    }

    fn invocation(&self, prompt: &str) -> Invocation {
        let calls = self.path(TASK_DIR).join("calls").display().to_string();
        let mut invocation = Invocation {
            writable_dirs: vec![self.path(TASK_DIR)],
            mcp_server: Some(McpServer {
                program: "/bin/sh".into(),
                args: vec![concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp_server.sh").into()],
                env: vec![("CALLS".into(), calls)],
            }),
            budget_micro_usd: Some(5_000_000),
            ..Invocation::new(self.kind, self.path("work"), prompt)
        };
        if self.kind == Kind::Acp {
            invocation.program = Some("gemini".into());
            invocation.args = vec!["--acp".into()];
        }
        invocation
    }

    /// An invocation after which the program does not try a failed request again.
    fn without_retries(&mut self, prompt: &str) -> Invocation {
        let mut invocation = self.invocation(prompt);
        match self.kind {
            Kind::Claude => self.env.push(("CLAUDE_CODE_MAX_RETRIES".into(), "0".into())),
            Kind::Codex => {
                let none = |of| format!("--config=model_providers.scripted.{of}_max_retries=0");
                invocation.args.extend(["request", "stream"].map(none));
            }
            _ => {
                let file = "home/.gemini/settings.json";
                let mut settings: Value = self.read(file).parse().unwrap();
                settings["general"]["maxAttempts"] = 1.into();
                fs::write(self.path(file), settings.to_string()).unwrap();
            }
        }
        invocation
    }

    fn run(&self, invocation: &Invocation) -> Run {
        driver::run(invocation, &self.env)
    }
}

/// A name that goes wrong if any adapter fails to quote it.
const TASK_DIR: &str = "the \"task\", é=1";

fn assert_answers(usage: Usage, answers: u64) {
    assert_eq!(
        [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens],
        [INPUT_TOKENS, CACHE_READ_TOKENS, OUTPUT_TOKENS].map(|tokens| Some(tokens * answers))
    );
}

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
        let invocation = bench.without_retries("Begin.");
        assert_eq!(cause(&bench.run(&invocation).conclusion), expected, "{status}");
    }
}

fn names_a_refused_connection(programs: &AgentPrograms, kind: Kind) {
    let mut bench = Bench::new(programs, kind, |_| Reply::text("Nobody should be asking."));
    let invocation = bench.without_retries("Begin.");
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

fn subagent(description: &str, background: bool) -> Call {
    let prompt = format!("You are {description}.");
    Call::Subagent { description: description.into(), prompt, background }
}

#[test]
fn claude_reports_parallel_background_and_nested_subagents() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Claude, |request| {
            let says = |text| request.user_text.contains(text);
            match request.tool_results.len() {
                0 if says("Delegate.") => {
                    Reply::Calls(vec![subagent("outer", false), subagent("aside", true)])
                }
                0 if says("You are outer.") => Reply::Calls(vec![subagent("inner", false)]),
                0 => Reply::shell("true"),
                _ => Reply::text("Done."),
            }
        });
        let run = bench.run(&bench.invocation("Delegate."));

        assert_eq!(run.conclusion.outcome.as_deref(), Ok("Done."));
        assert_eq!(run.conclusion.subagents, []);
        let rows = subagents(&run.actions, &run.conclusion);
        let row = |name| rows.iter().find(|row| row.description.as_deref() == Some(name)).unwrap();
        assert_eq!(rows.len(), 3);
        assert_eq!(row("inner").parent_tool_call_id.as_ref(), Some(&row("outer").tool_call_id));
        for (name, is_async) in [("outer", false), ("inner", false), ("aside", true)] {
            assert_eq!(row(name).is_async, Some(is_async));
            assert_eq!(row(name).tool_status.as_deref(), Some("completed"));
            assert_eq!(row(name).tool_use_count, Some(1));
            assert!(row(name).model.is_some(), "{name}");
        }
        assert_answers(run.conclusion.usage, bench.api.requests().len() as u64);
        let state = run.actions.iter().rfind(|a| matches!(a, Action::Finished | Action::Working));
        assert_eq!(state, Some(&Action::Finished));
    });
}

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
fn claude_stops_at_what_is_left_of_the_budget() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Claude, |_| Reply::shell("true"));
        let run = bench.run(&Invocation { budget_micro_usd: Some(0), ..bench.invocation("Loop.") });
        assert_eq!(cause(&run.conclusion), Cause::SpendingCap);
        assert!(run.conclusion.usage.cost_micro_usd > Some(0));

        let args = vec!["--max-budget-usd".into(), "0.0001".into()];
        let run = bench.run(&Invocation { args, ..bench.invocation("Loop.") });
        assert_eq!(cause(&run.conclusion), Cause::CapReached);
    });
}

#[test]
fn claude_goes_on_from_a_spending_cap_also_in_another_directory() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Claude, |request| {
            match (request.user_text.contains("Carry on."), request.tool_results.len()) {
                (false, _) => Reply::shell("echo first >>steps"),
                (true, 1) => Reply::shell("echo second >>steps"),
                (true, _) => Reply::text("Done."),
            }
        });
        let capped =
            Invocation { budget_micro_usd: Some(1), ..bench.invocation("Begin the work.") };
        let first = bench.run(&capped).conclusion;
        assert_eq!(cause(&first), Cause::SpendingCap);
        assert_answers(first.usage, 1);

        let working_dir = bench.path("elsewhere");
        fs::rename(bench.path("work"), &working_dir).unwrap();
        let session_id = first.session_id.clone().unwrap();
        let resume = Some(Resume { session_id, earlier_usage: first.usage });
        let second =
            bench.run(&Invocation { resume, working_dir, ..bench.invocation("Carry on.") });
        let second = second.conclusion;

        assert_eq!(second.outcome.as_deref(), Ok("Done."));
        assert_eq!(second.session_id, first.session_id);
        assert!(bench.api.requests().last().unwrap().user_text.contains("Begin the work."));
        assert_answers(second.usage, 2);
        assert_eq!(second.usage.cost_micro_usd, first.usage.cost_micro_usd.map(|cost| cost * 2));
        // The answer that passed the cap was paid for. Claude Code starts a tool while the answer
        // still streams, so it may or may not have run that one's.
        let steps = bench.read("elsewhere/steps");
        assert!(["second\n", "first\nsecond\n"].contains(&steps.as_str()), "{steps}");
    });
}

#[test]
fn claude_stops_at_a_spending_cap_even_when_the_answer_that_passed_it_was_its_last() {
    with_agent_programs(|programs| {
        let bench = Bench::new(programs, Kind::Claude, |_| Reply::text("Done."));
        let run =
            bench.run(&Invocation { budget_micro_usd: Some(1), ..bench.invocation("Begin.") });
        assert_eq!(cause(&run.conclusion), Cause::SpendingCap);
    });
}

#[test]
fn an_api_that_never_answers_claude_is_an_outage() {
    with_agent_programs(|programs| {
        let mut bench = Bench::new(programs, Kind::Claude, |_| {
            loop {
                thread::park();
            }
        });
        bench.env.push(("API_TIMEOUT_MS".into(), "500".into()));
        let invocation = bench.without_retries("Begin.");
        assert_eq!(cause(&bench.run(&invocation).conclusion), Cause::Outage);
    });
}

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
fn claude_fails_when_the_users_own_rules_deny_all_its_work() {
    with_agent_programs(|programs| {
        let bench =
            Bench::new(programs, Kind::Claude, |request| match request.tool_results.len() {
                0 => Reply::shell("touch made"),
                _ => Reply::text("Done."),
            });
        let args = vec!["--disallowedTools".into(), "Bash(touch:*)".into()];
        let run = bench.run(&Invocation { args, ..bench.invocation("Make it.") });
        assert_eq!(cause(&run.conclusion), Cause::ToolsDenied);
        let offered = run.log.iter().find(|line| line.contains(r#""subtype":"init""#)).unwrap();
        assert!(offered.contains("NotebookEdit") && !offered.contains("EnterWorktree"));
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

/// Claude Code, with a model that writes each of `files` in turn.
fn writing(programs: &AgentPrograms, files: &'static [&str]) -> Bench {
    Bench::new(programs, Kind::Claude, |request| match files.get(request.tool_results.len()) {
        Some(&file) => Reply::write(file, "text\n"),
        None => Reply::text("Done."),
    })
}

#[test]
fn claude_writes_the_settings_of_a_projects_tools_and_other_denials_are_listed() {
    with_agent_programs(|programs| {
        const FILES: &[&str] = &[
            ".npmrc",
            "web/.husky/pre-commit",
            "lefthook.yml",
            ".claude/settings.json",
            "../home/.npmrc",
            ".yarnrc",
        ];
        let bench = writing(programs, FILES);
        fs::create_dir(bench.path("home/.claude")).unwrap();
        let rules = json!({"permissions": {"deny": ["Edit(.yarnrc)"]}}).to_string();
        fs::write(bench.path("home/.claude/settings.json"), rules).unwrap();

        let conclusion = bench.run(&bench.invocation("Write.")).conclusion;

        let written = FILES.iter().filter(|file| bench.path("work").join(file).exists());
        assert_eq!(written.copied().collect::<Vec<_>>(), FILES[..3]);
        assert_eq!(conclusion.outcome.as_deref(), Ok("Done."));
        let outside = format!("Write {}", bench.path("home/.npmrc").display());
        assert_eq!(conclusion.denied, ["Write .claude/settings.json", &outside, "Write .yarnrc"]);
    });
}

#[test]
fn the_hook_that_a_denial_advises_lets_claude_write_its_own_settings() {
    with_agent_programs(|programs| {
        let bench = writing(programs, &[".claude/settings.json"]);
        let failure = bench.run(&bench.invocation("Write.")).conclusion.outcome.unwrap_err();
        assert!(failure.message.contains("`PermissionRequest` hook"), "{failure}");

        let allow =
            json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
        let command = format!("echo '{}'", json!({"hookSpecificOutput": allow}));
        let hook =
            json!({"matcher": "Write|Edit", "hooks": [{"type": "command", "command": command}]});
        let args =
            vec!["--settings".into(), json!({"hooks": {"PermissionRequest": [hook]}}).to_string()];
        let conclusion = bench.run(&Invocation { args, ..bench.invocation("Write.") }).conclusion;
        assert_eq!(conclusion.denied, [""; 0]);
        assert_eq!(bench.read("work/.claude/settings.json"), "text\n");
    });
}
