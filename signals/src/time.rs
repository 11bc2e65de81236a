//! Reads the times that logs print. A time without a zone is this machine's local time, and one
//! that could be several, such as one without a year, is the latest that is not in the future.

use std::sync::LazyLock;

use jiff::civil::DateTime;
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

/// Dates whose text may not say which number is the day, or the year.
const EITHER_WAY: &[&str] = &["%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d"];
const CLOCKS: [&str; 2] = ["%I:%M:%S%.f %p", "%H:%M:%S%.f"];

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
    let formats = if named { NAMED } else { NUMERIC };
    let dated = formats.iter().find_map(|format| {
        let parsed = strtime::parse(format, text).ok()?;
        let time = match parsed.offset() {
            Some(_) => parsed.to_timestamp(),
            None => zone.to_timestamp(parsed.to_datetime().ok()?),
        };
        // `%Y` also takes the two digits that `%y` is there for.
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
    let either_way = || {
        let (date, clock) = text.split_once(' ')?;
        let text = format!("{} {clock}", date.trim_end_matches(',').replace('-', "/"));
        let formats = EITHER_WAY.iter().flat_map(|date| CLOCKS.map(|it| format!("{date} {it}")));
        formats.filter_map(|format| read(&[&format], &text)).max()
    };
    in_year(year).or_else(|| in_year(year - 1)).or_else(either_way)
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
