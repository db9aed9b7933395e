//! What holds for every kind of agent, and for plain commands.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use retake_agents::{Action, Cause, Ending, InvalidInvocation, Invocation, Kind, Usage, start};

use crate::driver;
use crate::replay::{Replay, cause, exit, invocation};

const KINDS: [Kind; 4] = [Kind::Command, Kind::Claude, Kind::Codex, Kind::Acp];

fn run_command(command: &str, args: &[&str], prompt: &[u8]) -> driver::Run {
    let invocation = Invocation {
        program: Some(command.into()),
        args: args.iter().map(|&arg| arg.into()).collect(),
        ..Invocation::new(Kind::Command, "/", prompt)
    };
    driver::run(&invocation, &[("PATH".into(), "/usr/bin:/bin".into())])
}

#[test]
fn a_command_gets_the_whole_prompt_then_its_end_and_succeeds_by_exiting_0() {
    let run = run_command(r#"wc -c | tr -d ' '; echo "$1""#, &["$(a) b"], &vec![0xff; 3 << 20]);
    assert_eq!(run.log, ["3145728", "$(a) b"]);
    assert_eq!(run.conclusion.outcome, Ok(String::new()));
    assert_eq!(run.conclusion.usage, Usage::default());
}

#[test]
fn a_command_that_fails_is_reported_with_its_code_and_error_output() {
    let failure = run_command("echo no disk >&2; exit 7", &[], b"").conclusion.outcome.unwrap_err();
    assert_eq!(failure.message, "the agent exited with code 7. Its last error output:\nno disk");
}

#[test]
fn a_failure_quotes_only_the_end_of_a_long_error_output() {
    let stderr = "é".repeat(100_000) + "the cause";
    let conclusion = Replay::of(Kind::Command, []).end(Ending { stderr_tail: &stderr, ..exit(1) });
    let message = conclusion.outcome.unwrap_err().message;
    assert!(message.len() < 5000 && message.ends_with("the cause"));
}

#[test]
fn the_prompt_is_in_no_argument_or_variable() {
    for kind in KINDS {
        let launch = start(&invocation(kind)).unwrap().launch;
        assert!(!format!("{launch:?}").contains("Do it."), "{launch:?}");
    }
}

#[test]
fn lines_that_mean_nothing_cause_nothing() {
    let lines: [&[u8]; 9] = [
        b"",
        b"\xff\xfe\0",
        b"[1]",
        b"{}",
        br#"{"type":"result","subtype":"succ [cut]"#,
        br#"{"type":"novelty","id":99}"#,
        br#"{"type":"assistant","message":7,"item":[]}"#,
        br#"{"method":"session/update","params":null}"#,
        b"{\"text\":\"\\ud8\xc3\xa9\\",
    ];
    for kind in KINDS {
        let mut replay = Replay::of(kind, []);
        let actions: Vec<Action> = lines.iter().flat_map(|line| replay.line(line)).collect();
        assert_eq!(actions, [], "{kind}");
        assert_eq!(cause(&replay.end(exit(-9))), Cause::Other);
    }
}

#[test]
fn a_kind_with_no_usual_program_needs_one() {
    let error = start(&Invocation::new(Kind::Acp, "/work", "")).err().unwrap();
    assert!(error.to_string().contains("kind `acp` needs a `program`"), "{error}");
}

#[test]
fn a_path_that_an_agent_could_not_be_told_is_refused() {
    let dir = OsStr::from_bytes(b"/data/\xff");
    for kind in [Kind::Claude, Kind::Codex, Kind::Acp] {
        let error =
            start(&Invocation { writable_dirs: vec![dir.into()], ..invocation(kind) }).err();
        assert_eq!(error, Some(InvalidInvocation::PathNotUnicode(dir.into())));
    }
}

#[test]
fn kinds_are_known_by_their_names_in_plans() {
    assert_eq!(
        ["command", "claude", "codex", "acp"].map(|name| name.parse::<Kind>().unwrap()),
        KINDS
    );
    assert_eq!(KINDS.map(|kind| kind.to_string()), ["command", "claude", "codex", "acp"]);
    let error = "cursor".parse::<Kind>().unwrap_err().to_string();
    assert!(error.ends_with("use one of: command, claude, codex, acp"), "{error}");
}
