//! An incident, in words.

use mendloop_repair::intake::{IncidentView, Status, Why};
use mendloop_signals::Signal;
use mendloop_state::{IntakeDecision, Timestamp};

const SAMPLE_LINES: usize = 30;
const CHART_WIDTH: u64 = 60;

/// `1 failure`, `2 failures`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A time to the minute, in UTC.
pub(crate) fn minute(at: Timestamp) -> String {
    at.to_string()[..16].replace('T', " ")
}

pub(crate) fn explain(why: &Why) -> String {
    let mut sections = vec![facts(&why.incident), grouping(why)];
    sections.extend(why.admitted.iter().map(verdict));
    sections.extend(why.gate.iter().filter(|gate| !gate.admitted).map(verdict));
    for decided in &why.decisions {
        let run = &decided.run;
        let mut lines =
            vec![format!("Run {} of {}: {}", run.id, run.workflow, super::run::status(run))];
        for gate in &decided.gates {
            lines.extend(
                gate.rules.iter().map(|rule| {
                    format!("  {}  {:<10} {}", yes_or_no(rule.met), gate.step, rule.that)
                }),
            );
        }
        let at_gates = decided.gates.iter().flat_map(|gate| &gate.unmet);
        let mut reasons: Vec<_> = at_gates.chain(&decided.unmet).chain(&decided.error).collect();
        let mut said = std::collections::HashSet::new();
        reasons.retain(|reason| said.insert(*reason));
        lines.extend(
            reasons.into_iter().map(|reason| format!("  Because {}", super::brief(reason))),
        );
        sections.push(lines.join("\n"));
    }
    sections.extend(sample(why));
    if matches!(why.incident.status, Status::Observed | Status::Declined | Status::Unresolved)
        && !why.samples.is_empty()
    {
        let id = &why.incident.id;
        sections.push(format!(
            "Run it anyway with `mendloop incidents queue {id}`, or hear no more of it with `mendloop incidents mute {id}`."
        ));
    }
    sections.join("\n\n")
}

fn yes_or_no(met: bool) -> &'static str {
    if met { "yes" } else { "NO " }
}

fn facts(incident: &IncidentView) -> String {
    let IncidentView { id, kind, status, title, count, .. } = incident;
    let mut lines = vec![format!("Incident {id} ({kind}, {status}): {title}")];
    if let Some((first, last)) = incident.first_seen.zip(incident.last_seen) {
        let times = counted(*count, "time");
        let first = minute(first);
        let last = minute(last);
        lines.push(format!("  Seen {times}, from {first} to {last} UTC.  {}", chart(incident)));
    }
    lines.extend(incident.source.iter().map(|source| format!("  Source: {source}")));
    for (name, list) in [("Releases", &incident.releases), ("Requesters", &incident.requesters)] {
        lines.extend((!list.is_empty()).then(|| format!("  {name}: {}", list.join(", "))));
    }
    lines.extend(incident.merged_into.iter().map(|into| format!("  Merged into incident {into}.")));
    lines.extend(incident.muted.iter().map(|mute| {
        let until =
            mute.until.map_or(String::new(), |until| format!(" until {} UTC", minute(until)));
        format!("  Muted by {}{until}. {}", mute.by, mute.note.as_deref().unwrap_or_default())
    }));
    lines.extend(incident.fix.iter().map(|fix| {
        format!(
            "  Fixed at {} UTC{}. Since then: {} that it should have prevented, and {} older or from a release without it.",
            minute(fix.at),
            fix.commit.as_ref().map_or(String::new(), |commit| format!(" by {commit:.10}")),
            fix.returned,
            fix.stale
        )
    }));
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// Counts over time as one line of bars, if there is more than one bar to show.
fn chart(incident: &IncidentView) -> String {
    let [first, .., last] = &incident.history.counts[..] else {
        return String::new();
    };
    let bucket = |at: Timestamp| at.since(first.at).as_secs() / incident.history.bucket_seconds;
    let per_bar = bucket(last.at) / CHART_WIDTH + 1;
    let mut bars = vec![0; (bucket(last.at) / per_bar + 1) as usize];
    for counted in &incident.history.counts {
        bars[(bucket(counted.at) / per_bar) as usize] += counted.count;
    }
    let top = bars.iter().copied().max().unwrap_or(1);
    let heights = Vec::from_iter(" ▁▂▃▄▅▆▇█".chars());
    bars.into_iter().map(|count| heights[(count * 8).div_ceil(top) as usize]).collect()
}

fn grouping(why: &Why) -> String {
    let version =
        why.grouping.version.map_or(String::new(), |version| format!(", method {version}"));
    let head = format!("Grouped as {}{version}, by:", why.incident.fingerprint);
    let parts =
        why.grouping.parts.iter().map(|part| format!("\n  {}: {:.300}", part.kind, part.value));
    parts.fold(head, |text, part| text + &part)
}

fn verdict(verdict: &IntakeDecision) -> String {
    let said = if verdict.admitted { "let it through" } else { "queued no run" };
    let head = format!("At {} UTC the intake gate {said}:", minute(verdict.at));
    let checks = verdict.checks.iter();
    checks.fold(head, |text, check| {
        format!("{text}\n  {}  {:<10} {}", yes_or_no(check.met), check.rule, check.detail)
    })
}

fn sample(why: &Why) -> Option<String> {
    let signal = Signal::try_from(why.samples.last()?.clone()).ok()?;
    let sample = signal.sample();
    let mut lines: Vec<String> = sample.lines().map(|line| format!("  {line:.300}")).collect();
    if lines.len() > SAMPLE_LINES {
        let middle = SAMPLE_LINES / 2..lines.len() - SAMPLE_LINES / 2;
        let note = format!("  [… {} left out …]", counted(middle.len() as u64, "line"));
        lines.splice(middle, [note]);
    }
    let kept = counted(why.samples.len() as u64, "sample");
    let at = crate::app::scan::time(signal.unix_millis());
    let which = at.map_or("A sample".into(), |at| format!("Its sample of {} UTC", minute(at)));
    Some(format!("{which} (--json has {kept}, with every field):\n{}", lines.join("\n")))
}
