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

use mendloop_engine::RunView;
use mendloop_state::{RunId, RunStatus, Timestamp};
use miette::{GraphicalReportHandler, GraphicalTheme};
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::Exit;
pub(crate) use crate::app::brief;
use crate::app::{App, blocking};
use crate::config::Config;
use crate::failure::{Failure, Fault, Result};

#[derive(Clone)]
pub(crate) struct Ui {
    pub json: bool,
    pub log_json: bool,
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

    /// Opens the project that the current folder is in.
    pub(crate) async fn app(&self) -> Result<App> {
        self.open(Config::here()?).await
    }

    /// The same, for a command that runs steps and so must end them in good order on a signal.
    pub(crate) async fn working_app(&self) -> Result<App> {
        self.app().await?.catch_signals()
    }

    /// Opens a project, whose progress is printed here.
    pub(crate) async fn open(&self, config: Config) -> Result<App> {
        let ui = self.clone();
        App::open(config, Arc::new(move |run, sentence| ui.progress(run, sentence))).await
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

    fn progress(&self, run: Option<&RunId>, sentence: &str) {
        match run {
            Some(run) if self.log_json => tracing::info!(%run, "{sentence}"),
            Some(run) if self.names_runs.load(Ordering::Relaxed) => {
                self.say(format!("{run}: {sentence}"))
            }
            _ => self.say(sentence),
        }
    }

    /// Prints a command's result, as JSON or for people. A command that has got so far is done.
    pub(crate) fn result(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<Exit> {
        let text =
            if self.json { serde_json::to_string_pretty(value)? } else { printable(&text()) };
        spinner::clear();
        written(writeln!(io::stdout().lock(), "{}", text.trim_end())).map(|()| Exit::Done)
    }

    /// Prints where a run stands, and gives the exit code that says so.
    pub(crate) fn report(&self, app: &App, run: &RunView) -> Result<Exit> {
        self.result(run, || run::standing(run))?;
        Ok(exit_of(app, run))
    }

    /// The same for several runs, which JSON has as an array.
    pub(crate) fn report_all(&self, app: &App, runs: &[RunView]) -> Result<Exit> {
        self.result(&runs, || match runs {
            [] => "There is nothing to do.".into(),
            _ => runs.iter().map(run::standing).collect::<Vec<_>>().join("\n"),
        })?;
        Ok(Exit::worst(runs.iter().map(|run| exit_of(app, run))))
    }

    pub(crate) fn fail(&self, failure: &Failure) -> Exit {
        let exit = if failure.fault == Fault::Machine { Exit::Failed } else { Exit::BadInput };
        if self.log_json {
            tracing::error!(hint = failure.hint, "{}", failure.cause);
            return exit;
        }
        let mut text = String::new();
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor());
        if handler.with_wrap_lines(false).render_report(&mut text, failure).is_ok() {
            to_stderr(&text);
        }
        exit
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
        let answer =
            blocking(|| io::stdin().lines().next().transpose()).await?.map_err(Failure::broken)?;
        Ok(answer.map(|answer| answer.trim().to_owned()))
    }
}

pub(super) fn exit_of(app: &App, run: &RunView) -> Exit {
    match run.summary.status {
        status if status.is_finished() && run.good => Exit::Done,
        status if status.is_finished() => Exit::Failed,
        _ if app.shutdown.is_cancelled() => Exit::Interrupted,
        RunStatus::Waiting if run.waits.iter().any(|wait| wait.what != "merge") => Exit::Waiting,
        _ => Exit::Done,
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
    let mut shown = String::new();
    for c in anstream::adapter::strip_str(text).flat_map(str::chars) {
        match c {
            // These would reorder the text around them.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown += &format!("[U+{:X}]", c as u32)
            }
            _ if c.is_control() && c != '\n' && c != '\t' => {}
            _ => shown.push(c),
        }
    }
    shown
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

/// A length of time in its largest unit.
pub(crate) fn span(time: Duration) -> String {
    let whole = humantime::format_duration(time).to_string();
    whole.split(' ').next().unwrap_or_default().to_owned()
}

pub(crate) fn age(since: Timestamp) -> String {
    span(Duration::from_secs(Timestamp::now().since(since).as_secs()))
}
