//! Everything that the command line prints goes through here.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;

use crate::exit::{Exit, stop};
use crate::view::line::{Line, Tone, block, is_dangerous};

/// Prints lines on standard output.
pub fn print(lines: impl IntoIterator<Item = Line>) -> Result<()> {
    bytes(paint(lines, console::colors_enabled()).as_bytes())
}

/// Prints lines on standard error. Nothing depends on their arriving.
pub fn note(lines: impl IntoIterator<Item = Line>) {
    let _ = io::stderr().write_all(paint(lines, console::colors_enabled_stderr()).as_bytes());
}

/// Prints a warning on standard error.
pub fn warn(text: impl Display) {
    note([Line::of(Tone::Attention, "warning: ").plain(text)]);
}

/// Prints an error, with its causes, on standard error.
pub fn error(error: &anyhow::Error) {
    let mut lines = block("", Tone::Plain, &format!("{error:#}"));
    let first = Line::of(Tone::Bad, "error: ").append(lines.pop_front().unwrap_or_default());
    note([first].into_iter().chain(lines));
}

/// Prints a value as indented JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    bytes(harmless_json(&serde_json::to_string_pretty(value)?).as_bytes())
}

/// Prints a value as one line of JSON.
pub fn json_line(value: &impl Serialize) -> Result<()> {
    bytes(harmless_json(&serde_json::to_string(value)?).as_bytes())
}

/// Prints a reply that is one list. Unlike the generated code, it keeps the field when empty.
pub fn json_list(field: &str, items: &[impl Serialize]) -> Result<()> {
    json(&std::collections::BTreeMap::from([(field, items)]))
}

/// Prints exactly these bytes on standard output.
pub fn bytes(data: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(data).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => stop(Exit::OutputClosed, error),
        _ => stop(Exit::Failure, format!("cannot write to standard output: {error}")),
    })
}

/// Whether standard output is a terminal that can redraw.
pub fn is_terminal() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The width of the terminal, if standard output is one.
pub fn width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

fn paint(lines: impl IntoIterator<Item = Line>, colour: bool) -> String {
    lines.into_iter().map(|line| line.paint(colour) + "\n").collect()
}

/// JSON escapes only the C0 controls. The others can occur only in strings, so escaping them too
/// leaves the value as it was.
fn harmless_json(json: &str) -> String {
    let mut harmless = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c != '\n' && is_dangerous(c) {
            let _ = write!(harmless, "\\u{:04x}", u32::from(c));
        } else {
            harmless.push(c);
        }
    }
    harmless + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_value_but_no_control_character() {
        let text = "a\u{9b}2J\u{1b}[0m\u{202e}\n";
        let printed = harmless_json(&serde_json::to_string(text).unwrap());
        assert!(printed.trim_end().bytes().all(|byte| byte.is_ascii_graphic()), "{printed}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
    }
}
