//! When a workflow runs by itself: `on.cron` or `on.every`, and what to do about ticks that are late.

mod crontab;
mod triggers;

use std::fmt;
use std::time::Duration;

use mendloop_state::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Period;
use crontab::Crontab;
pub use triggers::{After, Hook, Triggers};

/// A checked schedule.
#[derive(Debug, Clone)]
pub struct Schedule {
    times: Times,
    pub(crate) missed: Missed,
    pub(crate) overlap: Overlap,
}

#[derive(Debug, Clone)]
enum Times {
    Cron(Vec<Crontab>),
    /// Multiples of the period since 1970, so that every worker and every restart agree on them.
    Every(Period),
}

/// Which of the ticks that fell due while nothing served them still start a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Missed {
    #[default]
    Latest,
    All,
    None,
}

/// What a tick does while the last tick's run is still going.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Overlap {
    #[default]
    Skip,
    Queue,
    Allow,
}

/// The key under `on` that is wrong, the cause and a hint.
type Mistake = (&'static str, String, &'static str);

impl Schedule {
    pub(crate) fn of(on: &Triggers) -> Result<Option<Self>, Mistake> {
        let times = match (Some(&on.cron).filter(|lines| !lines.is_empty()), on.every) {
            (Some(_), Some(_)) => {
                return Err(("every", "there is both `on.cron` and `on.every`".into(), "keep one"));
            }
            (Some(lines), None) => {
                let zone = on.timezone.as_deref().map_or("UTC", str::trim);
                let zone = chrono_tz::Tz::from_str_insensitive(zone).map_err(|_| {
                    (
                        "timezone",
                        format!("there is no time zone `{zone}`"),
                        "use an IANA name such as \"Europe/Berlin\"",
                    )
                })?;
                let hint = "write minute, hour, day of month, month and day of week, such as \"0 2 * * 1-5\", or @daily";
                let parse = |line: &String| {
                    Crontab::parse(line, zone).map_err(|cause| ("cron", cause, hint))
                };
                Times::Cron(lines.iter().map(parse).collect::<Result<_, _>>()?)
            }
            (None, _) if on.timezone.is_some() => {
                return Err((
                    "timezone",
                    "only `on.cron` has a time zone".into(),
                    "remove it, or use `on.cron`",
                ));
            }
            (None, Some(period))
                if period.0 < Duration::from_secs(1) || period.0.subsec_nanos() > 0 =>
            {
                return Err((
                    "every",
                    format!("`{period}` is not a whole number of seconds"),
                    "use \"1s\" or more",
                ));
            }
            (None, Some(period)) => Times::Every(period),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { times, missed: on.missed, overlap: on.overlap }))
    }

    /// The first tick that is later than `time`.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = match &self.times {
            Times::Cron(lines) => {
                lines.iter().filter_map(|line| line.after(time.millis() / 1000)).min()? * 1000
            }
            Times::Every(period) => {
                let period = u64::try_from(period.0.as_millis()).ok()?;
                (time.millis() / period + 1).checked_mul(period)?
            }
        };
        Some(Timestamp::from_millis(next)).filter(|tick| tick.millis() == next)
    }

    /// Every tick that is later than `time`.
    pub fn times(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> + use<'_> {
        std::iter::successors(self.after(time), |tick| self.after(*tick))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.times {
            Times::Cron(lines) => {
                f.write_str(&Vec::from_iter(lines.iter().map(Crontab::to_string)).join(", "))
            }
            Times::Every(period) => write!(f, "every {period}"),
        }
    }
}
