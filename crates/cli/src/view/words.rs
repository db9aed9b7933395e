//! The words for states, amounts and times.

use std::time::{Duration, UNIX_EPOCH};

use retake_core::Money;
use retake_core::run;
use retake_proto::Timestamp;
use retake_proto::time::to_micros;
use retake_proto::v1::{Finding, Phase, Rejection, RejectionCause, Run, RunState, Task, Usage};

use super::line::{Line, Tone};

/// `1 task`, `2 tasks`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first characters of a commit's id.
pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// A task's path in a sentence, where a lone dot would be lost.
pub fn task_name(path: &str) -> &str {
    if path == "." { "(root)" } else { path }
}

/// `a, b, c`, or with more than `most` tasks, `a, b and 5 more`.
pub fn paths(tasks: &[&Task], most: usize) -> String {
    let named: Vec<_> = tasks.iter().take(most).map(|task| task_name(&task.path)).collect();
    match tasks.len() - named.len() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// A shell command in a sentence.
pub fn code(command: &str) -> String {
    format!("`{}`", command.trim())
}

/// Where a finding is, as it stands before the finding's text.
pub fn place(finding: &Finding) -> String {
    match (finding.file.as_str(), finding.line) {
        ("", _) => String::new(),
        (file, 0) => format!("{file}: "),
        (file, line) => format!("{file}:{line}: "),
    }
}

/// A phase as a noun, as agents see it in `RETAKE_PHASE`.
pub fn phase(phase: Phase) -> String {
    run::Phase::try_from(phase).map_or("unspecified", run::Phase::name).to_owned()
}

/// A kind of warning, in a few words.
pub fn warning(kind: retake_proto::v1::WarningKind) -> String {
    kind.as_str_name().trim_start_matches("WARNING_KIND_").replace('_', " ").to_lowercase()
}

/// What a task is doing in a phase.
pub fn doing(phase: Phase) -> &'static str {
    run::Phase::try_from(phase).map_or("running", run::Phase::activity)
}

/// Why a candidate did not land. The reason of a review or a person says by itself who rejected it.
pub fn rejection(rejection: &Rejection) -> Line {
    let gate = match rejection.cause() {
        RejectionCause::Check | RejectionCause::MergedCheck => "rejected by a check",
        RejectionCause::Conflict => "merge conflict",
        _ if rejection.reason.is_empty() => "rejected",
        RejectionCause::Review | RejectionCause::Person | RejectionCause::Unspecified => {
            return Line::of(Tone::Bad, &rejection.reason);
        }
    };
    let separator = if rejection.reason.is_empty() { "" } else { ": " };
    Line::of(Tone::Bad, gate).plain(separator).plain(&rejection.reason)
}

/// A run's state, in its colour.
pub fn run_state(state: RunState) -> Line {
    let (tone, word) = match state {
        RunState::Unspecified => (Tone::Faint, "unknown"),
        RunState::Running => (Tone::Busy, "running"),
        RunState::Waiting => (Tone::Attention, "waiting"),
        RunState::Completed => (Tone::Good, "completed"),
        RunState::Failed => (Tone::Bad, "failed"),
        RunState::Cancelled => (Tone::Faint, "cancelled"),
        RunState::Deleting => (Tone::Faint, "deleting"),
    };
    Line::of(tone, word)
}

/// The dollars in `usage`, if it has any. An estimate has `~` before it.
pub fn dollars(usage: Option<&Usage>) -> Option<String> {
    let mark = if usage?.estimated { "~" } else { "" };
    Some(format!("{mark}{}", Money::from_usd(usage?.cost_usd?)))
}

/// The same, with `≥` before it if more was spent than is known.
pub fn dollars_so_far(usage: Option<&Usage>, unpriced_jobs: u64) -> Option<String> {
    let bound = if lacks_dollars(usage?, unpriced_jobs) { "≥" } else { "" };
    Some(format!("{bound}{}", dollars(usage)?))
}

fn lacks_dollars(usage: &Usage, unpriced_jobs: u64) -> bool {
    unpriced_jobs > 0 || (usage.estimated && usage.incomplete)
}

/// What a run cost. What was not reported is never shown as zero.
pub fn cost(run: &Run) -> String {
    let unpriced_jobs = run.progress.unwrap_or_default().unpriced_jobs;
    match dollars(run.usage.as_ref()).zip(run.usage) {
        None => "unknown".to_owned(),
        Some((money, usage)) if lacks_dollars(&usage, unpriced_jobs) => format!("at least {money}"),
        Some((money, _)) => money,
    }
}

/// `950 tokens`, `12.3k tokens`, `4.5M tokens`.
pub fn tokens(number: u64) -> String {
    match number {
        0..1_000 => count(number, "token"),
        1_000..999_950 => format!("{:.1}k tokens", number as f64 / 1e3),
        _ => format!("{:.1}M tokens", number as f64 / 1e6),
    }
}

/// The time from `start` to `end`, in its two largest units.
pub fn between(start: &Timestamp, end: &Timestamp) -> String {
    span(to_micros(end).saturating_sub(to_micros(start)) / 1_000_000)
}

/// That many seconds, in their two largest units. Clocks differ, so less than zero is zero.
pub fn span(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let (minutes, hours) = (seconds / 60, seconds / 3_600);
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3_600 => format!("{minutes}m{:02}s", seconds % 60),
        3_600..86_400 => format!("{hours}h{:02}m", minutes % 60),
        _ => format!("{}d{:02}h", hours / 24, hours % 24),
    }
}

/// A time in RFC 3339, to the millisecond.
pub fn utc(time: &Timestamp) -> String {
    /// The last that the format can spell, at the end of the year 9999.
    const LATEST_MICROS: i64 = 253_402_300_799_000_000;
    let since_epoch = Duration::from_micros(to_micros(time).clamp(0, LATEST_MICROS).unsigned_abs());
    humantime::format_rfc3339_millis(UNIX_EPOCH + since_epoch).to_string()
}

/// How long ago `time` was.
pub fn ago(time: Option<&Timestamp>, now: &Timestamp) -> String {
    time.map(|time| format!("{} ago", between(time, now))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::Progress;

    use super::*;

    #[test]
    fn a_cost_that_was_not_reported_is_never_zero() {
        let run = |cost_usd, unpriced_jobs| Run {
            usage: Some(Usage { cost_usd, ..Usage::default() }),
            progress: Some(Progress { unpriced_jobs, ..Progress::default() }),
            ..Run::default()
        };
        assert_eq!(cost(&run(None, 3)), "unknown");
        assert_eq!(cost(&run(Some(1.5), 1)), "at least $1.50");
        assert_eq!(cost(&run(Some(0.0), 0)), "$0.00");
    }

    #[test]
    fn an_estimate_is_marked_and_from_too_few_tokens_is_a_lower_bound() {
        let usage = Usage { cost_usd: Some(1.5), estimated: true, ..Usage::default() };
        assert_eq!(dollars_so_far(Some(&usage), 0).unwrap(), "~$1.50");
        let usage = Some(Usage { incomplete: true, ..usage });
        assert_eq!(cost(&Run { usage, ..Run::default() }), "at least ~$1.50");
    }

    #[test]
    fn a_span_shows_its_two_largest_units() {
        assert_eq!([-5, 59, 61, 3_660, 90_000].map(span), ["0s", "59s", "1m01s", "1h01m", "1d01h"]);
    }

    #[test]
    fn tokens_are_rounded() {
        assert_eq!([1, 12_345, 999_999].map(tokens), ["1 token", "12.3k tokens", "1.0M tokens"]);
    }
}
