//! `mendloop memory`.

use mendloop_state::{Lesson, Scan, Table};

use crate::app::App;
use crate::failure::{Exit, Result};
use crate::ui::{self, Ui};

/// List what past repairs taught
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop memory rename")]
pub(crate) struct Args {
    /// Words that a lesson must have
    query: Vec<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let mut lessons: Vec<Lesson> =
            App::here(ui).await?.store().list(Scan::prefix(Table::Lessons, "")).await?;
        lessons.retain(|lesson| {
            let text = serde_json::json!(lesson).to_string().to_lowercase();
            self.query.iter().all(|word| text.contains(&word.to_lowercase()))
        });
        lessons.sort_by_key(|lesson| std::cmp::Reverse(lesson.at));
        let row = |lesson: &Lesson| {
            let pattern = lesson.pattern.clone().unwrap_or_default();
            [
                lesson.run.to_string(),
                lesson.outcome.clone(),
                ui::age(lesson.at),
                lesson.failure.clone(),
                pattern,
            ]
        };
        ui.result(&lessons, || match lessons.is_empty() {
            true => "There is no such lesson.".into(),
            false => {
                ui::table(["RUN", "OUTCOME", "AGE", "FAILURE", "PATTERN"], lessons.iter().map(row))
            }
        })?;
        Ok(Exit::Done)
    }
}
