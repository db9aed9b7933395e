//! Durations as people write them.

use std::time::Duration;

use super::PlanError;
use super::error::printable;

/// Reads `90s`, `1h30m`, `1.5h`, `2 days` or, as seconds, `90`.
pub fn parse_duration(text: &str) -> Result<Duration, PlanError> {
    let text = text.trim();
    let refuse = |why: &str| PlanError::new(format!("`{}` {why}", printable(text)));
    // With short numbers no sum comes near an overflow, on which `humantime` can panic.
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && !c.is_whitespace());
    if text.len() > 64 || numbers.any(|n| n.matches(|c: char| c.is_ascii_digit()).count() > 10) {
        return Err(refuse("is too long for a duration; write one such as `1h30m`"));
    }
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(refuse("could mean minutes or months; write `m` for minutes, or use `d`"));
    }
    let unit = if text.bytes().all(|b| b.is_ascii_digit() || b == b'.') { "s" } else { "" };
    humantime::parse_duration(&(text.to_lowercase() + unit))
        .map_err(|_| refuse("is not a duration; write one such as `90s`, `1h30m` or `2d`"))
}
