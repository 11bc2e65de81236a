//! `mendloop scan`.

use std::io;
use std::path::PathBuf;

use super::ui::incident::counted;
use super::{Exit, Result, Ui, ui};
use crate::app::input::Input;
use crate::app::scan::{Reading, Scanned, not_understood, time};
use crate::config::Config;

const SHOWN: usize = 30;

/// Group the failures in logs, and show what the intake gate would do; nothing is stored
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop scan /var/log/shop/*.log*")]
pub(super) struct Args {
    /// Logs, plain or gzip; `-` is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Count every record as a failure
    #[arg(long)]
    all: bool,
    /// Give the first line number of each record
    #[arg(long)]
    lines: bool,
    /// How many groups to show [default: 30, or all with --json]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    /// Treat the files as this [[source]]'s
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let project = Config::here()?.project;
        let inputs = Input::all(&self.files)?;
        let origin = |input: &Input| input.origin(&project, self.source.as_deref());
        let origins = inputs.iter().map(origin).collect::<Result<Vec<_>>>()?;
        // A group does not say which file it is from, so a `reproduce` counts only if all have one.
        let lacking = origins.iter().find(|origin| origin.reproduce.is_none());
        let origin = lacking.or(origins.first()).cloned().unwrap_or_default();
        let scanned =
            Scanned::read(&project, &inputs, origin, Reading { all: self.all, lines: self.lines });
        let report = &scanned.report;
        let exit = Exit::worst(scanned.breaks.iter().map(|failure| ui.fail(failure)));
        for (name, problem) in report.problems.iter().filter(|(_, it)| !it.kind.spoils_the_input())
        {
            ui.say(format!("{name}: {problem}"));
        }
        report.not_understood.iter().for_each(|name| ui.say(not_understood(name)));
        if let more @ 1.. = report.totals.problems - report.problems.len() as u64 {
            ui.say(format!("{} not shown.", counted(more, "more such line")));
        }
        if ui.json {
            ui::written(scanned.write_json(io::stdout().lock(), self.limit.unwrap_or(usize::MAX)))?;
        } else {
            ui.result(&(), || self.table(&scanned))?;
        }
        Ok(exit)
    }

    fn table(&self, scanned: &Scanned) -> String {
        let report = &scanned.report;
        let totals = &report.totals;
        let limit = self.limit.unwrap_or(SHOWN);
        let ignored = match totals.ignored {
            0 => String::new(),
            ignored => format!(" Ignore rules dropped {ignored}."),
        };
        let is_whole = report.not_understood.is_empty() && scanned.breaks.is_empty();
        if report.groups.is_empty() && !is_whole {
            return format!(
                "Cannot tell whether anything failed: not all of the input was understood.{ignored}"
            );
        } else if report.groups.is_empty() {
            return format!("No failures in {}.{ignored}", counted(totals.lines, "line"));
        }
        let mut rows = Vec::new();
        let mut admitted = 0;
        for (group, verdict) in scanned.judged() {
            admitted += u64::from(verdict.admitted);
            if rows.len() < limit {
                let unmet = verdict.checks.iter().filter(|check| !check.met);
                let gate = match unmet.map(|check| &*check.rule).collect::<Vec<_>>().join(", ") {
                    rules if rules.is_empty() => "run".into(),
                    rules => format!("observe ({rules})"),
                };
                let last = time(group.last_time).map(ui::incident::minute).unwrap_or_default();
                let lines =
                    group.lines.iter().take(5).map(u64::to_string).collect::<Vec<_>>().join(", ");
                let more = if group.lines.len() > 5 { ", …" } else { "" };
                let count = if self.lines {
                    format!("{} (at {lines}{more})", group.count)
                } else {
                    group.count.to_string()
                };
                rows.push([count, gate, last, group.title.clone()]);
            }
        }
        let more = if report.groups.len() > limit { " Raise --limit to see the rest." } else { "" };
        format!(
            "{}\n\n{} in {}, from {}.{ignored}{more}\n`mendloop ingest` would store them, and let {admitted} through to a run.",
            ui::table(["COUNT", "GATE", "LAST (UTC)", "FAILURE"], rows),
            counted(totals.failures, "failure"),
            counted(report.groups.len() as u64, "group"),
            counted(totals.lines, "line"),
        )
    }
}
