//! GitHub, and Gitea and Forgejo, whose API follows GitHub's. They differ only where it says so.

mod cache;
mod checks;
mod client;
mod people;
mod stamp;
mod wire;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use http::Method;
use mendloop_engine::StepError;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::{Check, Comment, Forge, Pulls, Sent, Shelf, State, Ticket, Word};
use crate::hosting::ForgeSettings;
use crate::hosting::address::Address;
use client::{Client, Listing};
use stamp::Stamp;
use wire::{DRAFT, Item, Label, Remark, Repository, User};

/// How far back a list is read where it may be all of a large repository.
const DEEP: usize = 5;

pub(super) struct Hosted<'a> {
    client: Client<'a>,
    /// The token's user. An app's token has none.
    me: OnceCell<Option<String>>,
    writers: Mutex<HashMap<String, bool>>,
    /// The last answer of `own_issues`.
    own: Mutex<Option<Vec<Ticket>>>,
    /// The token cannot read check runs.
    is_blind: AtomicBool,
}

fn path(shelf: Shelf) -> &'static str {
    if shelf == Shelf::Issues { "issues" } else { "pulls" }
}

impl<'a> Hosted<'a> {
    pub(super) fn new(project: &'a Project) -> Result<Self> {
        Ok(Self {
            client: Client::new(project)?,
            me: OnceCell::new(),
            writers: Mutex::default(),
            own: Mutex::default(),
            is_blind: AtomicBool::default(),
        })
    }

    pub(super) fn address(&self) -> &Address {
        &self.client.address
    }

    pub(super) async fn repository(&self) -> Result<Repository> {
        self.client.parse(self.client.get("").await?)
    }

