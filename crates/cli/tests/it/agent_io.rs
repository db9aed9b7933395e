//! What goes into an agent and what comes out, however badly it behaves.

use retake_proto::v1::{FailureKind, TaskState};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, eventually, is_alive};

/// How Claude Code says that it has succeeded.
const RESULT: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"result":"All done","total_cost_usd":0.25}'"#;
/// A task for a script called `mimic`, whose output is read as Claude Code's.
const MIMIC: &str = "{repo: repo, agents: {claude: {program: mimic}}, prompt: Work.}";

fn build_log(sandbox: &Sandbox, run: &str) -> Vec<u8> {
    sandbox.retake(&["logs", run, "--phase=build", "--raw"]).ok().bytes
}

#[test]
fn an_agent_that_reads_to_the_end_gets_the_prompt_and_then_end_of_file() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", r#"cat >"$SANDBOX/input""#);
    sandbox.run("{agent: builder, prompt: Say `$(date)` & 'hello'.}").completed();
    assert_holds(&sandbox.read("input"), &["Say `$(date)` & 'hello'."]);
    assert_eq!(sandbox.read("input"), sandbox.starts()[0].prompt);
}

#[test]
fn a_huge_prompt_arrives_whole_and_not_through_the_environment() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", r#"cat >"$SANDBOX/input"; env >"$SANDBOX/environment""#);
    for size in [200 << 10, 3 << 20] {
        let prompt: String = (0..size / 8).map(|number| format!("w{number:06x}é")).collect();
        sandbox.run(&format!("{{agent: builder, prompt: {prompt}}}")).completed();
        assert!(sandbox.read("input").contains(&prompt), "{size} bytes did not arrive whole");
        assert!(sandbox.read("environment").len() < 16 << 10);
    }
}

#[test]
fn a_line_of_100_mb_is_cut_in_bounded_memory_and_the_result_after_it_is_read() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let line = "dd if=/dev/zero bs=1000000 count=100 2>/dev/null | tr '\\0' x";
    sandbox.program("mimic", &format!("{line}; touch work; hold printed; echo; {RESULT}"));
    let id = sandbox.submit(MIMIC);
    let gate = sandbox.gate("printed");
    gate.reached(1);
    if cfg!(target_os = "linux") {
        let processes = sandbox.processes();
        let supervisor = processes.iter().find(|it| it.command.contains(" supervise ")).unwrap();
        assert!(peak_kib(supervisor.pid) < 80_000, "{} KiB", peak_kib(supervisor.pid));
    }
    gate.open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(run.usage.unwrap().cost_usd, Some(0.25));
    let log = String::from_utf8(build_log(&sandbox, &id)).unwrap();
    assert!(log.len() < 20 << 20, "{} bytes were kept", log.len());
    assert_holds(&log.replace("xx", ""), &["left out", "All done"]);
}

fn peak_kib(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn logs_keep_a_split_character_and_bytes_that_are_not_utf_8() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", r"printf 'caf\303'; hold half; printf '\251 \377\376\n'");
    let id = sandbox.submit("{agent: builder, prompt: Print.}");
    let gate = sandbox.gate("half");
    gate.reached(1);
    eventually("the first half is stored", || build_log(&sandbox, &id).ends_with(b"caf\xc3"));
    gate.open();
    sandbox.wait(&id).completed();
    assert_eq!(build_log(&sandbox, &id), b"caf\xc3\xa9 \xff\xfe\n");
    sandbox.retake(&["logs", &id]).ok().says(&["café"]);
}

#[test]
fn nul_in_an_error_a_summary_or_a_finding_stops_no_task_on_sqlite() {
    nul_stops_no_task(Setup::one_process());
}

#[test]
fn nul_in_an_error_a_summary_or_a_finding_stops_no_task_on_postgresql() {
    let Some(setup) = Setup::one_process().postgres() else { return };
    nul_stops_no_task(setup);
}

fn nul_stops_no_task(setup: Setup) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = setup.start(&sandbox);
    // No argument can hold NUL, so these reports are made by MCP.
    let call = |tool: &str, arguments: &str| {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        let call = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        format!(r"printf '%s\n' '{call}' | retake mcp")
    };
    let summary = call("report_summary", r#"{"summary":"Before\u0000after"}"#);
    let reject =
        r#"{"decision":"reject","findings":[{"file":"a\u0000b","text":"in\u0000finding"}]}"#;
    let reject = call("report_verdict", reject);
    sandbox.agent("builder", &format!("echo $RETAKE_ATTEMPT >attempt; {summary}"));
    sandbox.agent(
        "reviewer",
        &format!("if grep -q 2 attempt; then {reject}; else retake report verdict approve; fi"),
    );
    sandbox.program("check", r"printf 'in\0check\n'; ! grep -q 1 attempt");
    let review = "{evaluators: [{name: only, agent: reviewer}]}";
    let plan =
        format!("{{repo: repo, agent: builder, checks: check, review: {review}, prompt: Go.}}");
    let run = sandbox.run(&plan).completed();
    assert_holds(&run.summary, &["Before", "after"]);
    assert_holds(&repo.git(&["log", "-1", "--format=%B", &run.branch]), &["Before", "after"]);
    let findings = &run.attempts(".")[1].rejection.as_ref().unwrap().findings;
    assert_holds(&findings[0].text, &["in", "finding"]);

    sandbox.agent("crasher", r"printf 'in\0error\n' >&2; exit 1");
    let run = sandbox.run("{agent: crasher, retries: 0, prompt: Go.}").failed();
    assert_holds(&run.task(".").failure, &["error"]);
}

