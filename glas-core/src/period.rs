//! Ages, dates and times as people write them.

use std::time::Duration;

use jiff::ZonedDateTime;
use jiff::civil::{Date, DateTime};
pub use jiff::tz::TimeZone;

use crate::{Code, Error, Result, Timestamp, text};

/// A length of time: a whole number and `s`, `m`, `h`, `d` or `w`. A day is 24 hours.
pub fn age(text: &str) -> Option<Duration> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    let seconds = units.into_iter().find_map(|(unit, seconds): (char, u64)| {
        let count = text.strip_suffix([unit, unit.to_ascii_uppercase()])?.trim().parse::<u32>();
        Some(u64::from(count.ok()?) * seconds)
    });
    seconds.or((text == "0").then_some(0)).map(Duration::from_secs)
}

/// A stretch of time, which may be open at either end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// Its first moment.
    pub since: Option<Timestamp>,
    /// The first moment after it.
    pub until: Option<Timestamp>,
}

impl Period {
    /// Reads each end as an [`age`], a date, `today`, `yesterday` or a time. Whatever names no
    /// offset is in `zone`. A day belongs to the period whole, at either end.
    pub fn parse(since: Option<&str>, until: Option<&str>, zone: &TimeZone) -> Result<Self> {
        Self::parse_at(since, until, &Timestamp::now().to_zoned_datetime(zone.clone()))
    }

    fn parse_at(since: Option<&str>, until: Option<&str>, now: &ZonedDateTime) -> Result<Self> {
        let read = |name: &str, given: &str| {
            moment(given.trim(), name == "until", now).ok_or_else(|| refusal(name, given))
        };
        let since = since.map(|given| read("since", given)).transpose()?;
        let until = until.map(|given| read("until", given)).transpose()?;
        if let (Some(since), Some(until)) = (since, until)
            && since >= until
        {
            let cause = format!("`since` ({since:.0}) is not before `until` ({until:.0})");
            return Err(
                Error::new(Code::BAD_REQUEST, cause).hint("give the earlier one as `since`")
            );
        }
        Ok(Self { since, until })
    }
}

fn refusal(name: &str, given: &str) -> Error {
    let shown = text::preview(given, 60);
    let is_far = |day: Date| day.year() == Date::MAX.year() && day.month() == 12 && day.day() > 28;
    if given.trim().parse().is_ok_and(is_far) {
        let cause = format!("`{name}` is too far in the future: `{shown}`");
        return Error::new(Code::BAD_REQUEST, cause)
            .hint("give a day up to 9999-12-28, or leave it out for a period with no end");
    }
    Error::new(Code::BAD_REQUEST, format!("`{name}` is no age, date or time: `{shown}`"))
        .hint("write it as 7d, 12h, today, 2026-03-29, 2026-03-29T14:00 or 2026-03-29T12:00:00Z")
}

fn moment(text: &str, is_end: bool, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Some(age) = age(text) {
        // No run is older than that, and every program can read it.
        let then = now.timestamp().checked_sub(age).unwrap_or(Timestamp::MIN);
        return Some(then.max(Timestamp::UNIX_EPOCH));
    }
    // The parsers of dates and local times would accept these, and drop their time or zone.
    if text.contains('[') {
        return text.parse::<ZonedDateTime>().ok().map(|time| time.timestamp());
    }
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    let local = match &*text.to_ascii_lowercase() {
        "today" => day_bound(now.date(), is_end)?,
        "yesterday" => day_bound(now.date().yesterday().ok()?, is_end)?,
        time if time.contains(['t', ' ']) => text.parse().ok()?,
        date => day_bound(date.parse().ok()?, is_end)?,
    };
    now.time_zone().to_timestamp(local).ok()
}

fn day_bound(day: Date, is_end: bool) -> Option<DateTime> {
    if is_end { day.tomorrow().ok() } else { Some(day) }.map(DateTime::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noon in central Europe, on the day after its clocks went forward.
    fn parse(since: &str, until: Option<&str>) -> Result<Period> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-03-30T10:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        Period::parse_at(Some(since), until, &now)
    }

    #[test]
    fn ages_dates_and_times_are_read_in_the_zone() {
        for (given, meant) in [
            ("2d", "2026-03-28T10:00:00Z"),
            (" 90M\r\n", "2026-03-30T08:30:00Z"),
            ("4294967295w", "1970-01-01T00:00:00Z"),
            ("Today", "2026-03-29T22:00:00Z"),
            ("yesterday", "2026-03-28T23:00:00Z"),
            ("2026-01-05", "2026-01-04T23:00:00Z"),
            ("2026-03-29 14:00", "2026-03-29T12:00:00Z"),
            ("2026-03-29T14:00:00-05:00", "2026-03-29T19:00:00Z"),
            ("2026-03-29T14:00[UTC]", "2026-03-29T14:00:00Z"),
        ] {
            assert_eq!(parse(given, None).unwrap().since.unwrap().to_string(), meant, "{given}");
        }
    }

    #[test]
    fn a_day_is_whole_however_long_it_is() {
        for (day, hours) in [("2026-03-28", 24), ("2026-03-29", 23), ("2025-10-26", 25)] {
            let Period { since, until } = parse(day, Some(day)).unwrap();
            assert_eq!(until.unwrap().duration_since(since.unwrap()).as_hours(), hours);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for given in ["", "7", "-7d", "1.5d", "7 days", "2026-02-30", "30.03.2026", "\0", "é"] {
            assert!(parse(given, None).unwrap_err().message.contains("`since` is no"), "{given}");
        }
        assert!(parse("1d", Some("2d")).unwrap_err().message.contains("is not before"));
        assert!(parse("1d", Some("9999-12-31")).unwrap_err().message.contains("is too far in"));
    }
}
