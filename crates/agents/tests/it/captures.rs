//! Output captured from the real programs, in the directory that `RETAKE_TEST_AGENT_STREAMS` names:
//! `NAME.jsonl`, with the exit code, error output and messages sent in `meta/NAME.json`.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use retake_agents::{Cause, Conclusion, Ending, Kind, Renderer, SubagentFrame};
use serde_json::{Value, json};

use crate::replay::{Replay, exit, figures, invocation, resuming, subagents};

/// Name, outcome, then cost in micro-dollars and input, output and cache-read tokens, where `-` is
/// unknown. A name after `<` is the capture whose session this one resumes.
const EXPECTED: &str = "
    acp-401                              credentials      -    -  -    -
    acp-429                              limit            -    -  -    -
    acp-429-usage-limit                  limit-until      -    -  -    -
    acp-cancel                           other         2000  300 20 2000
    acp-default-mode-denied              denied        4400  800 30 3000
    acp-gemini-write                     Done.            -  300 20 2000
    acp-mcp                              Done.         3600  600 30 3000
    acp-rate-warning                     Done.         1000  300 20 2000
    acp-resume-first                     Done.         3600  600 30 3000
    acp-resume                           Resumed.      5200  600 10 1000 < acp-resume-first
    acp-subagent                         Done.         4965 2100 60 6000
    acp-subagent-background              Done.        17600  700 30 3000
    acp-subagent-parallel                Done.        41600  800 30 3000
    acp-subagent-sessions                Done.        17600  700 30 3000
    acp-write                            Done.         3600  600 30 3000
    claude-401                           credentials      0    -  -    -
    claude-401-default-retries           credentials      -    -  -    -
    claude-429                           limit            0    -  -    -
    claude-429-recovers                  Done.          800  100 10 1000
    claude-429-usage-limit               limit-until      0    -  -    -
    claude-429-usage-limit-apikey        limit            0    -  -    -
    claude-bash-background               Done.         3600  600 30 3000
    claude-max-budget                    cap            800  100 10 1000
    claude-max-turns                     cap            800  100 10 1000
    claude-mcp                           Done.         2000  300 20 2000
    claude-mcp-denied                    denied        2000  300 20 2000
    claude-no-key                        credentials      0    -  -    -
    claude-no-verbose                    other            -    -  -    -
    claude-rate-warning                  Done.          400  100 10 1000
    claude-resume-first                  Done.         2000  300 20 2000
    claude-resume                        Resumed.      1600  300 10 1000 < claude-resume-first
    claude-resume-other-cwd              Resumed.      2000  400 10 1000 < claude-resume
    claude-resume-after-sigterm-first    other            -  100  1 1000
    claude-resume-after-sigterm          Resumed.      2000  200 19 1000 < claude-resume-after-sigterm-first
    claude-resume-budget-first           Done.         2000  300 20 2000
    claude-resume-budget                 Done.         3600  700 20 2000 < claude-resume-budget-first
    claude-resume-id-in-use              other            -    -  -    -
    claude-resume-unknown                session          0    -  -    - < claude-resume-first
    claude-root-bypass                   other            -    -  -    -
    claude-sigint                        other          800  100 10 1000
    claude-sigkill                       other            -  100  1 1000
    claude-sigterm                       other            -  100  1 1000
    claude-sigterm-subagent              other         3600  600 30 3000
    claude-structured                    success       2000  300 20 2000
    claude-structured-background         Done.        14000 2800 70 7000
    claude-structured-missing            Done.         2000  300 20 2000
    claude-subagent                      Done.         3335 1500 50 5000
    claude-subagent-background           Done.        10800 2100 60 6000
    claude-subagent-background-disabled  success       8000 1500 50 5000
    claude-subagent-failed               Done.         2435  600 30 3000
    claude-subagent-parallel-foreground  Done.        17600 3600 80 8000
    claude-write                         Done.         2000  300 20 2000
    claude-write-default-mode            denied        2000  300 20 2000
    claude-write-denied                  denied        2000  300 20 2000
    claude-write-partial                 Done.         2000  300 20 2000
    codex-401                            credentials      -    -  -    -
    codex-429                            limit            -    -  -    -
    codex-429-usage-limit                limit-until      -    -  -    -
    codex-mcp                            Done.            -  300 20 2000
    codex-mcp-denied                     denied           -  300 20 2000
    codex-resume-first                   Done.            -  300 20 2000
    codex-resume                         Resumed.         -  300 10 1000 < codex-resume-first
    codex-resume-unknown                 session          -    -  -    - < codex-resume-first
    codex-sigint                         other            -    -  -    -
    codex-sigterm                        other            -    -  -    -
    codex-structured                     success          -  100 10 1000
    codex-structured-invalid             success          -  100 10 1000
    codex-subagent                       Done.            -  800 30 3000
    codex-subagent-background            Done.            -  300 20 2000
    codex-subagent-parallel              Done.            - 1700 40 4000
    codex-write                          Done.            -  600 30 3000
