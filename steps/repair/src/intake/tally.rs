//! Adds one occurrence to an incident. Every list in an incident has a bound.

use mendloop_signals::{Failure, Fingerprint, PartKind, Signal};
use mendloop_state::{Incident, Timestamp};
use serde_json::Value;

use super::FAILURE;

const RELEASES: usize = 16;
const REQUESTERS: usize = 100;
const LINKS: usize = 10;
const LINK_BYTES: usize = 500;
const NAME_BYTES: usize = 200;

/// The key of a failure's incident. A sender's own fingerprint may be any text, of any length.
pub(super) fn key(failure: &Failure) -> String {
    match failure.fingerprint.id() {
        id if id.len() <= NAME_BYTES && !id.contains(char::is_control) => id.to_owned(),
        id => format!("given-{}", &blake3::hash(id.as_bytes()).to_hex()[..16]),
    }
}

/// A sender's word, made fit to be part of a row or a key.
pub(super) fn name(text: &str) -> String {
    text[..text.floor_char_boundary(NAME_BYTES)].replace(char::is_control, " ").trim().to_owned()
}

/// Whether a signal has more than a message, in ways that a log's record does not.
pub(super) fn says_more(signal: &Signal) -> bool {
    signal.detail.is_some()
        || signal.stage_id.is_some()
        || signal.tool_name.is_some()
        || signal.files_touched.as_ref().is_some_and(|files| !files.is_empty())
}

/// Whether once is enough: the trace runs through the application, or its sender has given up.
pub(super) fn is_conclusive(signal: &Signal, fingerprint: &Fingerprint, evidence: bool) -> bool {
    let has = |kind| fingerprint.parts().iter().any(|part| part.kind == kind);
    let is_fatal = |severity: &str| {
        ["fatal", "critical", "panic"].iter().any(|word| severity.eq_ignore_ascii_case(word))
    };
    // A fingerprint that was not computed says nothing of the frames.
    let named = has(PartKind::Given) || has(PartKind::Rule);
    has(PartKind::Frames)
        || (named && evidence && signal.detail.is_some())
        || signal.retry_exhausted == Some(true)
        || signal.severity.as_deref().is_some_and(is_fatal)
}

/// When it happened. A sender's clock may be ahead, and a signal with no time happened now.
pub(super) fn time(signal: &Signal, now: Timestamp) -> Timestamp {
    let given = signal.unix_millis().and_then(|millis| u64::try_from(millis).ok());
    given.map_or(now, |millis| Timestamp::from_millis(millis).min(now))
}

pub(super) fn add(incident: &mut Incident, failure: &Failure, at: Timestamp) {
    let signal = &failure.signal;
    if incident.count == 0 {
        (incident.kind, incident.title) = (name(signal.kind()), failure.title());
    }
    incident.occur(at);
    incident.evidence |= failure.evidence || says_more(signal);
    incident.conclusive |= is_conclusive(signal, &failure.fingerprint, failure.evidence);
    if let Some(release) = &signal.release {
        add_release(incident, name(release));
    }
    if incident.kind != FAILURE {
        let given = ["requester", "user", "author"].iter().find_map(|key| signal.extra.get(*key));
        match given {
            Some(Value::String(requester)) => add_requester(incident, name(requester)),
            Some(Value::Null) | None => {}
            Some(other) => add_requester(incident, name(&other.to_string())),
        }
        let fields = signal.extra.values().chain(signal.artifact_refs.iter().flatten());
        let values = fields
            .flat_map(|field| field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice));
        let words = signal.detail.iter().flat_map(|detail| detail.split_whitespace());
        let words = words.map(|word| word.trim_matches(|c| "<>().,;".contains(c)));
        values.filter_map(Value::as_str).chain(words).for_each(|text| add_link(incident, text));
    }
}

pub(super) fn add_release(incident: &mut Incident, release: String) {
    if !release.is_empty() && !incident.releases.contains(&release) {
        incident.releases.push(release);
        incident.releases.drain(..incident.releases.len().saturating_sub(RELEASES));
    }
}

/// Keeps `text` if it is a web address, in a spelling that cannot leave Markdown's `<…>`.
pub(super) fn add_link(incident: &mut Incident, text: &str) {
    let is_link = text.starts_with("https://") || text.starts_with("http://");
    if is_link
        && incident.links.len() < LINKS
        && text.len() <= LINK_BYTES
        && !text.contains(char::is_whitespace)
        && let Ok(link) = url::Url::parse(text).map(|url| url.as_str().replace('`', "%60"))
        && !incident.links.contains(&link)
    {
        incident.links.push(link);
    }
}

pub(super) fn add_requester(incident: &mut Incident, requester: String) {
    let known = incident.requesters.iter().any(|other| other.eq_ignore_ascii_case(&requester));
    if !requester.is_empty() && !known && incident.requesters.len() < REQUESTERS {
        incident.requesters.push(requester);
    }
}
