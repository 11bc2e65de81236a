//! `[forge]` in `mendloop.toml`.

use mendloop_steps::Mistake;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// `[forge]`: where issues and pull requests go.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ForgeSettings {
    /// `gitea` also serves Forgejo.
    pub(crate) kind: ForgeKind,
    /// `owner/name`. The default comes from `origin`.
    pub(crate) repo: Option<String>,
    /// `https://HOST/api/v3` for GitHub Enterprise, or `/api/v1` for Gitea, where `origin` is the default.
    pub(crate) api: Option<String>,
    /// Goes on mendloop's issues. A writer puts it on an issue or a pull request to hand that over.
    pub label: String,
    /// Publishes a repair's issue before its approval, so that a comment can decide.
    pub ask_on_issue: bool,
    /// Repairs `repo.base` as the forge has it, whatever the checkout holds. Set it for `serve`.
    pub follow_remote: bool,
    /// Merges a green pull request.
    pub auto_merge: bool,
    /// Pushes the fix of a red pull request onto its branch, in place of a pull request into that.
    pub push_fixes: bool,
    /// The local forge fast-forwards, or makes a merge commit.
    pub(crate) merge_method: MergeMethod,
    /// Checks that must have passed before an automatic merge, even if they are slow to appear.
    pub checks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ForgeKind {
    Local,
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MergeMethod {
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
            push_fixes: false,
            merge_method: MergeMethod::Squash,
            checks: Vec::new(),
        }
    }
}

impl ForgeSettings {
    pub fn mistake(&self) -> Option<Mistake> {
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

pub(super) fn is_repository(repo: &str) -> bool {
    let is_name = |name: &str| {
        name.chars().any(|c| c != '.')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

/// An address at which nobody on the way can read a token.
pub(crate) fn safe_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|cause| format!("the address is not a URL: {cause}"))?;
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("the address holds a user or a password; the token comes from the environment"
                .into())
        }
        "https" => Ok(url),
        "http" if is_loopback => Ok(url),
        _ => Err(format!("{url} is not https, and a token goes in plain text only to loopback")),
    }
}
