//! Protobuf's times, to and from the standard library's. Values out of range are clamped.

use std::time::{Duration, SystemTime};

use crate::Timestamp;

/// The present.
pub fn now() -> Timestamp {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    from_micros(i64::try_from(since_epoch.as_micros()).unwrap_or(i64::MAX))
}

/// The time that many microseconds after the Unix epoch.
pub fn from_micros(micros: i64) -> Timestamp {
    Timestamp {
        seconds: micros.div_euclid(1_000_000),
        nanos: micros.rem_euclid(1_000_000) as i32 * 1_000,
    }
}

/// Microseconds since the Unix epoch.
pub fn to_micros(time: &Timestamp) -> i64 {
    time.seconds.saturating_mul(1_000_000).saturating_add(i64::from(time.nanos / 1_000))
}

/// A duration as a message.
pub fn from_duration(duration: Duration) -> crate::Duration {
    crate::Duration {
        seconds: i64::try_from(duration.as_secs()).unwrap_or(i64::MAX),
        nanos: duration.subsec_nanos() as i32,
    }
}

/// A message as a duration. A negative one is zero.
pub fn to_duration(duration: &crate::Duration) -> Duration {
    let seconds = Duration::from_secs(u64::try_from(duration.seconds).unwrap_or(0));
    seconds.saturating_add(Duration::from_nanos(u64::try_from(duration.nanos).unwrap_or(0)))
}

/// A time of `retake-core` as a message.
pub fn from_time(time: retake_core::Time) -> Timestamp {
    from_micros(time.0)
}

/// A message as a time of `retake-core`.
pub fn to_time(time: Timestamp) -> retake_core::Time {
    retake_core::Time(to_micros(&time))
}
