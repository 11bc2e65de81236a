//! Alertmanager's webhook. An alert is sent again for as long as it fires, always with one id.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Malformed, content, object, text};
use crate::Signal;

/// Labels that say which replica saw it, or how loudly to say so, and not what is wrong.
#[rustfmt::skip]
const INCIDENTAL: &[&str] = &[
    "instance", "pod", "pod_name", "kubernetes_pod_name", "pod_template_hash", "node", "host",
    "hostname", "container_id", "uid", "replica", "prometheus_replica", "severity",
];

const RESOLVED: &str = "resolved";

impl Signal {
    fn is_alert(&self) -> bool {
        self.source.as_deref() == Some("alertmanager")
    }

    /// Whether it says that an alert has stopped firing.
    pub fn is_resolved(&self) -> bool {
        self.is_alert() && self.extra.get(RESOLVED) == Some(&Value::Bool(true))
    }

    /// Whether it is an alert below an error, or one that always fires to show that alerting works.
    pub fn is_minor_alert(&self) -> bool {
        let is_among = |word: &Option<String>, words: &[&str]| {
            word.as_ref().is_some_and(|word| words.contains(&&*word.to_lowercase()))
        };
        self.is_alert()
            && (is_among(
                &self.severity,
                &[
                    "warning",
                    "warn",
                    "minor",
                    "low",
                    "notice",
                    "info",
                    "informational",
                    "debug",
                    "none",
                ],
            ) || is_among(
                &self.error_kind,
                &["watchdog", "deadmansswitch", "deadmanswitch", "infoinhibitor"],
            ))
    }
}

/// One signal for each alert. The same alert on several replicas has one fingerprint.
pub fn alertmanager(body: &[u8]) -> Result<Vec<Signal>, Malformed> {
    let message = object(content(body)?, "the body")?;
    let alerts = (message["alerts"].as_array())
        .ok_or(Malformed::Shape { part: "`alerts`", expected: "a list" })?;
    let read = |alert: &Value| {
        let mut signal = signal(alert)?;
        if text(&alert["status"])
            .or(text(&message["status"]))
            .is_some_and(|status| status != "firing")
        {
            signal.extra.insert(RESOLVED.into(), true.into());
            signal.time = text(&alert["endsAt"]).map(Value::from);
        }
        Ok(signal)
    };
    alerts.iter().map(read).collect()
}

fn signal(alert: &Value) -> Result<Signal, Malformed> {
    let labels = (alert["labels"].as_object().filter(|labels| !labels.is_empty()))
        .ok_or(Malformed::Shape { part: "an alert", expected: "an object with `labels`" })?;
    let mut labels: BTreeMap<&str, &Value> = labels.iter().map(|(k, v)| (k.as_str(), v)).collect();
    let series = text(&alert["fingerprint"]).map_or_else(|| hash(&labels), str::to_owned);
    labels.retain(|name, _| !INCIDENTAL.contains(name));

    let name = text(&alert["labels"]["alertname"]).unwrap_or("alert");
    let notes = ["summary", "message", "description"];
    let mut notes = notes.iter().filter_map(|key| text(&alert["annotations"][key]));
    let summary = notes.next();
    let mut signal = Signal::new(summary.map_or(name.to_owned(), |s| format!("{name}: {s}")));
    signal.detail = notes.next_back().map(str::to_owned);
    let started = text(&alert["startsAt"]);
    signal.id = started.map(|started| format!("{series}@{started}"));
    signal.time = started.map(Value::from);
    signal.source = Some("alertmanager".into());
    signal.severity = text(&alert["labels"]["severity"]).map(str::to_owned);
    signal.error_kind = Some(name.to_owned());
    signal.fingerprint = Some(format!("alert-{}", hash(&labels)));
    for key in ["labels", "annotations", "generatorURL"] {
        signal.extra.extend(alert.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    Ok(signal)
}

fn hash(labels: &BTreeMap<&str, &Value>) -> String {
    let json = serde_json::to_vec(labels).expect("labels have string keys");
    blake3::hash(&json).to_hex()[..16].to_owned()
}
