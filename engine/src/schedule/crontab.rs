//! Five-field crontab lines with the meaning that cron gives them, on top of the cron crate.
//!
//! That crate counts weekdays from Sunday = 1, requires both day fields to match, and mishandles
//! daylight saving. So it gets translated fields and wall times only, and zones are resolved here.

use std::collections::BTreeSet;
use std::fmt;

use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

const FIELDS: [(&str, &str); 5] = [
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day of month", "1 to 31"),
    ("month", "1 to 12, or names"),
    ("day of week", "0 to 7, or names"),
];
const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

#[derive(Debug, Clone)]
pub(super) struct Crontab {
    text: String,
    zone: Tz,
    /// A wall time matches if any of these has it.
    either: Vec<cron::Schedule>,
    /// It names a time of day, and so fires once on a day when the clocks change.
    is_fixed: bool,
}

impl Crontab {
    pub(super) fn parse(text: &str, zone: Tz) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let line = match text.as_str() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            alias if alias.starts_with('@') => {
                return Err(format!(
                    "`{alias}` is not one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually"
                ));
            }
            line => line,
        };
        let fields: Vec<&str> =
            line.split_whitespace().map(|field| if field == "?" { "*" } else { field }).collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!(
                "`{text}` has {} fields, and a crontab line has five",
                fields.len()
            ));
        };
        let wrong = |position: usize| {
            format!(
                "`{}` is not a valid {} ({})",
                fields[position], FIELDS[position].0, FIELDS[position].1
            )
        };
        let weekdays = weekdays(weekday).ok_or_else(|| wrong(4))?;
        if let Some(position) = (0..4).find(|position| {
            schedule(std::array::from_fn(|n| if n == *position { fields[n] } else { "*" }))
                .is_none()
        }) {
            return Err(wrong(position));
        }
        let days = if day.starts_with('*') || weekday.starts_with('*') {
            vec![(day, weekdays.as_str())]
        } else {
            vec![(day, "*"), ("*", &weekdays)]
        };
        let either = days
            .into_iter()
            .filter_map(|(day, weekday)| schedule([minute, hour, day, month, weekday]))
            .collect();
        let is_fixed = !minute.starts_with('*') && !hour.starts_with('*');
        let crontab = Self { text: text.clone(), zone, either, is_fixed };
        crontab
            .after(0)
            .map(|_| crontab)
            .ok_or_else(|| format!("`{text}` never fires, since no month has that day"))
    }

    /// The first time later than `time`, both in seconds since 1970.
    pub(super) fn after(&self, time: u64) -> Option<u64> {
        let time = DateTime::from_timestamp(time.try_into().ok()?, 0)?.naive_utc();
        let offset =
            |utc: NaiveDateTime| self.zone.offset_from_utc_datetime(&utc).fix().local_minus_utc();
        // If the clocks go back soon, wall times that have passed will come again.
        let mut wall =
            time + TimeDelta::seconds(offset(time).min(offset(time + TimeDelta::hours(3))).into());
        let mut best = None;
        loop {
            wall = self
                .either
                .iter()
                .filter_map(|schedule| schedule.after(&wall.and_utc()).next())
                .min()?
                .naive_utc();
            let instants = self.instants(wall);
            best = instants
                .iter()
                .flatten()
                .copied()
                .filter(|instant| *instant > time)
                .chain(best)
                .min();
            if instants[0].is_some_and(|first| first > time) {
                return best?.and_utc().timestamp().try_into().ok();
            }
        }
    }

    /// When a wall time fires, in UTC: first, and again if the clocks repeat it.
    fn instants(&self, wall: NaiveDateTime) -> [Option<NaiveDateTime>; 2] {
        let local = self.zone.from_local_datetime(&wall);
        let instants = match (local.earliest(), self.is_fixed) {
            (None, true) => {
                [chrono_tz::GapInfo::new(&wall, &self.zone).and_then(|gap| gap.end), None]
            }
            (first, true) => [first, None],
            (first, false) => [first, local.latest()],
        };
        instants.map(|instant| instant.map(|instant| instant.naive_utc()))
    }
}

fn schedule(fields: [&str; 5]) -> Option<cron::Schedule> {
    // To cron, a step past the field's end leaves the first value. The crate refuses it.
    let ranges = [("0", 59), ("0", 23), ("1", 30), ("1", 11), ("1", 7)];
    let fields = fields.iter().zip(ranges).map(|(field, (lowest, longest))| {
        let parts = field.split(',').map(|part| match part.split_once('/') {
            Some((range, step)) if step.parse().is_ok_and(|step: u32| step > longest) => {
                if range == "*" { lowest } else { range.split('-').next().unwrap_or(range) }
            }
            _ => part,
        });
        Vec::from_iter(parts).join(",")
    });
    format!("0 {}", Vec::from_iter(fields).join(" ")).parse().ok()
}

