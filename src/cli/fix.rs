//! `mendloop fix`.

use mendloop_repair::aim;
use serde_json::json;

use super::{App, Exit, Result, Ui};
use crate::app::ask_check::Person;
use crate::app::repair::Repair;
use crate::config::{self, Config};

pub(super) async fn run(repair: Repair, ui: &Ui) -> Result<Exit> {
    let config = match repair.pr {
        Some(_) => Config::of_base(repair.base.as_deref(), toml::Table::new())?,
        None => {
            let config = Config::here()?;
            // Before anything is created in a folder that cannot be repaired.
            aim::at(&config.project, repair.base.as_deref()).await?;
            config
        }
    };
    let app = ui.open(config).await?.catch_signals()?;
    match repair.run(&Terminal { ui, app: &app }, &app, &config::current_folder()?).await {
        Ok(Some(run)) => ui.report(&app, &run),
        Ok(None) => {
            let nothing = json!({
                "id": null, "workflow": "repair", "status": "succeeded",
                "waiting_for": null, "outcome": "nothing-to-do", "steps": [],
            });
            ui.result(&nothing, || match repair.repeat {
                Some(times) => format!("The command passed {times} times. There is nothing to fix."),
                None => "The command passes. There is nothing to fix.\nIf it fails only some of the time, add --repeat 100.".into(),
            })?;
            Ok(Exit::Done)
        }
        Err(_) if app.shutdown.is_cancelled() => Ok(Exit::Interrupted),
        Err(failure) => Err(failure),
    }
}

struct Terminal<'a> {
    ui: &'a Ui,
    app: &'a App,
}

impl Person for Terminal<'_> {
    async fn approves(&self, summary: &str) -> Result<Option<bool>> {
        const QUESTION: &str = "Approve? [y]es, [n]o, or Enter to decide later: ";
        let mut question = format!("\n{}\n\n{QUESTION}", summary.trim_end());
        loop {
            match &*self.answers(&question).await?.unwrap_or_default().to_lowercase() {
                "y" | "yes" => return Ok(Some(true)),
                "n" | "no" => return Ok(Some(false)),
                "" => return Ok(None),
                _ => question = QUESTION.into(),
            }
        }
    }

    async fn answers(&self, question: &str) -> Result<Option<String>> {
        if !self.ui.can_ask() {
            return Ok(None);
        }
        let answer = self.app.shutdown.run_until_cancelled(self.ui.ask_for_text(question));
        answer.await.unwrap_or(Ok(None))
    }
}
