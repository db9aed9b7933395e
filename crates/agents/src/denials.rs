//! What an agent was not allowed to do, and whether that was all of its work.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Failure;
use crate::progress::MAX_TRACKED;

/// The most tools that a failure names.
const MAX_NAMED: usize = 8;
/// The most denied calls that a conclusion lists.
const MAX_LISTED: usize = 50;
const MAX_TARGET_CHARS: usize = 200;
const MAX_FILES_PER_CALL: usize = 8;

/// What a tool can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It only looks. Whether it is allowed says nothing about the work.
    Reads,
    /// It delegates or describes work. Being denied is a bad sign, but being allowed is no work.
    Accompanies,
    Changes,
}

impl Effect {
    /// The effect of an MCP tool, from a name or title that holds the tool's own name.
    pub(crate) fn of_mcp_tool(name: &str) -> Self {
        if name.contains("report_summary") { Self::Accompanies } else { Self::Changes }
    }
}

/// A call that could change something.
#[derive(Debug)]
struct Call {
    /// How many such calls came before it.
    position: usize,
    tool: String,
    /// Its file or its command, if that is known.
    target: String,
    /// The files that it plainly writes.
    files: Vec<String>,
    is_denied: bool,
    has_failed: bool,
}

#[derive(Debug)]
pub(crate) struct Denials {
    working_dir: PathBuf,
    calls: HashMap<String, Call>,
    denied_tools: BTreeSet<String>,
}

impl Denials {
    pub(crate) fn new(working_dir: &Path) -> Self {
        let working_dir = working_dir.to_owned();
        Self { working_dir, calls: HashMap::new(), denied_tools: BTreeSet::new() }
    }

    pub(crate) fn called(&mut self, call_id: &str, tool: &str, effect: Effect) {
        let position = self.calls.len();
        if effect == Effect::Changes && position < MAX_TRACKED {
            self.calls.entry(call_id.to_owned()).or_insert_with(|| Call {
                position,
                tool: clip(tool),
                target: String::new(),
                files: Vec::new(),
                is_denied: false,
                has_failed: false,
            });
        }
    }

    /// Takes a call's target from its `input`, if that has one.
    pub(crate) fn described(&mut self, call_id: &str, input: &Value) {
        let Some(call) = self.calls.get_mut(call_id) else { return };
        let relative = |file: &str| {
            let file = Path::new(file.trim_start_matches("./"));
            clip(&file.strip_prefix(&self.working_dir).unwrap_or(file).to_string_lossy())
        };
        let file = ["file_path", "notebook_path", "path"].iter().find_map(|it| input[it].as_str());
        if let Some(command) = input["command"].as_str() {
            call.target = clip(command);
            call.files = redirections(command).take(MAX_FILES_PER_CALL).map(relative).collect();
        } else if let Some(file) = file {
            call.target = relative(file);
            call.files = vec![call.target.clone()];
        }
    }

    pub(crate) fn failed(&mut self, call_id: &str) {
        if let Some(call) = self.calls.get_mut(call_id) {
            call.has_failed = true;
        }
    }

    pub(crate) fn denied(&mut self, call_id: &str, tool: &str, effect: Effect) {
        self.called(call_id, tool, effect);
        if let Some(call) = self.calls.get_mut(call_id) {
            call.is_denied = true;
        }
        if effect != Effect::Reads && self.denied_tools.len() < MAX_NAMED {
            self.denied_tools.insert(tool.to_owned());
        }
    }

    /// Fails if something was denied, and nothing that could change something was allowed.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.denied_tools.is_empty() || self.calls.values().any(|call| !call.is_denied) {
            return Ok(());
        }
        let tools: Vec<_> = self.denied_tools.iter().map(String::as_str).collect();
        Err(Failure::tools_denied(&tools.join(", ")))
    }

    /// The denied calls in their order, without those that a later call made good by doing the same
    /// or by writing the same files.
    pub(crate) fn outstanding(&self) -> Vec<String> {
        let mut calls: Vec<_> = self.calls.values().collect();
        calls.sort_by_key(|call| call.position);
        let (mut settled, mut written, mut outstanding) = (HashSet::new(), HashSet::new(), vec![]);
        for call in calls.into_iter().rev().filter(|call| call.is_denied || !call.has_failed) {
            let name = format!("{} {}", call.tool, call.target).trim_end().to_owned();
            let is_settled = !settled.insert(name.clone())
                || !call.files.is_empty() && call.files.iter().all(|file| written.contains(file));
            if !call.is_denied {
                written.extend(&call.files);
            } else if !is_settled {
                outstanding.push(name);
            }
        }
        outstanding.into_iter().rev().take(MAX_LISTED).collect()
    }
}

/// The start of `text`, on one line.
fn clip(text: &str) -> String {
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    text.trim().chars().take(MAX_TARGET_CHARS).map(printable).collect()
}

/// The files to which a shell command sends its output.
fn redirections(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next());
    let files = words.map(|word| word.trim_matches(['"', '\'', ';']));
    files.filter(|file| !file.starts_with('&') && !file.starts_with("/dev/"))
}
