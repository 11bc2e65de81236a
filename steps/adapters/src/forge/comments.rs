//! What is said on a pull request: mendloop's one comment, and the commands of people with write access.

use mendloop_steps::Project;
use mendloop_steps::error::Result;

use super::publish::{SETTLE, TRIES};
use super::{Forge, Ticket, Word, text};
use crate::hosting::address::unavailable;

/// Sees that the one comment with this marker has this text.
pub async fn keep_comment(
    forge: &dyn Forge,
    project: &Project,
    number: u64,
    marker: &str,
    body: &str,
) -> Result<()> {
    let body = text::body(&text::closing_only(None, &project.redactor.redact(body)));
    let mut doubt = String::new();
    for tries in 1..=TRIES {
        let comments = forge.comments(number).await?;
        if let Some(ours) =
            comments.iter().find(|comment| comment.marker.as_deref() == Some(marker))
        {
            return forge.edit_comment(number, ours, &body).await;
        }
        match forge.comment(number, marker, &body).await? {
            Ok(()) => return Ok(()),
            Err(why) => doubt = why,
        }
        tokio::time::sleep(SETTLE * tries).await;
    }
    Err(unavailable(doubt))
}

async fn commands(forge: &dyn Forge, number: u64, verb: &str) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    for comment in forge.comments(number).await? {
        if let Some((_, text)) = comment.command().filter(|(own, _)| own == verb)
            && forge.may_write(&comment.by).await?
        {
            words.push(Word {
                id: format!("comment {}", comment.id),
                by: comment.by.clone(),
                text: text.into(),
            });
        }
    }
    Ok(words)
}

/// Each `/mendloop revise`, and each review that asks for changes.
pub async fn revisions(forge: &dyn Forge, number: u64) -> Result<Vec<Word>> {
    Ok([commands(forge, number, "revise").await?, forge.change_requests(number).await?].concat())
}

/// Each `/mendloop fix`, and the label if a writer put it there.
pub async fn vouching(forge: &dyn Forge, pull: &Ticket, label: &str) -> Result<Vec<Word>> {
    let mut words = commands(forge, pull.number, "fix").await?;
    if pull.has_label(label) {
        words.extend(forge.labelling(pull.number, label).await?);
    }
    Ok(words)
}
