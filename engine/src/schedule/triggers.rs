//! A workflow's `on` table, as it is written.

use mendloop_state::RunStatus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Missed, Overlap};
use crate::Period;
use crate::one_or_many::{OneOrMany, one_or_many};

/// What starts a workflow without a person.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Triggers {
    /// A crontab line, or a list of them.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<String>>")]
    pub cron: Vec<String>,
    /// The zone of `cron`. The default is UTC.
    pub timezone: Option<String>,
    /// Whole seconds. It fires at their multiples since 1970.
    pub every: Option<Period>,
    /// Which ticks run, of those that fell due while nothing served them.
    #[serde(default)]
    pub(crate) missed: Missed,
    /// What a tick does while a run is still going, whoever started it.
    #[serde(default)]
    pub(crate) overlap: Overlap,
    /// A kind of signal, or a list of them.
    #[serde(default, deserialize_with = "kinds")]
    #[schemars(with = "Option<OneOrMany<String>>")]
    pub signal: Vec<String>,
    /// Each delivery to `/api/hooks/NAME` starts a run.
    #[serde(default)]
    pub webhook: Hook,
    /// Each run of another workflow is followed by one of this.
    pub workflow: Option<After>,
}

/// `on.webhook`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`on.webhook` is true, or a table such as { secret_env = \"HOOK_SECRET\" }"
)]
pub enum Hook {
    On(bool),
    Signed {
        /// The environment variable with the secret that GitHub or Gitea signs with.
        secret_env: String,
    },
}

impl Default for Hook {
    fn default() -> Self {
        Self::On(false)
    }
}

impl Hook {
    /// The variable with the secret, unless a workflow names its own.
    pub const SECRET_ENV: &str = "MENDLOOP_WEBHOOK_SECRET";

    /// The variable with the secret, if the workflow takes deliveries at all.
    pub fn secret_env(&self) -> Option<&str> {
        match self {
            Self::On(is_on) => is_on.then_some(Self::SECRET_ENV),
            Self::Signed { secret_env } => Some(secret_env),
        }
    }
}

/// `on.workflow`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { name = \"build\", status = \"succeeded\" }"
)]
#[non_exhaustive]
pub struct After {
    /// That workflow.
    pub name: String,
    /// How that run must have ended. The default is in any way.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<RunStatus>>")]
    pub status: Vec<RunStatus>,
}

impl Triggers {
    /// Whether a signal of this kind starts the workflow.
    pub fn takes(&self, kind: &str) -> bool {
        self.signal.iter().any(|taken| taken.eq_ignore_ascii_case(kind))
    }

    /// Whether it follows a run of `workflow` that ended so.
    pub fn follows(&self, workflow: &str, status: RunStatus) -> bool {
        let wants = |after: &After| after.status.is_empty() || after.status.contains(&status);
        self.workflow.as_ref().is_some_and(|after| after.name == workflow && wants(after))
    }

    pub(crate) fn is_scheduled(&self) -> bool {
        !self.cron.is_empty() || self.every.is_some()
    }

    /// Whether a schedule, a delivery or another run starts it. None of those can give it an input.
    pub fn is_unattended(&self) -> bool {
        self.is_scheduled() || self.webhook.secret_env().is_some() || self.workflow.is_some()
    }
}

fn kinds<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let written: Vec<String> = one_or_many(from)?;
    Ok(written.iter().flat_map(|kinds| kinds.split(',')).map(|kind| kind.trim().into()).collect())
}