";

/// A row for each subagent: the capture, the call, its two statuses, whether it is asynchronous,
/// and its model, tokens and tool uses. Other captures have none.
const SUBAGENTS: &str = "
    acp-default-mode-denied              toolu_002_0 failed    -              -     -                   - -
    acp-subagent                         toolu_002_0 completed completed      -     claude-haiku-5-5 1510 2
    acp-subagent-background              toolu_001_0 completed async_launched true  claude-opus-5-5     - -
    acp-subagent-parallel                toolu_002_0 completed async_launched true  claude-opus-5-5     - -
    acp-subagent-parallel                toolu_002_1 completed async_launched true  claude-opus-5-5     - -
    acp-subagent-sessions                toolu_002_0 completed idle           -     -                   - -
    claude-sigterm-subagent              toolu_001_0 cancelled running        true  claude-opus-5-6  1309 1
    claude-structured-background         toolu_001_0 completed completed      true  claude-opus-5-6  1510 2
    claude-subagent                      toolu_001_0 completed completed      false claude-haiku-5-5 1410 2
    claude-subagent-background           toolu_001_0 completed completed      true  claude-opus-5-6  1510 2
    claude-subagent-background-disabled  toolu_001_0 completed completed      false claude-opus-5-6  1410 2
    claude-subagent-failed               toolu_001_0 failed    failed         false claude-haiku-5-5 1210 1
    claude-subagent-parallel-foreground  toolu_001_0 completed completed      false claude-opus-5-6  1710 2
    claude-subagent-parallel-foreground  toolu_001_1 completed completed      false claude-opus-5-6  1510 2
    codex-subagent                       item_0      completed launched       true  -                   - -
    codex-subagent-background            item_0      completed launched       true  -                   - -
    codex-subagent-parallel              item_0      completed launched       true  -                   - -
    codex-subagent-parallel              item_1      completed launched       true  -                   - -
";

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.trim().lines().map(|row| row.split_whitespace().collect())
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn outcome(conclusion: &Conclusion) -> &str {
    match conclusion.outcome.as_deref().map_err(|failure| failure.cause) {
        Ok(message @ ("Done." | "Resumed.")) => message,
        Ok(_) => "success",
        Err(Cause::RateLimited { resets_at: None }) => "limit",
        Err(Cause::RateLimited { resets_at: Some(_) }) => "limit-until",
        Err(Cause::Outage) => "outage",
        Err(Cause::ContextOverflow) => "overflow",
        Err(Cause::SpendingCap) => "budget",
        Err(Cause::BadCredentials) => "credentials",
        Err(Cause::CapReached) => "cap",
        Err(Cause::ToolsDenied) => "denied",
        Err(Cause::NoSandbox) => "sandbox",
        Err(Cause::UnknownSession) => "session",
        Err(Cause::Other) => "other",
    }
}

fn subagent_row(name: &str, frame: SubagentFrame) -> Vec<String> {
    vec![
        name.into(),
        frame.tool_call_id,
        cell(frame.tool_status),
        cell(frame.agent_status),
        cell(frame.is_async),
        cell(frame.model),
        cell(frame.total_tokens),
        cell(frame.tool_use_count),
    ]
}

