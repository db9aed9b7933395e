//! Agents with a structured stream, played by scripts that print Claude Code's lines.

use std::fs;

use retake_proto::v1::*;
use serde_json::{Value, json};

use crate::world::*;

fn say(line: Value) -> String {
    format!("printf '%s\\n' '{line}'\n")
}

fn init(session: &str) -> String {
    say(json!({"type": "system", "subtype": "init", "session_id": session}))
}

fn result(cost: f64) -> String {
    say(
        json!({"type": "result", "subtype": "success", "result": "All done.", "total_cost_usd": cost}),
    )
}

fn session(id: &str, cost: f64) -> Option<AgentSession> {
    Some(AgentSession {
        id: id.into(),
        total: Some(Usage { cost_usd: Some(cost), ..Usage::default() }),
    })
}

fn claude(world: &World, script: &str, session: Option<AgentSession>) -> Job {
    let program = world.script("scripted-agent", script);
    world.build_with("", |build| {
        let call = build.call.as_mut().unwrap();
        call.agent = Some(Agent { kind: AgentKind::Claude.into(), program, ..Agent::default() });
        (call.session, call.resume_prompt) = (session, "Go on.".into());
    })
}

#[test]
fn an_agent_that_stays_after_its_result_is_ended_and_its_success_is_kept() {
    let world = World::new();
    let script = format!("touch work\n{}{}exec sleep 600", init("s1"), result(0.5));
    let ended = world.run(&claude(&world, &script, None));
    assert_eq!((&*ended.built().summary, ended.cost()), ("All done.", Some(0.5)));
    assert_eq!(ended.result.session, session("s1", 0.5));
    let subject = world.repo.git(&["log", "-1", "--format=%s", &ended.built().commit]);
    assert_eq!(subject, "The task's title");
}

#[test]
fn a_huge_line_is_cut_in_bounded_memory_and_the_result_after_it_is_read() {
    let world = World::new();
    let flood = "head -c 100000000 /dev/zero; echo; grep VmHWM /proc/$PPID/status >$T/memory";
    let ended = world.run(&claude(&world, &format!("{flood}\n{}", result(0.5)), None));
    assert_eq!(ended.built().summary, "All done.");
    assert!(ended.output().contains("bytes of this line are left out\n"));
    let kib: u32 = world.read("memory").split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kib < 40 << 10, "{kib} KiB");
}

#[test]
fn standard_error_never_lands_inside_a_line() {
    let world = World::new();
    let script = format!(
        "printf '{{\"type\":'; echo warning >&2
         until grep -q warning $RETAKE_TASK_DIR/../output; do sleep 0.01; done; echo '\"other\"}}'\n{}",
        result(0.5)
    );
    let output = world.run(&claude(&world, &script, None)).output();
    assert!(output.starts_with("warning\n{\"type\":\"other\"}\n"), "{output}");
}

#[test]
fn a_resumed_job_gets_the_short_prompt_and_is_charged_only_its_own_share() {
    let world = World::new();
    let script = format!("cat >$T/prompt; echo \"$@\" >$T/args\n{}{}", init("s1"), result(3.0));
    let ended = world.run(&claude(&world, &script, session("s1", 2.0)));
    assert_eq!((ended.cost(), ended.result.session), (Some(1.0), session("s1", 3.0)));
    assert_eq!(world.read("prompt"), "Go on.");
    assert!(world.read("args").contains("--resume=s1"));
    assert!(world.read("args").contains(world.program.path().to_str().unwrap()), "the MCP server");
}

#[test]
fn an_unknown_session_is_started_afresh_with_the_whole_prompt() {
    let world = World::new();
    let unknown =
        say(json!({"type": "result", "is_error": true, "errors": ["No conversation found"]}));
    let script = format!(
        "case \"$*\" in *--resume*) {unknown} exit 1;; esac; cat - $RETAKE_PROMPT_FILE >$T/prompt\n{}{}",
        init("s2"),
        result(0.5)
    );
    let ended = world.run(&claude(&world, &script, session("s1", 2.0)));
    ended.built();
    assert_eq!((ended.cost(), ended.result.session), (Some(0.5), session("s2", 0.5)));
    assert_eq!(world.read("prompt"), "Do it.Do it.");
}

#[test]
fn a_session_whose_result_never_arrived_is_continued_and_not_charged_again() {
    let world = World::new();
    let crashing = format!("{}{}exit 1", init("s1"), result(3.0));
    assert_eq!(world.run(&claude(&world, &crashing, session("s1", 2.0))).cost(), Some(1.0));
    let ended = world.run(&claude(&world, &(init("s1") + &result(3.5)), session("s1", 2.0)));
    assert_eq!(ended.cost(), Some(0.5));
}

#[test]
fn a_rate_limit_saves_the_work_and_says_when_it_ends() {
    let world = World::new();
    let limit = json!({"status": "rejected", "resetsAt": 2_000_000_000});
    let script = format!(
        "touch work\n{}{}exit 1",
        say(json!({"type": "rate_limit_event", "rate_limit_info": limit})),
        say(json!({"type": "result", "is_error": true, "api_error_status": 429})),
    );
    let ended = world.run(&claude(&world, &script, None));
    let failure = ended.failed(FailureKind::RateLimited, "rate limit");
    assert_eq!(failure.reset_time.unwrap().seconds, 2_000_000_000);
    assert_eq!(world.repo.files(&failure.saved_commit), ["README.md", "work"]);
}

#[test]
fn a_bad_key_a_cap_and_a_missing_program_fail_for_good() {
    let world = World::new();
    let retry =
        say(json!({"type": "system", "subtype": "api_retry", "error_status": 401, "attempt": 2}));
    let ended = world.run(&claude(&world, &format!("{retry}exec sleep 600"), None));
    ended.failed(FailureKind::Permanent, "credentials");
    let capped = say(json!({"type": "result", "subtype": "error_max_turns"}));
    world.run(&claude(&world, &capped, None)).failed(FailureKind::Permanent, "cap");
    let job = claude(&world, "", None);
    fs::remove_file(world.file("scripted-agent")).unwrap();
    world.run(&job).failed(FailureKind::Permanent, "scripted-agent`, the program");
}

#[test]
fn subagents_and_the_session_are_on_disk_while_the_agent_runs() {
    let world = World::new();
    world.environment(&[("MY_TOKEN", "hunter2-shell".into())]);
    let started = say(json!({
        "type": "system", "subtype": "task_started", "task_type": "local_agent",
        "tool_use_id": "call1", "task_id": "t1", "description": "Try hunter2-shell",
    }));
    let running = world.start(&claude(&world, &format!("{}{started}{STAY}", init("s1")), None));
    until(|| fs::read(running.dir.frames()).unwrap().ends_with(b"\n"));
    let dir = running.kill();
    let frame: SubagentFrame = serde_json::from_slice(&fs::read(dir.frames()).unwrap()).unwrap();
    assert_eq!((&*frame.tool_call_id, &*frame.description), ("call1", "Try ***"));
    assert_eq!(dir.lost("killed").session.unwrap().id, "s1");
}
