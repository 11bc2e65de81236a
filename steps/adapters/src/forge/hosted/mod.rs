//! GitHub, and Gitea and Forgejo, whose API follows GitHub's. They differ only where it says so.

mod checks;
mod client;
mod stamp;
mod wire;

use std::collections::HashMap;

use async_trait::async_trait;
use http::Method;
use mendloop_engine::StepError;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::{Check, Comment, Forge, Pulls, Sent, Shelf, Ticket};
use crate::hosting::ForgeSettings;
use crate::hosting::address::Address;
use client::{Client, Listing};
use stamp::Stamp;
use wire::{DRAFT, Event, Item, Label, Remark, Repository, User};

pub(super) struct Hosted<'a> {
    client: Client<'a>,
    /// The token's user. An app's token has none.
    me: OnceCell<Option<String>>,
    writers: Mutex<HashMap<String, bool>>,
}

fn path(shelf: Shelf) -> &'static str {
    if shelf == Shelf::Issues { "issues" } else { "pulls" }
}

impl<'a> Hosted<'a> {
    pub(super) fn new(project: &'a Project) -> Result<Self> {
        Ok(Self { client: Client::new(project)?, me: OnceCell::new(), writers: Mutex::default() })
    }

    pub(super) fn address(&self) -> &Address {
        &self.client.address
    }

    pub(super) async fn repository(&self) -> Result<Repository> {
        self.client.parse(self.client.get("").await?)
    }

    pub(super) async fn me(&self) -> Result<Option<&str>> {
        let me = self.me.get_or_try_init(|| async {
            match self.client.get("/user").await? {
                reply if reply.is_hidden() => Ok(None),
                reply => self.client.parse(reply).map(|user: User| Some(user.login)),
            }
        });
        Ok(me.await?.as_deref())
    }

    /// Whether mendloop could be this user, under today's token or an earlier one. Anyone can type
    /// a stamp, so no other's counts.
    async fn trusts(&self, user: Option<&User>) -> Result<bool> {
        let Some(User { login, kind }) = user else {
            return Ok(false);
        };
        Ok(kind.as_deref() == Some("Bot")
            || self.me().await? == Some(login)
            || self.may_write(login).await?)
    }

    async fn ticket(&self, item: Item) -> Result<Ticket> {
        let trusted = item.is_stamped() && self.trusts(item.user.as_ref()).await?;
        Ok(item.into_ticket(trusted))
    }

    async fn tickets(&self, mut items: Vec<Item>) -> Result<Vec<Ticket>> {
        items.sort_by_key(|item| item.number);
        items.dedup_by_key(|item| item.number);
        let mut tickets = Vec::new();
        for item in items {
            tickets.push(self.ticket(item).await?);
        }
        Ok(tickets)
    }

    async fn issues(&self, state: &str, filter: Option<(&str, &str)>) -> Result<Vec<Item>> {
        let only_issues = self.client.is_gitea().then_some(("type", "issues"));
        let query: Vec<_> =
            [("state", state)].into_iter().chain(filter).chain(only_issues).collect();
        let mut items: Vec<Item> = self.client.list(Listing::of("issues", &query)).await?;
        items.retain(|item| item.pull_request.is_none());
        Ok(items)
    }

    /// Labels as a write takes them. GitHub makes a missing one itself, and Gitea wants ids.
    async fn labels(&self, names: &[String]) -> Result<Sent<Value>> {
        if !self.client.is_gitea() {
            return Ok(Ok(json!(names)));
        }
        let known: Vec<Label> = self.client.list(Listing::of("labels", &[])).await?;
        let mut ids = Vec::new();
        for name in names {
            let same =
                known.iter().filter(|label| label.name.to_lowercase() == name.to_lowercase());
            ids.extend(match same.filter_map(|label| label.id).min() {
                Some(id) => Some(id),
                None => {
                    let label = json!({"name": name, "color": "#5b6b7a"});
                    match self.client.send(Method::POST, "labels", Some(&label)).await? {
                        Ok(reply) => self.client.parse::<Label>(reply)?.id,
                        Err(why) => return Ok(Err(why)),
                    }
                }
            });
        }
        Ok(Ok(json!(ids)))
    }

