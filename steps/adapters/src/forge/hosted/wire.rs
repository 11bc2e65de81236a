//! The fields that mendloop reads in GitHub's and Gitea's replies. The two mostly agree.

use mendloop_state::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::stamp::Stamp;
use crate::forge::{Pull, State, Ticket};

/// Gitea has no drafts but by this title, and some of GitHub's plans have none at all.
pub(super) const DRAFT: &str = "WIP: ";

#[derive(Clone, Default, Deserialize)]
pub(super) struct User {
    pub(super) login: String,
    /// `Bot` for a GitHub App.
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Label {
    pub(super) id: Option<u64>,
    pub(super) name: String,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: Option<String>,
    /// There is none once a fork is deleted.
    repo: Option<Home>,
}

#[derive(PartialEq, Deserialize)]
struct Home {
    full_name: Option<String>,
    id: Option<u64>,
}

/// An issue or a pull request.
#[derive(Deserialize)]
pub(super) struct Item {
    pub(super) number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    state_reason: Option<String>,
    pub(super) user: Option<User>,
    labels: Option<Vec<Label>>,
    /// Set on a pull request that is read as an issue.
    pub(super) pull_request: Option<Value>,
    head: Option<End>,
    base: Option<End>,
    draft: Option<bool>,
    merged: Option<bool>,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
}

impl Item {
    pub(super) fn is_stamped(&self) -> bool {
        Stamp::take_off(self.body.as_deref().unwrap_or_default()).0.is_some()
    }

    /// A stamp counts only if it is `trusted`.
    pub(super) fn into_ticket(self, trusted: bool) -> Ticket {
        let whole = self.body.unwrap_or_default();
        let (stamp, body) = if trusted { Stamp::take_off(&whole) } else { (None, &*whole) };
        let (marker, stamped) =
            stamp.map_or((None, None), |stamp| (Some(stamp.marker), stamp.pull));
        let state = match () {
            () if self.merged == Some(true) || self.merged_at.is_some() => State::Merged,
            () if self.state == "open" => State::Open,
            () => State::Closed,
        };
        let bare = self.title.strip_prefix(DRAFT).filter(|_| self.head.is_some());
        let is_fork = self
            .head
            .as_ref()
            .zip(self.base.as_ref())
            .is_some_and(|(head, base)| head.repo != base.repo);
        let pull = self.head.as_ref().zip(self.base).map(|(head, base)| {
            // Gitea renames the head of a pull request whose branch is deleted, so the stamp comes first.
            let own = stamped.unwrap_or(Pull { branch: head.branch.clone(), ..Pull::default() });
            Pull { draft: self.draft == Some(true) || bare.is_some(), into: base.branch, ..own }
        });
        Ticket {
            number: self.number,
            url: self.html_url,
            title: bare.unwrap_or(&self.title).to_owned(),
            state,
            marker,
            labels: self.labels.into_iter().flatten().map(|label| label.name).collect(),
            reason: self.state_reason.map(|reason| reason.replace('_', " ")),
            merged_as: self.merge_commit_sha.filter(|_| state == State::Merged),
            pull,
            is_fork,
            head: self.head.and_then(|head| head.sha),
            author: self.user.unwrap_or_default().login,
            body: body.trim().to_owned(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Remark {
    pub(super) id: u64,
    pub(super) body: Option<String>,
    pub(super) user: Option<User>,
    pub(super) updated_at: Option<String>,
}

/// An entry in an issue's history.
#[derive(Deserialize)]
pub(super) struct Event {
    pub(super) id: Option<u64>,
    event: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    /// On Gitea, `1` when a label is added.
    body: Option<String>,
    label: Option<Label>,
    actor: Option<User>,
    user: Option<User>,
}

impl Event {
    pub(super) fn labeller(self, label: &str) -> Option<User> {
        let adds = self.event.as_deref() == Some("labeled")
            || (self.kind.as_deref(), self.body.as_deref()) == (Some("label"), Some("1"));
        (adds && self.label?.name.to_lowercase() == label.to_lowercase())
            .then(|| self.actor.or(self.user).unwrap_or_default())
    }
}

#[derive(Deserialize)]
pub(in crate::forge) struct Repository {
    pub(in crate::forge) default_branch: Option<String>,
    pub(in crate::forge) has_issues: Option<bool>,
    pub(in crate::forge) archived: Option<bool>,
    pub(in crate::forge) permissions: Option<Permissions>,
}

#[derive(Deserialize)]
pub(in crate::forge) struct Permissions {
    pub(in crate::forge) admin: bool,
    pub(in crate::forge) push: bool,
}

/// An RFC 3339 time. Gitea writes its server's offset.
pub(super) fn time(text: Option<&str>) -> Option<Timestamp> {
    let time: jiff::Timestamp = text?.parse().ok()?;
    Some(Timestamp::from_millis(time.as_millisecond().try_into().ok()?))
}
