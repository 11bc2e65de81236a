//! What a forge holds, in the same shape whichever forge it is.

use mendloop_state::Timestamp;
use mendloop_steps::Project;
use serde::{Deserialize, Serialize};

use super::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    Issues,
    Pulls,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Open,
    Closed,
    Merged,
}

/// An issue or a pull request. Its serialised fields are the head of a local forge's file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ticket {
    #[serde(skip)]
    pub number: u64,
    #[serde(skip)]
    pub url: String,
    pub title: String,
    #[serde(default)]
    pub state: State,
    /// Says which repair it belongs to. It derives from the failure, never from the run. A forge
    /// gives it only if the ticket's author could have been mendloop.
    pub marker: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Why it was closed.
    pub reason: Option<String>,
    /// The commit of the target branch that brought a pull request in.
    pub merged_as: Option<String>,
    #[serde(flatten)]
    pub pull: Option<Pull>,
    /// Where a pull request's branch is now.
    #[serde(skip)]
    pub head: Option<String>,
    /// Its branch is in another repository.
    #[serde(skip)]
    pub is_fork: bool,
    #[serde(skip)]
    pub author: String,
    #[serde(skip)]
    pub body: String,
}

/// What only a pull request has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    #[serde(default)]
    pub draft: bool,
    pub issue: Option<u64>,
    pub branch: String,
    pub into: String,
    /// These are empty for a person's.
    #[serde(default)]
    pub base: String,
    #[serde(default)]
    pub commit: String,
    /// Git's patch id, which is the same for the same change on another base.
    #[serde(default)]
    pub patch_id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comment {
    #[serde(skip)]
    pub(crate) id: u64,
    #[serde(default)]
    pub by: String,
    /// When it was last written.
    pub(crate) at: Option<Timestamp>,
    /// Set on mendloop's own.
    pub marker: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckState {
    Passed,
    Failed,
    /// Not finished, cancelled, or waiting for someone.
    Pending,
    Skipped,
}

/// A label, a review or a command of someone with write access.
#[derive(Debug, Clone)]
pub struct Word {
    /// Tells it from any other on its ticket.
    pub id: String,
    pub by: String,
    pub text: String,
}

/// One check of a commit.
#[derive(Debug, Clone, Deserialize)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// What it printed, as far as the forge has that. It is read only for a failed check.
    #[serde(default)]
    pub log: String,
}

impl Comment {
    /// The word after `/mendloop`, and the rest. Those must be the first words of a person's comment.
    pub(super) fn command(&self) -> Option<(String, &str)> {
        fn word(text: &str) -> (String, &str) {
            let text = text.trim_start();
            let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
            (word.trim_end_matches([':', ',', '.']).to_lowercase(), rest.trim())
        }
        let (first, rest) = word(&self.text);
        (first == "/mendloop" && self.marker.is_none()).then(|| word(rest))
    }
}

impl Ticket {
    /// An open ticket, whose text is redacted and fits any forge.
    pub fn new(project: &Project, marker: &str, title: &str, body: &str) -> Self {
        Self {
            title: text::title(&project.redactor.redact(title)),
            marker: Some(marker.to_owned()),
            body: text::body(&project.redactor.redact(body)),
            ..Self::default()
        }
    }

    /// The names that the branch for an issue's fix may have.
    pub fn branches_for(issue: u64) -> [String; 2] {
        Self::BRANCH_FOLDERS.map(|folder| format!("{folder}/issue-{issue}"))
    }

    /// Our branches are under the first, unless that is a branch itself.
    pub const BRANCH_FOLDERS: [&str; 2] = ["mendloop", "mendloop-fix"];

    pub fn is_our_branch(name: &str) -> bool {
        name.split_once('/').is_some_and(|(folder, _)| Self::BRANCH_FOLDERS.contains(&folder))
    }

    pub fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(crate) fn has_marker(&self, marker: &str) -> bool {
        self.marker.as_deref() == Some(marker)
    }

    pub(crate) fn is_from(&self, branch: &str) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.branch == branch)
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| own.to_lowercase() == label.to_lowercase())
    }
}
