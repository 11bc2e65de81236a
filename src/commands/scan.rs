//! `mendloop scan`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use mendloop_signals::{Group, Options, ProblemKind, Report, Scan};
use mendloop_state::Timestamp;
use mendloop_steps::intake::{self, Origin, Verdict};
use serde_json::json;

use crate::config::Config;
use crate::failure::{Exit, Failure, Result};
use crate::source::file::Input;
use crate::ui::{self, Ui, incident::counted};

const SHOWN: usize = 30;

/// Group the failures in logs, and show what the intake gate would do; nothing is stored
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop scan /var/log/shop/*.log*")]
pub(crate) struct Args {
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
        let (project, inputs) = (Config::here()?.project, Input::all(&self.files)?);
        let options = Options { all: self.all, ..intake::options(&project) };
        let (mut scan, mut exit, mut origins) = (Scan::new(self.lines), Exit::Done, Vec::new());
        for input in &inputs {
            origins.push(input.origin(&project, self.source.as_deref())?);
            if let Err(cause) = input.open().and_then(|text| scan.read(&input.name, text, &options))
            {
                exit = ui.fail(&broke_off(input, &cause));
            }
        }
        let report = scan.finish();
        for (name, problem) in &report.problems {
            match problem.kind {
                // "No failures" must not pass for an answer about a file that was not read.
                ProblemKind::JsonDocument if report.groups.is_empty() => {
                    exit = ui.fail(&Failure::input(
                        format!("{name}: {problem}"),
                        "give one record a line",
                    ));
                }
                _ => ui.say(format!("{name}: {problem}")),
            }
        }
        if let more @ 1.. = report.totals.problems - report.problems.len() as u64 {
            ui.say(format!("{} not shown.", counted(more, "more such line")));
        }
        // A group does not say which file it is from, so a `reproduce` counts only if all have one.
        let lacking = origins.iter().find(|origin| origin.reproduce.is_none());
        let origin: Origin = lacking.or(origins.first()).cloned().unwrap_or_default();
        let mut gate = intake::preview(&project.settings().intake);
        let judged = report.groups.iter().map(|group| (group, gate(group, &origin)));
        match ui.json {
            true => ui::written(write_json(
                io::stdout().lock(),
                &report,
                judged.take(self.limit.unwrap_or(usize::MAX)),
            ))?,
            false => ui.result(&(), || self.table(&report, judged))?,
        }
        Ok(exit)
    }

    fn table<'a>(
        &self,
        report: &Report,
        judged: impl Iterator<Item = (&'a Group, Verdict)>,
    ) -> String {
        let (totals, limit) = (&report.totals, self.limit.unwrap_or(SHOWN));
        let ignored = match totals.ignored {
            0 => String::new(),
            ignored => format!(" Ignore rules dropped {ignored}."),
        };
        if report.groups.is_empty() {
            return format!("No failures in {}.{ignored}", counted(totals.lines, "line"));
        }
        let (mut rows, mut admitted) = (Vec::new(), 0);
        for (group, verdict) in judged {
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
                let count = match self.lines {
                    true => format!("{} (at {lines}{more})", group.count),
                    false => group.count.to_string(),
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

pub(super) fn broke_off(input: &Input, cause: &io::Error) -> Failure {
    let hint = "what came before the break is counted; read the whole file once you have it";
    Failure::input(format!("{} breaks off: {cause}", input.name), hint)
}

fn time(millis: Option<i64>) -> Option<Timestamp> {
    u64::try_from(millis?).ok().map(Timestamp::from_millis)
}

/// A group at a time, so that the output is never held whole.
pub(crate) fn write_json<'a>(
    to: impl Write,
    report: &Report,
    judged: impl Iterator<Item = (&'a Group, Verdict)>,
) -> io::Result<()> {
    let (mut out, totals) = (BufWriter::new(to), &report.totals);
    write!(
        out,
        r#"{{"failures":{},"lines":{},"ignored":{},"problems":{},"groups":["#,
        totals.failures, totals.lines, totals.ignored, totals.problems
    )?;
    for (at, (group, verdict)) in judged.enumerate() {
        let head = json!({
            "fingerprint": group.fingerprint.id(),
            "count": group.count,
            "title": group.title,
            "sample": group.sample(),
            "parts": Vec::from_iter(group.fingerprint.parts().iter().map(ToString::to_string)),
            "first_seen": time(group.first_time),
            "last_seen": time(group.last_time),
            "gate": {"admitted": verdict.admitted, "unmet": verdict.unmet()},
        });
        writeln!(out, "{}", if at > 0 { "," } else { "" })?;
        serde_json::to_writer(&mut out, &Listed { head, lines: &group.lines })?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

#[derive(serde::Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    head: serde_json::Value,
    lines: &'a [u64],
}
