//! Writing Markdown in which quoted text cannot pass for instructions.

use crate::outcome::{Finding, Severity};

/// A prompt in the making.
#[derive(Default)]
pub(super) struct Page(String);

impl Page {
    pub(super) fn heading(&mut self, title: &str) {
        self.paragraph(&format!("# {title}"));
    }

    pub(super) fn paragraph(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.0.push_str(text);
            self.0.push_str(if text.ends_with('\n') { "\n" } else { "\n\n" });
        }
    }

    /// A label, and then text that an agent or a program wrote: after it if it is one line, and
    /// otherwise in a fence that it cannot close.
    pub(super) fn quote(&mut self, label: &str, text: &str) {
        let text = text.trim_end();
        if !text.contains('\n') {
            return self.paragraph(format!("{label} {text}").trim_end());
        }
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest + 1));
        self.paragraph(&format!("{label}\n{fence}\n{text}\n{fence}"));
    }

    /// A finding, after a marker such as its number.
    pub(super) fn finding(&mut self, marker: &str, finding: &Finding) {
        let severity = match finding.severity {
            Severity::Minor => "minor",
            Severity::Major => "major",
            Severity::Critical => "critical",
        };
        let place = match (finding.file.as_str(), finding.line) {
            ("", _) => String::new(),
            (file, 0) => format!(" {}:", file.escape_debug()),
            (file, line) => format!(" {}:{line}:", file.escape_debug()),
        };
        self.quote(
            &format!("{marker} [{severity}, from {}]{place}", finding.source),
            &finding.text,
        );
    }

    pub(super) fn finish(mut self) -> String {
        self.0.pop();
        self.0
    }
}
