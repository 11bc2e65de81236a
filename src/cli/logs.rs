//! `mendloop logs`.

use std::fs::File;
use std::io::{self, Write};

use mendloop_engine::Log;
use serde_json::json;

use super::{Exit, Failure, Result, Ui, ui};
use crate::app::output::read_part;

/// JSON has to be built in memory, so it holds the start of each log and the file's path.
const JSON_BYTES: u64 = 1 << 20;

/// Print what a run's steps printed
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop logs 3fa9 verify")]
pub(super) struct Args {
    run: String,
    step: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        let run = app.load(&self.run).await?;
        let logs = app.engine.logs(&run, self.step.as_deref()).await?;
        // A pager may take its time, and should not hold the store meanwhile.
        drop(app);
        if ui.json {
            let mut listed = Vec::new();
            for log in &logs {
                listed.push(as_json(log).await?);
            }
            return ui.result(&listed, String::new);
        }
        if logs.is_empty() {
            ui.say("Nothing was printed.");
        }
        let mut out = io::stdout().lock();
        for log in &logs {
            if self.step.is_none() || logs.len() > 1 {
                ui::written(writeln!(out, "--- {} (start {}) ---", log.step, log.start))?;
            }
            let mut file = File::open(&log.file).map_err(Failure::at(&log.file))?;
            ui::written(io::copy(&mut file, &mut out).and_then(|_| out.flush()))?;
        }
        Ok(Exit::Done)
    }
}

async fn as_json(log: &Log) -> Result<serde_json::Value> {
    let (bytes, size) = read_part(&log.file, |_| 0, JSON_BYTES).await?;
    Ok(json!({
        "step": log.step,
        "start": log.start,
        "text": String::from_utf8_lossy(&bytes),
        "truncated": size > JSON_BYTES,
        "file": log.file.to_string_lossy(),
    }))
}
