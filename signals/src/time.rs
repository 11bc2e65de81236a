//! Reads the times that logs print. A time without a zone is this machine's local time, and one
//! that could be several, such as one without a year, is the latest that is not in the future.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::Value;

static LOCAL: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

static COMMA_FRACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(:[0-9]{2}),").expect("a valid pattern"));

/// Java 20 and later print it before `AM`.
const NARROW_SPACE: char = '\u{202f}';
const NUMERIC: &[&str] = &[
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y-%m-%d %I:%M:%S%.f %p",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y-%m-%d %H:%M:%S%.f %:z",
    "%d/%b/%Y:%H:%M:%S %z",
    "%d/%b/%Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S%.f",
    "%d %b %Y %H:%M:%S%.f",
    "%d %b %Y %H:%M:%S%.f %z",
    "%d.%m.%Y %H:%M:%S%.f",
    "%Y.%m.%d %H:%M:%S%.f",
];
const NAMED: &[&str] = &[
    "%a %b %e %H:%M:%S%.f %Y",
    "%b %e, %Y %I:%M:%S %p",
    "%B %e, %Y %I:%M:%S %p",
    "%b %e, %Y %H:%M:%S%.f",
    "%B %e, %Y %H:%M:%S%.f",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a, %d %b %Y %H:%M:%S%.f",
];

const CLOCKS: [&str; 2] = ["%H:%M:%S%.f", "%I:%M:%S%.f %p"];

/// As syslog, glog and Android write them.
const YEARLESS: &[&str] =
    &["%Y %b %e %H:%M:%S%.f", "%Y %m%d %H:%M:%S%.f", "%Y %m-%d %H:%M:%S%.f", "%Y %m-%d %H:%M"];

/// Milliseconds since the Unix epoch.
pub(crate) fn unix_millis(time: &Value) -> Option<i64> {
    match time {
        Value::Number(number) => from_epoch(number.as_f64()?),
        Value::String(text) => match text.parse() {
            Ok(number) => from_epoch(number),
            Err(_) => {
                from_text(&text.trim().replace(NARROW_SPACE, " ")).map(Timestamp::as_millisecond)
            }
        },
        _ => None,
    }
}

/// Seconds, milliseconds, microseconds and nanoseconds do not overlap between 1973 and 5138.
fn from_epoch(number: f64) -> Option<i64> {
    let per_second =
        [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (1e8..1e11).contains(&(number / unit)))?;
    Some((number / per_second * 1e3).round() as i64)
}

fn from_text(text: &str) -> Option<Timestamp> {
    let utc = text.strip_suffix(" UTC").or(text.strip_suffix(" GMT"));
    let (text, zone) = utc.map_or((text, &*LOCAL), |text| (text, &UTC));
    let named = text.starts_with(char::is_alphabetic);
    if !named && let Ok(pieces) = Pieces::parse(text) {
        let civil = pieces.date().to_datetime(pieces.time()?);
        return match pieces.to_numeric_offset() {
            Some(offset) => offset.to_timestamp(civil).ok(),
            None => zone.to_timestamp(civil).ok(),
        };
    }
    let text = &*COMMA_FRACTION.replace(text, "$1.");
    let formats = match text.as_bytes() {
        _ if named => NAMED,
        [_, _, b'/', b'0'..=b'9', ..] => &[],
        _ => NUMERIC,
    };
    let dated = formats.iter().find_map(|format| {
        let parsed = strtime::parse(format, text).ok()?;
        let time = match parsed.offset() {
            Some(_) => parsed.to_timestamp(),
            None => zone.to_timestamp(parsed.to_datetime().ok()?),
        };
        // `%Y` also takes two digits, which may be a day's.
        time.ok().filter(|time| time.as_second() > 0)
    });
    dated.or_else(|| latest_reading(text, zone, Timestamp::now()))
}

fn latest_reading(text: &str, zone: &TimeZone, now: Timestamp) -> Option<Timestamp> {
    // The writer's zone may be up to a day ahead of ours.
    let latest = now + SignedDuration::from_hours(26);
    let year = zone.to_datetime(latest).year();
    let read = |formats: &[&str], text: &str| {
        let civil = formats.iter().filter_map(|format| DateTime::strptime(format, text).ok());
        let times = civil.filter_map(|civil| zone.to_timestamp(civil).ok());
        times.filter(|time| (Timestamp::UNIX_EPOCH..=latest).contains(time)).max()
    };
    let in_year = |year: i16| read(YEARLESS, &format!("{year} {text}"));
    if let Some((date, clock)) = text.split_once(' ')
        && let dates = readings(date, year)
        && dates != [None; 3]
    {
        let clock = CLOCKS.iter().find_map(|format| Time::strptime(format, clock).ok())?;
        let times =
            dates.into_iter().flatten().flat_map(|it| zone.to_timestamp(it.to_datetime(clock)));
        return times.filter(|time| (Timestamp::UNIX_EPOCH..=latest).contains(time)).max();
    }
    in_year(year).or_else(|| in_year(year - 1))
}

/// A date such as `03/04/26` with its day first, its month first, and its year first.
pub(crate) type Readings = [Option<Date>; 3];

/// A year of two digits is none that is still to come.
pub(crate) fn readings(date: &str, this_year: i16) -> Readings {
    let mut numbers = date.trim_end_matches(',').splitn(3, ['/', '-']);
    let [first, second, third] = [(); 3].map(|()| numbers.next().unwrap_or_default());
    let read = |year: &str, month: &str, day: &str| {
        let year = match (year.len(), year.parse().ok()?) {
            (4, year) => year,
            (2, short) => Some(2000 + short).filter(|year| *year <= this_year)?,
            _ => return None,
        };
        Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
    };
    let year_first = read(first, second, third).filter(|_| third.len() == 2);
    [read(third, second, first), read(third, first, second), year_first]
}

pub(crate) fn this_year() -> i16 {
    UTC.to_datetime(Timestamp::now()).year()
}

static UTC: TimeZone = TimeZone::UTC;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_that_could_be_several_is_the_latest_that_has_been() {
        let now: Timestamp = "2027-01-03T12:00:00Z".parse().unwrap();
        for (text, meant) in [
            ("Jan  2 10:00:00", "2027-01-02T10:00:00Z"),
            ("Jan 04 01:00:00", "2027-01-04T01:00:00Z"),
            ("Dec 28 10:00:00", "2026-12-28T10:00:00Z"),
            ("1229 10:00:00.123456", "2026-12-29T10:00:00.123456Z"),
            ("03-02 10:00:00.811", "2026-03-02T10:00:00.811Z"),
            ("12/25/2026 03:28:43 PM", "2026-12-25T15:28:43Z"),
            ("25/12/2026 03:28:43", "2026-12-25T03:28:43Z"),
            ("02/01/2027 03:28:43", "2027-01-02T03:28:43Z"),
            ("4/25/2026, 3:28:43 PM", "2026-04-25T15:28:43Z"),
            ("17/06/09 03:28:43", "2017-06-09T03:28:43Z"),
            ("12-31-26 03:28:43", "2026-12-31T03:28:43Z"),
        ] {
            assert_eq!(latest_reading(text, &UTC, now), meant.parse().ok(), "{text}");
        }
    }
}
