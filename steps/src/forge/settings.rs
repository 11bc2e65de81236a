//! `[forge]` in `mendloop.toml`.

use serde::{Deserialize, Serialize};

use super::address::{is_repository, safe_url};
use crate::settings::Mistake;

/// `[forge]`: where issues and pull requests go.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ForgeSettings {
    pub(crate) kind: ForgeKind,
    /// `owner/name`. The default comes from `origin`.
    pub(super) repo: Option<String>,
    pub(super) api: Option<String>,
    /// Goes on our issues. On a person's, it makes the issue a task.
    pub(crate) label: String,
    /// Publish a repair's issue before its approval, so that a comment can decide.
    pub(crate) ask_on_issue: bool,
    /// Repair a named base as the forge has it, whatever the checkout holds.
    pub(crate) follow_remote: bool,
    pub(crate) auto_merge: bool,
    pub(super) merge_method: MergeMethod,
    /// Checks that must have passed before an automatic merge, even if they are slow to appear.
    pub(crate) checks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ForgeKind {
    Local,
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum MergeMethod {
    Squash,
    Merge,
    Rebase,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        Self {
            kind: ForgeKind::Local,
            repo: None,
            api: None,
            label: "mendloop".into(),
            ask_on_issue: false,
            follow_remote: false,
            auto_merge: false,
            merge_method: MergeMethod::Squash,
            checks: Vec::new(),
        }
    }
}

impl ForgeSettings {
    pub(crate) fn mistake(&self) -> Option<Mistake> {
        if self.kind == ForgeKind::Local && (self.repo.is_some() || self.api.is_some()) {
            return Some((
                ["forge", if self.repo.is_some() { "repo" } else { "api" }],
                "the local forge has no `repo` or `api`".into(),
                "add kind = \"github\" or kind = \"gitea\"",
            ));
        }
        if let Some(repo) = self.repo.as_ref().filter(|repo| !is_repository(repo)) {
            let cause = format!("`{repo}` is not a repository's name");
            return Some((["forge", "repo"], cause, "write it as \"owner/name\""));
        }
        if let Some(Err(cause)) = self.api.as_deref().map(safe_url) {
            let hint = "write it as \"https://HOST/api/v3\" for GitHub Enterprise, or \"https://HOST/api/v1\" for Gitea";
            return Some((["forge", "api"], cause, hint));
        }
        let label = &self.label;
        (label.is_empty() || label.trim() != label || label.contains(',') || label.len() > 50).then(
            || {
                let hint = "use 1 to 50 characters, with no comma and no space at either end";
                (["forge", "label"], format!("`{label}` cannot be a label"), hint)
            },
        )
    }
}