/// A day-of-week field as the list of numbers that the cron crate means by those days.
fn weekdays(field: &str) -> Option<String> {
    let day = |text: &str| match text.parse::<usize>() {
        Ok(number) => (number <= 7).then_some(number),
        Err(_) => WEEKDAYS.iter().position(|name| text.len() >= 3 && name.starts_with(text)),
    };
    let mut days = BTreeSet::new();
    for part in field.split(',') {
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => {
                (range, Some(step.parse::<std::num::NonZeroUsize>().ok()?.get()))
            }
            None => (part, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (day(first)?, day(last)?),
            None if range == "*" => (0, 7),
            None => (day(range)?, if step.is_some() { 7 } else { day(range)? }),
        };
        let last = if last == 0 && first > 0 { 7 } else { last };
        if first > last {
            return None;
        }
        days.extend((first..=last).step_by(step.unwrap_or(1)).map(|day| day % 7 + 1));
    }
    Some(days.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
}

impl fmt::Display for Crontab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.text, self.zone)
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, Timelike};

    use super::*;

    const NEW_YORK: Tz = chrono_tz::America::New_York;

    /// The next times in UTC, as `MM-DD HH:MM`.
    fn times(line: &str, zone: Tz, from: &str, count: usize) -> Vec<String> {
        let crontab = Crontab::parse(line, zone).unwrap();
        let from = DateTime::parse_from_rfc3339(from).unwrap().timestamp() as u64;
        let show = |time: u64| {
            DateTime::from_timestamp(time as i64, 0).unwrap().naive_utc().to_string()[5..16]
                .to_owned()
        };
        std::iter::successors(crontab.after(from), |time| crontab.after(*time))
            .take(count)
            .map(show)
            .collect()
    }

    #[test]
    fn weekdays_count_from_sunday_as_zero_or_seven() {
        let from = "2026-01-02T12:00:00Z";
        assert_eq!(times("0 9 * * 1-5", Tz::UTC, from, 2), ["01-05 09:00", "01-06 09:00"]);
        for weekend in ["0,6", "6-7", "SAT-SUN", "Saturday,sunday"] {
            assert_eq!(
                times(&format!("0 9 * * {weekend}"), Tz::UTC, from, 3),
                ["01-03 09:00", "01-04 09:00", "01-10 09:00"]
            );
        }
    }

    #[test]
    fn a_fixed_time_fires_once_on_each_day_that_the_clocks_change() {
        assert_eq!(
            times("30 2 * * *", NEW_YORK, "2026-03-07T00:00:00Z", 3),
            ["03-07 07:30", "03-08 07:00", "03-09 06:30"]
        );
        assert_eq!(
            times("0,30 2 * * *", NEW_YORK, "2026-03-08T00:00:00Z", 2),
            ["03-08 07:00", "03-09 06:00"]
        );
        assert_eq!(
            times("30 1 * * *", NEW_YORK, "2026-11-01T00:00:00Z", 2),
            ["11-01 05:30", "11-02 06:30"]
        );
        assert_eq!(times("30 1 * * *", NEW_YORK, "2026-11-01T06:10:00Z", 1), ["11-02 06:30"]);
    }

    #[test]
    fn a_repeating_time_keeps_its_pace_while_the_clocks_change() {
        assert_eq!(
            times("*/30 * * * *", NEW_YORK, "2026-11-01T05:00:00Z", 4),
            ["11-01 05:30", "11-01 06:00", "11-01 06:30", "11-01 07:00"]
        );
        assert_eq!(
            times("*/30 * * * *", NEW_YORK, "2026-03-08T06:00:00Z", 3),
            ["03-08 06:30", "03-08 07:00", "03-08 07:30"]
        );
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (line, cause) in [
            ("61 * * * *", "valid minute"),
            ("0 0 * * 8", "valid day of week"),
            ("0 0 0 * * *", "has 6 fields"),
            ("0 0 30 2 *", "never fires"),
            ("@reboot", "not one of"),
        ] {
            assert!(Crontab::parse(line, Tz::UTC).unwrap_err().contains(cause), "{line}");
        }
    }

    #[test]
    fn random_lines_fire_when_a_plain_matcher_of_crons_rules_says() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let fields = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 7)].map(|(low, high)| {
                let a = random.u32(low..=high);
                let step = random.u32(1..=4);
                let b = random.u32(a..=high);
                let (text, first, last, step) = match random.u8(..5) {
                    0 => (a.to_string(), a, a, 1),
                    1 => (format!("{a}-{b}/{step}"), a, b, step),
                    2 => (format!("*/{step}"), low, 59, step),
                    _ => ("*".into(), low, 59, 1),
                };
                (text, move |value: u32| {
                    (first..=last).contains(&value) && (value - first).is_multiple_of(step)
                })
            });
            let [minute, hour, day, month, weekday] = &fields;
            let on_day = |time: &DateTime<chrono::Utc>| {
                let number = time.weekday().num_days_from_sunday();
                let by_date = day.1(time.day());
                let by_name = weekday.1(number) || (number == 0 && weekday.1(7));
                let both = day.0.starts_with('*') || weekday.0.starts_with('*');
                month.1(time.month()) && if both { by_date && by_name } else { by_date || by_name }
            };
            let from =
                DateTime::from_timestamp(random.i64(1_700_000_000..1_900_000_000), 0).unwrap();
            let midnight = from.with_time(chrono::NaiveTime::MIN).unwrap();
            let days = (0..).map(|n| midnight + TimeDelta::days(n)).filter(on_day);
            let mut minutes =
                days.flat_map(|day| (0..1440).map(move |n| day + TimeDelta::minutes(n)));
            let wanted =
                minutes.find(|time| *time > from && minute.1(time.minute()) && hour.1(time.hour()));
            let line = fields.iter().map(|field| field.0.as_str()).collect::<Vec<_>>().join(" ");
            let found = Crontab::parse(&line, Tz::UTC).unwrap().after(from.timestamp() as u64);
            assert_eq!(found, wanted.map(|time| time.timestamp() as u64), "{line} after {from}");
        }
    }
}
