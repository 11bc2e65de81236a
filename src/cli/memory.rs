//! `mendloop memory`.

use mendloop_repair::memory::Found;
use mendloop_state::Lesson;
use serde_json::json;

use super::{Exit, Result, Ui, ui};

/// Search, show or forget what past runs taught
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop memory tool not found")]
pub(super) struct Args {
    /// Words to search for [default: list the newest]
    query: Vec<String>,
    /// Show one run's whole lesson
    #[arg(long, value_name = "RUN", conflicts_with_all = ["query", "forget"])]
    show: Option<String>,
    /// Delete one run's lesson, so that no later run goes by it
    #[arg(long, value_name = "RUN", conflicts_with = "query")]
    forget: Option<String>,
    /// List at most this many
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;

        if let Some(run) = &self.show {
            let lesson = app.lesson(run).await?;
            ui.result(&lesson, || whole(&lesson))
        } else if let Some(run) = &self.forget {
            let Lesson { run, failure, .. } = app.forget(run).await?;
            let said = || format!("Forgot the lesson of run {run}: {}", ui::brief(&failure));
            ui.result(&json!({"forgotten": run}), said)
        } else {
            let query = self.query.join(" ");
            let found = app.search_memory(&query, self.limit as usize).await?;
            ui.result(&found, || match (found.is_empty(), query.is_empty()) {
                (true, true) => "There are no lessons yet.".into(),
                (true, false) => "No lesson has any of these words.".into(),
                _ => ui::table(
                    ["RUN", "OUTCOME", "AGE", "FAILURE", "PATTERN"],
                    found.iter().map(row),
                ),
            })
        }
    }
}

fn row(Found { lesson, .. }: &Found) -> [String; 5] {
    let run = lesson.run.to_string();
    let pattern = lesson.pattern.clone().unwrap_or_default();
    [run, lesson.outcome.clone(), ui::age(lesson.at), lesson.failure.clone(), pattern]
}

fn whole(lesson: &Lesson) -> String {
    let turns = lesson.history.iter().map(|turn| {
        let reason = turn.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{}  {}{reason}", turn.at, turn.outcome)
    });
    let patch = lesson.patch.as_ref().map(|patch| format!("{} bytes", patch.size));
    let fields = [
        ("Run", Some(format!("{} of {}", lesson.run, lesson.workflow))),
        ("Failure", Some(lesson.failure.clone())),
        ("Detail", lesson.detail.clone()),
        ("Pattern", lesson.pattern.clone()),
        ("Cause", lesson.cause.clone()),
        ("Fix", lesson.fix.clone()),
        ("Findings", Some(lesson.findings.join("\n"))),
        ("Files", Some(lesson.files.join(", "))),
        ("Commit", lesson.commit.clone()),
        ("Patch", patch),
        ("Proof", lesson.proof.clone()),
        ("Approver", lesson.approver.clone()),
        ("Cost", lesson.cost.map(|cost| format!("${cost:.2}"))),
        ("History", Some(turns.collect::<Vec<_>>().join("\n"))),
    ];
    let line = |(name, text): (&str, Option<String>)| {
        let text = text.filter(|text| !text.is_empty())?;
        Some(format!("{name:10}{}\n", text.replace('\n', "\n          ")))
    };
    fields.into_iter().filter_map(line).collect()
}
