//! What the command line and the API both do to a person's words and requests before a run gets them.

use mendloop_state::RunId;
use mendloop_steps::Verification;
use serde::Deserialize;
use serde_json::Value;

use crate::app::App;
use crate::failure::{Failure, Result};

impl App {
    /// A person's note as it may be stored.
    pub(crate) fn note(&self, note: Option<String>) -> Option<String> {
        let note = note.filter(|note| !note.trim().is_empty());
        note.map(|note| self.project.redactor().redact(&note).into_owned())
    }

    /// [`Self::refuse_secret`] for each text in a value, since JSON's escapes would hide a secret.
    pub(crate) fn refuse_secret_in(&self, what: &str, value: &Value) -> Result<()> {
        match value {
            Value::String(text) => self.refuse_secret(what, text),
            Value::Array(items) => {
                items.iter().try_for_each(|item| self.refuse_secret_in(what, item))
            }
            Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
                self.refuse_secret(what, key).and_then(|()| self.refuse_secret_in(what, field))
            }),
            other => self.refuse_secret(what, &other.to_string()),
        }
    }

    /// The last proof that a run recorded.
    pub(crate) async fn receipt(&self, id: &RunId) -> Result<Verification> {
        let steps = self.engine.load(id).await?.view().steps;
        let recorded =
            steps.iter().rev().find_map(|step| Verification::deserialize(&step.output).ok());
        recorded.ok_or_else(|| {
            Failure::input(
                format!("run {id} has no receipt to repeat"),
                format!("see how far it got with `mendloop show {id}`"),
            )
        })
    }
}
