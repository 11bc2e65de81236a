//! What a forge holds, in the same shape whichever forge it is.

use mendloop_state::Timestamp;
use serde::{Deserialize, Serialize};

use super::text;
use crate::Project;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shelf {
    Issues,
    Pulls,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    #[default]
    Open,
    Closed,
    Merged,
}

/// An issue or a pull request. Its serialised fields are the head of a local forge's file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ticket {
    #[serde(skip)]
    pub(crate) number: u64,
    #[serde(skip)]
    pub(crate) url: String,
    pub(crate) title: String,
    #[serde(default)]
    pub(crate) state: State,
    /// Says which repair it belongs to. It derives from the failure, never from the run. A forge
    /// gives it only if the ticket's author could have been mendloop.
    pub(crate) marker: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) labels: Vec<String>,
    /// Why it was closed.
    pub(crate) reason: Option<String>,
    /// The commit of the target branch that brought a pull request in.
    pub(crate) merged_as: Option<String>,
    #[serde(flatten)]
    pub(crate) pull: Option<Pull>,
    /// Where a pull request's branch is now.
    #[serde(skip)]
    pub(crate) head: Option<String>,
    #[serde(skip)]
    pub(crate) author: String,
    #[serde(skip)]
    pub(crate) body: String,
}

/// What only a pull request has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pull {
    pub(crate) draft: bool,
    pub(crate) issue: Option<u64>,
    pub(crate) branch: String,
    pub(crate) into: String,
    pub(crate) base: String,
    pub(crate) commit: String,
    /// Git's patch id, which is the same for the same change on another base.
    #[serde(default)]
    pub(crate) patch_id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Comment {
    #[serde(default)]
    pub(crate) by: String,
    /// When it was last written.
    pub(crate) at: Option<Timestamp>,
    /// Set on mendloop's own.
    pub(crate) marker: Option<String>,
    pub(crate) text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Passed,
    Failed,
    /// Not finished, cancelled, or waiting for someone.
    Pending,
    Skipped,
}

/// One check of a commit.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) state: Verdict,
    /// What it printed, as far as the forge has that. It is read only for a failed check.
    #[serde(default)]
    pub(crate) log: String,
}

impl Ticket {
    /// An open ticket, whose text is redacted and fits any forge.
    pub(crate) fn new(project: &Project, marker: &str, title: &str, body: &str) -> Self {
        Self {
            title: text::title(&project.redactor.redact(title)),
            marker: Some(marker.to_owned()),
            body: text::body(&project.redactor.redact(body)),
            ..Self::default()
        }
    }

    /// The branch for an issue's fix.
    pub(crate) fn branch_for(issue: u64) -> String {
        format!("mendloop/issue-{issue}")
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(crate) fn has_marker(&self, marker: &str) -> bool {
        self.marker.as_deref() == Some(marker)
    }

    pub(crate) fn is_from(&self, branch: &str) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.branch == branch)
    }

    pub(crate) fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| own.to_lowercase() == label.to_lowercase())
    }
}
