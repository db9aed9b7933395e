//! The pieces that reports are made of: titled lists of tasks, long texts and findings.

use retake_proto::v1::{Finding, Severity, Task};

use super::line::{Line, Tone, block};
use super::words::{self, count, task_name};

/// How much of each part a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// Rows of the tree.
    pub rows: usize,
    /// Entries in a section, and findings of one task.
    pub(super) items: usize,
    /// Lines of one text.
    lines: usize,
}

impl Detail {
    /// What a person reads at a glance.
    pub const BRIEF: Self = Self { rows: 60, items: 10, lines: 10 };
    /// Everything.
    pub const FULL: Self = Self { rows: usize::MAX, items: usize::MAX, lines: usize::MAX };
}

/// A task's path, at the start of its entry.
pub fn name(task: &Task) -> Line {
    Line::of(Tone::Strong, format!("  {}", task_name(&task.path)))
}

/// The lines under a title, or nothing if there are none.
pub fn titled(title: &str, mut lines: Vec<Line>) -> Vec<Line> {
    if !lines.is_empty() {
        lines.insert(0, Line::of(Tone::Strong, title));
    }
    lines
}

/// An entry for each of the first tasks, and a count of the rest.
pub fn section<'a>(
    title: &str,
    tasks: impl Iterator<Item = &'a Task>,
    detail: Detail,
    describe: impl Fn(&Task) -> Vec<Line>,
) -> Vec<Line> {
    titled(title, first_few("  ", tasks, "more task", detail, describe))
}

/// The lines of the first entries, and a count of the rest.
pub fn first_few<T>(
    indent: &str,
    mut entries: impl Iterator<Item = T>,
    noun: &str,
    detail: Detail,
    describe: impl Fn(T) -> Vec<Line>,
) -> Vec<Line> {
    let mut lines: Vec<_> = entries.by_ref().take(detail.items).flat_map(describe).collect();
    lines.extend(left_out(indent, entries.count(), noun));
    lines
}

fn left_out(indent: &str, number: usize, noun: &str) -> Option<Line> {
    let text = format!("{indent}… {} (see `status --all`)", count(number, noun));
    (number > 0).then(|| Line::of(Tone::Faint, text))
}

/// The first line of a text and its end, which is where a failing command says why.
pub fn excerpt(indent: &str, text: &str, detail: Detail) -> Vec<Line> {
    let mut lines = Vec::from(block(indent, Tone::Plain, text));
    if lines.len() > detail.lines {
        let cut = 1..lines.len() + 2 - detail.lines;
        lines.splice(cut.clone(), left_out(indent, cut.len(), "line"));
    }
    lines
}

/// A task's findings, as a list below its name.
pub fn findings(findings: &[Finding], detail: Detail) -> Vec<Line> {
    first_few("    ", findings.iter(), "more finding", detail, |found| finding(found, detail))
}

fn finding(finding: &Finding, detail: Detail) -> Vec<Line> {
    let severity = match finding.severity() {
        Severity::Minor => "minor",
        Severity::Critical => "critical",
        Severity::Major | Severity::Unspecified => "",
    };
    let tags: Vec<_> = [&finding.source, severity].into_iter().filter(|t| !t.is_empty()).collect();
    let tags = if tags.is_empty() { String::new() } else { format!("[{}] ", tags.join(", ")) };
    let (first, rest) = finding.text.split_once('\n').unwrap_or((&finding.text, ""));
    let first =
        Line::of(Tone::Faint, format!("    - {tags}")).plain(words::place(finding)).plain(first);
    [vec![first], excerpt("      ", rest.trim_start_matches('\n'), detail)].concat()
}
