//! What is accepted, and what it means.

use std::time::Duration;

use super::assert_refused;
use crate::Money;
use crate::plan::*;

pub const FULL: &str = r#"title: Add JSON output
repo: .
base: main
exchange: ../scratch.git
copy: [.env]
labels: { team: search }
author: { name: Retake, email: retake@example.com }
agents:
  script: { command: "./fix.sh" }
  strong: { kind: claude, model: opus, args: [--verbose] }
  pinned: { kind: acp, program: /opt/acp, env: { KEY: { secret: vendor }, MODE: é😀 } }
agent: script
setup: npm ci
timeout: 1h
idle_timeout: 0
setup_timeout: 90
retries: 1
max_attempts: 4
max_conflicts: 6
checks: ["npm test", { command: npm run e2e, exclusive: true }]
check_timeout: 10m
confirm_checks: false
conflict_review: none
review:
  evaluators:
    - { name: correctness, agent: strong, prompt: Does it work? }
  arbiter: { agent: pinned, prompt: Be fair. }
runs_on: [linux]
approve_subtasks: true
format: npm run format
protect: [tests/*, "!tests/new"]
setup_inputs: package*.json
workdir: web
sandbox: { read: ~/sdk, write: [/srv], env: [NPM_TOKEN], network: [] }
warm: false
cold_check: false
prompt: |
  Finish
  the feature.
approval: true
budget: { usd: 20.5, tokens: 5000000, jobs: 200 }
tasks:
  - { key: model, prompt: Add the type., split: true }
  - { key: flag, prompt: Add the flag., needs: [model] }
"#;

fn full_settings() -> Settings {
    let evaluator = Evaluator {
        name: "correctness".into(),
        agent: Some("strong".into()),
        prompt: "Does it work?".into(),
    };
    let arbiter = Arbiter::Agent {
        agent: Some("pinned".into()),
        prompt: "Be fair.".into(),
        only_for_findings: false,
    };
    Settings {
        agent: "script".into(),
        escalate: [].into(),
        fallback: [].into(),
        setup: "npm ci".into(),
        timeout: Duration::from_secs(3_600),
        idle_timeout: Duration::ZERO,
        setup_timeout: Duration::from_secs(90),
        retries: 1,
        max_attempts: 4,
        max_conflicts: 6,
        checks: ["npm test".into(), Check { command: "npm run e2e".into(), exclusive: true }]
            .into(),
        check_timeout: Duration::from_secs(600),
        confirm_checks: false,
        review: Review { evaluators: vec![evaluator], arbiter, conflict_default: None }.into(),
        conflict_review: Some(Review::default().into()),
        runs_on: ["linux".into()].into(),
        approve_subtasks: true,
        format: ["npm run format".into()].into(),
        protect: ["tests/*".into(), "!tests/new".into()].into(),
        setup_inputs: ["package*.json".into()].into(),
        workdir: "web".into(),
        sandbox: crate::plan::Sandbox {
            is_on: true,
            read: vec!["~/sdk".into()],
            write: vec!["/srv".into()],
            env: vec!["NPM_TOKEN".into()],
            network: Some(Vec::new()),
        }
        .into(),
        warm: false,
        cold_check: false,
    }
}

#[test]
fn every_field_reaches_the_plan() {
    let strong = Agent {
        model: Some("opus".into()),
        args: vec!["--verbose".into()],
        ..Agent::new(AgentKind::Claude, "claude")
    };
    let env = [("KEY", EnvValue::Secret("vendor".into())), ("MODE", EnvValue::Text("é😀".into()))];
    let env = env.map(|(name, value)| (name.into(), value)).into();
    let agents = [
        ("script".into(), Agent::new(AgentKind::Command, "./fix.sh")),
        ("strong".into(), strong),
        ("pinned".into(), Agent { env, ..Agent::new(AgentKind::Acp, "/opt/acp") }),
    ];
    let task = |key: &str, prompt: &str| TaskSpec {
        key: key.into(),
        prompt: prompt.into(),
        ..TaskSpec::default()
    };
    let expected = Plan {
        base_branch: None,
        notify: Vec::new(),
        pull_request: None,
        issue: None,
        part: None,
        repo: Some(".".into()),
        base: Some("main".into()),
        exchange: Some("../scratch.git".into()),
        copy: vec![".env".into()],
        labels: [("team".into(), "search".into())].into(),
        agents: agents.into(),
        author: Some(Author { name: "Retake".into(), email: "retake@example.com".into() }),
        root: TaskSpec {
            title: "Add JSON output".into(),
            approval: true,
            budget: Budget {
                usd: Some(Money(20_500_000)),
                tokens: Some(5_000_000),
                jobs: Some(200),
            },
            overrides: Overrides::spelling_out(full_settings()),
            tasks: vec![
                TaskSpec { split: true, ..task("model", "Add the type.") },
                TaskSpec { needs: vec!["model".into()], ..task("flag", "Add the flag.") },
            ],
            ..task("", "Finish\nthe feature.\n")
        },
    };
    assert_eq!(parse(FULL), Ok(expected));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = parse(FULL).unwrap();
    for text in [FULL.to_owned(), FULL.replace('\n', "\r\n")] {
        for text in [format!("\u{feff}{text}"), text] {
            let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(parse(&decode(bytes).unwrap()).unwrap(), clean);
            }
            assert_eq!(parse(&text).unwrap(), clean);
        }
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_with_their_line() {
    assert_refused(decode(b"title: x\nprompt: caf\xe9\n"), 2, "", "not valid UTF-8");
    assert_refused(decode(b"\xff\xfea\0\n\0\0\xd8a\0"), 2, "", "not valid UTF-16");
    assert_refused(decode(b"\xff\xfea\0b"), 1, "", "not valid UTF-16");
    assert_refused(decode(b"\xff\xfe\0\0a\0\0\0"), 1, "", "UTF-32");
}

#[test]
fn loose_spellings_mean_the_same_as_strict_ones() {
    for (loose, strict) in [
        ("checks: cargo test", "checks: [cargo test]"),
        ("checks: [true]", "checks: ['true']"),
        ("checks:", ""),
        ("checks: [make]", "checks: [{command: make, exclusive: false}]"),
        ("checks: [{command: make}]", "checks: [{command: make, exclusive: false}]"),
        ("conflict_review: LIGHT", "conflict_review: {evaluators: [{name: review}]}"),
        ("agents: {a: {command: true}}", "agents: {a: {kind: command, command: 'true'}}"),
        ("agents: {a: {kind: Codex}}", "agents: {a: {kind: codex, program: codex}}"),
        ("agents: {claude: {model: m}}", "agents: {claude: {kind: claude, model: m}}"),
        (
            "agents: {gemini: {args: -d}}",
            "agents: {gemini: {kind: acp, program: gemini, args: [--acp, -d]}}",
        ),
        ("review: LIGHT", "review: {evaluators: [{name: review}]}"),
        (
            "review: {evaluators: [a], arbiter: Majority}",
            "review: {evaluators: [{name: a}], arbiter: {rule: majority}}",
        ),
        (
            "review: {preset: light, arbiter: {agent: codex}}",
            "review: {evaluators: review, arbiter: {agent: codex}}",
        ),
        ("review: standard", "review: {preset: standard}"),
        ("approval: Yes", "approval: true"),
        ("timeout: 1h30m", "timeout: 5400"),
        (
            "budget: {usd: $2, tokens: 5e6, jobs: 1_000}",
            "budget: {usd: 2.0, tokens: 5000000, jobs: 1000}",
        ),
        (
            "labels: {1.10: 007, no: on, null: 0x1F}",
            "labels: {'1.10': '007', 'no': 'on', 'null': '0x1F'}",
        ),
        ("title: !!str null", "title: 'null'"),
        ("$schema: plan.json\n---\n# the end", ""),
    ] {
        let [loose, strict] =
            [loose, strict].map(|text| parse(&format!("prompt: p\n{text}")).unwrap());
        assert_eq!(loose, strict);
    }
}

#[test]
fn keys_stay_as_they_were_written() {
    let plan = parse(
        "tasks:\n- {key: 1.10, prompt: a}\n- {key: 1.1, prompt: b}\n- {key: no, prompt: c}\n\
         - {key: 007, prompt: d, needs: [1.10, no]}",
    );
    let tasks = plan.unwrap().root.tasks;
    assert_eq!(
        tasks.iter().map(|task| &task.key).collect::<Vec<_>>(),
        ["1.10", "1.1", "no", "007"]
    );
    assert_eq!(tasks[3].needs, ["1.10", "no"]);
}

#[test]
fn a_tasks_own_fields_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = "
x-a: &a { retries: 1, checks: &checks [make] }
x-b: &b { retries: 2, prompt: merged, agent: codex }
tasks:
  - { key: one, prompt: own, <<: [*a, *b] }
  - { !!merge <<: *b, key: two, checks: *checks }";
    let plain = "
tasks:
  - { key: one, prompt: own, retries: 1, checks: [make], agent: codex }
  - { key: two, prompt: merged, retries: 2, checks: [make], agent: codex }";
    assert_eq!(parse(merged).unwrap(), parse(plain).unwrap());
}

#[test]
fn json_is_read_with_tabs_nulls_and_surrogate_pairs() {
    let json = "{\n\t\"prompt\":\"a\\/\\ud83d\\ude00\",\n\t\"repo\": null,\n\t\"checks\": [\n\t\t\"x\"\n\t]\n}";
    assert_eq!(parse(json).unwrap(), parse("prompt: a/😀\nchecks: x").unwrap());
}

#[test]
fn an_empty_list_of_checks_overrides_the_inherited_one() {
    let plan = parse("prompt: p\nchecks: []").unwrap();
    assert_eq!(plan.root.overrides.checks, Some([].into()));
}

#[test]
fn durations_are_read_as_people_write_them() {
    for (text, seconds) in [
        ("90", 90),
        ("90s", 90),
        ("1h30m", 5_400),
        ("1H 30min", 5_400),
        ("1.5h", 5_400),
        ("2 days", 172_800),
        ("0", 0),
    ] {
        assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
    }
    for text in [
        "",
        "-1",
        "1h30",
        "1:30",
        "soon",
        "18446744073709551615s1000ms",
        "18446 74407 37095 51615s1000ms",
    ] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
    assert!(parse_duration("30M").unwrap_err().cause.contains("minutes or months"));
}

#[test]
fn the_examples_are_valid() {
    let mut plans = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap()
    {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let text = std::fs::read_to_string(&path).unwrap();
            assert_eq!(parse(&text).err(), None, "{}", path.display());
            plans += 1;
        }
    }
    assert!(plans >= 4);
}

#[test]
fn the_plans_in_the_reference_are_valid() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/plans.md");
    let page = std::fs::read_to_string(path).unwrap();
    let blocks: Vec<_> =
        page.split("```").filter_map(|block| block.strip_prefix("yaml\n")).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let is_whole = block.lines().any(|line| line.starts_with("prompt:") || line == "tasks:");
        let error = if is_whole { parse(block).err() } else { parse_defaults(block).err() };
        assert_eq!(error, None, "{block}");
    }
}
