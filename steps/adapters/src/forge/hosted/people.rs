//! What people with write access have said on a hosted forge, other than in comments.

use std::collections::BTreeMap;

use mendloop_steps::error::Result;
use serde::Deserialize;

use super::Hosted;
use super::client::Listing;
use super::wire::{Event, User};
use crate::forge::{Forge, Word};

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    body: Option<String>,
    user: Option<User>,
    /// Gitea's way. GitHub changes the state.
    dismissed: Option<bool>,
}

/// A review's comment on a line.
#[derive(Deserialize)]
struct Note {
    path: Option<String>,
    line: Option<u64>,
    body: String,
}

impl Hosted<'_> {
    pub(super) async fn last_labelling(&self, number: u64, label: &str) -> Result<Option<Word>> {
        let path = format!(
            "issues/{number}/{}",
            if self.client.is_gitea() { "timeline" } else { "events" }
        );
        let events: Vec<Event> = self.client.list(Listing::of(&path, &[])).await?;
        let Some((id, user)) =
            events.into_iter().rev().find_map(|event| Some((event.id, event.labeller(label)?)))
        else {
            return Ok(None);
        };
        let id = format!("label {}", id.unwrap_or_default());
        Ok(self.may_write(&user.login).await?.then(|| Word {
            id,
            by: user.login,
            text: String::new(),
        }))
    }

    /// Each writer's last verdict, if that asks for changes.
    pub(super) async fn standing_requests(&self, number: u64) -> Result<Vec<Word>> {
        const ASKING: [&str; 2] = ["CHANGES_REQUESTED", "REQUEST_CHANGES"];
        let path = format!("pulls/{number}/reviews");
        let mut reviews: Vec<Review> =
            self.client.list_if_seen(Listing::of(&path, &[]), true).await?.unwrap_or_default();
        reviews.retain(|review| ASKING.contains(&&*review.state) || review.state == "APPROVED");
        reviews.sort_by_key(|review| review.id);
        let last = BTreeMap::from_iter(
            reviews
                .into_iter()
                .map(|review| (review.user.clone().unwrap_or_default().login, review)),
        );
        let mut words = Vec::new();
        for (by, review) in last {
            if review.state == "APPROVED"
                || review.dismissed == Some(true)
                || !self.may_write(&by).await?
            {
                continue;
            }
            let path = format!("{path}/{}/comments", review.id);
            let notes: Vec<Note> =
                self.client.list_if_seen(Listing::of(&path, &[]), true).await?.unwrap_or_default();
            let notes = notes.into_iter().map(|Note { path, line, body }| {
                format!(
                    "{}{}: {body}",
                    path.unwrap_or_default(),
                    line.map(|line| format!(":{line}")).unwrap_or_default()
                )
            });
            let text = Vec::from_iter(review.body.into_iter().chain(notes)).join("\n\n");
            words.push(Word { id: format!("review {}", review.id), by, text });
        }
        Ok(words)
    }
}
