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
            if let Some((approved, note)) = command(&comment.text)
                && comment.marker.is_none()
                && forge.may_write(&comment.by).await?
            {
                return Ok(Some(Decision {
                    approved,
                    by: format!("{} (on #{})", comment.by, self.issue).trim().to_owned(),
                    at: comment.at.unwrap_or_else(Timestamp::now),
                    note,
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

/// Whether a comment approves or rejects, and its note. The command must be its first words.
fn command(text: &str) -> Option<(bool, Option<String>)> {
    fn word(text: &str) -> (String, &str) {
        let text = text.trim_start();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        (word.trim_end_matches([':', ',', '.']).to_lowercase(), rest)
    }
    let (verb, note) = match word(text) {
        (first, rest) if first == "/mendloop" => word(rest),
        _ => return None,
    };
    let note =
        Some(note.trim().chars().take(2000).collect()).filter(|note: &String| !note.is_empty());
    matches!(&*verb, "approve" | "reject").then(|| (verb == "approve", note))
}

#[cfg(test)]
mod tests {
    use super::command;

    #[test]
    fn only_a_comment_that_starts_with_the_command_counts() {
        assert_eq!(command("/mendloop approve"), Some((true, None)));
        assert_eq!(
            command(" /Mendloop REJECT:\r\ntoo wide\r\n"),
            Some((false, Some("too wide".into())))
        );
        for other in
            ["> /mendloop approve", "do not /mendloop approve", "/mendloop approved", "/approve"]
        {
            assert_eq!(command(other), None, "{other}");
        }
    }
}
