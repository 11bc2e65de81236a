//! What `doctor` finds, in the shape in which each part reports on itself.

use serde::Serialize;

/// One thing that was checked.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    pub name: &'static str,
    pub status: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Repairs will work, with less proof or less protection.
    Warning,
    Failed,
}

impl Checkup {
    /// All is well.
    pub fn ok(name: &'static str, detail: impl ToString) -> Self {
        Self { name, status: Health::Ok, detail: detail.to_string(), remedy: None }
    }

    /// Something could be better.
    pub fn warning(name: &'static str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { status: Health::Warning, remedy: Some(remedy.to_string()), ..Self::ok(name, detail) }
    }

    /// Something will stop a repair.
    pub fn failed(name: &'static str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { status: Health::Failed, ..Self::warning(name, detail, remedy) }
    }

    /// From an error, which by custom ends in its remedy.
    pub fn of_error(name: &'static str, error: impl ToString) -> Self {
        let error = error.to_string();
        match error.split_once("; ") {
            Some((cause, remedy)) => Self::failed(name, cause, remedy),
            None => Self::failed(name, error, "mend that, then run `mendloop doctor` again"),
        }
    }
}