    /// A ticket's title and body as they are written. `titled` shows a draft in the title.
    fn text(ticket: &Ticket, titled: bool) -> Value {
        let is_draft = titled && ticket.pull.as_ref().is_some_and(|pull| pull.draft);
        let body = ticket.marker.clone().map_or(ticket.body.clone(), |marker| {
            Stamp { marker, pull: ticket.pull.clone() }.put_on(&ticket.body)
        });
        json!({"title": format!("{}{}", if is_draft { DRAFT } else { "" }, ticket.title), "body": body})
    }

    async fn patch(&self, shelf: Shelf, number: u64, fields: &Value) -> Result<()> {
        let path = format!("{}/{number}", path(shelf));
        self.client.accept(self.client.call(Method::PATCH, &path, Some(fields)).await?).map(drop)
    }
}

#[async_trait]
impl Forge for Hosted<'_> {
    /// The label finds them under any token, and the author finds one that has lost the label.
    /// Search is not used, because its index lags.
    async fn own_issues(&self) -> Result<Vec<Ticket>> {
        let label = &self.client.project.settings::<ForgeSettings>().label;
        let mut items = self.issues("all", Some(("labels", label))).await?;
        if let Some(me) = self.me().await? {
            let key = if self.client.is_gitea() { "created_by" } else { "creator" };
            items.extend(self.issues("all", Some((key, me))).await?);
        }
        self.tickets(items).await
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Ticket>> {
        // Gitea lets two labels have one name, and its filter then wants both.
        let filter = (!self.client.is_gitea()).then_some(("labels", label));
        let mut labelled = Vec::new();
        for issue in self.tickets(self.issues("open", filter).await?).await? {
            if !issue.has_label(label) {
                continue;
            }
            // An issue form can label a stranger's issue.
            if issue.marker.is_none() && !self.may_write(&issue.author).await? {
                let history = if self.client.is_gitea() { "timeline" } else { "events" };
                let path = format!("issues/{}/{history}", issue.number);
                let events: Vec<Event> = self.client.list(Listing::of(&path, &[])).await?;
                let labeller = events.into_iter().rev().find_map(|event| event.labeller(label));
                if !self.may_write(&labeller.unwrap_or_default().login).await? {
                    continue;
                }
            }
            labelled.push(issue);
        }
        Ok(labelled)
    }

    async fn pulls(&self, which: Pulls<'_>) -> Result<Vec<Ticket>> {
        let (state, branch, down_to) = match which {
            Pulls::Open => ("open", None, 0),
            Pulls::After(issue) => ("all", None, issue),
            Pulls::From(branch, issue) => ("all", Some(branch), issue),
        };
        let owner = self.address().repo.split('/').next().unwrap_or_default();
        let head =
            branch.filter(|_| !self.client.is_gitea()).map(|branch| format!("{owner}:{branch}"));
        let query: Vec<_> = [("state", state)]
            .into_iter()
            .chain(head.as_deref().map(|head| ("head", head)))
            .collect();
        let items = self.client.list(Listing { down_to, ..Listing::of("pulls", &query) }).await?;
        let mut pulls = self.tickets(items).await?;
        pulls.retain(|pull| branch.is_none_or(|branch| pull.is_from(branch)));
        Ok(pulls)
    }

    async fn read(&self, shelf: Shelf, number: u64) -> Result<Ticket> {
        let item: Item =
            self.client.parse(self.client.get(&format!("{}/{number}", path(shelf))).await?)?;
        if item.pull_request.is_some() {
            return Err(StepError::fatal(format!("#{number} is a pull request, not an issue")));
        }
        self.ticket(item).await
    }

    async fn create(&self, shelf: Shelf, ticket: &Ticket) -> Result<Sent<Ticket>> {
        let mut titled = self.client.is_gitea();
        loop {
            let mut fields = Self::text(ticket, titled);
            if let Some(pull) = &ticket.pull {
                (fields["head"], fields["base"]) = (json!(pull.branch), json!(pull.into));
                if !titled {
                    fields["draft"] = json!(pull.draft);
                }
            } else {
                match self.labels(&ticket.labels).await? {
                    Ok(labels) => fields["labels"] = labels,
                    Err(why) => return Ok(Err(why)),
                }
            }
            let reply = match self.client.send(Method::POST, path(shelf), Some(&fields)).await? {
                Ok(reply) => reply,
                Err(why) => return Ok(Err(why)),
            };
            let said = reply.body.to_lowercase();
            match reply.status.as_u16() {
                409 | 422 if said.contains("already exists") => {
                    return Ok(Err(self.client.describe(&reply)));
                }
                422 if !titled && said.contains("draft") => titled = true,
                _ => return Ok(Ok(self.client.parse::<Item>(reply)?.into_ticket(true))),
            }
        }
    }

    /// GitHub's REST API cannot turn a pull request into a draft, so the title says it.
    async fn edit(&self, shelf: Shelf, ticket: &Ticket) -> Result<()> {
        self.patch(shelf, ticket.number, &Self::text(ticket, true)).await
    }

    async fn close(&self, shelf: Shelf, ticket: &Ticket, reason: &str) -> Result<()> {
        let mut fields = json!({"state": "closed"});
        // The body is rewritten only to take our own stamp off. A person's text is left alone.
        if ticket.marker.is_none() && self.read(shelf, ticket.number).await?.marker.is_some() {
            fields["body"] = json!(format!("Closed: {reason}.\n\n{}", ticket.body));
        }
        self.patch(shelf, ticket.number, &fields).await
    }

    async fn label(&self, issue: u64, labels: &[String]) -> Result<()> {
        let labels = json!({"labels": self.labels(labels).await?.map_err(crate::hosting::address::unavailable)?});
        let reply = self
            .client
            .call(Method::POST, &format!("issues/{issue}/labels"), Some(&labels))
            .await?;
        self.client.accept(reply).map(drop)
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let path = format!("issues/{number}/comments");
        let mut remarks: Vec<Remark> = self.client.list(Listing::of(&path, &[])).await?;
        let mut comments = Vec::new();
        remarks.sort_by_key(|remark| remark.id);
        for Remark { body, user, updated_at, .. } in remarks {
            let text = body.unwrap_or_default();
            let marker = match Stamp::take_off(&text).0 {
                Some(stamp) if self.trusts(user.as_ref()).await? => Some(stamp.marker),
                _ => None,
            };
            let by = user.unwrap_or_default().login;
            let at = wire::time(updated_at.as_deref());
            comments.push(Comment { by, at, marker, text });
        }
        Ok(comments)
    }

    async fn comment(&self, number: u64, marker: &str, text: &str) -> Result<Sent<()>> {
        let body = json!({"body": Stamp { marker: marker.into(), pull: None }.put_on(text)});
        match self
            .client
            .send(Method::POST, &format!("issues/{number}/comments"), Some(&body))
            .await?
        {
            Ok(reply) => self.client.accept(reply).map(|_| Ok(())),
            Err(why) => Ok(Err(why)),
        }
    }

    async fn may_write(&self, user: &str) -> Result<bool> {
        if user.is_empty() {
            return Ok(false);
        }
        let mut writers = self.writers.lock().await;
        if let Some(known) = writers.get(user) {
            return Ok(*known);
        }
        let name: String = url::form_urlencoded::byte_serialize(user.as_bytes()).collect();
        let may = match self.client.get(&format!("collaborators/{name}/permission")).await? {
            reply if reply.status == http::StatusCode::NOT_FOUND => false,
            reply => {
                let access: Value = self.client.parse(reply)?;
                matches!(
                    access["permission"].as_str(),
                    Some("owner" | "admin" | "maintain" | "write" | "push")
                )
            }
        };
        writers.insert(user.to_owned(), may);
        Ok(may)
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        self.checks_of(commit).await
    }

    async fn merge(&self, ticket: &Ticket, commit: &str) -> Result<Sent<()>> {
        let how = self.client.project.settings::<ForgeSettings>().merge_method;
        let (method, fields) = match self.client.is_gitea() {
            true => (Method::POST, json!({"Do": how, "head_commit_id": commit})),
            false => (Method::PUT, json!({"merge_method": how, "sha": commit})),
        };
        let path = format!("pulls/{}/merge", ticket.number);
        Ok(self.client.send(method, &path, Some(&fields)).await?.and_then(|reply| {
            if reply.status.is_success() { Ok(()) } else { Err(self.client.describe(&reply)) }
        }))
    }
}