    pub(super) async fn me(&self) -> Result<Option<&str>> {
        let me = self.me.get_or_try_init(|| async {
            if self.address().is_app() {
                return Ok(None);
            }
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

    async fn issues(
        &self,
        state: &str,
        filter: Option<(&str, &str)>,
        pages: Option<usize>,
    ) -> Result<Vec<Item>> {
        let only_issues = self.client.is_gitea().then_some(("type", "issues"));
        let query: Vec<_> =
            [("state", state)].into_iter().chain(filter).chain(only_issues).collect();
        let mut items: Vec<Item> =
            self.client.list(Listing { pages, ..Listing::of("issues", &query) }).await?;
        items.retain(|item| item.pull_request.is_none());
        Ok(items)
    }

    /// The label finds them under any token, and the author finds one that has lost the label.
    async fn look_for_own(&self, pages: usize) -> Result<Vec<Ticket>> {
        let label = Some(("labels", &*self.client.project.settings::<ForgeSettings>().label));
        let mut items = self.issues("all", label, Some(pages)).await?;
        let is_cut =
            pages == DEEP && items.len() >= 50 * DEEP && items.iter().any(Item::is_stamped);
        if is_cut {
            items.extend(self.issues("open", label, Some(2 * DEEP)).await?);
        }
        if let Some(me) = self.me().await? {
            let key = if self.client.is_gitea() { "created_by" } else { "creator" };
            items.extend(self.issues("all", Some((key, me)), Some(pages)).await?);
        }
        self.tickets(items).await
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
    /// Search is not used, because its index lags. A second call reads only what may have come since.
    async fn own_issues(&self) -> Result<Vec<Ticket>> {
        let mut own = self.own.lock().await;
        let mut found = self.look_for_own(if own.is_some() { 1 } else { DEEP }).await?;
        found.extend(own.take().into_iter().flatten());
        found.sort_by_key(|ticket| ticket.number);
        found.dedup_by_key(|ticket| ticket.number);
        Ok(own.insert(found).clone())
    }

    async fn latest_own_issues(&self) -> Result<Vec<Ticket>> {
        self.look_for_own(1).await
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Ticket>> {
        let mut filter = Some(("labels", label));
        if self.client.is_gitea() {
            // Gitea lets two labels have one name, and its filter then wants both.
            let known: Vec<Label> = self.client.list(Listing::of("labels", &[])).await?;
            let same = Vec::from_iter(
                known.iter().filter(|it| it.name.to_lowercase() == label.to_lowercase()),
            );
            filter.take_if(|_| same.len() > 1 || same.iter().any(|it| it.name != label));
        }
        let mut labelled = Vec::new();
        for issue in self.tickets(self.issues("open", filter, None).await?).await? {
            // An issue form can label a stranger's issue.
            if issue.has_label(label)
                && (issue.marker.is_some()
                    || self.may_write(&issue.author).await?
                    || self.labelling(issue.number, label).await?.is_some())
            {
                labelled.push(issue);
            }
        }
        Ok(labelled)
    }

    async fn pulls(&self, which: Pulls<'_>) -> Result<Vec<Ticket>> {
        // Only GitHub picks by branch, and under the owner's present name.
        let picks = !self.client.is_gitea() && !self.client.has_moved();
        let (state, branch, down_to, pages) = match which {
            Pulls::Open => ("open", None, 0, None),
            Pulls::Latest => ("open", None, 0, Some(3)),
            Pulls::After(issue) => ("all", None, issue, None),
            Pulls::From(branch, issue) => {
                ("all", Some(branch), issue, (issue == 0).then_some(DEEP))
            }
            Pulls::For(issues) if !picks => {
                ("all", None, issues.iter().min().copied().unwrap_or(u64::MAX), None)
            }
            Pulls::For(issues) => {
                let mut pulls = self.pulls(Pulls::Open).await?;
                for branch in issues.iter().flat_map(|issue| Ticket::branches_for(*issue)) {
                    pulls.extend(self.pulls(Pulls::From(&branch, 0)).await?);
                }
                return Ok(pulls);
            }
        };
        let owner = self.address().repo.split('/').next().unwrap_or_default();
        let head = branch.filter(|_| picks).map(|branch| format!("{owner}:{branch}"));
        let query: Vec<_> = [("state", state)]
            .into_iter()
            .chain(head.as_deref().map(|head| ("head", head)))
            .collect();
        let items =
            self.client.list(Listing { down_to, pages, ..Listing::of("pulls", &query) }).await?;
        if head.is_some() && self.client.has_moved() {
            return self.pulls(which).await;
        }
        let mut pulls = self.tickets(items).await?;
        pulls.retain(|pull| branch.is_none_or(|branch| pull.is_from(branch)));
        Ok(pulls)
    }

    async fn read(&self, shelf: Shelf, number: u64) -> Result<Ticket> {
        let reply = self.client.get(&format!("{}/{number}", path(shelf))).await?;
        // GitHub says that an issue was deleted. Gitea only that there is none, though the repository is there.
        let is_deleted = match reply.status.as_u16() {
            404 if shelf == Shelf::Issues && self.client.is_gitea() => {
                self.repository().await.is_ok()
            }
            status => status == 410,
        };
        if is_deleted {
            return Ok(Ticket {
                number,
                state: State::Closed,
                reason: Some("deleted".into()),
                ..Ticket::default()
            });
        }
        let item: Item = self.client.parse(reply)?;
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
        for Remark { id, body, user, updated_at } in remarks {
            let text = body.unwrap_or_default();
            let marker = match Stamp::take_off(&text).0 {
                Some(stamp) if self.trusts(user.as_ref()).await? => Some(stamp.marker),
                _ => None,
            };
            let by = user.unwrap_or_default().login;
            let at = wire::time(updated_at.as_deref());
            comments.push(Comment { id, by, at, marker, text });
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

    async fn edit_comment(&self, _: u64, comment: &Comment, text: &str) -> Result<()> {
        let stamp = Stamp { marker: comment.marker.clone().unwrap_or_default(), pull: None };
        let body = stamp.put_on(text);
        if body.trim() != comment.text.trim() {
            let path = format!("issues/comments/{}", comment.id);
            self.client.accept(
                self.client.call(Method::PATCH, &path, Some(&json!({"body": body}))).await?,
            )?;
        }
        Ok(())
    }

    async fn labelling(&self, number: u64, label: &str) -> Result<Option<Word>> {
        self.last_labelling(number, label).await
    }

    async fn change_requests(&self, number: u64) -> Result<Vec<Word>> {
        self.standing_requests(number).await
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

    async fn checks(&self, commit: &str, with_logs: bool) -> Result<Vec<Check>> {
        self.checks_of(commit, with_logs).await
    }

    async fn merge(&self, ticket: &Ticket, commit: &str) -> Result<Sent<()>> {
        if self.is_blind.load(Ordering::Relaxed) {
            let pull: Value =
                self.client.parse(self.client.get(&format!("pulls/{}", ticket.number)).await?)?;
            let state = pull["mergeable_state"].as_str().unwrap_or("unknown");
            if !["clean", "has_hooks"].contains(&state) {
                return Ok(Err(format!(
                    "the token cannot read check runs, and GitHub calls it {state}, not clean"
                )));
            }
        }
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
