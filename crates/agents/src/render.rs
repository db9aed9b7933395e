//! An agent's output as a person would want to read it.

use serde_json::Value;

use crate::{Kind, adapters, json};

const MAX_WIDTH: usize = 200;
const MAX_RESULT_LINES: usize = 4;
/// How much of an unfinished line is held back, in bytes.
const MAX_HELD: usize = 4096;

/// Something in a line of output that is worth showing.
pub(crate) enum Entry {
    /// A whole message of the agent's.
    Text(String),
    /// A piece of a message, which may end in the middle of a word.
    Fragment(String),
    Call {
        tool: String,
        subject: String,
    },
    Result(String),
    Error(String),
    Note(String),
}

impl Entry {
    /// A call, shown by the argument that says most about it.
    pub(crate) fn call(tool: &str, input: &Value) -> Self {
        const TELLING: [&str; 7] =
            ["command", "file_path", "pattern", "path", "url", "query", "description"];
        let subject = match (TELLING.iter().find_map(|key| input[key].as_str()), input) {
            (Some(argument), _) => argument.to_owned(),
            (None, Value::Object(arguments)) if !arguments.is_empty() => input.to_string(),
            (None, _) => String::new(),
        };
        Self::Call { tool: tool.to_owned(), subject }
    }

    fn lines(&self) -> Vec<String> {
        match self {
            Self::Text(text) | Self::Fragment(text) => text.lines().map(printable).collect(),
            Self::Call { tool, subject } => vec![one_line(&format!("> {tool} {subject}"))],
            Self::Result(text) => {
                let mut lines = text.trim_end().lines();
                let shown = lines.by_ref().take(MAX_RESULT_LINES);
                let mut shown: Vec<_> = shown.map(|line| format!("  {}", clip(line))).collect();
                match lines.count() {
                    0 => {}
                    1 => shown.push("  … 1 more line".to_owned()),
                    more => shown.push(format!("  … {more} more lines")),
                }
                shown
            }
            Self::Error(text) => text.lines().map(|l| format!("! {}", printable(l))).collect(),
            Self::Note(text) => vec![one_line(&format!("· {text}"))],
        }
    }
}

/// Keeps what was escaped in JSON from reaching a terminal as commands.
fn printable(line: &str) -> String {
    line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

fn clip(line: &str) -> String {
    match line.char_indices().nth(MAX_WIDTH) {
        Some((end, _)) => printable(&line[..end]) + "…",
        None => printable(line),
    }
}

fn one_line(text: &str) -> String {
    clip(&text.split_whitespace().take(MAX_WIDTH).collect::<Vec<_>>().join(" "))
}

/// Turns the log of one job into lines for a person: what the agent said, a line for each tool
/// call, the start of each result, and errors.
#[derive(Debug)]
pub struct Renderer {
    kind: Kind,
    /// The start of a line that the agent is sending in pieces.
    held: String,
    /// The last line, if that was a call. Some ACP agents name a call again with each update to it.
    last_call: Option<String>,
}

impl Renderer {
    /// A renderer for the output of an agent of this kind.
    pub fn new(kind: Kind) -> Self {
        Self { kind, held: String::new(), last_call: None }
    }

    /// The lines to show for the log's next line, all without line breaks. Bookkeeping gives none.
    /// A line that is not of the program's format comes back unchanged.
    pub fn render(&mut self, line: &str) -> Vec<String> {
        let entries =
            json::parse_line(line).and_then(|line| (adapters::of(self.kind).render)(&line));
        let Some(entries) = entries else {
            return self.finish().into_iter().chain([line.to_owned()]).collect();
        };
        entries.iter().flat_map(|entry| self.show(entry)).collect()
    }

    /// What was held back in case more of it came. Call this at the end of the log.
    pub fn finish(&mut self) -> Vec<String> {
        Entry::Text(std::mem::take(&mut self.held)).lines()
    }

    fn show(&mut self, entry: &Entry) -> Vec<String> {
        let is_call = self.kind == Kind::Acp && matches!(entry, Entry::Call { .. });
        let call = is_call.then(|| entry.lines().concat());
        if std::mem::replace(&mut self.last_call, call) == self.last_call && is_call {
            return Vec::new();
        }
        let Entry::Fragment(piece) = entry else {
            return [self.finish(), entry.lines()].concat();
        };
        self.held.push_str(piece);
        if self.held.len() > MAX_HELD {
            return self.finish();
        }
        let unfinished = self.held.split_off(self.held.rfind('\n').map_or(0, |at| at + 1));
        Entry::Text(std::mem::replace(&mut self.held, unfinished)).lines()
    }
}
