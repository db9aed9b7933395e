//! Logs as a person reads them.

use retake_agents::{Kind, Renderer};
use serde_json::{Value, json};

use crate::acp::{says, update};

fn shown(kind: Kind, lines: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut renderer = Renderer::new(kind);
    let shown: Vec<_> = lines.into_iter().flat_map(|l| renderer.render(&l.to_string())).collect();
    [shown, renderer.finish()].concat()
}

fn claude(role: &str, block: Value) -> Value {
    json!({"type": role, "message": {"content": [block]}})
}

#[test]
fn claude_is_shown_as_text_calls_clipped_results_and_errors() {
    let input = json!({"command": "cd src\nmake", "timeout": 5});
    let lines = [
        json!({"type": "system", "subtype": "init"}),
        claude("assistant", json!({"type": "text", "text": "First\nSecond"})),
        claude("assistant", json!({"type": "tool_use", "name": "Bash", "input": input})),
        claude("user", json!({"type": "tool_result", "content": "1\n2\n3\n4\n5\n6\n"})),
        json!({"type": "result", "is_error": true, "result": "Overloaded"}),
    ];
    let result = ["  1", "  2", "  3", "  4", "  … 2 more lines"];
    let expected = [&["First", "Second", "> Bash cd src make"], &result[..], &["! Overloaded"]];
    assert_eq!(shown(Kind::Claude, lines), expected.concat());
}

#[test]
fn codex_shows_a_command_when_it_starts_and_its_output_when_it_ends() {
    let item = json!({
        "type": "command_execution", "command": "make",
        "aggregated_output": "no rule\n", "exit_code": 2,
    });
    let lines = ["turn.started", "item.started", "item.completed"];
    let lines = lines.map(|kind| json!({"type": kind, "item": item}));
    assert_eq!(shown(Kind::Codex, lines), ["> shell make", "  no rule", "! exit code 2"]);
}

#[test]
fn the_pieces_of_an_acp_message_are_joined_into_lines() {
    let call = update("tool_call", json!({"title": "Read a.txt", "status": "pending"}));
    let noise = update("usage_update", json!({}));
    let lines = [says("Let me "), noise, says("look.\nHe"), says("re."), call, says("Done.")];
    assert_eq!(shown(Kind::Acp, lines), ["Let me look.", "Here.", "> Read a.txt", "Done."]);
}

#[test]
fn a_long_call_is_clipped_and_escapes_never_reach_the_terminal() {
    let input = json!({"command": format!("\u{1b}[2J{}", "é".repeat(5000))});
    let call = claude("assistant", json!({"type": "tool_use", "name": "Bash", "input": input}));
    let line = shown(Kind::Claude, [call]).concat();
    assert!(line.starts_with("> Bash \u{fffd}[2Jé") && line.ends_with('…'), "{line}");
    assert_eq!(line.chars().count(), 201);
}

#[test]
fn what_is_not_of_the_programs_format_passes_through() {
    for kind in [Kind::Command, Kind::Claude, Kind::Codex, Kind::Acp] {
        for line in ["", "  warning: low disk", r#"{"type":"novelty"}"#, r#"{"type":"assis"#] {
            assert_eq!(Renderer::new(kind).render(line), [line]);
        }
    }
}