#[test]
fn an_agent_that_gives_its_result_and_never_exits_is_ended_and_its_success_kept() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("mimic", &format!("echo work >file; {RESULT}; hold for-good"));
    let run = sandbox.run(MIMIC).completed();
    assert_eq!(repo.show(&run.branch, "file"), "work");
    let [start] = &sandbox.starts()[..] else { panic!("it was started again") };
    assert!(!is_alive(start.pid));
}

#[test]
fn an_agent_that_exits_while_a_child_holds_its_output_keeps_its_success() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "hold for-good & echo $! >child");
    let run = sandbox.run("{repo: repo, agent: builder, prompt: Work.}").completed();
    assert!(!is_alive(repo.show(&run.branch, "child").parse().unwrap()));
    assert_eq!(sandbox.starts().len(), 1);
}

#[test]
fn only_the_agent_that_stays_silent_is_stopped_and_the_reason_is_given() {
    let sandbox = Sandbox::new();
    // The slow one starts first and ends last, so it outlasts the limit whatever the load.
    sandbox.agent(
        "slow",
        r#"touch "$SANDBOX/begun"; until [ -e "$SANDBOX/enough" ]; do sleep 1; echo .; done"#,
    );
    sandbox
        .agent("silent", r#"until [ -e "$SANDBOX/begun" ]; do echo .; sleep 0.1; done; hold it"#);
    let id = sandbox.submit(
        "
        idle_timeout: 5s
        retries: 0
        tasks:
          - {key: slow, agent: slow, prompt: Work.}
          - {key: silent, agent: silent, prompt: Work.}",
    );
    sandbox.status_when(&id, "the silent one has failed", |run| {
        run.task("silent").state() == TaskState::Failed
    });
    sandbox.write("enough", "");

    let run = sandbox.wait(&id).failed();
    assert_eq!(run.task("slow").state(), TaskState::Completed);
    assert_holds(&run.task("silent").failure, &["printed nothing", "idle_timeout"]);
    assert_eq!(run.task("silent").jobs[0].failure.as_ref().unwrap().kind(), FailureKind::TimedOut);
}

#[test]
#[cfg(target_os = "linux")]
fn no_child_outlives_its_job_though_it_leaves_the_group_or_ignores_sigterm() {
    let sandbox = Sandbox::new();
    sandbox.program("child", r#"echo $$ >>"$SANDBOX/children"; exec hold for-good"#);
    sandbox.agent(
        "builder",
        "exec >/dev/null 2>&1
         setsid child &
         (trap '' TERM; exec child) &
         (trap '' TERM; setsid child &)
         hold leave",
    );
    let id = sandbox.submit("{agent: builder, prompt: Work.}");
    sandbox.gate("for-good").reached(3);
    sandbox.gate("leave").open();
    sandbox.wait(&id).completed();
    let children = sandbox.read("children");
    let alive: Vec<_> = children.lines().map(|pid| is_alive(pid.parse().unwrap())).collect();
    assert_eq!(alive, [false; 3]);
}

#[test]
fn a_job_has_the_variables_of_the_shell_that_submitted_it_but_not_retakes_own() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.retake(&["list"]).ok();
    sandbox.set_env("FLAVOUR", "mint");
    sandbox.set_env("RETAKE_TOKEN", "not-for-agents");
    sandbox.agent("builder", r#"env >"$SANDBOX/environment""#);
    let run =
        sandbox.run("{repo: repo, agent: builder, tasks: [{key: a, prompt: Go.}]}").completed();
    let environment = sandbox.read("environment");
    let (id, base) =
        (format!("RETAKE_RUN={}", run.id), format!("RETAKE_BASE={}", repo.rev("main")));
    let fixed = ["FLAVOUR=mint", "RETAKE_TASK=a\n", "RETAKE_ATTEMPT=1\n", "RETAKE_PHASE=build"];
    assert_holds(&environment, &fixed);
    assert_holds(&environment, &[&id, &base]);
    assert!(!environment.contains("not-for-agents"), "{environment}");
}

#[test]
fn a_secret_reaches_its_agent_and_is_masked_in_the_log() {
    let sandbox = Sandbox::new();
    sandbox.write("data/executor/secrets/default/api", "swordfish-42\n");
    sandbox.program("teller", r#"test "$KEY" = swordfish-42; echo "the key is $KEY""#);
    let agents = "{teller: {command: teller, env: {KEY: {secret: api}}}}";
    let run = sandbox.run(&format!("{{agents: {agents}, agent: teller, prompt: Go.}}")).completed();
    assert_eq!(build_log(&sandbox, &run.id), b"the key is ***\n");
}
