//! `[forge]` in `mendloop.toml`.

use serde::Deserialize;

use crate::settings::Mistake;

/// `[forge]`: where issues and pull requests go.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ForgeSettings {
    #[serde(rename = "kind")]
    _kind: ForgeKind,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ForgeKind {
    #[default]
    Local,
}

impl ForgeSettings {
    pub(crate) fn mistake(&self) -> Option<Mistake> {
        None
    }
}