/// Gives an ACP agent's line to the adapter. The capture's client numbered its requests otherwise,
/// and did not always choose a mode.
fn feed_acp(replay: &mut Replay, mut line: Value, sent: &[Value], pending: &mut Value) {
    let was_sent = |method: &Value| sent.iter().any(|message| message["method"] == *method);
    if line.get("method").is_some() {
        return drop(replay.feed([line]));
    }
    line["id"] = pending["id"].clone();
    replay.feed([line]);
    *pending = replay.last_sent();
    if pending["method"] == "session/set_mode" && !was_sent(&pending["method"]) {
        feed_acp(replay, json!({"result": {}}), sent, pending);
    }
}

fn play(dir: &Path, name: &str, earlier: Option<&Conclusion>) -> (Conclusion, Vec<SubagentFrame>) {
    let kind: Kind = name.split('-').next().unwrap().parse().unwrap();
    let meta = fs::read(dir.join(format!("meta/{name}.json"))).unwrap();
    let meta: Value = serde_json::from_slice(&meta).unwrap();
    let mut replay = Replay::new(&earlier.map_or(invocation(kind), |earlier| {
        resuming(kind, earlier.session_id.as_ref().unwrap(), earlier.usage)
    }));
    let mut pending = json!({"id": 1});
    let mut renderer = Renderer::new(kind);
    for line in fs::read_to_string(dir.join(format!("{name}.jsonl"))).unwrap().lines() {
        assert_ne!(renderer.render(line), [line], "{name} has a line that is not understood");
        match meta["sent"].as_array() {
            Some(sent) => feed_acp(&mut replay, line.parse().unwrap(), sent, &mut pending),
            None => drop(replay.line(line)),
        }
    }
    let (finished, actions) = (replay.is_finished(), replay.actions.clone());
    let code = meta["exit"].as_i64().unwrap().try_into().unwrap();
    let stderr_tail = meta["stderr"].as_str().unwrap();
    let conclusion = replay.end(Ending { stderr_tail, ..exit(code) });
    assert!(finished || conclusion.outcome.is_err(), "{name} succeeded without finishing");
    let subagents = subagents(&actions, &conclusion);
    (conclusion, subagents)
}

#[test]
fn every_capture_gives_the_right_outcome_usage_and_subagents() {
    let Some(dir) = std::env::var_os("RETAKE_TEST_AGENT_STREAMS").map(PathBuf::from) else {
        // Not `skip`, which fails in CI: the captures are no part of the repository.
        let note = "no captures were checked: RETAKE_TEST_AGENT_STREAMS is not set";
        return writeln!(std::io::stderr(), "{note}").unwrap();
    };
    let files = fs::read_dir(&dir).unwrap().map(|file| file.unwrap().file_name());
    let names = files.filter_map(|file| Some(file.to_str()?.strip_suffix(".jsonl")?.to_owned()));
    let listed: BTreeSet<_> = rows(EXPECTED).map(|row| row[0].to_owned()).collect();
    assert_eq!(names.collect::<BTreeSet<_>>(), listed);

    let mut sessions = HashMap::<&str, Conclusion>::new();
    let mut wrong = Vec::new();
    for row in rows(EXPECTED) {
        let (name, earlier) = (row[0], row.get(7).map(|earlier| sessions[earlier].clone()));
        let (mut conclusion, frames) = play(&dir, name, earlier.as_ref());
        let figures = figures(conclusion.usage).map(cell);
        if outcome(&conclusion) != row[1] || figures != row[2..6] {
            wrong.push(format!("{name} {} {}", outcome(&conclusion), figures.join(" ")));
        }
        let found: Vec<_> = frames.into_iter().map(|frame| subagent_row(name, frame)).collect();
        if found != rows(SUBAGENTS).filter(|row| row[0] == name).collect::<Vec<_>>() {
            wrong.push(format!("{name} has the subagents {found:?}"));
        }
        conclusion.usage = conclusion.usage + earlier.map(|e| e.usage).unwrap_or_default();
        sessions.insert(name, conclusion);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
