//! The small tables of `mendloop.toml` that belong to one kind of step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `[fetch]`: what a cited URL may reach.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct FetchSettings {
    /// Hosts that may have a private address.
    pub(crate) private_hosts: Vec<String>,
}

/// `[approval]`: when a person must approve a proposal.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ApprovalSettings {
    /// `risky` lets a proposal of low risk through.
    pub(crate) require: Require,
}

/// `approval.require`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Require {
    #[default]
    Always,
    /// Unless the risk is low.
    Risky,
    Never,
}
