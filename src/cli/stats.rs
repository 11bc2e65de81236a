//! `mendloop stats`.

use std::time::Duration;

use mendloop_engine::Period;
use mendloop_repair::memory::Stats;
use mendloop_state::Timestamp;

use super::{Exit, Result, Ui, ui};

/// Show the funnel from signals to merged fixes, with time and cost
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop stats --since 30d")]
pub(super) struct Args {
    /// Count only this much of the past [default: all of it]
    #[arg(long, value_name = "PERIOD")]
    since: Option<Period>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        let since = self.since.map(|period| Timestamp::now() - period.0);

        let stats = app.stats(since).await?;
        ui.result(&stats, || text(&stats))
    }
}

fn text(stats: &Stats) -> String {
    let funnel = &stats.funnel;
    let after = |seconds: Option<f64>| {
        let said = |seconds| format!("a median of {} from the start", ui::span(seconds));
        seconds.map(Duration::from_secs_f64).map(said).unwrap_or_default()
    };
    let stages = [
        ("signals", stats.signals, String::new()),
        ("incidents", stats.incidents, String::new()),
        ("runs", funnel.runs, String::new()),
        ("admitted", funnel.admitted, String::new()),
        ("proposed", funnel.proposed, String::new()),
        ("approved", funnel.approved, String::new()),
        ("verified", funnel.verified, String::new()),
        ("pull requests", funnel.pull_requests, after(stats.seconds_to_pull_request)),
        ("merged", funnel.merged, after(stats.seconds_to_merge)),
        ("held", funnel.held, String::new()),
    ];
    let rows = stages.map(|(stage, count, time)| [stage.to_owned(), count.to_string(), time]);
    let mut lines = vec![ui::table(["STAGE", "COUNT", "TIME"], rows), String::new()];
    for (workflow, outcomes) in &stats.outcomes {
        let counts: Vec<String> =
            outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        lines.push(format!("{workflow}: {}", counts.join(", ")));
    }
    let each = stats.cost_per_merge.map(|cost| format!(", or ${cost:.2} for each merged fix"));
    lines.push(match stats.cost > 0.0 {
        true => format!("Agents cost ${:.2}{}.", stats.cost, each.unwrap_or_default()),
        false => "No agent has reported a cost.".into(),
    });
    lines.join("\n")
}
