//! The ids and times of new events.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use retake_core::Time;
use sha2::{Digest, Sha256};

/// A ULID whose random part comes from `identity`, so that the same fact always gets the same id.
pub fn event_id(time: Time, identity: &str) -> String {
    const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    let millis = u128::from((time.0 / 1_000).unsigned_abs()) % (1 << 48);
    let digest = Sha256::digest(identity);
    let bits = digest.iter().take(10).fold(millis, |bits, &byte| bits << 8 | u128::from(byte));
    (0..26).rev().map(|place| char::from(DIGITS[(bits >> (5 * place)) as usize % 32])).collect()
}

/// A time as Spec Kitty writes it.
pub fn written(time: Time) -> String {
    format(Offset::UTC.to_datetime(Timestamp::from_microsecond(time.0).unwrap_or_default()))
}

/// `time`, or else the first time that sorts after `latest`. The log is ordered by its times as
/// text, and `latest` may come from a fast clock, another zone or another notation.
pub fn after(latest: &str, time: Time) -> Option<String> {
    let clock = latest.split(['Z', 'z']).next().and_then(|clock| clock.parse::<DateTime>().ok());
    let steps = [SignedDuration::from_micros(1), SignedDuration::from_secs(1)];
    let later = steps.into_iter().filter_map(|step| clock?.checked_add(step).ok()).map(format);
    [written(time)].into_iter().chain(later).find(|candidate| candidate.as_str() > latest)
}

fn format(time: DateTime) -> String {
    format!("{time:.6}+00:00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_starts_with_its_time_and_depends_only_on_its_fact() {
        let id = |identity| event_id(Time(1_469_918_176_385_000), identity);
        assert_eq!((&id("a")[..10], id("a").len()), ("01ARYZ6S41", 26));
        assert_eq!(id("a"), id("a"));
        assert_ne!(id("a"), id("b"));
    }

    #[test]
    fn a_new_time_sorts_after_the_latest_in_any_notation() {
        for (latest, expected) in [
            ("", Some("1970-01-01T00:00:01.000000+00:00")),
            ("2030-01-01T10:00:00.000005+00:00", Some("2030-01-01T10:00:00.000006+00:00")),
            ("2030-01-01T10:00:00+02:00", Some("2030-01-01T10:00:00.000001+00:00")),
            ("2030-01-01T10:00:00Z", Some("2030-01-01T10:00:01.000000+00:00")),
            ("yesterday", None),
        ] {
            assert_eq!(after(latest, Time(1_000_000)).as_deref(), expected, "{latest}");
        }
    }
}
