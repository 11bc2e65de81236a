//! The forge that needs no account: files in `.mendloop/forge/`, and branches in the repository.

mod files;
pub(super) mod merges;

use async_trait::async_trait;
use mendloop_state::Timestamp;
use mendloop_steps::StepEnv;
use mendloop_steps::error::{Blame, Result, blocking};
use serde::{Deserialize, Serialize};

use super::{Check, Comment, Forge, Pulls, Sent, Shelf, State, Ticket, Word};
use files::Files;
use merges::Fate;

pub(super) struct Local<'a> {
    env: &'a StepEnv<'a>,
    files: Files,
}

/// `comments/NUMBER.toml`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Comments {
    comment: Vec<Comment>,
}

/// `checks/COMMIT.toml`, which the user's own CI may write.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Checks {
    check: Vec<Check>,
}

impl<'a> Local<'a> {
    pub(super) fn new(env: &'a StepEnv<'a>) -> Self {
        Self { env, files: Files::new(env.project) }
    }

    async fn files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.files.clone();
        blocking(move || work(&files)).await
    }

    async fn write_comments(&self, number: u64, comment: Vec<Comment>) -> Result<()> {
        let path = self.files.folder.join(format!("comments/{number}.toml"));
        let text = toml::to_string(&Comments { comment }).at(&path)?;
        self.files(move |files| files.write(&path, &text)).await
    }

    /// Brings a pull request's file up to date with what a person did in git.
    async fn follow(&self, mut ticket: Ticket) -> Result<Ticket> {
        let Some(pull) = ticket.pull.as_ref().filter(|_| ticket.merged_as.is_none()) else {
            return Ok(ticket);
        };
        if pull.base.is_empty() {
            let name = format!("refs/heads/{}", pull.branch);
            let head = crate::git::Objects::with(&self.env.project.root, move |objects| {
                objects.find(&name)
            })
            .await?;
            return Ok(Ticket { head: head.map(|id| id.to_string()), ..ticket });
        }
        (ticket.state, ticket.reason) = match merges::fate(self.env, pull).await? {
            Fate::Open(head) => return Ok(Ticket { head: Some(head), ..ticket }),
            Fate::Deleted(_) if !ticket.is_open() => return Ok(ticket),
            Fate::Deleted(branch) => {
                (State::Closed, Some(format!("the branch {branch} was deleted")))
            }
            Fate::Merged(commit) => {
                ticket.merged_as = Some(commit);
                (State::Merged, None)
            }
        };
        self.edit(Shelf::Pulls, &ticket).await.map(|()| ticket)
    }
}

#[async_trait]
impl Forge for Local<'_> {
    async fn own_issues(&self) -> Result<Vec<Ticket>> {
        self.files(|files| files.all(Shelf::Issues)).await
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Ticket>> {
        let mut issues = self.own_issues().await?;
        issues.retain(|issue| issue.is_open() && issue.has_label(label));
        Ok(issues)
    }

    async fn pulls(&self, which: Pulls<'_>) -> Result<Vec<Ticket>> {
        let mut pulls = Vec::new();
        for ticket in self.files(|files| files.all(Shelf::Pulls)).await? {
            if !matches!(which, Pulls::From(branch, _) if !ticket.is_from(branch)) {
                pulls.push(if ticket.is_open() { self.follow(ticket).await? } else { ticket });
            }
        }
        Ok(pulls)
    }

    async fn read(&self, shelf: Shelf, number: u64) -> Result<Ticket> {
        self.follow(self.files(move |files| files.read(shelf, number)).await?).await
    }

    async fn create(&self, shelf: Shelf, ticket: &Ticket) -> Result<Sent<Ticket>> {
        let ticket = ticket.clone();
        self.files(move |files| files.create(shelf, &ticket)).await.map(Ok)
    }

    async fn edit(&self, shelf: Shelf, ticket: &Ticket) -> Result<()> {
        let ticket = ticket.clone();
        self.files(move |files| files.replace(shelf, &ticket)).await
    }

    async fn close(&self, shelf: Shelf, ticket: &Ticket, reason: &str) -> Result<()> {
        let closed = Ticket { state: State::Closed, reason: Some(reason.into()), ..ticket.clone() };
        self.edit(shelf, &closed).await
    }

    async fn label(&self, issue: u64, labels: &[String]) -> Result<()> {
        let mut ticket = self.read(Shelf::Issues, issue).await?;
        ticket.labels.extend_from_slice(labels);
        self.edit(Shelf::Issues, &ticket).await
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let name = format!("comments/{number}.toml");
        let all = self.files(move |files| files.table::<Comments>(&name)).await?.comment;
        Ok((0..).zip(all).map(|(id, comment)| Comment { id, ..comment }).collect())
    }

    async fn comment(&self, number: u64, marker: &str, text: &str) -> Result<Sent<()>> {
        let mut comment = self.comments(number).await?;
        comment.push(Comment {
            id: 0,
            by: "mendloop".into(),
            at: Some(Timestamp::now()),
            marker: Some(marker.into()),
            text: text.into(),
        });
        self.write_comments(number, comment).await.map(Ok)
    }

    async fn edit_comment(&self, number: u64, comment: &Comment, text: &str) -> Result<()> {
        let mut all = self.comments(number).await?;
        all.iter_mut().filter(|it| it.id == comment.id).for_each(|it| it.text = text.into());
        self.write_comments(number, all).await
    }

    async fn labelling(&self, _: u64, _: &str) -> Result<Option<Word>> {
        Ok(None)
    }

    async fn change_requests(&self, _: u64) -> Result<Vec<Word>> {
        Ok(Vec::new())
    }

    /// Whoever can write the files can write to the repository.
    async fn may_write(&self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn checks(&self, commit: &str, _: bool) -> Result<Vec<Check>> {
        let name = format!("checks/{commit}.toml");
        Ok(self.files(move |files| files.table::<Checks>(&name)).await?.check)
    }

    async fn merge(&self, ticket: &Ticket, commit: &str) -> Result<Sent<()>> {
        match &ticket.pull {
            Some(pull) if ticket.head.as_deref() == Some(commit) => {
                merges::merge(self.env, pull, commit).await
            }
            _ => Ok(Err("the branch has moved".into())),
        }
    }
}
