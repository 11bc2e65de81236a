//! Filters for times: `date` writes one, and `shift` moves one. Both go by a zone's own calendar.

use std::fmt::Write;

use chrono::{
    DateTime, Days, Months, NaiveDate, NaiveTime, SecondsFormat, TimeDelta, TimeZone, Utc,
};
use chrono_tz::Tz;
use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind};

use super::Scope;
use crate::Period;

fn wrong(cause: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause)
}

/// RFC 3339, a date, or seconds since 1970. The zone is the second argument, or `tz=`.
fn read(time: &Scope, zone: Option<String>, named: &Kwargs) -> Result<DateTime<Tz>, Error> {
    let zone = zone.or(named.get::<Option<String>>("tz")?).unwrap_or_else(|| "UTC".into());
    named.assert_all_used()?;
    let zone = Tz::from_str_insensitive(&zone)
        .map_err(|_| wrong(format!("there is no time zone `{zone}`")))?;
    let text = time.to_string();
    let day = || {
        zone.from_local_datetime(&text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN))
            .earliest()
    };
    let exact =
        text.parse::<DateTime<Utc>>().ok().or_else(|| DateTime::from_timestamp(time.as_i64()?, 0));
    (exact.map(|time| time.with_timezone(&zone)).or_else(day))
        .ok_or_else(|| wrong(format!("`{text:.60}` is not a time such as 2027-03-13T02:00:00Z")))
}

pub(super) fn date(
    time: &Scope,
    format: Option<String>,
    zone: Option<String>,
    named: Kwargs,
) -> Result<String, Error> {
    let format =
        format.or(named.get::<Option<String>>("format")?).unwrap_or_else(|| "%Y-%m-%d".into());
    let mut text = String::new();
    write!(text, "{}", read(time, zone, &named)?.format(&format))
        .map_err(|_| wrong(format!("`{format}` is not a format such as %Y-%m-%d %H:%M")))?;
    Ok(text)
}

/// Days, weeks and months keep the time of day when the clocks change. Anything shorter is elapsed time.
pub(super) fn shift(
    time: &Scope,
    by: String,
    zone: Option<String>,
    named: Kwargs,
) -> Result<String, Error> {
    let time = read(time, zone, &named)?;
    let is_back = by.trim_start().starts_with('-');
    let amount = by.trim().trim_start_matches(['-', '+']);
    let (count, unit) = amount.split_at(amount.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let wall = time.naive_local();
    let days = |days: u64| {
        if is_back {
            wall.checked_sub_days(Days::new(days))
        } else {
            wall.checked_add_days(Days::new(days))
        }
    };
    let months = |months: u32| {
        if is_back {
            wall.checked_sub_months(Months::new(months))
        } else {
            wall.checked_add_months(Months::new(months))
        }
    };
    let on_calendar = match (count.parse::<u16>(), unit.trim().trim_end_matches('s')) {
        (Ok(count), "d" | "day") => Some(days(count.into())),
        (Ok(count), "w" | "week") => Some(days(7 * u64::from(count))),
        (Ok(count), "month") => Some(months(count.into())),
        (Ok(count), "y" | "year") => Some(months(12 * u32::from(count))),
        _ => None,
    };
    let moved = match on_calendar {
        // A time that the clocks skip becomes the hour after.
        Some(wall) => wall.and_then(|wall| {
            [wall, wall.checked_add_signed(TimeDelta::hours(1))?]
                .iter()
                .find_map(|it| time.timezone().from_local_datetime(it).earliest())
        }),
        None => {
            let span = TimeDelta::from_std(amount.parse::<Period>().map_err(wrong)?.0).ok();
            span.and_then(|span| time.checked_add_signed(if is_back { -span } else { span }))
        }
    };
    let moved = moved.ok_or_else(|| wrong(format!("`{by}` leads off the calendar")))?;
    Ok(moved.to_rfc3339_opts(SecondsFormat::Secs, true))
}

#[cfg(test)]
mod tests {
    use crate::template::{Template, scope};

    #[test]
    fn times_follow_the_zone_s_calendar() {
        let render = |source: &str| {
            let template = Template::text(&format!("{{{{ {source} }}}}"), &mut Default::default())?;
            template.render_text(&scope(&serde_json::json!({"tick": "2027-03-28T22:30:00Z"})))
        };
        for (source, expected) in [
            ("tick | date", "2027-03-28"),
            ("tick | date(tz='Europe/Berlin')", "2027-03-29"),
            ("tick | date('%H:%M %Z', 'America/New_York')", "18:30 EDT"),
            ("tick | shift('-1d', tz='Europe/Berlin')", "2027-03-28T00:30:00+01:00"),
            ("tick | shift('-24h', tz='Europe/Berlin')", "2027-03-27T23:30:00+01:00"),
            ("'2027-03-31' | shift('-1 month') | date", "2027-02-28"),
            ("86400 | date", "1970-01-02"),
        ] {
            assert_eq!(render(source).as_deref(), Ok(expected), "{source}");
        }
        for source in
            ["'soon' | date", "tick | date('%Q')", "tick | date(tz='Mars')", "tick | shift('x')"]
        {
            assert!(render(source).is_err(), "{source}");
        }
    }
}
