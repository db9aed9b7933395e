//! Finding when a rate limit lifts in a sentence that was meant for a person.

use std::time::SystemTime;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The reset time that `prose` names. Programs give it in the machine's zone unless they name one.
pub(crate) fn find(prose: &str, now: SystemTime) -> Option<SystemTime> {
    let zone = named_zone(prose).unwrap_or_else(TimeZone::system);
    find_after(prose, &Timestamp::try_from(now).ok()?.to_zoned_datetime(zone))?.try_into().ok()
}

fn named_zone(prose: &str) -> Option<TimeZone> {
    let (name, _) = prose.rsplit_once('(')?.1.split_once(')')?;
    TimeZone::get(name).ok()
}

fn find_after(prose: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let prose = prose.to_lowercase();
    let after = |markers: &[&str]| markers.iter().find_map(|m| Some(prose.split_once(m)?.1));
    if let Some(wait) = after(&["try again in ", "retry in ", "reset after "]).and_then(duration) {
        return now.timestamp().checked_add(wait).ok();
    }
    moment(after(&["try again at ", "resets "])?, now)
}

/// As in `20s.` or `2 hours 5 minutes, or upgrade`: the most words that make a duration.
fn duration(text: &str) -> Option<SignedDuration> {
    let words: Vec<_> = text.split_whitespace().take(6).collect();
    (1..=words.len()).rev().find_map(|count| {
        words[..count].join(" ").trim_end_matches(|c: char| !c.is_alphanumeric()).parse().ok()
    })
}

/// As in `7:24 am`, `7am` or `dec 26th, 2026 7:24 am`.
fn moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != ':');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(6).collect();
    let time = (0..words.len()).find_map(|at| time_of_day(&words[at..]))?;
    let candidates = match date(&words, now.year()) {
        Some((date, true)) => [date, date],
        Some((date, false)) => [date, date.with().year(date.year() + 1).build().unwrap_or(date)],
        None => [now.date(), now.date().tomorrow().ok()?],
    };
    // The seconds were cut off, so only the end of that minute is sure to be late enough.
    let end_of_minute = |date: Date| {
        let start = date.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?;
        start.timestamp().checked_add(SignedDuration::from_mins(1)).ok()
    };
    candidates.into_iter().filter_map(end_of_minute).find(|reset| *reset > now.timestamp())
}

/// The date that `words` begin with, and whether it came with its year.
fn date(words: &[&str], this_year: i16) -> Option<(Date, bool)> {
    let [month, day, next, ..] = words else { return None };
    let month = MONTHS.iter().position(|name| month.starts_with(name))? + 1;
    let day = day.trim_end_matches(char::is_alphabetic).parse().ok()?;
    let year = next.parse().ok().filter(|year| *year > 1000);
    let date = Date::new(year.unwrap_or(this_year), i8::try_from(month).ok()?, day).ok()?;
    Some((date, year.is_some()))
}

fn time_of_day(words: &[&str]) -> Option<Time> {
    let word = words.first()?;
    let clock = word.trim_end_matches(char::is_alphabetic);
    let half = match &word[clock.len()..] {
        "" => words.get(1)?,
        joined => joined,
    };
    let (hour, minute) = clock.split_once(':').unwrap_or((clock, "0"));
    let hour = hour.parse::<i8>().ok()? % 12;
    let hour = match half {
        "am" => hour,
        "pm" => hour + 12,
        _ => return None,
    };
    Time::new(hour, minute.parse().ok()?, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As read at 10:00:30 on 30 December 2030, two hours east of Greenwich.
    fn reset(prose: &str) -> Option<String> {
        let now = "2030-12-30T10:00:30+02:00[+02:00]".parse().unwrap();
        find_after(prose, &now).map(|reset| reset.to_string())
    }

    #[test]
    fn a_time_of_day_is_its_next_occurrence_in_the_local_zone() {
        assert_eq!(reset("or try again at 3:05 PM.").unwrap(), "2030-12-30T13:06:00Z");
        assert_eq!(reset("Try again at 12:10 AM.").unwrap(), "2030-12-30T22:11:00Z");
        assert_eq!(reset("limit · resets 9am").unwrap(), "2030-12-31T07:01:00Z");
    }

    #[test]
    fn the_current_minute_is_not_taken_for_tomorrow() {
        assert_eq!(reset("try again at 10:00 AM.").unwrap(), "2030-12-30T08:01:00Z");
    }

    #[test]
    fn a_date_may_come_with_or_without_its_year() {
        assert_eq!(reset("try again at Jan 2nd, 2031 7:24 AM.").unwrap(), "2031-01-02T05:25:00Z");
        assert_eq!(reset("resets Jan 3, 4pm").unwrap(), "2031-01-03T14:01:00Z");
        assert_eq!(reset("resets Dec 31 at 4:30pm").unwrap(), "2030-12-31T14:31:00Z");
    }

    #[test]
    fn a_wait_is_added_to_the_present() {
        assert_eq!(reset("Please try again in 20s. Visit").unwrap(), "2030-12-30T08:00:50Z");
        assert_eq!(reset("try again in 2 hours 5 minutes.").unwrap(), "2030-12-30T10:05:30Z");
    }

    #[test]
    fn words_without_a_time_give_none() {
        for prose in ["", "try again later", "try again at 7:99 AM", "resets soon", "retry in é"] {
            assert_eq!(reset(prose), None, "{prose}");
        }
    }
}
