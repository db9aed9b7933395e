//! Claude Code.

use std::{fs, thread};

use retake_agents::{Action, Cause, Invocation, Kind, Resume};
use retake_testkit::model_api::Reply;
use retake_testkit::{AgentPrograms, with_agent_programs};
use serde_json::json;

use super::{Bench, assert_answers, subagent};
use crate::replay::{cause, subagents};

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
        let invocation = bench.without_retries(programs, "Begin.");
        bench.env.push(("API_TIMEOUT_MS".into(), "500".into()));
        assert_eq!(cause(&bench.run(&invocation).conclusion), Cause::Outage);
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
