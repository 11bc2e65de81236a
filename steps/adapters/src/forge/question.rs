//! An approval that is asked for, and answered, in comments on an issue.

use mendloop_state::{Decision, Timestamp};
use mendloop_steps::error::Result;

use super::publish::{SETTLE, TRIES};
use super::{Comment, Forge, text};
use crate::hosting::address::unavailable;

pub struct Question<'a> {
    pub issue: u64,
    /// Tells this asking from any other on the issue.
    pub key: String,
    /// Already redacted.
    pub summary: &'a str,
    pub subject: &'a str,
}

impl Question<'_> {
    /// Asks, unless it has, and gives the first answer since then by someone with write access.
    pub async fn answer(&self, forge: &dyn Forge) -> Result<Option<Decision>> {
        for comment in self.comments_since(forge).await? {
            if let Some((verb, note)) = comment.command()
                && ["approve", "reject"].contains(&&*verb)
                && forge.may_write(&comment.by).await?
            {
                return Ok(Some(Decision {
                    approved: verb == "approve",
                    by: format!("{} (on #{})", comment.by, self.issue).trim().to_owned(),
                    at: comment.at.unwrap_or_else(Timestamp::now),
                    note: Some(format!("{note:.2000}")).filter(|note| !note.is_empty()),
                    subject: self.subject.to_owned(),
                }));
            }
        }
        Ok(None)
    }

    async fn comments_since(&self, forge: &dyn Forge) -> Result<Vec<Comment>> {
        let marker = format!("approval/{}/{}", self.key, self.subject);
        let asking = text::body(&format!(
            "This waits for approval:\n\n{}\n\nWith write access, comment `/mendloop approve` or \
             `/mendloop reject`. Words after either are kept as the reason.",
            text::fence(self.summary)
        ));
        let mut doubt = String::new();
        for tries in 1..=TRIES {
            let mut comments = forge.comments(self.issue).await?;
            let asked =
                comments.iter().position(|comment| comment.marker.as_ref() == Some(&marker));
            if let Some(asked) = asked {
                return Ok(comments.split_off(asked + 1));
            }
            match forge.comment(self.issue, &marker, &asking).await? {
                Ok(()) => return Ok(Vec::new()),
                Err(why) => doubt = why,
            }
            tokio::time::sleep(SETTLE * tries).await;
        }
        Err(unavailable(doubt))
    }
}
