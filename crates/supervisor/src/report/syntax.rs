//! Findings and rulings, as a command line spells them.

use retake_core::outcome::{Finding, Ruling, Severity};

/// `[severity] path:line: text`, in which the severity and the place are optional.
pub(super) fn finding(text: &str) -> Finding {
    let text = text.trim();
    let tagged = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let tagged = tagged.and_then(|(name, rest)| Some((severity(name)?, rest.trim_start())));
    let (severity, text) = tagged.unwrap_or((Severity::default(), text));
    let (file, line, text) = place(text).unwrap_or(("", 0, text));
    Finding { severity, file: file.to_owned(), line, text: text.to_owned(), ..Finding::default() }
}

pub(super) fn severity(name: &str) -> Option<Severity> {
    match name.to_ascii_lowercase().as_str() {
        "minor" => Some(Severity::Minor),
        "major" => Some(Severity::Major),
        "critical" => Some(Severity::Critical),
        _ => None,
    }
}

/// A path with a space is taken for prose, as in "it fails at 10:30: the clock wraps".
fn place(text: &str) -> Option<(&str, u32, &str)> {
    let (word, rest) = text.split_once(char::is_whitespace)?;
    let (file, line) = word.strip_suffix(':')?.split_once(':')?;
    Some((file, line.parse().ok()?, rest.trim_start())).filter(|_| !file.is_empty())
}

/// `N` or `N:REASON`.
pub(super) fn ruling(text: &str, upheld: bool) -> Result<Ruling, String> {
    let (number, reason) = text.split_once(':').unwrap_or((text, ""));
    let finding = number.trim().parse().map_err(|_| {
        format!("{number:?} is not a finding's number: write it as in `2:the reason`")
    })?;
    explained(Ruling { finding, upheld, reason: reason.trim().to_owned() })
}

pub(super) fn explained(ruling: Ruling) -> Result<Ruling, String> {
    if !ruling.upheld && ruling.reason.trim().is_empty() {
        return Err(format!("finding {} is dismissed without a reason: say why", ruling.finding));
    }
    Ok(ruling)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn severity_and_place_are_each_optional() {
        use Severity::{Critical, Major, Minor};
        for (given, expected) in [
            ("[minor] src/a.rs:12: a: b", (Minor, "src/a.rs", 12, "a: b")),
            ("[CRITICAL]loses data", (Critical, "", 0, "loses data")),
            ("a.rs:3: off by one", (Major, "a.rs", 3, "off by one")),
            ("[x] is unchecked", (Major, "", 0, "[x] is unchecked")),
            ("fails at 10:30: it wraps", (Major, "", 0, "fails at 10:30: it wraps")),
            ("a.rs:3:7: no column", (Major, "", 0, "a.rs:3:7: no column")),
            ("--force is ignored", (Major, "", 0, "--force is ignored")),
        ] {
            let Finding { severity, file, line, text, .. } = finding(given);
            assert_eq!((severity, file.as_str(), line, text.as_str()), expected);
        }
    }
}
