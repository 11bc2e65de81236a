//! All that the program prints. Results go to stdout, and progress to stderr.
//!
//! Text from logs and agents passes through here, so control characters never reach the terminal.

pub(crate) mod incident;
pub(crate) mod run;
pub(crate) mod spinner;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mendloop_state::{RunId, Timestamp};
use miette::{GraphicalReportHandler, GraphicalTheme};
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::failure::{Exit, Failure, Result};

#[derive(Clone)]
pub(crate) struct Ui {
    pub(crate) json: bool,
    pub(crate) log_json: bool,
    began: Instant,
    names_runs: Arc<AtomicBool>,
}

impl Ui {
    pub(crate) fn new(json: bool, verbose: u8, log_json: bool) -> Self {
        let quiet = if log_json { Level::INFO } else { Level::WARN };
        let level = [quiet, Level::DEBUG, Level::TRACE][usize::from(verbose.min(2))];
        let layer = || tracing_subscriber::fmt::layer().with_writer(io::stderr);
        let layer =
            if log_json { layer().json().flatten_event(true).boxed() } else { layer().boxed() };
        tracing_subscriber::registry()
            .with(layer)
            .with(Targets::new().with_target("mendloop", level))
            .init();
        Self { json, log_json, began: Instant::now(), names_runs: Arc::default() }
    }

    /// Makes progress say which run it is about, for a command that drives several.
    pub(crate) fn name_runs(&self) {
        self.names_runs.store(true, Ordering::Relaxed);
    }

    pub(crate) fn say(&self, sentence: impl AsRef<str>) {
        if self.log_json {
            return tracing::info!("{}", sentence.as_ref());
        }
        let elapsed = self.began.elapsed().as_secs_f64();
        to_stderr(&format!("[{elapsed:6.1}s] {}\n", sentence.as_ref()));
        // With several runs, or a server that is idle, there is no one piece of work to time.
        if !self.names_runs.load(Ordering::Relaxed) {
            spinner::show();
        }
    }

    pub(crate) fn say_of(&self, run: &RunId, sentence: &str) {
        match self.names_runs.load(Ordering::Relaxed) {
            _ if self.log_json => tracing::info!(%run, "{sentence}"),
            true => self.say(format!("{run}: {sentence}")),
            false => self.say(sentence),
        }
    }

    /// Prints a command's result, as JSON or for people.
    pub(crate) fn result(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        let text =
            if self.json { serde_json::to_string_pretty(value)? } else { printable(&text()) };
        spinner::clear();
        written(writeln!(io::stdout().lock(), "{}", text.trim_end()))
    }

    pub(crate) fn fail(&self, failure: &Failure) -> Exit {
        if self.log_json {
            tracing::error!(hint = failure.hint, "{}", failure.cause);
            return failure.exit;
        }
        let mut text = String::new();
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor());
        if handler.with_wrap_lines(false).render_report(&mut text, failure).is_ok() {
            to_stderr(&text);
        }
        failure.exit
    }

    /// Whether there is a person to ask.
    pub(crate) fn can_ask(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Asks a question, and gives the answer in lower case.
    pub(crate) async fn ask(&self, question: &str) -> Result<String> {
        Ok(self.ask_for_text(question).await?.unwrap_or_default().to_lowercase())
    }

    /// Asks a question, and gives the answer as it was typed, unless the input has ended.
    pub(crate) async fn ask_for_text(&self, question: &str) -> Result<Option<String>> {
        to_stderr(question);
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
        let answer = answer.await.map_err(Failure::broken)?.map_err(Failure::broken)?;
        Ok(answer.map(|answer| answer.trim().to_owned()))
    }
}

fn to_stderr(text: &str) {
    spinner::clear();
    // With stderr gone there is nobody left to tell, and the work is worth finishing.
    io::stderr().write_all(printable(text).as_bytes()).unwrap_or_default();
}

/// A reader that has seen enough, as `head` does, is no error.
pub(crate) fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::broken(format!("cannot write to stdout: {cause}")))
        }
        _ => Ok(()),
    }
}

fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// Columns without rules. Each cell is cut to one short line.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| brief(&printable(&cell)))));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

/// The start of a text's first line.
pub(crate) fn brief(text: &str) -> String {
    const CHARS: usize = 100;
    let line = text.trim().lines().next().unwrap_or_default();
    line.chars().take(CHARS).chain(line.chars().nth(CHARS).map(|_| '…')).collect()
}

/// A length of time in its largest unit.
pub(crate) fn span(time: Duration) -> String {
    let whole = humantime::format_duration(time).to_string();
    whole.split(' ').next().unwrap_or_default().to_owned()
}

pub(crate) fn age(since: Timestamp) -> String {
    span(Duration::from_secs(Timestamp::now().since(since).as_secs()))
}
