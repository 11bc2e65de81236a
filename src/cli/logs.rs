//! `mendloop logs`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::time::Duration;

use mendloop_engine::Log;
use serde_json::json;

use super::{Exit, Result, Ui, ui};
use crate::app::output::read_part;

/// JSON has to be built in memory, so it holds the start of each log and the file's path.
const JSON_BYTES: u64 = 1 << 20;

const POLL: Duration = Duration::from_millis(200);

/// Print what a run's steps printed
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop logs 3fa9 verify")]
pub(super) struct Args {
    /// A run, or a workflow's name for its latest
    #[arg(value_name = "RUN|NAME")]
    run: String,
    step: Option<String>,
    /// Go on printing until the run has ended
    #[arg(long, short)]
    follow: bool,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = if self.follow { ui.working_app().await? } else { ui.app().await? };
        let id = app.find_run_or_latest(&self.run).await?;
        let mut printer = Printer { is_one_step: self.step.is_some(), ..Printer::default() };
        let logs = loop {
            let run = app.engine.load(&id).await?;
            let logs = app.engine.logs(&run, self.step.as_deref()).await?;
            if !self.follow || run.status().is_finished() {
                break logs;
            }
            // A step that has just ended has left the spool, and the next look finds its log in the store.
            match if ui.json { Ok(()) } else { printer.print(&logs) } {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return ui::written(Err(cause)).map(|()| Exit::Done);
                }
                _ => {}
            }
            if app.shutdown.run_until_cancelled(tokio::time::sleep(POLL)).await.is_none() {
                return Ok(Exit::Interrupted);
            }
        };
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
        ui::written(printer.print(&logs)).map(|()| Exit::Done)
    }
}

#[derive(Default)]
struct Printer {
    is_one_step: bool,
    /// How much of each start's log is out.
    done: HashMap<(String, u32), u64>,
    last: Option<(String, u32)>,
}

impl Printer {
    /// Prints what is new.
    fn print(&mut self, logs: &[Log]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        for log in logs {
            let which = (log.step.clone(), log.start);
            let done = self.done.entry(which.clone()).or_default();
            let mut file = File::open(&log.file)?;
            if file.metadata()?.len() <= *done {
                continue;
            }
            if (!self.is_one_step || logs.len() > 1) && self.last.as_ref() != Some(&which) {
                writeln!(out, "--- {} (start {}) ---", log.step, log.start)?;
            }
            self.last = Some(which);
            file.seek(SeekFrom::Start(*done))?;
            *done += io::copy(&mut file, &mut out)?;
        }
        out.flush()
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
