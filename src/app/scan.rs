//! Groups the failures in logs, and says what the intake gate would do. Nothing is stored.

use std::io::{self, BufWriter, Write};

use mendloop_repair::intake::{self, IntakeSettings, Origin};
use mendloop_signals::{Group, Options, Problem, Report, Scan};
use mendloop_state::{IntakeDecision, Timestamp};
use mendloop_steps::Project;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Failure;
use super::input::Input;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Reading {
    /// Count every record as a failure.
    pub all: bool,
    /// Give the first line number of each record.
    pub lines: bool,
}

pub(crate) struct Scanned<'a> {
    pub report: Report,
    /// The inputs that broke off, or are documents that cannot be read. What came before each break is counted.
    pub breaks: Vec<Failure>,
    project: &'a Project,
    origin: Origin,
}

impl<'a> Scanned<'a> {
    pub(crate) fn read(
        project: &'a Project,
        inputs: &[Input],
        origin: Origin,
        how: Reading,
    ) -> Self {
        let options = Options { all: how.all, ..intake::options(project) };
        let mut scan = Scan::new(how.lines);
        let read = |input: &Input| {
            let cause =
                input.open().and_then(|text| scan.read(&input.name, text, &options)).err()?;
            Some(input.broke_off(&cause))
        };
        let mut breaks: Vec<_> = inputs.iter().filter_map(read).collect();
        let report = scan.finish();
        let spoilers =
            report.problems.iter().filter(|(_, problem)| problem.kind.spoils_the_input());
        breaks.extend(spoilers.map(|(name, problem)| spoilt(name, problem)));
        Self { report, breaks, project, origin }
    }

    /// Each group, with what the gate would say of it.
    pub(crate) fn judged(&self) -> impl Iterator<Item = (&Group, IntakeDecision)> {
        let mut gate = intake::preview(self.project.settings::<IntakeSettings>());
        self.report.groups.iter().map(move |group| (group, gate(group, &self.origin)))
    }

    /// A group at a time, so that the output is never held whole.
    pub(crate) fn write_json(&self, to: impl Write, limit: usize) -> io::Result<()> {
        let mut out = BufWriter::new(to);
        let totals = &self.report.totals;
        write!(
            out,
            r#"{{"failures":{},"lines":{},"ignored":{},"problems":{},"not_understood":{},"groups":["#,
            totals.failures,
            totals.lines,
            totals.ignored,
            totals.problems,
            json!(self.report.not_understood)
        )?;
        for (at, (group, verdict)) in self.judged().take(limit).enumerate() {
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
}

/// "No failures" must not pass for an answer about a document that was not read.
pub(super) fn spoilt(name: &str, problem: &Problem) -> Failure {
    let hint = "give a log, a whole export of one, a JUnit XML report, or a signal a line";
    Failure::input(format!("{name}: {problem}"), hint)
}

/// Nor for one about text that means nothing to the reader.
pub(crate) fn not_understood(name: &str) -> String {
    format!("{name}: nothing was understood: it has no level, time, stack trace or test result")
}

pub(crate) fn time(millis: Option<i64>) -> Option<Timestamp> {
    u64::try_from(millis?).ok().map(Timestamp::from_millis)
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    head: serde_json::Value,
    lines: &'a [u64],
}
