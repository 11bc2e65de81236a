//! Keeps configured secrets out of what people give a run, all of which is stored.

use serde_json::Value;

use super::App;
use crate::failure::{Failure, Result};

impl App {
    /// A person's note as it may be stored.
    pub(super) fn note(&self, note: Option<String>) -> Option<String> {
        let note = note.filter(|note| !note.trim().is_empty());
        note.map(|note| self.project.redactor.redact(&note).into_owned())
    }

    /// Refuses text that holds a configured secret, because a run would store it.
    pub(crate) fn refuse_secret(&self, what: &str, text: &str) -> Result<()> {
        if self.project.redactor.holds_configured(text.as_bytes()) {
            let hint =
                "let the command read it from the environment, and list the variable in `repo.env`";
            return Err(Failure::input(
                format!("{what} holds a configured secret, and would be stored"),
                hint,
            ));
        }
        Ok(())
    }

    /// [`Self::refuse_secret`] for each text in a value, since JSON's escapes would hide a secret.
    pub(super) fn refuse_secret_in(&self, what: &str, value: &Value) -> Result<()> {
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
}
