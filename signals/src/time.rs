//! Reads the times that logs print. A time without a zone is this machine's local time, and one
//! without a year is the latest such time that is not in the future.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

static LOCAL: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// Java 20 and later print it before `AM`.
const NARROW_SPACE: char = '\u{202f}';
const NUMERIC: &[&str] = &[
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y-%m-%d %H:%M:%S%.f %:z",
    "%y/%m/%d %H:%M:%S%.f",
    "%d/%b/%Y:%H:%M:%S %z",
    "%d/%b/%Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S%.f",
];
const NAMED: &[&str] =
    &["%a %b %e %H:%M:%S%.f %Y", "%b %e, %Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S %z"];

/// As syslog, glog and Android write them.
const YEARLESS: &[&str] = &["%Y %b %e %H:%M:%S%.f", "%Y %m%d %H:%M:%S%.f", "%Y %m-%d %H:%M:%S%.f"];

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
    dated.or_else(|| in_latest_year(text, zone, Timestamp::now()))
}

fn in_latest_year(text: &str, zone: &TimeZone, now: Timestamp) -> Option<Timestamp> {
    // The writer's zone may be up to a day ahead of ours.
    let latest = now + SignedDuration::from_hours(26);
    let year = zone.to_datetime(latest).year();
    let in_year = |year: i16| {
        let text = format!("{year} {text}");
        let civil = YEARLESS.iter().find_map(|format| DateTime::strptime(format, &text).ok())?;
        zone.to_timestamp(civil).ok().filter(|time| *time <= latest)
    };
    in_year(year).or_else(|| in_year(year - 1))
}

static UTC: TimeZone = TimeZone::UTC;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_a_year_is_the_latest_that_has_been() {
        let now: Timestamp = "2027-01-03T12:00:00Z".parse().unwrap();
        for (text, meant) in [
            ("Jan  2 10:00:00", "2027-01-02T10:00:00Z"),
            ("Jan 04 01:00:00", "2027-01-04T01:00:00Z"),
            ("Dec 28 10:00:00", "2026-12-28T10:00:00Z"),
            ("1229 10:00:00.123456", "2026-12-29T10:00:00.123456Z"),
            ("03-02 10:00:00.811", "2026-03-02T10:00:00.811Z"),
        ] {
            assert_eq!(in_latest_year(text, &UTC, now), meant.parse().ok(), "{text}");
        }
    }
}
