//! `mendloop schedule`.

use std::time::{Duration, UNIX_EPOCH};

use mendloop_state::Timestamp;

use super::{Exit, Failure, Result, Ui};
use crate::app::catalog::Catalog;

/// Print the next times at which a workflow's schedule fires, in UTC
#[derive(clap::Args)]
#[command(
    after_help = "Example: mendloop schedule workflows/nightly.toml --from 2027-03-13T00:00:00Z --count 3"
)]
pub(super) struct Args {
    #[arg(value_name = "FILE|NAME")]
    workflow: String,
    /// List the times after this one [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Timestamp>,
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
}

/// RFC 3339, or a date with or without a time of day, which is then in UTC.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let time =
        [text.to_owned(), format!("{text}Z"), format!("{text}:00Z"), format!("{text}T00:00:00Z")]
            .iter()
            .find_map(|text| text.parse::<jiff::Timestamp>().ok());
    let millis = time.and_then(|time| u64::try_from(time.as_millisecond()).ok());
    millis
        .map(Timestamp::from_millis)
        .ok_or("write a time after 1970 as 2027-03-13 or 2027-03-13T02:00:00+01:00")
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let workflow = Catalog::here()?.find(&self.workflow)?;
        let schedule = workflow.schedule().ok_or_else(|| {
            Failure::input(
                format!("`{}` has no schedule", workflow.name()),
                "add on.cron = \"0 2 * * *\" or on.every = \"15m\"",
            )
        })?;
        let show = |tick: Timestamp| {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(tick.millis()))
                .to_string()
        };
        let times: Vec<String> = schedule
            .times(self.from.unwrap_or_else(Timestamp::now))
            .take(self.count as usize)
            .map(show)
            .collect();
        ui.result(&times, || times.join("\n"))
    }
}
