//! `mendloop schedule`.

use mendloop_state::Timestamp;

use super::{Exit, Failure, Result, Ui};
use crate::app::catalog::Catalog;
use crate::app::moment::time;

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

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let workflow = Catalog::here()?.find(&self.workflow)?;
        let schedule = workflow.schedule().ok_or_else(|| {
            Failure::input(
                format!("`{}` has no schedule", workflow.name()),
                "add on.cron = \"0 2 * * *\" or on.every = \"15m\"",
            )
        })?;
        let times: Vec<String> = schedule
            .times(self.from.unwrap_or_else(Timestamp::now))
            .take(self.count as usize)
            .map(Timestamp::to_second)
            .collect();
        ui.result(&times, || times.join("\n"))
    }
}
