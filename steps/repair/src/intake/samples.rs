//! The part of an incident that seldom changes: why it is one group, and a few samples.
//!
//! The latest sample changes all the time, and has a row of its own. Each is written only together with
//! its incident, whose precondition guards them all.

use std::sync::Arc;

use mendloop_signals::{Failure, Signal};
use mendloop_state::{Commit, Incident, Json, Store, StoreError, Table, Timestamp};
use mendloop_steps::process::Capture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::seen;

pub(super) const PREFIX: &str = "incident/";
const SAMPLES: usize = 3;
const FIELD_BYTES: usize = 32 << 10;
const SIGNAL_BYTES: usize = 256 << 10;
const FIELD_DEPTH: usize = 32;

/// Its key is the incident's id, so it is also how an id is looked up.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct IncidentSamples {
    pub(super) fingerprint: String,
    /// The version of the method that grouped it.
    pub(super) version: Option<u32>,
    /// What all of its occurrences have in common, in words.
    pub(super) parts: Vec<(String, String)>,
    pub(super) samples: Vec<Json>,
}

pub(super) fn key(incident: &Incident) -> String {
    format!("{PREFIX}{}", incident.id())
}

pub(super) fn latest_key(incident: &Incident) -> String {
    format!("latest-sample/{}", incident.id())
}

/// Keeps an incident's newest occurrence. `first` is the samples of a new one, which may end in it.
pub(super) fn note_latest(
    commit: &mut Commit,
    incident: &Incident,
    newest: Option<(&Failure, Timestamp)>,
    first: Option<&[(&Failure, Timestamp)]>,
) -> Result<(), StoreError> {
    match newest.filter(|newest| first.and_then(<[_]>::last) != Some(newest)) {
        Some((failure, at)) => commit.put(Table::Notes, &latest_key(incident), &dated(failure, at)),
        None => Ok(()),
    }
}

/// A sample that has no time of its own gets the one at which it was counted.
fn dated(failure: &Failure, at: Timestamp) -> Json {
    let mut sample = bounded(&failure.signal);
    if sample["time"].is_null() {
        sample["time"] = serde_json::json!(at);
    }
    Json(sample)
}

impl IncidentSamples {
    /// With the latest occurrence as its last sample. It is not to be written.
    pub(super) async fn up_to_date(
        store: &Arc<dyn Store>,
        incident: &Incident,
    ) -> Result<Self, StoreError> {
        let mut kept = Self::of(store, incident).await?;
        if let Some(latest) = store.read::<Json>(Table::Notes, &latest_key(incident)).await? {
            kept.samples.retain(|sample| sample.0 != latest.value.0);
            kept.samples.push(latest.value);
        }
        Ok(kept)
    }

    pub(super) async fn of(
        store: &Arc<dyn Store>,
        incident: &Incident,
    ) -> Result<Self, StoreError> {
        let stored = store.read(Table::Notes, &key(incident)).await?;
        Ok(stored.map_or_else(|| Self::blank(incident), |stored| stored.value))
    }

    pub(super) fn blank(incident: &Incident) -> Self {
        Self { fingerprint: incident.fingerprint.clone(), ..Self::default() }
    }

    pub(super) fn write(&self, commit: &mut Commit, incident: &Incident) -> Result<(), StoreError> {
        commit.put(Table::Notes, &key(incident), self)
    }

    pub(super) fn add(&mut self, failure: &Failure, at: Timestamp) {
        if self.parts.is_empty() {
            let parts = failure.fingerprint.parts().iter();
            self.parts = parts.map(|part| (part.kind.to_string(), cut(&part.value))).collect();
            self.version = Some(failure.fingerprint.version());
        }
        self.samples.push(dated(failure, at));
    }
}

/// Notes a failure as sampled, if it is among the first few that differ or the first with evidence.
pub(super) fn is_worth_keeping(incident: &mut Incident, failure: &Failure) -> bool {
    if incident.sampled.len() >= SAMPLES && (incident.evidence || !failure.evidence) {
        return false;
    }
    let hash = seen::hash(&[failure.signal.sample().as_bytes()]);
    let new = !incident.sampled.contains(&hash);
    incident.sampled.extend(new.then_some(hash));
    new
}

/// Counts the repair of a failing command as an occurrence, for an incident that has no signals.
pub(crate) fn note_command(
    commit: &mut Commit,
    incident: &mut Incident,
    command: &str,
) -> Result<(), StoreError> {
    if incident.count < incident.runs.len() as u64 {
        incident.occur(Timestamp::now());
        incident.fix.iter_mut().for_each(|fix| fix.returned += 1);
    }
    incident.title = super::tally::name(&format!("{command} fails"));
    let parts = vec![("the failing command, with its folder and branch".into(), cut(command))];
    IncidentSamples { parts, ..IncidentSamples::blank(incident) }.write(commit, incident)
}

/// A signal with all of its fields, and small and flat enough to store.
pub(super) fn bounded(signal: &Signal) -> Value {
    let mut json = serde_json::json!(signal);
    json["kind"] = signal.kind().into();
    let mut room = SIGNAL_BYTES;
    for field in json.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        let text = field.as_str().map_or_else(|| field.to_string(), str::to_owned);
        if room == 0 && text.len() > 64 {
            *field = format!("[… {} bytes left out …]", text.len()).into();
        } else if text.len() > FIELD_BYTES || Json::deeper_than(field, FIELD_DEPTH) {
            *field = cut(&text).into();
        }
        room = room.saturating_sub(text.len().min(FIELD_BYTES));
    }
    json
}

/// The head and the tail, with a line that says what is left out.
pub(super) fn cut(text: &str) -> String {
    if text.len() <= FIELD_BYTES {
        return text.to_owned();
    }
    let mut kept = Capture::new(FIELD_BYTES);
    kept.push(text.as_bytes());
    kept.text()
}
